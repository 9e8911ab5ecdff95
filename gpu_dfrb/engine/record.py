"""What a result, or a checkpoint, says of the run that made it."""

from collections.abc import Iterable, Sequence
from typing import Any

from dfrb_kernels import RANDOM_STREAM
from gpu_dfrb import __version__
from gpu_dfrb.data.label_inputs import noise_labels
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.target import Target


def repeatable(settings: Settings, targets: Sequence[Target]) -> dict[str, Any]:
    return {
        "seed": settings.seed,
        "n_shuffles": settings.n_shuffles,
        "random_stream": RANDOM_STREAM,
        "unassigned": settings.unassigned,
        "noise": ", ".join(map(str, noise_labels(settings.noise))) or None,
        "tolerance": settings.tolerance,
        "max_shuffles": settings.max_shuffles if settings.tolerance else None,
        "stratified": "strata" in settings.given,
        **{name: value for one in targets for name, value in one.chosen_options().items()},
    }


def record_of(inputs: Inputs, targets: Sequence[Target], backends: Iterable[str]) -> dict[str, Any]:
    """With the inputs and each result's method, what it takes to repeat the run."""
    record = {
        "version": __version__,
        "backend": "+".join(sorted(backends)),
        **repeatable(inputs.settings, targets),
        "baseline": inputs.baseline.description,
        **inputs.described(),
    }
    readings = inputs.account.lines()
    return record | {"readings": readings} if readings else record
