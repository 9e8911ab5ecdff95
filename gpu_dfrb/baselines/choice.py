"""Pick the chance model that a call's data asks for."""

from gpu_dfrb.baselines.baseline import Baseline, Shuffled
from gpu_dfrb.baselines.stratified import WithinStrata
from gpu_dfrb.data.gathering import Gathering


def baseline_for(inputs: Gathering | None) -> Baseline:
    """Contingency tables have no ``inputs``."""
    if inputs is None or inputs.strata is None:
        return Shuffled()
    return WithinStrata(inputs.strata)
