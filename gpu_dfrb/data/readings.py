"""Weigh the ways that files can be read against each other, and keep one or stop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import product
from typing import Any

from gpu_dfrb.data.ids import holds
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.pairing import Basis, Match, best_matches
from gpu_dfrb.errors import InputError, on_command_line

_MOST_SHOWN = 6
_WEIGHTS = {
    Basis.FEW_IDS: 0,
    Basis.POSITION: 1,
    Basis.ROW_NUMBERS: 1,
    Basis.IDS: 2,
    Basis.ONE_TABLE: 3,
}

Link = tuple[int, int]
"""The positions of two inputs whose items must be paired."""


class Standing(Enum):
    LIKELY = "the file alone allows it"
    BY_COUNT = "only if no likely reading can be paired"
    BY_IDS = "only if another input's ids fit it better"


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read a file."""

    items: Items
    load: Callable[[], Any]
    standing: Standing = Standing.LIKELY
    choices: tuple[tuple[str, str], ...] = ()
    """What it assumes, each in words and as the option that says so."""
    witness: str | None = None
    """An id that it has and the likely readings lack. Another input must have it too."""

    @cached_property
    def value(self) -> Any:
        return self.load()


class Readings(tuple[Reading, ...]):
    """The ways to read one input. At least one is likely."""

    @classmethod
    def of(cls, value: Any, items: Items) -> "Readings":
        """For data that is already in memory."""
        return cls([Reading(items, lambda: value)])

    @classmethod
    def from_each[Cut](
        cls, cuts: Iterable[Cut], read: Callable[[Cut], Iterable[Reading]]
    ) -> "Readings":
        """Of the ways to cut a file that can be read. If no likely one can, the first error."""
        found, errors = list[Reading](), []
        for cut in cuts:
            try:
                found += list(read(cut))
            except InputError as error:
                errors.append(error)
        if not cls(found).likely:
            raise errors[0]
        return cls(found)

    @property
    def likely(self) -> list[Reading]:
        return [one for one in self if one.standing is Standing.LIKELY]

    def alone(self) -> Any:
        """The data, where there is no other input to weigh it against."""
        return settle([self], [])[0].value

    def provisional(self) -> Any:
        """The likeliest data, which carries the other readings until it meets other inputs."""
        value = _loadable([(one,) for one in self.likely])[0][0].value
        return replace(value, readings=self) if len(self) > 1 else value


def settle(inputs: Sequence[Readings], links: Sequence[Link]) -> Sequence[Reading]:
    """One reading of each input: those under which the items pair best."""
    if all(len(readings) == 1 for readings in inputs):
        return [readings[0] for readings in inputs]
    found: dict[tuple[Reading, Reading], Match | None] = {}

    def fits(chosen: Sequence[Reading]) -> Iterator[tuple[Link, Match | None]]:
        for link in links:
            pair = chosen[link[0]], chosen[link[1]]
            if pair not in found:
                found[pair] = next(iter(best_matches(pair[0].items, pair[1].items)), None)
            yield link, found[pair]

    def rank(chosen: Sequence[Reading]) -> tuple[int, ...]:
        matches = {link: one for link, one in fits(chosen) if one}
        joined = {n for link, one in matches.items() if one.basis == Basis.IDS for n in link}
        standings = [one.standing for one in chosen]
        return (
            any(s is Standing.BY_IDS and n not in joined for n, s in enumerate(standings)),
            -len(matches),
            -sum(_WEIGHTS[one.basis] for one in matches.values()),
            standings.count(Standing.BY_COUNT),
            sum(one.n_unmatched for one in matches.values()),
            standings.count(Standing.BY_IDS),
        )

    def best_of(candidates: Sequence[Sequence[Reading]]) -> list[tuple[Reading, ...]]:
        ranks = {chosen: rank(chosen) for chosen in product(*candidates)}
        lowest = min(ranks.values())
        return [chosen for chosen, place in ranks.items() if place == lowest]

    best = best_of([readings.likely for readings in inputs])
    if not all(one and one.basis >= Basis.IDS and not one.n_unmatched for _, one in fits(best[0])):
        best = best_of([_admitted(number, inputs, links) for number in range(len(inputs))])
    best = _loadable(best)
    if len(best) > 1 and not any(_fails(one) for _, one in fits(best[0])):
        raise _ambiguous(best)
    return best[0]


def _fails(found: Match | None) -> bool:
    """Whether joining will raise an error of its own, which says more than a list of readings."""
    return found is None or (found.basis == Basis.FEW_IDS and not found.n_shared)


def _admitted(number: int, inputs: Sequence[Readings], links: Sequence[Link]) -> list[Reading]:
    others = [inputs[b if a == number else a] for a, b in links if number in (a, b)]
    keys = [key for readings in others for one in readings.likely for key in one.items.keys]
    return [
        one
        for one in inputs[number]
        if one.witness is None or any(holds(key.ids, one.witness) for key in keys)
    ]


def _loadable(candidates: list[tuple[Reading, ...]]) -> list[tuple[Reading, ...]]:
    """Those that hold valid data. If none does, the first one's error."""
    errors, kept = [], []
    for chosen in candidates:
        try:
            if all(one.value is not None for one in chosen):
                kept.append(chosen)
        except InputError as error:
            errors.append(error)
    if not kept:
        raise errors[0]
    return kept


def _ambiguous(candidates: list[tuple[Reading, ...]]) -> InputError:
    parts = []
    for column in zip(*candidates, strict=True):
        rivals = list(dict.fromkeys(column))
        shared = set.intersection(*(set(one.choices) for one in rivals))
        ways = [[choice for choice in one.choices if choice not in shared] for one in rivals]
        shown = (
            f"{', '.join(words for words, _ in way)} ({' '.join(flag for _, flag in way)})"
            for way in ways[:_MOST_SHOWN]
        )
        if len(rivals) > 1 and (origin := rivals[0].items.origin):
            parts.append(f"{origin.file} can be read in {len(rivals)} ways: {'; or '.join(shown)}.")
    where = "" if on_command_line.get() else " when you read the file"
    return InputError(
        f"{' '.join(dict.fromkeys(parts))} They would score differently, so pass the option in "
        f"brackets{where}."
    )
