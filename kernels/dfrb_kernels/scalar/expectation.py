"""A cell's exact mean of n log n under the baseline (Vinh, Epps and Bailey 2010).

Probabilities come from the ratios of neighbours and their own sum, so no large logarithms cancel.
Back ends add the same terms in the same order, and so get the same bits.
"""

from dfrb_kernels.scalar.hypergeometric import Urn
from dfrb_kernels.scalar.logarithm import log_ratio
from dfrb_kernels.scalar.primitives import Number, inlined, larger, smaller, sqrt


@inlined
def count_nlogn(count: Number) -> Number:
    return count * log_ratio(larger(count, 1.0), 1.0)


@inlined
def reach_of(urn: Urn) -> Number:
    """Beyond this many steps from the mode lies less than 1e-16 of the probability."""
    population, marked, sample = urn
    share = marked / population
    variance = sample * share * (1.0 - share) * (1.0 - sample / population)
    return smaller(8.5 * sqrt(variance) + 12.0, smaller(sample, marked))


@inlined
def neighbour_ratios(urn: Urn, above: Number, below: Number) -> tuple[Number, Number]:
    """P(above) / P(above - 1) and P(below) / P(below + 1). Each is 0 just past the support."""
    population, marked, sample = urn
    rest = population - marked - sample
    return (
        (sample + 1.0 - above) * (marked + 1.0 - above) / (above * (rest + above)),
        (below + 1.0) * (rest + 1.0 + below) / ((sample - below) * (marked - below)),
    )
