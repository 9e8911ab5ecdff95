"""The list of measures. Each declares the statistics it needs and which way is better."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gpu_dfrb.errors import InputError, check_choice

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
    several_labels: bool
    """Whether it is defined when an item has several true labels."""

    @property
    def summary(self) -> str:
        return (self.formula.__doc__ or "").partition("\n")[0]

    def best_value(self, facts: Any) -> float:
        return self.best(facts) if callable(self.best) else self.best


MEASURES: dict[str, Measure] = {}


def measure(
    *,
    needs: tuple[str, ...],
    greater_is_better: bool = True,
    best: float | Callable[[Any], float] | None = None,
    several_labels: bool = False,
) -> Callable[[Formula], Formula]:
    """Register a formula under its name. The best value is 1, or 0 where lower is better."""

    def register(formula: Formula) -> Formula:
        value = float(greater_is_better) if best is None else best
        name = formula.__name__
        MEASURES[name] = Measure(name, formula, needs, greater_is_better, value, several_labels)
        return formula

    return register


def look_up(names: str | Iterable[str]) -> list[Measure]:
    chosen = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not chosen:
        raise InputError("No measure was given. Name some, or leave measures out for the defaults.")
    for name in chosen:
        check_choice("measure", name, MEASURES)
    return [MEASURES[name] for name in dict.fromkeys(chosen)]
