"""The results of ``evaluate`` and ``evaluate_many``."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from dfrb_kernels.problem import Floats
from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.results.base import Record, Reportable, as_json, storable
from gpu_dfrb.results.documents import Row
from gpu_dfrb.results.ranks import best_first


class MeasureResult(Record):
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
    interval: tuple[float, float] | None = None
    """Of the figure that ranks, if it was asked for."""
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
    null_distribution: Floats
    n_shuffles: int

    # Its array has no single truth value to compare by.
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in (*_STORED, "rank"))
        return f"MeasureResult({', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        """All that applies but the null distribution and the rank, with None for NaN."""
        values = {name: getattr(self, name) for name in _STORED}
        values["undefined"] = {name: why for name, why in self.undefined.items() if name != "rank"}
        return as_json({name: value for name, value in values.items() if value is not None})


_STORED = [one for one in MeasureResult.__annotations__ if one not in ("null_distribution", "rank")]


class _Scores(Reportable):
    @abstractmethod
    def ranked(self) -> list[tuple[str, MeasureResult]]:
        """(clustering, result), in the order of the table's rows."""

    def arrays(self) -> dict[str, Any]:
        return {f"null_{n}": one.null_distribution for n, (_, one) in enumerate(self.ranked())}


class Result(_Scores, Mapping[Any, MeasureResult]):
    """One clustering's results by measure, or by (measure, weighting) under several weightings."""

    def __init__(self, name: str, results: list[MeasureResult], run: dict[str, Any]) -> None:
        super().__init__(run)
        self.name = name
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

    def _rows(self) -> list[Row]:
        return [{"clustering": self.name, **result.to_dict()} for result in self.values()]

    def _stored(self) -> dict[str, Any]:
        return self.to_dict() | {"single": True}


class BatchResult(_Scores, Mapping[Any, Result]):
    """Several clusterings' results, by name. Rows go by measure, then from the best down."""

    def __init__(self, results: dict[Any, Result], run: dict[str, Any]) -> None:
        super().__init__(run)
        self._results = results

    def __getitem__(self, name: Any) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def _stored(self) -> dict[str, Any]:
        return self.to_dict() | {"keys": [[storable(key), one.name] for key, one in self.items()]}

    def _contests(self) -> Iterator[tuple[tuple[str, MeasureResult], ...]]:
        return zip(*(result.ranked() for result in self.values()), strict=True)

    def ranked(self) -> list[tuple[str, MeasureResult]]:
        return [
            row
            for rows in self._contests()
            for row in sorted(rows, key=lambda row: best_first(row[1].rank))
        ]

    def _rows(self) -> list[Row]:
        return [
            {
                "clustering": name,
                "rank": one.rank,
                **one.to_dict(),
                "undefined": dict(one.undefined),
            }
            for name, one in self.ranked()
        ]

    def adjust_pvalues(self, method: str = "holm") -> "BatchResult":
        """A copy with ``pvalue_adjusted``, which allows for the number of clusterings.

        "holm" and "bonferroni" bound the chance of any false positive in a measure, and "bh" their
        expected share.
        """
        run = vars(self.run) | {"adjust": method}
        found: dict[Any, list[MeasureResult]] = {name: [] for name in self}
        for rivals in self._contests():
            pvalues = adjust_pvalues([one.pvalue for _, one in rivals], method).tolist()
            for name, (_, one), pvalue in zip(self, rivals, pvalues, strict=True):
                found[name].append(MeasureResult(**vars(one) | {"pvalue_adjusted": pvalue}))
        return BatchResult({key: Result(self[key].name, found[key], run) for key in self}, run)
