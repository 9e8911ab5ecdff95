"""Scoring against relevance judgements."""

from collections.abc import Hashable
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels import retrieval
from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes, Dealing, Judgements, Sampler, starts_of
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.baselines.ranking import Ranking
from gpu_dfrb.data.alignment import Aligned, Placed, place
from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.ids import positions, same_ids
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.qrels import Qrels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.retrieval import TopicFacts
from gpu_dfrb.options import Settings
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.task import (
    Family,
    Job,
    Task,
    align_clustering,
    context_of,
)


class Located(NamedTuple):
    """A clustering, and where it has the judged items."""

    aligned: Aligned
    placed: Placed
    ranking: Ranking
    dealing: Dealing
    places: Codes
    n_left_out: int

    @property
    def clustering(self) -> Labels:
        return self.aligned.clustering

    def subset(self, keep: Codes) -> "Located":
        """Subsamples are of topics, and keep every item."""
        return self

    def identity(self) -> tuple[Any, ...]:
        return self.placed.clusters, self.places, self.dealing.strata


class QrelsFamily(Family):
    """The collection is each clustering's own items, and the observations are the topics."""

    may_differ_in_items = True

    def __init__(
        self,
        qrels: Qrels,
        first: Items,
        baseline: Baseline,
        measures: list[Measure],
        settings: Settings,
    ) -> None:
        """``first`` has the items of the batch's first clustering, to hold others' against."""
        self._first = first
        self.qrels, self.baseline = qrels, baseline
        self.measures, self.settings = measures, settings
        self.counted = qrels.relevant
        self.shares: Codes = np.array([np.inf])

    @property
    def n_units(self) -> int:
        return self.qrels.n_topics

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.counted = self.counted & keep[self.qrels.topics]
        return part

    def n_units_among(self, shared: Codes | None) -> int:
        return self.n_units

    def identity(self) -> tuple[Any, ...]:
        return self.qrels.topics, self.counted, self.shares

    def align(self, clustering: Labels) -> Located:
        aligned = align_clustering(clustering.on_host(), clustering.items, self.settings)
        return self._locate(aligned, place(aligned.clustering, self.settings.unassigned))

    def _locate(self, aligned: Aligned, placed: Placed) -> Located:
        items, places = aligned.clustering.items, self.qrels.places_in(aligned.clustering)
        if placed.kept is not None:
            places = np.where(
                (places >= 0) & placed.kept[places], np.cumsum(placed.kept)[places] - 1, -1
            )
        baseline = self.baseline.on(items).subset(placed.kept)
        ranking, dealing = baseline.deal(placed.clusters, self.settings.seed)
        n_left_out = self.qrels.count_items(places < 0)
        return Located(aligned, placed, ranking, dealing, places, n_left_out)

    def _among_first(self, located: Located) -> Codes:
        """Each scored item's position in the first clustering, or MISSING."""
        own, first = located.clustering.items, self._first
        if own.ids is None or first.ids is None or same_ids(own.ids, first.ids):
            places = np.arange(own.size)
            places[first.size :] = MISSING
        else:
            places = positions(own.ids, first.ids)
        return places if located.placed.kept is None else places[located.placed.kept]

    def scored(self, aligned: Located) -> Codes | None:
        places, scored = self._among_first(aligned), np.zeros(self._first.size, bool)
        scored[places[places != MISSING]] = True
        return None if scored.all() and len(places) == len(scored) else scored

    def item_key(self, aligned: Located) -> Hashable:
        return len(aligned.placed.clusters), super().item_key(aligned)

    def restrict(self, aligned: Located, shared: Codes) -> tuple[Self, Located]:
        places, placed = self._among_first(aligned), aligned.placed
        stays = (places != MISSING) & shared[places]
        kept = np.ones(len(aligned.clustering), bool)
        if placed.kept is not None:
            kept &= placed.kept
        kept[kept] = stays
        placed = placed._replace(clusters=placed.clusters[stays], kept=kept)
        return self, self._locate(aligned.aligned, placed)

    def task(self, aligned: Located) -> "QrelsTask":
        return QrelsTask(self, aligned)


class QrelsTask(Task):
    facts: TopicFacts

    def __init__(self, family: QrelsFamily, located: Located) -> None:
        qrels, n_items, settings = family.qrels, len(located.placed.clusters), family.settings
        usable = family.counted & (located.places >= 0)
        keys = np.unique(qrels.topics[usable].astype(np.int64) * n_items + located.places[usable])
        topics, places = np.divmod(keys, n_items)
        n_relevant = np.bincount(topics, minlength=qrels.n_topics)
        if not (n_relevant > 1).any():
            raise InputError(
                f"No topic of {qrels.name} has two relevant items in "
                f"{located.clustering.name}, so there is nothing to gather."
            )
        items, relevant = np.unique(places[n_relevant[topics] > 1], return_inverse=True)
        starts = starts_of(n_relevant[n_relevant > 1])
        self._judgements = Judgements(
            items.astype(np.uint32), starts, relevant.astype(np.int32), family.shares * n_items
        )
        self._real, self._dealing = (
            located.ranking.ranks[located.placed.clusters[items]],
            located.dealing,
        )
        n_clusters, n_topics = len(located.ranking.sizes), len(starts) - 1
        self.measures, self.facts = family.measures, TopicFacts(n_topics)
        self.constant = n_clusters in (1, n_items)
        n_terms = len(relevant) + n_topics * len(family.shares)
        self.cost = plan.Cost(2e-7, 3e-8).times(n_terms * settings.n_shuffles)
        self.context = context_of(located.aligned, located.placed, n_clusters, "shuffle", "")
        n_thin = qrels.n_topics - n_topics
        self.context |= {
            "n_topics": n_topics,
            "n_topics_left_out": n_thin,
            "n_judged_left_out": located.n_left_out,
        }
        left_out = {
            "judged items that are not clustered": located.n_left_out,
            f"of {qrels.n_topics:,} topics with fewer than two relevant items": n_thin,
        }
        self.context["notes"] += tuple(
            f"left out {n:,} {what}" for what, n in left_out.items() if n
        )

    def statistics(self, backend: Backend) -> Codes:
        return retrieval.given_totals(
            backend, self._real, self._dealing.cluster_sizes, self._judgements
        )

    def job(self) -> Job:
        return Job(_sample, self._judgements, self._dealing)


def _sample(backend: Backend, judgements: Judgements, dealing: Dealing) -> Sampler:
    return retrieval.topic_sampler(backend, dealing, judgements)
