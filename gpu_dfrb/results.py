"""What an evaluation returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_dfrb.formatting import render_table

FORMAT_VERSION = 1
FIGURES = (
    "score",
    "baseline_mean",
    "baseline_std",
    "divergence",
    "adjusted",
    "standard_error",
    "zscore",
    "pvalue",
)
_CONTEXT = ("method", "n_items", "n_clusters", "n_unlabelled", "n_unassigned")

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Run:
    """With the inputs and each result's method, what it takes to repeat a run."""

    version: str
    seed: int
    n_shuffles: int
    random_stream: int
    backend: str
    unassigned: str | None
    noise: str | None


@dataclass(frozen=True, eq=False)
class MeasureResult:
    """One measure on one clustering. ``docs/results.md`` defines the fields."""

    measure: str
    score: float
    baseline_mean: float
    baseline_std: float
    divergence: float
    adjusted: float
    standard_error: float
    zscore: float
    pvalue: float
    method: str
    n_items: int
    n_clusters: int
    n_unlabelled: int
    n_unassigned: int
    undefined: dict[str, str]
    """The reason for each field that is NaN."""
    null_distribution: NDArray[np.float64] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """All but the null distribution, with None for NaN."""
        figures = {name: getattr(self, name) for name in FIGURES}
        return {
            "measure": self.measure,
            **{name: value if math.isfinite(value) else None for name, value in figures.items()},
            **{name: getattr(self, name) for name in _CONTEXT},
            "undefined": dict(self.undefined),
        }


class _Results(Mapping[Key, Value]):
    def __init__(self, entries: dict[Key, Value], run: Run) -> None:
        self._entries, self.run = entries, run

    def __getitem__(self, key: Key) -> Value:
        if key not in self._entries:
            raise KeyError(f"{key!r} was not evaluated. These were: {list(self._entries)}")
        return self._entries[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _rows(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The command line's JSON: rows by measure, then from the best divergence down."""
        return {"format": FORMAT_VERSION, "run": asdict(self.run), "results": self._rows()}

    def to_frame(self) -> Any:
        """The rows of ``to_dict`` as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self._rows()).astype(dict.fromkeys(FIGURES, float))

    def __repr__(self) -> str:
        return render_table(self.to_dict())


class Result(_Results[str, MeasureResult]):
    """One clustering's results, by measure."""

    def __init__(self, entries: dict[str, MeasureResult], run: Run, name: str) -> None:
        super().__init__(entries, run)
        self.name = name

    def _rows(self) -> list[dict[str, Any]]:
        return [{"clustering": self.name, **entry.to_dict()} for entry in self.values()]


class BatchResult(_Results[Any, Result]):
    """Several clusterings' results, by name."""

    def _rows(self) -> list[dict[str, Any]]:
        def worse(row: dict[str, Any]) -> float:
            return math.inf if row["divergence"] is None else -row["divergence"]

        by_measure = zip(*(result._rows() for result in self.values()), strict=True)
        return [row for rows in by_measure for row in sorted(rows, key=worse)]
