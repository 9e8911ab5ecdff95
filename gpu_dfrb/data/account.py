"""Say in one line how each file was read and paired."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpu_dfrb.data.keys import Items, Key, Origin
from gpu_dfrb.data.listing import listed, some_of
from gpu_dfrb.data.pairing import Basis, best_matches
from gpu_dfrb.data.readings import Link


@dataclass
class _File:
    """Dicts serve as sets that keep their order."""

    rows: dict[str, None] = field(default_factory=dict)
    keys: dict[str, None] = field(default_factory=dict)
    labels: dict[str, None] = field(default_factory=dict)
    features: dict[str, None] = field(default_factory=dict)
    pairings: dict[str, dict[str, None]] = field(default_factory=dict)
    """From words with a gap for its partners, to those."""

    def __str__(self) -> str:
        parts = list(self.rows)
        parts.append(f"ids in {' and '.join(self.keys)}" if self.keys else "no ids used")
        if self.labels:
            parts.append(f"labels in {listed(list(self.labels))}")
        pairings = (words.format(some_of(list(names))) for words, names in self.pairings.items())
        return "; ".join([*parts, *self.features, *pairings])


class Account:
    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        self._others: list[str] = []

    def add(self, inputs: Sequence[Items], links: Sequence[Link] = ()) -> None:
        for items in inputs:
            if items.origin:
                self._note(items.origin)
        for link in links:
            self._note_pairing(*(inputs[number] for number in link))

    def _note(self, origin: Origin) -> None:
        file = self._files.setdefault(origin.file, _File())
        file.rows[origin.rows] = None
        if origin.label_column is not None:
            file.labels[origin.label_column] = None
        if origin.features:
            file.features[origin.features] = None

    def _note_pairing(self, own: Items, other: Items) -> None:
        if not (own.origin or other.origin) or not (found := best_matches(own, other)):
            return
        for items, key in zip((own, other), found[0].keys or (), strict=False):
            self._note_key(items, key)
        told, partner = (own, other) if own.origin else (other, own)
        assert told.origin is not None
        name = partner.origin.file if partner.origin else partner.name
        how = "joined to {} by id" if found[0].keys else "paired with {} by position"
        if found[0].basis == Basis.ONE_TABLE:
            how = "paired within each row"
        self._files[told.origin.file].pairings.setdefault(how, {})[name] = None

    def note_join(self, items: Items, key: Key, partner: str) -> None:
        """For a join to data that has no rows of items."""
        if items.origin:
            self._note_key(items, key)
            pairings = self._files[items.origin.file].pairings
            pairings.setdefault("joined to {} by id", {})[partner] = None

    def _note_key(self, items: Items, key: Key) -> None:
        if items.origin:
            self._files[items.origin.file].keys[str(key)] = None

    def add_line(self, name: str, how: str) -> None:
        """For a file that has no rows of items."""
        if (line := f"Read {name}: {how}.") not in self._others:
            self._others.append(line)

    def lines(self) -> list[str]:
        return [*(f"Read {name}: {file}." for name, file in self._files.items()), *self._others]
