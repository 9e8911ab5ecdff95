"""The list of measures. Each declares the statistics it needs and which way is better."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.measures.functions import UserFunction
from gpu_dfrb.measures.statistics import STATISTICS

Formula = Callable[[Any, Any], Any]
"""From statistics, each an array over shuffles, and the fixed facts of the data, to scores."""


class Undefined(Exception):
    """Raised by a formula that has no value for these sizes. The message says why."""


@dataclass(frozen=True)
class Measure:
    name: str
    formula: Formula
    needs: tuple[str, ...]
    greater_is_better: bool
    best: float | Callable[[Any], float]
    family: str
    """Which target scores it: labels, matrix, graph, distances, qrels, or a function."""
    several_labels: bool = False
    """Whether it is defined when an item has several true labels."""
    exact: bool = False
    """Whether it is linear in statistics whose baseline means have a closed form."""
    two_sided: bool = False
    """Whether only the true clustering reaches its best value: splitting and merging both cost."""
    picks_largest: bool = False
    """Whether it sums each cluster's or class's largest cell, and so is not smooth."""
    symmetric: bool = False
    """Whether clusters and classes can change places."""
    overlaps: bool = False
    """Whether it is defined when an item is in several clusters, or classes."""
    function: UserFunction | None = None

    @property
    def summary(self) -> str:
        return (self.formula.__doc__ or "").partition("\n")[0]

    @property
    def sign(self) -> float:
        return 1.0 if self.greater_is_better else -1.0

    @property
    def is_smooth(self) -> bool:
        """As far as is known."""
        return not (self.picks_largest or self.function)

    def best_value(self, facts: Any) -> float:
        return self.best(facts) if callable(self.best) else self.best

    def ranked_by(self, rank_by: str | None = None) -> str:
        """The figure that ranks clusterings: the one asked for, or else the measure's own.

        A divergence cannot pass the best value less the baseline, so on a two-sided measure it can
        put the truth last. On any other, ``adjusted`` is perfect for some useless clusterings.
        """
        if rank_by == "adjusted" and self.best == math.inf:
            raise InputError(
                f"{self.name} has no best value, so it has no adjusted figure to rank by. "
                "Rank by 'divergence', or give a measure of your own its best value."
            )
        return rank_by or ("adjusted" if self.two_sided else "divergence")


MEASURES: dict[str, Measure] = {}


def measure(
    *,
    needs: tuple[str, ...],
    greater_is_better: bool = True,
    best: float | Callable[[Any], float] | None = None,
    family: str = "labels",
    several_labels: bool = False,
    exact: bool = False,
    two_sided: bool = False,
    picks_largest: bool = False,
    symmetric: bool = False,
    overlaps: bool = False,
) -> Callable[[Formula], Formula]:
    """Register a formula under its name. The best value is 1, or 0 where lower is better."""

    def register(formula: Formula) -> Formula:
        for name in needs if family == "labels" else ():
            check_choice("statistic", name, STATISTICS)
            if exact and STATISTICS[name].mean is None:
                raise InputError(f"{formula.__name__} cannot be exact: {name} has no closed form.")
        value = float(greater_is_better) if best is None else best
        MEASURES[formula.__name__] = Measure(
            formula.__name__,
            formula,
            needs,
            greater_is_better,
            value,
            family,
            several_labels,
            exact,
            two_sided,
            picks_largest,
            symmetric,
            overlaps,
        )
        return formula

    return register


def _own_value(stats: Any, facts: Any) -> Any:
    return stats.value


def custom_measure(
    function: Callable[..., Any],
    *,
    greater_is_better: bool,
    takes: str = "labels",
    best: float | None = None,
    name: str | None = None,
) -> Measure:
    """Make a function into a measure, to pass in ``measures``.

    With ``takes="labels"`` it is called as ``function(labels_true, labels_pred)`` for each
    shuffle, and ``labels_true`` is None if there are none. With ``takes="tables"`` it gets integer
    counts as [shuffle, cluster, class], both ordered from the largest, and returns a score for
    each shuffle. ``best`` is the best possible value, which the field ``adjusted`` needs.

    A function of labels gets the items in the clustering's own order. Some may be left out, so it
    may also take the parameters ``items``, their positions in the clustering, and ``ids``.
    """
    check_choice("kind of argument", takes, ("labels", "tables"))
    if not callable(function):
        raise InputError(f"custom_measure needs a function, not {type(function).__name__}.")
    guarded = UserFunction(function)
    value = math.inf if best is None else float(best)
    return Measure(
        str(name or guarded.name),
        _own_value,
        ("value",),
        bool(greater_is_better),
        value,
        f"{takes} function",
        function=guarded,
    )


def look_up(given: Any) -> list[Measure]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed:
        raise InputError("No measure was given. Name some, or leave measures out for the defaults.")
    found: dict[str, Measure] = {}
    for one in listed:
        if callable(one):
            raise InputError(
                "A function has no direction of its own. "
                "Pass custom_measure(function, greater_is_better=...)."
            )
        if not isinstance(one, Measure):
            if one == "log_sse":
                raise InputError(
                    "log_sse is for structure_test. Score a clustering by sse or rmse."
                )
            check_choice("measure", one, MEASURES)
            one = MEASURES[one]
        if found.setdefault(one.name, one) is not one:
            raise InputError(f"Two measures are named {one.name!r}. Give yours another name.")
    return list(found.values())
