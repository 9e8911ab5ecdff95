"""Relevance judgements: which items each topic of search finds relevant."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.account import Account
from gpu_dfrb.data.devices import on_device, to_host
from gpu_dfrb.data.ids import id_at, index_of, positions
from gpu_dfrb.data.keys import Key, Kind
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError


@dataclass(frozen=True, eq=False)
class Qrels:
    """One entry for each judgement."""

    name: str
    n_topics: int
    topics: Codes
    items: Any
    """A list of ids or positions, or TextIds."""
    relevant: Codes
    how_read: str | None = None

    def count_items(self, chosen: Codes) -> int:
        """How many distinct items some of the judgements name."""
        places = np.flatnonzero(chosen)
        if isinstance(self.items, list):
            return len({self.items[place] for place in places.tolist()})
        from gpu_dfrb.data import arrow

        return len(arrow.take(self.items.texts, places).unique())

    def _by_key(self, clustering: Labels) -> tuple[Key, Codes] | None:
        """The clustering's key that holds the most judged items, and their positions in it."""
        ids = index_of(self.items) if isinstance(self.items, list) else self.items
        found = [(key, positions(ids, key.ids)) for key in clustering.keys]
        found = [one for one in found if one[0].is_sure or 2 * (one[1] >= 0).sum() > len(ids)]
        # Any numbering holds small numbers, so one that the user chose goes before a default.
        chosen = [one for one in found if one[0].kind != Kind.DEFAULT and (one[1] >= 0).any()]
        best = max(chosen or found, key=lambda one: (one[1] >= 0).sum(), default=None)
        if best is None:
            return None
        key, places = best
        for rival, others in chosen:
            if (others >= 0).sum() == (places >= 0).sum() and (others != places).any():
                raise InputError(
                    f"The items of {self.name} fit two columns of {clustering.name}. "
                    f"Name the ids: {key.option}, or {rival.option}."
                )
        if fault := key.fault():
            raise InputError(f"{clustering.name} {fault}. Give each row an id of its own.")
        if (places < 0).all():
            raise InputError(
                f"{self.name} and {clustering.name} share no ids: one has {id_at(ids, 0)!r} "
                f"and the other {id_at(key.ids, 0)!r}. Spell them the same way in both."
            )
        return best

    def add_to(self, account: Account, clustering: Labels) -> None:
        if self.how_read:
            account.add_line(self.name, self.how_read)
        if clustering.origin and (found := self._by_key(clustering)):
            account.note_join(clustering.items, found[0], self.name)

    def places_in(self, clustering: Labels) -> Codes:
        """Each judged item's position in a clustering, or MISSING."""
        if found := self._by_key(clustering):
            return found[1]
        listed = isinstance(self.items, list)
        if not listed or not all(issubclass(kind, Integral) for kind in set(map(type, self.items))):
            raise InputError(
                f"{self.name} names items by id, but {clustering.name} has no ids. "
                "Give it an id for each item."
            )
        if not 0 <= min(self.items) <= max(self.items) < len(clustering):
            raise InputError(
                f"{self.name} has positions from {min(self.items)} to {max(self.items)}, but "
                f"those of {clustering.name} run from 0 to {len(clustering) - 1}."
            )
        return np.array(self.items, np.int64)


def as_qrels(data: Any) -> Qrels:
    """From {topic: relevant items} or {topic: {item: grade}}."""
    if isinstance(data, Qrels):
        return data
    shapes = "qrels must map each topic to its relevant items, or to a dict from items to grades."
    if not isinstance(data, Mapping):
        raise InputError(f"{shapes} To read a file, use read_qrels(path).")
    topics: list[int] = []
    items: list[Any] = []
    grades: list[Any] = []
    for number, judged in enumerate(data.values()):
        if on_device(judged):
            judged = to_host(judged).tolist()
        if isinstance(judged, str) or not isinstance(judged, Iterable):
            raise InputError(shapes)
        graded = judged if isinstance(judged, Mapping) else dict.fromkeys(judged, 1)
        topics += [number] * len(graded)
        items += graded
        grades += graded.values()
    if not items or not all(issubclass(kind, Real) for kind in set(map(type, grades))):
        raise InputError(shapes)
    return Qrels("qrels", len(data), np.array(topics), items, np.array(grades) > 0)
