"""A call's clusterings and data, checked and paired."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from gpu_dfrb import backends
from gpu_dfrb.baselines.baseline import Baseline, Shuffled
from gpu_dfrb.data.account import Account
from gpu_dfrb.data.encoding import is_frame, names_of
from gpu_dfrb.data.gathering import Gathering
from gpu_dfrb.data.keys import refuse_id_columns
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.engine.catalogue import BASELINES, KINDS, MEASURES
from gpu_dfrb.errors import InputError, on_command_line, option
from gpu_dfrb.options import TARGET_DATA, Input, Settings
from gpu_dfrb.targets.tabulated import ContingencyTable
from gpu_dfrb.targets.target import Given, Target


class OnDemand(Mapping[Any, Any]):
    """Each clustering is made when it is asked for, so a batch is never in memory at once."""

    def __init__(self, makers: Mapping[Any, Callable[[], Any]]) -> None:
        self._makers = makers

    def __getitem__(self, name: Any) -> Any:
        return self._makers[name]()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


class Inputs:
    """Clusterings are fetched from their mapping one at a time, and not kept."""

    def __init__(
        self, clusterings: Any, settings: Settings, needs: Mapping[str, type[Target]] | None
    ) -> None:
        """``needs`` says what needs which kind of target. With None, all the data is used."""
        self.settings, self._clusterings = settings, _by_name(clusterings)
        self.names = _distinct(list(self._clusterings))
        if settings.backend != "auto" and settings.executor is None:
            backends.load(settings.backend, device=settings.device)
        self._first: Any = self._clusterings[self.names[0]]
        self._own_name = getattr(self._first, "name", None)
        self.is_tabulated = isinstance(self._first, ContingencyTable)
        asked = [one for one in BASELINES if one.keyword in settings.given]
        asked.sort(key=lambda one: -len(BASELINES[one].keeps))
        self._check(needs or {}, asked)
        self.kinds = [k for k in KINDS if self._has(k) and (needs is None or k in needs.values())]
        self.need_partitions = list(needs or ())
        """What is to be done with the clusterings that cannot be if clusters overlap."""
        self.account, self._data = Account(), dict(settings.given)
        self._gathering: Gathering | None = None
        if not self.is_tabulated:
            self._gathering = Gathering(
                self._first,
                str(self.names[0]),
                self._with_items([kind.takes for kind in self.kinds]),
                self._with_items(asked),
                settings,
                self.account,
            )
            self._first = self._gathering.take_first()
            self._data |= self._gathering.data
        self.first_overlaps = getattr(self._first, "is_cover", False)
        self.baseline: Baseline = Shuffled()
        if asked:
            own, *kept = asked
            self.baseline = BASELINES[own](
                self._data[own.keyword], **{one.keyword: self._data[one.keyword] for one in kept}
            )

    def _has(self, kind: type[Target]) -> bool:
        if self.is_tabulated:
            return kind.takes_tables
        return kind.takes.keyword in self.settings.given or not kind.needs_data

    def _with_items(self, inputs: list[Input]) -> list[Input]:
        return [one for one in dict.fromkeys(inputs) if one.form and one.keyword in self._data]

    def _check(self, needs: Mapping[str, type[Target]], baselines: list[Input]) -> None:
        settings = self.settings
        if self.is_tabulated:
            if not settings.given.keys().isdisjoint(TARGET_DATA):
                raise InputError("A contingency table holds the truth already. Give no other data.")
            settings.refuse("A contingency table", *(one.keyword for one in baselines), "noise")
        for user, kind in needs.items():
            if self.is_tabulated and not kind.takes_tables:
                raise InputError(f"{user} needs the items themselves, not only counts of them.")
            if not self._has(kind):
                raise InputError(f"{user} needs {describe(kind.takes)}.")
        for kind in KINDS:
            if kind.options and not self._has(kind):
                settings.refuse(f"Scoring with no {kind.takes.flag}", *kind.options)
        if any(one.keyword not in BASELINES[baselines[0]].keeps for one in baselines[1:]):
            both = " and ".join(map(describe, baselines))
            raise InputError(f"A run has one baseline, and {both} each ask for theirs. Give one.")

    def given(self, kind: type[Target]) -> Given:
        """To prepare a target from, before any clustering is fetched."""
        return Given(self._data.get(kind.takes.keyword), self._first, self.baseline, self.settings)

    def clustering(self, name: Any) -> Any:
        if self._first is not None and name == self.names[0]:
            data, self._first = self._first, None
        else:
            data = self._clusterings[name]
            if isinstance(data, ContingencyTable) != self.is_tabulated:
                raise InputError("A batch must be all contingency tables, or all clusterings.")
            data = self._gathering.clustering(data, str(name)) if self._gathering else data
        if self.need_partitions and getattr(data, "cover", None) is not None:
            allowed = ", ".join(name for name, one in MEASURES.items() if one.overlaps)
            raise InputError(
                f"{data.name} puts some items in several clusters, and "
                f"{', '.join(self.need_partitions)} has no definition for that. Give each item one "
                f"cluster, or score it against true labels by one of: {allowed}."
            )
        return data

    def title_of(self, name: Any) -> str:
        """What results call a clustering: one that came alone has its Series' or file's name."""
        is_alone = name in ("labels_pred", "labels") and len(self.names) == 1
        return (
            self._own_name
            if is_alone and self._own_name and isinstance(self._own_name, str)
            else str(name)
        )

    def described(self) -> dict[str, str]:
        """For a record: what was scored against, and the clustering if there is only one."""
        against: dict[str, None] = {}
        for takes in (kind.takes for kind in self.kinds if kind.takes.keyword in self._data):
            name = getattr(self._data[takes.keyword], "name", takes.keyword)
            against[takes.what if name == takes.keyword else f"{takes.what} in {_brief(name)}"] = (
                None
            )
        words = {"against": " and ".join(against) or ("true labels" if self.is_tabulated else "")}
        if len(self.names) == 1 and (title := self.title_of(self.names[0])) not in (
            "labels_pred",
            "labels",
        ):
            words["subject"] = title
        return {field: text for field, text in words.items() if text}

    def notes_on(self, clustering: Any) -> list[str]:
        """What was assumed in reading a clustering, and the data that it is scored against."""
        notes = self._gathering.notes_on(clustering) if self._gathering else []
        if isinstance(clustering, Labels) and self.settings.noise is None and clustering.uses(-1):
            notes.append(
                f"-1 counts as an ordinary cluster. If it means noise, pass {option('noise', -1)} "
                f"and choose a policy with {option('unassigned')}"
            )
        return list(dict.fromkeys(notes))


def _brief(name: str) -> str:
    """A file's name without its folders, and any column's in brackets."""
    path, bracket, column = name.partition(" (")
    return os.path.basename(path) + bracket + column


def describe(data: Input) -> str:
    return f"{data.what} ({option(data.flag) if on_command_line.get() else data.keyword})"


def _by_name(clusterings: Any) -> Mapping[Any, Any]:
    if is_frame(clusterings):
        refuse_id_columns(clusterings, "the clusterings", "a clustering")
        names = _distinct(names_of(clusterings))
        clusterings = OnDemand({name: partial(clusterings.__getitem__, name) for name in names})
    if not isinstance(clusterings, Mapping) or not clusterings:
        raise InputError(
            "clusterings must be a dict from names to labels, or a frame in memory, with at least "
            "one entry."
        )
    return clusterings


def _distinct(names: list[Any]) -> list[Any]:
    if len(set(map(str, names))) < len(names):
        raise InputError("Two clusterings have the same name. Give each its own.")
    return names


def as_batch(labels_pred: Any) -> Any:
    """One clustering as a batch of one. A dict of labels by id is one clustering."""
    if is_frame(labels_pred):
        return labels_pred
    if isinstance(labels_pred, Mapping) and not isinstance(labels_pred, dict):
        return labels_pred  # It may load its entries on demand.
    if isinstance(labels_pred, dict) and labels_pred:
        first = labels_pred[next(iter(labels_pred))]
        if isinstance(first, ContingencyTable) or (
            hasattr(first, "__len__") and not isinstance(first, str | bytes)
        ):
            return labels_pred
    return {"labels_pred": labels_pred}
