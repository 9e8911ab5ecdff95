"""From figures on subsamples to their variance over fresh samples.

A figure varies through single items, and where clusters are small through pairs of items too.
Subsamples count the second part more than twice (Efron and Stein 1981). So they come in threes,
without S, without T and without both, whose interaction measures that part so it can be corrected.
"""

import numpy as np

from dfrb_kernels.problem import Floats

LEFT_OUT = 0.15
# A largest cell that changes hands looks like interaction, even if single items cause the spread.
_MOST_ROUGH_DISCOUNT = 1 / 3


def gap_variances(figures: Floats, left_out: float, is_smooth: bool) -> Floats:
    """From [clustering, subsample, shuffle] to the variance of each pair's difference."""
    n_clusterings, n_subsamples, n_shuffles = figures.shape
    kept, both_kept = 1 - left_out, 1 - 2 * left_out
    means = figures.mean(axis=2)
    noise = np.zeros((n_clusterings, n_clusterings))
    if n_shuffles > 1:
        residuals = figures - means[:, :, None]
        residuals -= residuals.mean(axis=1, keepdims=True)  # Subsamples may share random numbers.
        n_free = (n_subsamples - 1) * (n_shuffles - 1)
        noise = _squared_gaps(residuals.reshape(n_clusterings, -1)) / (n_free * n_shuffles)
    first, second, both = (means[:, start::3] for start in range(3))
    inflated = variance_of_gaps(np.hstack([first, second])) - noise
    inflated = np.maximum(inflated, 0.0) * kept / left_out
    interaction = variance_of_gaps(both_kept * both - kept * (first + second))
    interaction -= noise * (both_kept**2 + 2 * kept**2)
    of_pairs = np.maximum(interaction, 0.0) / (2 * (left_out / kept) ** 2)
    # ``inflated`` counts the part due to single items once, and that of pairs ``weight`` times.
    weight = 1 + 1 / kept
    share = np.minimum(weight * of_pairs, inflated) / np.where(inflated > 0, inflated, 1.0)
    # Threes and fours of items also show as interaction, so a middling share is overstated.
    # Cubing it leaves both ends exact; scripts/interval_coverage.py measures the result.
    discount = np.minimum(share**3, 1.0 if is_smooth else _MOST_ROUGH_DISCOUNT) * (1 - 1 / weight)
    return inflated * (1 - discount)


def variance_of_gaps(values: Floats) -> Floats:
    """[i, j]: the sample variance of row i less row j."""
    return _squared_gaps(values - values.mean(axis=1, keepdims=True)) / (values.shape[1] - 1)


def _squared_gaps(rows: Floats) -> Floats:
    products = rows @ rows.T
    lengths = products.diagonal()
    return np.maximum(lengths[:, None] + lengths - 2 * products, 0.0)
