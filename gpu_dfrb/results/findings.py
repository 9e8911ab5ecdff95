"""The results of the analyses. Each is a view of its JSON document."""

import math
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from gpu_dfrb.errors import InputError
from gpu_dfrb.results.base import FORMAT_VERSION, Reportable, as_json


def _record(row: dict[str, Any]) -> SimpleNamespace:
    """Fields as attributes, with NaN for an undefined number."""
    not_numbers = ("weighting", "tied_with_best", "rank")
    return SimpleNamespace(
        **{k: math.nan if v is None and k not in not_numbers else v for k, v in row.items()}
    )


def _holds_in_order(name: tuple[Any, ...], parts: Sequence[Any]) -> bool:
    rest = iter(name)
    return all(any(value in (part, str(part)) for value in rest) for part in parts)


class Findings(Reportable):
    """Iterate over its rows, or pick one by the values of its naming fields."""

    kind: ClassVar[str]
    naming: ClassVar[tuple[str, ...]]

    def __init__(self, document: dict[str, Any]) -> None:
        self._document, self.run = document, SimpleNamespace(**document["run"])

    @classmethod
    def of(cls, run: dict[str, Any], rows: list[dict[str, Any]], **more: Any) -> Self:
        return cls(
            as_json(
                {"format": FORMAT_VERSION, "kind": cls.kind, "run": run, "results": rows, **more}
            )
        )

    def to_dict(self) -> dict[str, Any]:
        return as_json(self._document)

    def __iter__(self) -> Iterator[SimpleNamespace]:
        return map(_record, self._document["results"])

    def __len__(self) -> int:
        return len(self._document["results"])

    def __getitem__(self, key: Any) -> SimpleNamespace:
        parts = key if isinstance(key, tuple) else (key,)
        names = [
            tuple(row.get(field) for field in self.naming) for row in self._document["results"]
        ]
        found = [n for n, name in enumerate(names) if _holds_in_order(name, parts)] or [
            n for n, name in enumerate(names) if all(_holds_in_order(name, [p]) for p in parts)
        ]
        if len(found) != 1:
            raise KeyError(
                f"{key!r} picks {len(found)} rows. They are named by {self.naming}: {names[:6]}"
            )
        return _record(self._document["results"][found[0]])


class Study(Findings):
    """``study["nmi"]``, or ``study["kmeans", "nmi"]`` for a batch."""

    kind, naming = "study", ("clustering", "measure", "weighting")

    @property
    def rankings(self) -> list[SimpleNamespace]:
        """For each measure and number of shuffles, how often a repeat ranks the batch otherwise."""
        return list(map(_record, self._document["rankings"]))


class Sweep(Findings):
    kind, naming = "sweep", ("measure", "n_items", "n_clusters", "n_classes", "skew")


class Comparison(Findings):
    """``comparison["kmeans"]`` is that clustering against the best."""

    kind, naming = "comparison", ("clustering",)

    @property
    def best(self) -> str | None:
        """None if the measure is undefined for every clustering."""
        first = self._document["results"][0]
        return first["clustering"] if first["rank"] else None

    @property
    def tied(self) -> list[str]:
        """The best clustering, and those that cannot be told from it."""
        return [row["clustering"] for row in self._document["results"] if row["tied_with_best"]]

    def pair(self, first: Any, second: Any) -> SimpleNamespace:
        """The first's ranking figure less the second's, with an interval for this pair alone."""
        for pair in map(_record, self._document["pairs"]):
            if (pair.second, pair.first) == (str(first), str(second)):
                pair.first, pair.second = pair.second, pair.first
                pair.difference, pair.low, pair.high = -pair.difference, -pair.high, -pair.low
            if (pair.first, pair.second) == (str(first), str(second)):
                return pair
        raise KeyError(f"{first!r} and {second!r} were not paired. Compare those two alone.")


class Breakdown(Findings):
    """``breakdown[cluster]``. Clusters and classes are in order from the largest."""

    kind, naming = "clusters", ("cluster",)

    @property
    def clusters(self) -> list[str]:
        return [row["cluster"] for row in self._document["results"]]

    @property
    def classes(self) -> list[str]:
        return list(self._document["classes"])

    def _shares(self, which: str) -> Any:
        if self._document["shares"] is None:
            raise InputError("There are too many clusters and classes to list every share.")
        return np.array(self._document["shares"][which])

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


class RecallCurve(Findings):
    """``curve[0.1]``, or ``curve["kmeans", 0.1]`` for a batch."""

    kind, naming = "recall_curve", ("clustering", "share")
