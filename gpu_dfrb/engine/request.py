"""Check a call's inputs, and sort its measures into families."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from gpu_dfrb import backends
from gpu_dfrb.baselines.choice import baseline_for
from gpu_dfrb.data.account import Account
from gpu_dfrb.data.encoding import is_frame, names_of
from gpu_dfrb.data.gathering import Gathering
from gpu_dfrb.data.keys import refuse_id_columns
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.qrels import as_qrels
from gpu_dfrb.data.weighting import as_weightings
from gpu_dfrb.errors import InputError, on_command_line, option
from gpu_dfrb.measures import MEASURES, Measure, look_up
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.custom import LabelsFunctionFamily, TablesFunctionFamily
from gpu_dfrb.targets.judged import QrelsFamily
from gpu_dfrb.targets.labelled import LabelFamily
from gpu_dfrb.targets.matrix import MatrixFamily, Source
from gpu_dfrb.targets.tabulated import ContingencyTable, TableFamily
from gpu_dfrb.targets.task import Family

_NEEDS = {
    "labels": ("true labels", "labels_true", "truth"),
    "matrix": ("a matrix", "X", "matrix"),
    "qrels": ("relevance judgements", "qrels", "qrels"),
}


def _needed_by(family: str) -> str:
    if family == "labels function":
        return "the items"
    what, argument, flag = _NEEDS.get(family, _NEEDS["labels"])
    return f"{what} ({option(flag) if on_command_line.get() else argument})"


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


class Request:
    """Clusterings are fetched from their mapping one at a time, and not kept."""

    def __init__(
        self,
        labels_true: Any,
        clusterings: Any,
        X: Any,
        qrels: Any,
        measures: Any,
        settings: Settings,
        n_defaults: int | None = None,
    ) -> None:
        self.settings, self._clusterings = settings, _by_name(clusterings)
        self.names = _distinct(list(self._clusterings))
        if settings.backend != "auto" and settings.executor is None:
            backends.load(settings.backend, device=settings.device)
        self._first: Any = self._clusterings[self.names[0]]
        self._tabulated = isinstance(self._first, ContingencyTable)
        if self._tabulated and not (labels_true is None and X is None and qrels is None):
            raise InputError("A contingency table holds the truth already. Give no other data.")
        has_labels = self._tabulated or labels_true is not None
        given = {
            "labels": has_labels,
            "tables function": has_labels,
            "labels function": not self._tabulated,
            "matrix": X is not None,
            "qrels": qrels is not None,
        }
        self.measures = [] if measures is None else look_up(measures)
        for measure in self.measures:
            if not given[measure.family]:
                raise InputError(f"{measure.name} needs {_needed_by(measure.family)}.")
        self._gather(labels_true, X, qrels, measures is None)
        if measures is None:
            self.measures = look_up(self._defaults(given)[:n_defaults])
        self.ranked_by = {one.name: one.ranked_by(settings.rank_by) for one in self.measures}
        if settings.method == "exact" and (
            inexact := [m.name for m in self.measures if not m.exact]
        ):
            raise InputError(
                f"The baseline of {', '.join(inexact)} has no closed form. Use the method 'auto', "
                f"or choose from: {', '.join(name for name, m in MEASURES.items() if m.exact)}."
            )
        if settings.method == "table" and not self._of("labels", "tables function"):
            raise InputError("The method 'table' is for label measures. Use 'auto' or 'shuffle'.")
        if X is None:
            settings.refuse("Scoring with no matrix", "weighting")
        self.baseline = baseline_for(self._inputs)
        self.families = self._families()

    def _gather(self, labels_true: Any, X: Any, qrels: Any, uses_all: bool) -> None:
        """Take in the data that the measures use."""
        settings = self.settings
        self._qrels = None if qrels is None else as_qrels(qrels)
        self._inputs: Gathering | None = None
        self._account = Account()
        if self._tabulated:
            return
        uses_truth = uses_all or self._of("labels", "tables function", "labels function")
        self._inputs = Gathering(
            labels_true if uses_truth else None,
            X if uses_all or self._of("matrix") else None,
            settings.strata,
            self._first,
            str(self.names[0]),
            self._account,
            pair=settings.pair,
            noise=settings.noise,
            n_threads=settings.threads,
        )
        self._first = self._inputs.take_first()

    @property
    def truth(self) -> Labels | None:
        return self._inputs.truth if self._inputs else None

    def clustering(self, name: Any) -> Any:
        if self._first is not None and name == self.names[0]:
            data, self._first = self._first, None
        else:
            data = self._clusterings[name]
            if isinstance(data, ContingencyTable) != self._tabulated:
                raise InputError("A batch must be all contingency tables, or all clusterings.")
            data = self._inputs.clustering(data, str(name)) if self._inputs else data
        if self._tabulated and data.how_read:
            self._account.add_line(data.name, data.how_read)
        if self._qrels is not None and self._of("qrels"):
            self._qrels.add_to(self._account, data)
        return data

    def readings(self) -> list[str]:
        """How each file that has been used so far was read."""
        return self._account.lines()

    def notes_on(self, clustering: Any) -> list[str]:
        """What was assumed in reading a clustering, and the data that it is scored against."""
        notes = self._inputs.notes_on(clustering) if self._inputs else []
        if isinstance(clustering, Labels) and self.settings.noise is None and clustering.uses(-1):
            notes.append(
                f"-1 counts as an ordinary cluster. If it means noise, pass {option('noise', -1)} "
                f"and choose a policy with {option('unassigned')}"
            )
        return list(dict.fromkeys(notes))

    def _defaults(self, given: dict[str, bool]) -> list[str]:
        several = self.truth is not None and self.truth.starts is not None
        exact = self.settings.method == "exact"
        names = {
            "labels": ["nmi", "entropy" if several else "ari", *["purity"] * (not exact)],
            "matrix": ["explained_variance"] if exact else ["rmse", "cosine"],
            "qrels": ["nccg"],
        }
        if not any(given[family] for family in names):
            raise InputError(
                "There is nothing to score against. Give "
                + ", or ".join(map(_needed_by, names))
                + "."
            )
        return [name for family in names if given[family] for name in names[family]]

    def _of(self, *families: str) -> list[Measure]:
        return [measure for measure in self.measures if measure.family in families]

    def _label_family(self, measures: list[Measure]) -> Family:
        if self.truth is None:
            return TableFamily(measures, self.settings)
        return LabelFamily(self.truth, self.baseline, measures, self.settings)

    def _families(self) -> list[Family]:
        settings, inputs, baseline = self.settings, self._inputs, self.baseline
        families = [self._label_family(self._of("labels"))] if self._of("labels") else []
        if self._of("matrix") and inputs and inputs.matrix:
            counts = Source(inputs.matrix)
            schemes = [None] if settings.weighting is None else as_weightings(settings.weighting)
            families += [
                MatrixFamily(counts, s, baseline, self._of("matrix"), settings) for s in schemes
            ]
        if self._of("qrels") and self._qrels:
            judged, first = self._qrels, self._first.items
            families.append(QrelsFamily(judged, first, baseline, self._of("qrels"), settings))
        families += [
            TablesFunctionFamily(self._label_family([m])) for m in self._of("tables function")
        ]
        for measure in self._of("labels function"):
            families.append(
                LabelsFunctionFamily(self.truth, self._first, baseline, measure, settings)
            )
        return families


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
