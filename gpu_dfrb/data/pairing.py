"""Work out which item of one input is which of another."""

from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.ids import describe_at, from_file, positions, same_ids
from gpu_dfrb.data.keys import ROW_NUMBERS, Items, Key, Kind, surest
from gpu_dfrb.errors import InputError, option

_MOST_KEPT = 8


class Basis(IntEnum):
    """What a pairing rests on, from the weakest."""

    FEW_IDS = 1
    POSITION = 2
    ROW_NUMBERS = 3
    IDS = 4
    ONE_TABLE = 5


class Match(NamedTuple):
    """A way to pair one input's items with another's."""

    basis: Basis
    keys: tuple[Key, Key] | None = None
    places: Codes | None = None
    """Where each of the other's items is among the first's, or MISSING. None if in that order."""
    n_shared: int = 0
    n_unmatched: int = 0

    def pairs_like(self, other: "Match") -> bool:
        if self.places is None or other.places is None:
            return self.places is other.places
        return np.array_equal(self.places, other.places)


def best_matches(own: Items, other: Items) -> list[Match]:
    """The pairings that the evidence favours most. None, if the items cannot be paired at all."""
    pair, is_as_long = own.pair or other.pair, own.size == other.size
    if own.origin and other.origin and own.origin.table and own.origin.table == other.origin.table:
        return [Match(Basis.ONE_TABLE)]
    if pair != "position" and own.keys and other.keys and (found := _by_id(own, other)):
        return found
    own_key, other_key = surest(own.keys), surest(other.keys)
    if pair != "position" and is_as_long and (own_key is None) != (other_key is None):
        key = own_key or other_key
        if key and (pair == "id" or key.is_by_cluster):
            rows = _row_numbers_in(key)
            found = [_compare(own_key or rows, other_key or rows)] if rows else []
            return [one._replace(basis=Basis.ROW_NUMBERS) for one in found]
    if pair == "position" or own_key is None or other_key is None:
        return [Match(Basis.POSITION)] if is_as_long and pair != "id" else []
    return [_compare(own_key, other_key)._replace(basis=Basis.FEW_IDS)]


def _row_numbers_in(key: Key) -> Key | None:
    """The rows of an input with no ids, if a file's ids are exactly their numbers."""
    if not from_file(key.ids) or key.kind == Kind.NAMES:
        return None
    rows = Key(key.ids.counting_from(0 if key.ids.holds("0") else 1), Kind.NUMBERING, ROW_NUMBERS)
    return None if _compare(key, rows).n_unmatched else rows


def _by_id(own: Items, other: Items) -> list[Match]:
    pairs = [pair for pair in product(own.keys, other.keys) if _may_pair(*pair, own, other)]
    pairs.sort(key=lambda pair: pair[0].name != pair[1].name)
    for kind in reversed(Kind):
        found = []
        for first, second in pairs:
            if min(first.kind, second.kind) == kind and (one := _try(first, second, own, other)):
                if kind == Kind.NAMES and not one.n_unmatched:
                    return [one]
                found.append(one)
        if found:
            return [min(found, key=lambda one: one.n_unmatched)] if kind == Kind.NAMES else found
    return []


def _may_pair(first: Key, second: Key, own: Items, other: Items) -> bool:
    # A clustering that was saved beside the features shares every column with the matrix.
    if second.may_be_feature and second.beside and second.beside <= first.beside:
        return False
    if first.name == second.name or min(first.kind, second.kind) == Kind.NAMES:
        return True
    # Any two numberings overlap, so one that has a namesake goes with that alone. But an index that
    # counts the rows may happen to be the other's ids.
    rivals = [key for key in other.keys if key.name == first.name]
    rivals += [key for key in own.keys if key.name == second.name]
    if not rivals or any(key.name or key.kind != Kind.DEFAULT for key in rivals):
        return not rivals
    return _compare(first, second).n_shared == min(own.size, other.size)


def _try(first: Key, second: Key, own: Items, other: Items) -> Match | None:
    are_sure, kinds = first.is_sure and second.is_sure, {first.kind, second.kind}
    if kinds == {Kind.DEFAULT} and not (own.pair or other.pair):
        if _has_chosen_ids(own) and _has_chosen_ids(other):
            return None
        if own.size == other.size:
            return Match(Basis.POSITION)
        if not are_sure or _has_chosen_ids(own) or _has_chosen_ids(other):
            return None
    found = _compare(first, second)
    if found.places is None:
        return found._replace(basis=Basis.POSITION) if Kind.DEFAULT in kinds else found
    if not are_sure and (first.fault() or second.fault()):
        return None
    n_fewer = min(own.size, other.size)
    if Kind.DEFAULT in kinds:
        found = found._replace(basis=Basis.ROW_NUMBERS)
        if not are_sure:
            return found if found.n_shared == n_fewer else None
    if 2 * found.n_shared >= n_fewer:
        return found
    is_namesake = bool(first.name) and first.name == second.name
    if are_sure and kinds == {Kind.NAMES} and (found.n_shared or is_namesake):
        return found._replace(basis=Basis.FEW_IDS)
    return None


def _has_chosen_ids(items: Items) -> bool:
    return any(key.is_sure and key.kind != Kind.DEFAULT for key in items.keys)


