"""Match long arrays of text by sorting their hashes, which beats a hash table that outgrows cache.

Hashes only propose matches. Every one is confirmed on the text, so a collision costs time alone.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfrb_kernels.parallel import chunks, in_parallel, split
from dfrb_kernels.problem import Codes
from gpu_dfrb.data import arrow
from gpu_dfrb.data.encoding import MISSING, arrow_codes

_SORT_FROM = 10_000
_CHUNK = 2**15
_MOST_WORDS = 16
_MASKS = np.array([2 ** (8 * n) - 1 for n in range(9)], np.uint64)


def _hashes(texts: Any) -> Codes:
    starts, data = arrow.offsets_and_bytes(texts)
    hashes = np.empty(len(texts), np.uint64)

    def fill(part: slice) -> None:
        for chunk in chunks(part, _CHUNK):
            hashes[chunk] = _hash_chunk(starts[chunk.start : chunk.stop + 1], data)

    in_parallel(fill, _parts(len(texts)))
    return hashes


def _parts(size: int) -> list[slice]:
    return split(size, pa.cpu_count(), 2**16)


def _hash_chunk(starts: Codes, data: Codes) -> Codes:
    padded = np.concatenate([data[starts[0] : starts[-1]], np.zeros(8, np.uint8)])
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    begins, lengths = starts[:-1] - starts[0], np.diff(starts)
    total = lengths.astype(np.uint64)
    for word in range(min(-(-int(lengths.max()) // 8), _MOST_WORDS)):
        part = words[np.minimum(begins + 8 * word, len(words) - 1)]
        part &= _MASKS.take(lengths - 8 * word, mode="clip")
        # A word past the end adds nothing, however long the text's neighbours are.
        part *= np.uint64(0x9E3779B97F4A7C15 + 2 * word)
        part ^= part >> np.uint64(29 + word)
        total += part * np.uint64(0xBF58476D1CE4E5B9)
    return total


class TextIds:
    def __init__(self, texts: Any) -> None:
        self.texts = texts

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def _sorted(self) -> Codes:
        """Each text's hash, with its position in place of the last bits."""
        keys = _hashes(self.texts)
        keys &= ~self._position_mask
        keys |= np.arange(len(self), dtype=np.uint32)
        keys.sort()
        return keys

    @property
    def _position_mask(self) -> np.uint64:
        return np.uint64(2 ** len(self).bit_length() - 1)

    def _sharing_hashes(self, mask: np.uint64) -> Codes:
        """The positions of the texts whose hash, outside ``mask``, is not theirs alone."""
        is_shared = np.append((self._sorted[1:] ^ self._sorted[:-1]) <= mask, False)
        is_shared[1:] |= is_shared[:-1]
        return (self._sorted[is_shared] & self._position_mask).astype(np.int64)

    def holds(self, text: str) -> bool:
        return bool(pc.any(pc.equal(self.texts, arrow.strings([text])[0])).as_py())

    def counting_from(self, first: int) -> "TextIds":
        """As many row numbers."""
        return TextIds(arrow.integers(np.arange(len(self)) + first).cast(pa.large_string()))

    def has_cells_of(self, other: "TextIds") -> bool:
        """In any order."""
        return bool(self.texts.equals(other.texts) or self.texts.sort().equals(other.texts.sort()))

    def first_blank(self) -> int | None:
        return self._first_blank

    @cached_property
    def _first_blank(self) -> int | None:
        lengths = arrow.numbers(pc.binary_length(self.texts))
        return None if lengths.all() else int(lengths.argmin())

    def is_distinct(self) -> bool:
        return self._is_distinct

    @cached_property
    def _is_distinct(self) -> bool:
        suspects = self.texts
        if len(self) >= _SORT_FROM:
            suspects = arrow.take(suspects, self._sharing_hashes(self._position_mask))
        return len(suspects.unique()) == len(suspects)

    def positions_in(self, among: "TextIds") -> Codes:
        if len(among) < _SORT_FROM or len(self) < _SORT_FROM:
            return np.concatenate(
                in_parallel(lambda part: _look_up(self.texts[part], among.texts), _parts(len(self)))
            )
        # Many uses of each id, as in a list of edges, pay for a table.
        propose = self._by_table if len(self) > 4 * len(among) else self._by_merging
        places, mask = propose(among)

        def find_wrong(part: slice) -> Codes:
            wrong = []
            for chunk in chunks(part, _CHUNK):
                differs = pc.not_equal(self.texts[chunk], arrow.take(among.texts, places[chunk]))
                wrong.append(chunk.start + np.flatnonzero(arrow.numbers(differs)))
            return np.concatenate(wrong)

        wrong = np.concatenate(in_parallel(find_wrong, _parts(len(self))))
        rivals = among._sharing_hashes(mask)
        found = _look_up(arrow.take(self.texts, wrong), arrow.take(among.texts, rivals))
        places[wrong] = np.append(rivals, MISSING)[found]
        return places

    def _by_merging(self, among: "TextIds") -> tuple[Codes, np.uint64]:
        """A likely place for each text, and the bits of the hashes that were not compared."""
        mask = max(self._position_mask, among._position_mask)
        own, theirs, places = self._sorted, among._sorted, np.empty(len(self), np.int32)

        def propose(part: slice) -> None:
            for chunk in chunks(part, _CHUNK):
                wanted = own[chunk] & ~mask
                low, high = theirs.searchsorted(wanted[[0, -1]])
                nearest = theirs.take(low + theirs[low:high].searchsorted(wanted), mode="clip")
                places[(own[chunk] & self._position_mask).view(np.int64)] = (
                    nearest & among._position_mask
                )

        in_parallel(propose, _parts(len(self)))
        return places, mask

    def _by_table(self, among: "TextIds") -> tuple[Codes, np.uint64]:
        """Likewise, with no sort of its own texts."""
        n_bits = min(len(among).bit_length() + 3, 64 - len(among).bit_length())
        shift, table = np.uint64(64 - n_bits), np.zeros(2**n_bits, np.int32)
        table[among._sorted >> shift] = among._sorted & among._position_mask
        starts, data = arrow.offsets_and_bytes(self.texts)
        places = np.empty(len(self), np.int32)

        def propose(part: slice) -> None:
            for chunk in chunks(part, _CHUNK):
                hashes = _hash_chunk(starts[chunk.start : chunk.stop + 1], data)
                places[chunk] = table.take((hashes >> shift).view(np.int64))

        in_parallel(propose, _parts(len(self)))
        return places, np.uint64(2 ** (64 - n_bits) - 1)


def _look_up(texts: Any, among: Any) -> Codes:
    return arrow_codes(pc.index_in(texts, value_set=among))
