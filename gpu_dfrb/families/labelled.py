"""Scoring against true labels."""

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS, Backend, Codes, Sampler
from dfrb_kernels.scalar.statistics import BY_CLASS, GROUP_OF
from gpu_dfrb import plan
from gpu_dfrb.alignment import join, place
from gpu_dfrb.contingency import tabulate
from gpu_dfrb.errors import InputError
from gpu_dfrb.families.task import Task
from gpu_dfrb.labels import Labels
from gpu_dfrb.measures import MEASURES, Measure
from gpu_dfrb.measures.table_facts import TableFacts
from gpu_dfrb.settings import Settings


def default_measures(truth: Labels) -> list[str]:
    return ["nmi", "ari" if truth.starts is None else "entropy", "purity"]


class LabelFamily:
    """The truth, prepared once for a whole batch."""

    def __init__(self, truth: Labels, measures: list[Measure], settings: Settings) -> None:
        self.truth, self.measures, self.settings = truth, measures, settings
        self.known = truth.known() if truth.has_missing else None
        self.labelled = truth if self.known is None else truth.subset(self.known)
        if not len(self.labelled):
            raise InputError(f"{truth.name} gives no item a label, so there is nothing to score.")
        if len(truth.codes) > MAX_ITEMS:
            raise InputError(f"{truth.name} has more labels in all than the limit, {MAX_ITEMS:,}.")
        refused = [measure.name for measure in measures if not measure.several_labels]
        if truth.starts is not None and refused:
            item = truth.describe_item(int(np.argmax(np.diff(truth.starts) > 1)))
            allowed = (name for name, measure in MEASURES.items() if measure.several_labels)
            raise InputError(
                f"{truth.name} gives some items several labels (first: {item}), and "
                f"{', '.join(refused)} has no definition for that. Keep one label an item, "
                f"or choose from: {', '.join(allowed)}."
            )

    def task(self, clustering: Labels) -> Task:
        return _LabelTask(self, clustering)


class _LabelTask(Task):
    def __init__(self, family: LabelFamily, clustering: Labels) -> None:
        settings, self.measures = family.settings, family.measures
        clusters, n_strangers = join(clustering, family.truth)
        placed = place(clustering, clusters, family.truth, family.known, settings.unassigned)
        truth = family.labelled if placed.kept is None else family.labelled.subset(placed.kept)
        needs = {name for measure in self.measures for name in measure.needs}
        break_ties = any(GROUP_OF[name] == BY_CLASS for name in needs)
        self._counts = tabulate(placed.clusters, placed.n_codes, truth, break_ties)
        margins = self._counts.margins
        self.facts = TableFacts(margins.cluster_sizes, margins.class_sizes)
        self._groups, self._seed = self.facts.groups_for(needs), settings.seed
        self._method = plan.choose_method(settings.method, margins, clustering.name)
        if self._method == "table":
            self.cost = plan.table_cost(margins, settings.n_shuffles)
        else:
            self.cost = plan.dealing_cost(margins.n_pairs, settings.n_shuffles)
        self.baseline_key = margins.cluster_sizes.tobytes() if placed.kept is None else None
        self.context = {
            "method": self._method,
            "n_items": margins.n_items,
            "n_clusters": margins.n_clusters,
            "n_unlabelled": n_strangers + len(family.truth) - len(family.labelled),
            "n_unassigned": placed.n_unassigned,
        }

    def statistics(self, backend: Backend) -> Codes:
        return backend.table_statistics(self.facts, self._groups, self._counts.table)

    def sampler(self, backend: Backend) -> Sampler:
        if self._method == "table":
            return backend.table_sampler(self.facts, self._groups, self._seed)
        items = self._counts.item_classes()
        return backend.shuffle_sampler(self.facts, self._groups, self._seed, items)
