"""Allow for having tested many things."""

from typing import Any

import numpy as np

from dfrb_kernels.problem import Floats
from gpu_dfrb.choices import ADJUSTMENTS
from gpu_dfrb.errors import check_choice


def adjust_pvalues(pvalues: Any, method: str = "holm") -> Floats:
    """Bonferroni's or Holm's bound on any false positive, or with "bh" on their expected share."""
    check_choice("adjustment", method, ADJUSTMENTS)
    adjusted = np.array(pvalues, float)
    order = np.argsort(adjusted, kind="stable")[: np.count_nonzero(~np.isnan(adjusted))]
    ranks = np.arange(1, len(order) + 1)
    if method == "bonferroni":
        adjusted *= len(order)
    elif method == "holm":
        adjusted[order] = np.maximum.accumulate(adjusted[order] * ranks[::-1])
    else:
        adjusted[order] = np.minimum.accumulate((adjusted[order] * len(order) / ranks)[::-1])[::-1]
    return np.minimum(adjusted, 1.0)