def _compare(first: Key, second: Key) -> Match:
    known = first.joins.get(second)
    if known is None:
        if same_ids(first.ids, second.ids):
            known = None, len(first.ids)
        else:
            found = positions(second.ids, first.ids)
            known = found, int(np.count_nonzero(found != MISSING))
        # Strata may be joined to each clustering of a batch, and a key shared between threads.
        if len(first.joins) >= _MOST_KEPT:
            first.joins.clear()
        first.joins[second] = known
    places, n_shared = known
    n_unmatched = abs(len(first.ids) - n_shared) + len(second.ids) - n_shared
    return Match(Basis.IDS, (first, second), places, n_shared, n_unmatched)


def match(own: Items, other: Items) -> Match:
    """The one pairing that the inputs allow, or an error that names the way out."""
    found = best_matches(own, other)
    if not found:
        raise _unpairable(own, other)
    best = found[0]
    if not all(map(best.pairs_like, found)):
        ways = (
            f"{one.keys[0].option} with {one.keys[1].option}"
            if one.keys
            else option("pair", "position")
            for one in found
        )
        raise InputError(
            f"{own.name} and {other.name} can be joined on several columns, which pair their items "
            f"differently. Name the ids: {'; or '.join(ways)}."
        )
    if best.basis == Basis.POSITION and not (own.pair or other.pair):
        _require_one_order(own, other)
    if best.keys is None or best.places is None:
        return best
    by_position = f"pass {option('pair', 'position')} if they list the same items in one order"
    is_default = [key.kind == Kind.DEFAULT for key in best.keys]
    if any(is_default) and own.size == other.size and not (own.pair or other.pair):
        plain, chosen = (own, other) if is_default[0] else (other, own)
        by_id = f"Pass {option('pair', 'id')} to join them by index, or " if best.n_shared else ""
        raise InputError(
            f"The index of {plain.name} only counts its rows, and {chosen.name} has other ids or "
            f"another order, so it is not clear which item is which. "
            f"{by_id or 'Give both the same ids, or '}{by_position}."
        )
    advice = f", or {by_position}" if own.size == other.size else ""
    for items, key in zip((own, other), best.keys, strict=True):
        if fault := key.fault():
            raise InputError(
                f"{items.name} {fault}, so items cannot be joined by it. "
                f"Give each row an id of its own{advice}."
            )
    if not best.n_shared:
        raise InputError(
            f"{overlap_of(own, other, best)}. Spell the ids the same way in both"
            f"{_other_keys(own, other, best)}{advice}."
        )
    return best


def _require_one_order(own: Items, other: Items) -> None:
    """Columns that two tables share may show that their rows are in different orders."""
    if not (own.origin and other.origin):
        return
    theirs = dict(other.origin.columns)
    shared = {name: ids for name, ids in own.origin.columns if name in theirs}
    alike = [name for name, ids in shared.items() if ids.has_cells_of(theirs[name])]
    if moved := next((name for name in alike if not same_ids(shared[name], theirs[name])), None):
        raise InputError(
            f"{own.name} and {other.name} have the same values under {moved!r} in different "
            f"orders, and no one column holds ids. Name those that do together, as in "
            f"{option('id_column', '+'.join(alike[:4]))}, or pass {option('pair', 'position')}."
        )


def _other_keys(own: Items, other: Items, tried: Match) -> str:
    spare = (key for key in (*own.keys, *other.keys) if key not in (tried.keys or ()))
    options = [key.option for key in spare if key.option and key.kind != Kind.DEFAULT]
    return f", or name other ids ({', '.join(options[:4])})" if options else ""


def overlap_of(own: Items, other: Items, found: Match) -> str:
    """For ids that barely overlap."""
    assert found.keys is not None and found.places is not None
    is_found = found.places != MISSING
    strangers = np.delete(np.arange(own.size), found.places[is_found]), np.flatnonzero(~is_found)
    first, second = (
        ", ".join(describe_at(key.ids, int(place)) for place in places[:3])
        for key, places in zip(found.keys, strangers, strict=True)
    )
    shared = f"only {found.n_shared:,}" if found.n_shared else "no"
    return f"{own.name} and {other.name} share {shared} ids: one has {first} and the other {second}"


def _unpairable(own: Items, other: Items) -> InputError:
    if own.size == other.size:
        named, lacking = (own, other) if surest(own.keys) else (other, own)
        if own.pair or other.pair:
            return InputError(
                f"{lacking.name} has no ids to join by. Leave out {option('pair', 'id')}."
            )
        return InputError(
            f"{named.name} lists its items cluster by cluster, and {lacking.name} has no ids to "
            f"find them by. Give it ids, or pass {option('pair', 'position')} if it has that order."
        )
    return InputError(
        f"{own.name} has {own.size:,} items but {other.name} has {other.size:,}. Give both the "
        f"same items in the same order, or give both ids.{how_read(own, other)}"
    )


def how_read(own: Items, other: Items) -> str:
    """For a message about counts, which a header may explain."""
    said = ""
    for origin in filter(None, (own.origin, other.origin)):
        is_header_in_doubt = origin.way_to_header and abs(own.size - other.size) == 1
        way = f" (or else pass {origin.way_to_header})" if is_header_in_doubt else ""
        said += f" {origin.file} was read as {origin.rows}{way}."
    return said
