"""Weight a matrix of term counts."""

import math
from typing import Any

from dfrb_kernels.matrices import weighting as kernels
from gpu_dfrb import backends
from gpu_dfrb.data.matrices import as_matrix, move, move_back, narrowed
from gpu_dfrb.data.weighting import Weighting, fit_weights
from gpu_dfrb.engine import choosing
from gpu_dfrb.errors import InputError, explaining_memory
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Cost


def run_weighting(
    counts: Any,
    weighting: Weighting,
    settings: Settings,
    fitted: kernels.Fitted | None = None,
    apply: bool = True,
) -> tuple[Any, kernels.Fitted]:
    """The weighted matrix if ``apply``, and what was ``fitted`` or else learnt from the counts."""
    matrix = as_matrix(counts, "counts")
    scheme = weighting.scheme(matrix.csr.n_rows if apply else None)
    # Copying to a GPU and back takes longer than weighting on the host.
    cost = Cost(3e-8, 3e-9).times(len(matrix.csr.values))
    _, backend = choosing.start(settings, cost, matrix.device)
    with backends.using(backend), explaining_memory():
        csr, learnt = fit_weights(matrix, move(matrix.csr, backend), backend, scheme)
        fitted = fitted or learnt
        if not apply:
            return None, fitted
        weights = kernels.apply(backend, csr, scheme, fitted, copy_indices=True)
        return move_back(weights, matrix), fitted


def weighted(counts: Any, weighting: Weighting, settings: Settings) -> Any:
    """Where what was learnt of each column is not wanted."""
    return run_weighting(narrowed(as_matrix(counts, "counts")), weighting, settings)[0]


def weight(
    counts: Any,
    scheme: str | Weighting | None = None,
    *,
    local: str = "tf",
    global_weight: str = "none",
    norm: str = "none",
    k: Any = 0.5,
    k1: float = 1.2,
    b: float = 0.75,
    log_base: float = math.e,
    backend: str = "auto",
    n_threads: int | None = None,
) -> Any:
    """Weight a matrix of counts, with a row for each document and a column for each term.

    The result is a new float64 matrix: CSR if ``counts`` is sparse, and on the GPU if it is.

    Parameters
    ----------
    scheme
        All three at once, such as "l:idf:l2".
    local
        "binary" (b), "tf" (t), "augmented" (c), "log" (l), "alt_log" (a) or "bm25".
    global_weight
        "none", "idf", "smooth_idf", "probabilistic_idf", "entropy", "gfidf" or "normal".
    norm
        "none", "l1" or "l2".
    k
        The augmented weight's floor: one value, or one for each document.
    k1, b
        BM25's saturation and length normalisation.

    Examples
    --------
    >>> weight([[2, 1], [0, 4]], local="augmented").tolist()
    [[1.0, 0.75], [0.0, 1.0]]
    """
    weighting = Weighting(local, global_weight, norm, k, k1, b, log_base)
    if scheme is not None:
        if (local, global_weight, norm) != ("tf", "none", "none"):
            raise InputError("Give either a scheme, or local, global_weight and norm.")
        if not isinstance(scheme, Weighting):
            weighting = Weighting.parse(scheme, k=k, k1=k1, b=b, log_base=log_base)
        elif isinstance(k, float) and (k, k1, b, log_base) == (0.5, 1.2, 0.75, math.e):
            weighting = scheme
        else:
            raise InputError("A Weighting has its own k, k1, b and log_base. Give them to it.")
    return weighted(counts, weighting, Settings(backend=backend, n_threads=n_threads))
