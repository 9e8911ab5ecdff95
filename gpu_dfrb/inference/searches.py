"""One p-value for a whole search, and the candidate to take from it."""

import numpy as np

from dfrb_kernels.problem import Codes, Floats


def search_pvalues(merits: Floats, margin: float) -> Floats:
    """From [the data and then each reference, candidate], where more is better.

    A candidate's p-value is how often a reference's best candidate stands out as far (Westfall and
    Young 1993). The data is standardised with the references, as one of them, so that is exact.
    """
    spreads = merits.std(axis=0)
    standings = (merits - merits.mean(axis=0)) / np.where(spreads > margin, spreads, np.inf)
    return (standings.max(axis=1)[:, None] >= standings[0] - 1e-9).mean(axis=0)


def simplest_of_best(
    divergences: Floats, errors: Floats, sizes: Codes, passes: Codes
) -> int | None:
    """Of those that pass, the one with the fewest clusters that is within an error of the best."""
    if not passes.any():
        return None
    top = int(np.where(passes, divergences, -np.inf).argmax())
    near = np.flatnonzero(passes & (divergences >= divergences[top] - errors[top]))
    return int(min(near, key=lambda place: (sizes[place], -divergences[place])))
