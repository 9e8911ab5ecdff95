"""Bring a call's inputs together: settle how each is read, and check how they pair."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gpu_dfrb.data.account import Account
from gpu_dfrb.data.between import as_distances
from gpu_dfrb.data.coordinates import as_coordinates
from gpu_dfrb.data.edge_lists import EdgeList
from gpu_dfrb.data.graphs import as_graph
from gpu_dfrb.data.ids import from_file
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.label_inputs import as_clustering, as_labels, noise_labels
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.matrices import Matrix, as_matrix
from gpu_dfrb.data.pairing import Basis, best_matches
from gpu_dfrb.data.readings import Link, Reading, Readings, settle
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.options import Input, Settings


class Gathering:
    """What a batch is scored against. Its readings are settled with the first clustering."""

    def __init__(
        self,
        first: Any,
        first_name: str,
        targets: list[Input],
        baselines: list[Input],
        settings: Settings,
        account: Account,
    ) -> None:
        self._pair, self._noise, self._n_threads = settings.pair, settings.noise, settings.threads
        self._account = account
        self._assumed: dict[str, Items] = {}
        inputs = [*targets, *baselines]
        readings = [self._labels(first, first_name)]
        for one in inputs:
            data = settings.given[one.keyword]
            if one.form == "labels":
                readings.append(self._labels(data, one.keyword))
            elif one.form in ("matrix", "coordinates"):
                as_rows = as_matrix if one.form == "matrix" else as_coordinates
                readings.append(self._readings(_unsettled(data) or as_rows(data, one.keyword)))
            else:
                convert = as_graph if one.form == "graph" else as_distances
                readings.append(self._between(data, one.keyword, convert, readings[0]))
        self._links = _links(len(targets), len(baselines))
        chosen = [self._paired(one.value) for one in settle(readings, self._links)]
        self._fixed = chosen[1:]
        self.data = {one.keyword: data for one, data in zip(inputs, self._fixed, strict=True)}
        """Labels, a Matrix or a Between for each keyword."""
        self._first = [self._checked(chosen[0])]

    def take_first(self) -> Labels:
        """The first clustering. It is not kept, so that a batch is never in memory at once."""
        return self._first.pop()

    def clustering(self, data: Any, name: str) -> Labels:
        """Another of the batch."""
        if (readings := _unsettled(data)) is None:
            return self._checked(self._paired(as_labels(data, name, self._n_threads)))
        inputs = [self._readings(one) for one in (readings, *self._fixed)]
        return self._checked(self._paired(settle(inputs, self._links)[0].value))

    def notes_on(self, clustering: Labels) -> list[str]:
        """What was assumed in reading and pairing it, and the data that it is scored against."""
        inputs = [clustering, *self._fixed]
        notes = [note for one in (*self._fixed, clustering) for note in one.remarks]
        has_files = any(one.origin for one in inputs)
        if not has_files or self._pair is not None:
            return notes
        for link in self._links:
            own, other = (inputs[number].items for number in link)
            for named, plain in ((own, other), (other, own)):
                if from_file(named.ids) and not plain.keys and _goes_by_position(own, other):
                    notes.append(f"{plain.name} has no ids, so items were paired by their order")
        return notes

    def _labels(self, data: Any, name: str) -> Readings:
        return self._readings(_unsettled(data) or as_labels(data, name, self._n_threads))

    def _between(
        self, data: Any, name: str, convert: Callable[[Any, str], Any], clustering: Readings
    ) -> Readings:
        def square(one: Reading) -> Iterator[Reading]:
            found = convert(one.value, name)
            yield replace(one, items=found.items, load=lambda: found)

        if readings := _unsettled(data):
            return self._readings(Readings.from_each(readings, square))
        if isinstance(found := convert(data, name), EdgeList):
            if found.how_read:
                self._account.add_line(found.name, found.how_read)
            found = found.among(clustering.alone().items)
        return self._readings(found)

    def _readings(self, data: Any) -> Readings:
        if not isinstance(data, Readings):
            return Readings.of(data, data.items._replace(pair=self._pair))
        if self._pair is None:
            return data
        return Readings(replace(one, items=one.items._replace(pair=self._pair)) for one in data)

    def _paired(self, data: Any) -> Any:
        return data if self._pair is None else replace(data, pair=self._pair)

    def _checked(self, labels: Labels) -> Labels:
        clustering = as_clustering(labels, labels.name, self._noise)
        if unused := [str(one) for one in noise_labels(self._noise) if not labels.uses(one)]:
            note = f"no item has the noise label {' or '.join(map(repr, unused))}"
            clustering = replace(clustering, remarks=(*clustering.remarks, note))
        if any(one.keys or one.origin for one in (clustering, *self._fixed)):
            inputs = [one.items for one in (clustering, *self._fixed)]
            if self._pair is None:
                self._require_one_order(inputs)
            self._account.add(inputs, self._links)
        return clustering

    def _require_one_order(self, inputs: list[Items]) -> None:
        """Items with no ids go by position, which cannot suit two orders of the same ids."""
        for number, plain in enumerate(inputs):
            if plain.ids is not None:
                continue
            linked = {n for link in self._links if number in link for n in link}
            # A file's rows follow the clustering. An array could follow any Series beside it.
            rivals = [
                items
                for n, items in enumerate(inputs)
                if items.ids is not None
                and (n in linked or not items.origin)
                and items.size == plain.size
                and _goes_by_position(items, plain)
            ]
            if rivals and number:
                rivals.insert(0, self._assumed.setdefault(plain.name, rivals[0]))
            for items in rivals[1:]:
                if any(
                    one.n_shared and one.places is not None
                    for one in best_matches(items, rivals[0])
                ):
                    raise InputError(
                        f"{rivals[0].name} and {items.name} list their ids in different orders, "
                        f"and {plain.name} has none, so it is not clear which order it follows. "
                        f"{self._way_to_ids(plain)}, or pass {option('pair', 'position')} to "
                        "ignore all ids."
                    )

    def _way_to_ids(self, plain: Items) -> str:
        is_matrix_file = plain.origin is not None and plain.origin.features is not None
        return f"Name its rows with {option('row_ids')}" if is_matrix_file else "Give it ids too"


def _goes_by_position(own: Items, other: Items) -> bool:
    return any(one.basis == Basis.POSITION for one in best_matches(own, other))


def _unsettled(data: Any) -> Readings | None:
    if isinstance(data, Labels | Matrix):
        return data.readings
    return data if isinstance(data, Readings) else None


def _links(n_targets: int, n_baselines: int) -> list[Link]:
    """The clustering is paired with each target. So is a baseline's data, or else with it."""
    targets = range(1, 1 + n_targets)
    links = [(0, target) for target in targets]
    for baseline in range(targets.stop, targets.stop + n_baselines):
        links += [(baseline, target) for target in targets or [0]]
    return links
