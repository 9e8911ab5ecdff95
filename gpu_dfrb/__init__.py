"""Tell whether a clustering beats a random assignment to clusters of the same sizes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gpu_dfrb import metrics as metrics
    from gpu_dfrb import plots as plots
    from gpu_dfrb.api.agreement import agreement as agreement
    from gpu_dfrb.api.breakdown import per_cluster as per_cluster
    from gpu_dfrb.api.comparison import compare as compare
    from gpu_dfrb.api.enrichment import enrichment as enrichment
    from gpu_dfrb.api.evaluation import evaluate as evaluate
    from gpu_dfrb.api.evaluation import evaluate_many as evaluate_many
    from gpu_dfrb.api.evaluation import shuffles as shuffles
    from gpu_dfrb.api.recall import recall_curve as recall_curve
    from gpu_dfrb.api.structure import structure_test as structure_test
    from gpu_dfrb.api.variance import variance_study as variance_study
    from gpu_dfrb.api.variance import variance_sweep as variance_sweep
    from gpu_dfrb.api.weighting import weight as weight
    from gpu_dfrb.data.covers import from_members as from_members
    from gpu_dfrb.data.hierarchies import cuts as cuts
    from gpu_dfrb.data.weighting import Weighting as Weighting
    from gpu_dfrb.engine.catalogue import MEASURES as MEASURES
    from gpu_dfrb.errors import BackendError as BackendError
    from gpu_dfrb.errors import InputError as InputError
    from gpu_dfrb.estimators import TermWeighter as TermWeighter
    from gpu_dfrb.estimators import make_scorer as make_scorer
    from gpu_dfrb.io.label_files import read_labels as read_labels
    from gpu_dfrb.io.matrix_files import read_matrix as read_matrix
    from gpu_dfrb.io.pair_files import read_distances as read_distances
    from gpu_dfrb.io.pair_files import read_graph as read_graph
    from gpu_dfrb.io.qrel_files import read_qrels as read_qrels
    from gpu_dfrb.measures import custom_measure as custom_measure
    from gpu_dfrb.results.scores import BatchResult as BatchResult
    from gpu_dfrb.results.scores import MeasureResult as MeasureResult
    from gpu_dfrb.results.scores import Result as Result
    from gpu_dfrb.results.storage import load as load
    from gpu_dfrb.show.report import write_report as write_report
    from gpu_dfrb.targets.tabulated import ContingencyTable as ContingencyTable

# Imported on first use, so that `gpu-dfrb --help` loads no numeric library.
_HOMES = {
    "BackendError": "errors",
    "InputError": "errors",
    "evaluate": "api.evaluation",
    "evaluate_many": "api.evaluation",
    "shuffles": "api.evaluation",
    "variance_study": "api.variance",
    "variance_sweep": "api.variance",
    "compare": "api.comparison",
    "per_cluster": "api.breakdown",
    "enrichment": "api.enrichment",
    "recall_curve": "api.recall",
    "structure_test": "api.structure",
    "weight": "api.weighting",
    "from_members": "data.covers",
    "agreement": "api.agreement",
    "cuts": "data.hierarchies",
    "Weighting": "data.weighting",
    "TermWeighter": "estimators",
    "make_scorer": "estimators",
    "MEASURES": "engine.catalogue",
    "custom_measure": "measures",
    "ContingencyTable": "targets.tabulated",
    "read_labels": "io.label_files",
    "read_matrix": "io.matrix_files",
    "read_graph": "io.pair_files",
    "read_distances": "io.pair_files",
    "read_qrels": "io.qrel_files",
    "BatchResult": "results.scores",
    "MeasureResult": "results.scores",
    "Result": "results.scores",
    "load": "results.storage",
    "write_report": "show.report",
}
_MODULES = ("metrics", "plots")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"gpu_dfrb.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpu_dfrb' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gpu_dfrb.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
