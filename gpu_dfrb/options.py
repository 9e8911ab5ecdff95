"""A run's options, checked once."""

import inspect
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import wraps
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Self, TypedDict

from dfrb_kernels.problem import MAX_SHUFFLES
from gpu_dfrb import choices
from gpu_dfrb.errors import InputError, check_choice, explaining_memory, near_match


class Options(TypedDict, total=False):
    """The keywords that ``**options`` stands for. ``evaluate`` describes them."""

    weighting: Any
    as_features: bool | None
    resolution: float | None
    directed: bool | None
    perplexity: float | None
    strata: Any
    coordinates: Any
    method: str
    unassigned: str | None
    noise: Any
    pair: str | None
    rank_by: str | None
    tolerance: float | None
    max_shuffles: int
    n_threads: int | None
    progress: bool | None
    memory_limit: int | str | None
    device: int | None
    executor: Any
    checkpoint: str | os.PathLike[str] | None


class Input(NamedTuple):
    """A keyword that brings data to a target or a baseline."""

    keyword: str
    flag: str
    """Its option on the command line."""
    what: str
    """What messages call it."""
    form: Literal["labels", "matrix", "coordinates", "graph", "distances"] | None
    """How it is checked and paired with the items. None hands it over as it is."""


TARGET_DATA: dict[str, Input] = {}
"""Targets and baselines register their keywords in these."""
TARGET_OPTIONS: list[str] = []
BASELINE_DATA: list[str] = []


@dataclass
class Settings:
    n_shuffles: int = choices.DEFAULT_SHUFFLES
    seed: int = 0
    backend: str = "auto"
    method: str = "auto"
    unassigned: str | None = None
    noise: Any = None
    pair: str | None = None
    rank_by: str | None = None
    tolerance: float | None = None
    max_shuffles: int = choices.DEFAULT_MAX_SHUFFLES
    n_threads: int | None = None
    progress: bool | None = None
    memory_limit: Any = None
    device: int | None = None
    executor: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    given: dict[str, Any] = field(default_factory=dict)
    """The registered keywords that have a value."""

    @classmethod
    def of(cls, *first: Any, **keywords: Any) -> Self:
        given = {}
        for name in (*TARGET_DATA, *TARGET_OPTIONS, *BASELINE_DATA):
            if (value := keywords.pop(name, None)) is not None:
                given[name] = value
        return cls(*first, **keywords, given=given)  # type: ignore[misc]

    def __post_init__(self) -> None:
        self.n_shuffles = whole("n_shuffles", self.n_shuffles, 1, MAX_SHUFFLES)
        self.max_shuffles = whole("max_shuffles", self.max_shuffles, 2, MAX_SHUFFLES)
        self.seed = whole("seed", self.seed, 0, 2**64 - 1)
        check_choice("backend", self.backend, choices.BACKENDS)
        check_choice("method", self.method, choices.METHODS)
        if self.unassigned is not None:
            check_choice("unassigned policy", self.unassigned, choices.UNASSIGNED_POLICIES)
        if self.pair is not None:
            check_choice("way to pair items", self.pair, choices.PAIRINGS)
        if self.rank_by is not None:
            check_choice("figure to rank by", self.rank_by, choices.RANKING_FIGURES)
        if self.n_threads is not None:
            self.n_threads = whole("n_threads", self.n_threads, 1, 4096)
        if self.tolerance is not None:
            self.tolerance = between("tolerance", self.tolerance, 0, math.inf)
        if self.memory_limit is not None:
            self.memory_limit = _bytes(self.memory_limit)
        if self.device is not None:
            self.device = whole("device", self.device, 0, 1023)
            if self.backend not in ("auto", "cuda"):
                raise InputError(f"device chooses a GPU, which {self.backend!r} does not use.")
            self.backend = "cuda"
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("executor must be a concurrent.futures executor or a Dask client.")

    @property
    def threads(self) -> int:
        if self.n_threads is not None:
            return self.n_threads
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def refuse(self, what: str, *names: str) -> None:
        """Raise if an option was given that ``what`` would have to ignore."""
        for name in names:
            if self.given.get(name, getattr(self, name, None)) is not None:
                raise InputError(f"{what} does not take {name}. Leave it out.")

    def need_shuffles(self, what: str) -> None:
        if self.method == "exact":
            raise InputError(f"{what} needs shuffles, and the method 'exact' draws none.")


_DEFAULTS = {one.name: one.default for one in fields(Settings) if one.name != "given"}


def takes_options[**Passed, Found](function: Callable[Passed, Found]) -> Callable[Passed, Found]:
    """List ``**options`` in a function's signature, and refuse any other keyword."""
    return _taking(function, dict.fromkeys([*TARGET_OPTIONS, *BASELINE_DATA]) | _DEFAULTS)


def takes_any_target[**Passed, Found](function: Callable[Passed, Found]) -> Callable[Passed, Found]:
    """Likewise, with every target's data among the options."""
    return _taking(
        function, dict.fromkeys([*TARGET_DATA, *TARGET_OPTIONS, *BASELINE_DATA]) | _DEFAULTS
    )


def takes_any_baseline[**Passed, Found](
    function: Callable[Passed, Found],
) -> Callable[Passed, Found]:
    """Likewise, where the only options are the baselines' data."""
    return _taking(function, dict.fromkeys(BASELINE_DATA))


def _taking[**Passed, Found](
    function: Callable[Passed, Found], defaults: dict[str, Any]
) -> Callable[Passed, Found]:
    signature = inspect.signature(function)
    shown = {name: one for name, one in signature.parameters.items() if name != "options"}
    for name, default in defaults.items():
        added = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        shown.setdefault(name, added)

    @wraps(function)
    def checked(*arguments: Passed.args, **keywords: Passed.kwargs) -> Found:
        for name in keywords:
            if name not in shown:
                raise TypeError(
                    f"{function.__name__}() takes no {name!r}.{near_match(name, shown)}"
                )
        with explaining_memory():
            return function(*arguments, **keywords)

    checked.__signature__ = signature.replace(parameters=list(shown.values()))  # type: ignore[attr-defined]
    return checked


def whole(name: str, value: Any, lowest: int, highest: int) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not lowest <= value <= highest:
        raise InputError(
            f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}."
        )
    return int(value)


def between(name: str, value: Any, lowest: float, highest: float, ends: bool = False) -> float:
    """A finite number in a range, whose ends are allowed only with ``ends``."""
    number = float(value) if isinstance(value, Real) else math.nan
    is_allowed_end = ends and math.isfinite(number) and number in (lowest, highest)
    if not (lowest < number < highest or is_allowed_end):
        upper = f" and {'at most' if ends else 'below'} {highest}" if highest < math.inf else ""
        raise InputError(
            f"{name} must be a number {'of at least' if ends else 'above'} {lowest}{upper}, "
            f"not {value!r}."
        )
    return number


def _bytes(limit: Any) -> int:
    if isinstance(limit, str) and (
        size := re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)(I?)B?", limit.upper())
    ):
        number, prefix, binary = size.groups()
        power = ("", "K", "M", "G", "T").index(prefix)
        limit = float(number) * (1024 if binary else 1000) ** power
    if not isinstance(limit, Real) or not 1 <= float(limit) < math.inf:
        raise InputError(f"memory_limit must be bytes, or text such as '2GB', not {limit!r}.")
    return int(float(limit))
