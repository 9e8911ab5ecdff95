"""Tell whether a clustering is better than chance, by its divergence from random baselines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gpu_dfrb.errors import BackendError as BackendError
    from gpu_dfrb.errors import InputError as InputError
    from gpu_dfrb.evaluation import evaluate as evaluate
    from gpu_dfrb.evaluation import evaluate_many as evaluate_many
    from gpu_dfrb.evaluation import shuffles as shuffles
    from gpu_dfrb.io.label_files import read_labels as read_labels
    from gpu_dfrb.measures import MEASURES as MEASURES
    from gpu_dfrb.results import BatchResult as BatchResult
    from gpu_dfrb.results import MeasureResult as MeasureResult
    from gpu_dfrb.results import Result as Result

# Imported on first use, so that `gpu-dfrb --help` loads no numeric library.
_HOMES = {
    "BackendError": "errors",
    "InputError": "errors",
    "evaluate": "evaluation",
    "evaluate_many": "evaluation",
    "shuffles": "evaluation",
    "read_labels": "io.label_files",
    "MEASURES": "measures",
    "BatchResult": "results",
    "MeasureResult": "results",
    "Result": "results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpu_dfrb' has no attribute {name!r}")
    return getattr(import_module(f"gpu_dfrb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
