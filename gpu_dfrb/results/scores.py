"""The results of ``evaluate`` and ``evaluate_many``."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.inference.summary import Floats
from gpu_dfrb.results.base import FORMAT_VERSION, Reportable, as_json
from gpu_dfrb.results.ranks import best_first, placings


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasureResult:
    """One measure on one clustering. ``docs/results.md`` defines the fields."""

    measure: str
    weighting: str | None = None
    score: float
    baseline_mean: float
    baseline_std: float
    divergence: float
    adjusted: float
    standard_error: float
    zscore: float
    pvalue: float
    pvalue_adjusted: float | None = None
    ranked_by: str
    rank: int | None = None
    """Within a batch."""
    method: str
    n_items: int
    n_clusters: int
    n_unlabelled: int = 0
    n_unassigned: int = 0
    coverage: float = 1.0
    n_topics: int | None = None
    n_topics_left_out: int | None = None
    n_judged_left_out: int | None = None
    undefined: dict[str, str]
    """The reason for each field that is NaN."""
    notes: tuple[str, ...] = ()
    null_distribution: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    n_shuffles: int = -1

    def __post_init__(self) -> None:
        if self.n_shuffles < 0:
            object.__setattr__(self, "n_shuffles", len(self.null_distribution))

    def to_dict(self) -> dict[str, Any]:
        """All that applies but the null distribution and the rank, with None for NaN."""
        values = {name: getattr(self, name) for name in _STORED}
        values["undefined"] = {name: why for name, why in self.undefined.items() if name != "rank"}
        return as_json({name: value for name, value in values.items() if value is not None})

    @classmethod
    def from_dict(cls, row: dict[str, Any], null: Floats) -> "MeasureResult":
        values: dict[str, Any] = {
            name: math.nan if row[name] is None else row[name] for name in _STORED if name in row
        }
        values["notes"] = tuple(row["notes"])
        return cls(**values, rank=row.get("rank"), null_distribution=null)


_STORED = [
    one.name for one in fields(MeasureResult) if one.name not in ("null_distribution", "rank")
]


class _Scores(Reportable):
    run: SimpleNamespace

    def ranked(self) -> list[tuple[str, MeasureResult]]:
        """(clustering, result), in the order of the table's rows."""
        raise NotImplementedError

    def _row(self, name: str, result: MeasureResult) -> dict[str, Any]:
        return {"clustering": name, **result.to_dict()}

    def to_dict(self) -> dict[str, Any]:
        rows = [self._row(name, result) for name, result in self.ranked()]
        return {"format": FORMAT_VERSION, "run": dict(vars(self.run)), "results": rows}

    def arrays(self) -> dict[str, Any]:
        return {f"null_{n}": one.null_distribution for n, (_, one) in enumerate(self.ranked())}


class Result(_Scores, Mapping[Any, MeasureResult]):
    """One clustering's results by measure, or by (measure, weighting) under several weightings."""

    def __init__(self, name: str, results: list[MeasureResult], run: dict[str, Any]) -> None:
        self.name, self.run = name, SimpleNamespace(**run)
        several = len({result.weighting for result in results} - {None}) > 1
        self._results = {
            (one.measure, one.weighting) if several and one.weighting else one.measure: one
            for one in results
        }

    def __getitem__(self, key: Any) -> MeasureResult:
        for known, result in self._results.items():
            if key == known or key == (result.measure, result.weighting):
                return result
        raise KeyError(f"{key!r} was not evaluated. These were: {list(self._results)}")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def ranked(self) -> list[tuple[str, MeasureResult]]:
        return [(self.name, result) for result in self._results.values()]

    def _stored(self) -> dict[str, Any]:
        return self.to_dict() | {"single": True}


class BatchResult(_Scores, Mapping[Any, Result]):
    """Several clusterings' results, by name. Rows go by measure, then from the best down."""

    def __init__(self, results: dict[Any, Result], run: dict[str, Any]) -> None:
        self._results, self.run = results, SimpleNamespace(**run)

    def __getitem__(self, name: Any) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def _stored(self) -> dict[str, Any]:
        return self.to_dict() | {"keys": [[_storable(key), one.name] for key, one in self.items()]}

    def _contests(self) -> Iterator[tuple[tuple[str, MeasureResult], ...]]:
        return zip(*(result.ranked() for result in self.values()), strict=True)

    def ranked(self) -> list[tuple[str, MeasureResult]]:
        return [
            row
            for rows in self._contests()
            for row in sorted(rows, key=lambda row: best_first(row[1].rank))
        ]

    def _row(self, name: str, result: MeasureResult) -> dict[str, Any]:
        row = {"clustering": name, "rank": result.rank, **result.to_dict()}
        return row | {"undefined": dict(result.undefined)}

    def _changed(
        self, changes: Callable[[list[MeasureResult]], list[dict[str, Any]]], run: dict[str, Any]
    ) -> "BatchResult":
        """A copy. ``changes`` takes the rivals in one measure, and gives each its new fields."""
        by_measure = []
        for rows in self._contests():
            rivals = [result for _, result in rows]
            pairs = zip(rivals, changes(rivals), strict=True)
            by_measure.append([MeasureResult(**vars(result) | new) for result, new in pairs])
        by_clustering = zip(self, zip(*by_measure, strict=True), strict=True)
        return BatchResult(
            {name: Result(str(name), list(rows), run) for name, rows in by_clustering}, run
        )

    def with_ranks(self, obstacle_to: Callable[[str], str | None]) -> "BatchResult":
        """A copy with ``rank``, except in a measure for which ``obstacle_to`` gives a reason."""
        return self._changed(
            lambda rivals: placings(list(map(vars, rivals)), obstacle_to(rivals[0].measure)),
            vars(self.run),
        )

    def adjust_pvalues(self, method: str = "holm") -> "BatchResult":
        """A copy with ``pvalue_adjusted``, which allows for the number of clusterings.

        "holm" and "bonferroni" bound the chance of any false positive in a measure, and "bh" their
        expected share.
        """

        def changes(rivals: list[MeasureResult]) -> list[dict[str, Any]]:
            pvalues = adjust_pvalues([result.pvalue for result in rivals], method)
            return [{"pvalue_adjusted": pvalue} for pvalue in pvalues.tolist()]

        return self._changed(changes, vars(self.run) | {"adjust": method})


def _storable(key: Any) -> Any:
    """Numbers and tuples of them come back as such, and other keys as their text."""
    key = key.item() if isinstance(key, np.generic) else key
    if isinstance(key, tuple):
        return [_storable(part) for part in key]
    is_number = isinstance(key, int) or (isinstance(key, float) and np.isfinite(key))
    return key if is_number else str(key)
