"""The results of the analyses."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from gpu_dfrb.errors import InputError
from gpu_dfrb.results.base import Record, Reportable, as_json
from gpu_dfrb.results.documents import Row


def _holds_in_order(name: tuple[Any, ...], parts: Sequence[Any]) -> bool:
    rest = iter(name)
    return all(any(value in (part, str(part)) for value in rest) for part in parts)


class Findings(Reportable):
    """Iterate over its rows, or pick one by the values of its naming fields."""

    naming: ClassVar[tuple[str, ...]]

    def __init__(
        self, run: Row, rows: list[Row], arrays: dict[str, Any] | None = None, **parts: Any
    ) -> None:
        super().__init__(run, **as_json(parts))
        self._arrays = arrays or {}
        self._records = [Record.from_json(row) for row in as_json(rows)]

    def _rows(self) -> list[Row]:
        return [as_json(vars(record)) for record in self._records]

    def arrays(self) -> dict[str, Any]:
        return {name: self._array(name) for name in self._arrays}

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            raise InputError(f"JSON does not hold a result's {name}. Use save, or --save.")
        if callable(self._arrays[name]):  # It costs enough to be left until it is wanted.
            self._arrays[name] = self._arrays[name]()
        return self._arrays[name]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, key: Any) -> Record:
        parts = key if isinstance(key, tuple) else (key,)
        names = [tuple(getattr(one, field, None) for field in self.naming) for one in self]
        found = [n for n, name in enumerate(names) if _holds_in_order(name, parts)] or [
            n for n, name in enumerate(names) if all(_holds_in_order(name, [p]) for p in parts)
        ]
        if len(found) != 1:
            raise KeyError(
                f"{key!r} picks {len(found)} rows. They are named by {self.naming}: {names[:6]}"
            )
        return self._records[found[0]]


class Study(Findings):
    """``study["nmi"]``, or ``study["kmeans", "nmi"]`` for a batch."""

    kind, naming = "study", ("clustering", "measure", "weighting")

    @property
    def rankings(self) -> list[Record]:
        """For each measure and number of shuffles, how often a repeat ranks the batch otherwise."""
        return list(map(Record.from_json, self._parts["rankings"]))


class Sweep(Findings):
    kind, naming = "sweep", ("measure", "n_items", "n_clusters", "n_classes", "skew")


class Comparison(Findings):
    """``comparison["kmeans"]`` is that clustering against the best.

    With several measures, it is ``comparison["kmeans", "ari"]``, and ``best`` and ``tied`` are
    dicts by measure, or by (measure, weighting).
    """

    kind, naming = "comparison", ("clustering", "measure", "weighting")

    def _by_measure(self, pick: Callable[[list[Record]], Any]) -> Any:
        contests = defaultdict(list)
        for row in self:
            weighting = getattr(row, "weighting", None)
            contests[(row.measure, weighting) if weighting else row.measure].append(row)
        found = {key: pick(rows) for key, rows in contests.items()}
        return found if len(found) > 1 else found.popitem()[1]

    @property
    def best(self) -> Any:
        """None if the measure is undefined for every clustering."""
        return self._by_measure(lambda rows: rows[0].clustering if rows[0].rank else None)

    @property
    def tied(self) -> Any:
        """The best clustering, and those that cannot be told from it."""
        return self._by_measure(lambda rows: [one.clustering for one in rows if one.tied_with_best])

    def __getitem__(self, key: Any) -> Record:
        named = [row for row in self if row.clustering == str(key)]
        return named[0] if len(named) == 1 else super().__getitem__(key)

    @property
    def runs(self) -> list[Record]:
        """With groups: each ``clustering``, its ``group``, and its own ranking ``figure``."""
        return list(map(Record.from_json, self._parts.get("runs", ())))

    def pair(self, first: Any, second: Any, measure: Any = None) -> Record:
        """The first's ranking figure less the second's, with an interval for this pair alone."""
        names = {"first": str(first), "second": str(second)}
        pairs = self._parts["pairs"]
        if "measure" in pairs[0]:
            wanted = measure if isinstance(measure, tuple) else (measure, None)
            pairs = [one for one in pairs if (one["measure"], one.get("weighting")) == wanted]
            if not pairs:
                raise KeyError(f"Name the pair's measure, from: {list(self.best)}")
        for pair in map(Record.from_json, pairs):
            if (pair.first, pair.second) == (str(first), str(second)):
                return pair
            if (pair.second, pair.first) == (str(first), str(second)):
                turned = {"difference": -pair.difference, "low": -pair.high, "high": -pair.low}
                return Record(**vars(pair) | names | turned)
        raise KeyError(f"{first!r} and {second!r} were not paired. Compare those two alone.")


class Breakdown(Findings):
    """``breakdown[cluster]``. Clusters and classes are in order from the largest."""

    kind, naming = "clusters", ("cluster",)

    @property
    def clusters(self) -> list[str]:
        return [one.cluster for one in self]

    @property
    def classes(self) -> list[str]:
        return list(self._parts["classes"])

    def _shares(self, which: str) -> Any:
        if self._parts["shares"] is None:
            raise InputError(
                "There are no shares: they need true labels, and at most a million cells."
            )
        return np.array(self._parts["shares"][which])

    @property
    def observed_share(self) -> Any:
        """[cluster, class]: the share of the cluster's items that are in the class."""
        return self._shares("observed")

    @property
    def baseline_share(self) -> Any:
        """The exact mean of that over all shuffles."""
        return self._shares("baseline")

    @property
    def share_difference(self) -> Any:
        return self.observed_share - self.baseline_share

    def shares_frame(self) -> Any:
        """Those three as a DataFrame, with a row for each cluster and class."""
        import pandas as pd

        index = pd.MultiIndex.from_product(
            [self.clusters, self.classes], names=["cluster", "class"]
        )
        names = "observed_share", "baseline_share", "share_difference"
        return pd.DataFrame({name: getattr(self, name).ravel() for name in names}, index)


class Enrichment(Findings):
    """``enrichment[cluster, neighbour]``. Its tables are [cluster, neighbour], sorted by label."""

    kind, naming = "enrichment", ("cluster", "neighbour")

    @classmethod
    def of(
        cls, run: Row, names: list[str], tables: dict[str, Any], method: str, notes: list[str]
    ) -> Self:
        fields = "count", "baseline_mean", "baseline_std", "zscore", "pvalue", "pvalue_adjusted"
        absent = np.full(len(names) ** 2, np.nan)
        columns = [tables.get(field, absent).ravel().tolist() for field in fields]
        rows = [
            dict(zip((*cls.naming, *fields), (*pair, *values), strict=True), method=method)
            for pair, *values in zip(product(names, names), *columns, strict=True)
        ]
        return cls(run, rows, notes=notes)

    @property
    def clusters(self) -> list[str]:
        return [one.neighbour for one in self._records[: math.isqrt(len(self))]]

    def table(self, field: str) -> Any:
        """Any field of the rows, such as "baseline_mean" or "pvalue_adjusted"."""
        return np.array([getattr(one, field) for one in self]).reshape(len(self.clusters), -1)

    @property
    def counts(self) -> Any:
        return self.table("count")

    @property
    def zscores(self) -> Any:
        """Positive where two clusters are neighbours more often than chance makes them."""
        return self.table("zscore")


class RecallCurve(Findings):
    """``curve[0.1]``, or ``curve["kmeans", 0.1]`` for a batch."""

    kind, naming = "recall_curve", ("clustering", "share")
