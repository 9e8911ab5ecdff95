"""The results of analyses that keep arrays: structure tests, and agreement."""

from typing import Any

import numpy as np

from gpu_dfrb.errors import InputError
from gpu_dfrb.results.base import Record, as_json, restored
from gpu_dfrb.results.findings import Findings


class Structure(Findings):
    """``found[5]`` is the candidate with that key."""

    kind, naming = "structure", ("candidate",)

    def __getitem__(self, key: Any) -> Record:
        return super().__getitem__(str(key))

    def _by_key(self, values: Any) -> dict[Any, Any]:
        return dict(zip(map(restored, self._parts["keys"]), values, strict=True))

    @property
    def pvalue(self) -> float:
        """For the whole search: how often a reference does as well with its best candidate."""
        return self._parts["pvalue"]

    @property
    def best(self) -> Any:
        """The key of the simplest candidate within an error of the largest divergence, or None."""
        rows = self._by_key(self).items()
        return next((key for key, row in rows if row.candidate == self._parts["best"]), None)

    @property
    def labels(self) -> dict[Any, Any]:
        """Each candidate's clustering of the data, numbered by first appearance. -1 is noise."""
        return self._by_key(self._array("labels"))

    @property
    def ids(self) -> Any:
        """Of the items, in the order of ``labels``."""
        return self._array("ids")

    @property
    def null_distribution(self) -> dict[Any, Any]:
        """Each candidate's scores on the references."""
        return self._by_key(self._array("null"))


class Agreement(Findings):
    """``found[name]`` is a clustering's row. Tables are [the one taken as the truth, the other]."""

    kind, naming = "agreement", ("clustering",)

    def __getitem__(self, key: Any) -> Record:
        return super().__getitem__(str(key))

    @property
    def names(self) -> list[Any]:
        """In the order of the rows and tables."""
        return list(map(restored, self._parts["keys"]))

    def _table(self, name: str) -> Any:
        return np.array(self._parts[name], float) if name in self._parts else self._array(name)

    @property
    def scores(self) -> Any:
        return self._table("scores")

    @property
    def baselines(self) -> Any:
        return self._table("baselines")

    @property
    def divergences(self) -> Any:
        return self._table("divergences")

    @property
    def adjusted(self) -> Any:
        """Where the baseline already has the best value, the divergence."""
        return self._table("adjusted")

    @property
    def medoid(self) -> Any:
        """The name of the clustering that agrees most with the others."""
        return next(
            (name for name, row in zip(self.names, self, strict=True) if row.rank == 1), None
        )

    @property
    def groups(self) -> dict[str, Record]:
        """Each group's ``stability``, the mean agreement of its runs, with its ``error``."""
        return {one["group"]: Record.from_json(one) for one in self._parts["groups"]}

    @property
    def ids(self) -> Any:
        """Of the items, in the order of ``item_stability``."""
        return self._array("ids")

    @property
    def item_stability(self) -> Any:
        """Each item's element-centric similarity, as a mean over all pairs: 1 if they all agree."""
        if "ids" in self._arrays and "item_stability" not in self._arrays:
            raise InputError("An item's stability needs clusters that do not overlap.")
        return self._array("item_stability")

    def to_dict(self) -> dict[str, Any]:
        """With the tables of scores and adjusted figures, for up to 200 clusterings."""
        document = super().to_dict()
        if len(self) <= 200:
            for name in ("scores", "adjusted"):
                document[name] = as_json(self._table(name).tolist())
        return document


KINDS = Findings.__subclasses__()
