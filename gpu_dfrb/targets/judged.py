"""Scoring against relevance judgements."""

from collections.abc import Hashable
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels import retrieval
from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes, Dealing, Floats, Judgements, Numbers, Sampler, starts_of
from gpu_dfrb.baselines.ranking import Ranking
from gpu_dfrb.data.account import Account
from gpu_dfrb.data.alignment import Aligned, Placed, place
from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.ids import positions, same_ids
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.qrels import as_qrels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.retrieval import TopicFacts
from gpu_dfrb.options import Input
from gpu_dfrb.targets.plan import Cost, Need, rule_need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given, Target, align_clustering, context_of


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
        return self.placed.clusters, self.places, self.dealing.rule


class QrelsTarget(Target):
    """The collection is each clustering's own items, and the observations are the topics.

    Given ``shares`` of the items to search, its statistics are the recall at each.
    """

    family, position = "qrels", 3
    takes = Input("qrels", "qrels", "relevance judgements", None)
    may_differ_in_items = True

    def __init__(self, given: Given, measures: list[Measure], shares: Floats | None = None) -> None:
        super().__init__(given, measures)
        self._first: Items = given.first.items
        self.qrels = as_qrels(given.data)
        self.counted = self.qrels.relevant
        self._shares = np.array([np.inf]) if shares is None else shares

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        return ["nccg"]

    def note_pairing(self, clustering: Labels, account: Account) -> None:
        self.qrels.add_to(account, clustering)

    @property
    def n_units(self) -> int:
        return self.qrels.n_topics

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.counted = self.counted & keep[self.qrels.topics]
        return part

    def blocks_among(self, shared: Codes | None, n_blocks: int) -> None:
        return None

    def n_units_among(self, shared: Codes | None) -> int:
        return self.n_units

    def identity(self) -> tuple[Any, ...]:
        return self.qrels.topics, self.counted, self._shares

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

    def problem(self, aligned: Located) -> Problem:
        judgements, n_items = self._judgements(aligned), len(aligned.placed.clusters)
        n_clusters, n_topics = len(aligned.ranking.sizes), len(judgements.starts) - 1
        context = context_of(aligned.aligned, aligned.placed, n_clusters, "shuffle", "")
        n_thin = self.qrels.n_topics - n_topics
        left_out = {
            "judged items that are not clustered": aligned.n_left_out,
            f"of {self.qrels.n_topics:,} topics with fewer than two relevant items": n_thin,
        }
        context["notes"] += tuple(f"left out {n:,} {what}" for what, n in left_out.items() if n)
        context.update(
            n_topics=n_topics, n_topics_left_out=n_thin, n_judged_left_out=aligned.n_left_out
        )
        n_terms = len(judgements.relevant) + n_topics * len(self._shares)
        return QrelsProblem(
            dealing=aligned.dealing,
            real=aligned.ranking.ranks[aligned.placed.clusters[judgements.items]],
            shared=judgements,
            context=context,
            cost=Cost(2e-7, 3e-8).times(n_terms * self.settings.n_shuffles),
            memory=Need(20 * n_items + 70 * n_terms, 64 * n_terms).plus(rule_need(aligned.dealing)),
            gpu_takes="shares",
            constant=n_clusters in (1, n_items),
        )

    def _judgements(self, located: Located) -> Judgements:
        qrels, n_items = self.qrels, len(located.placed.clusters)
        usable = self.counted & (located.places >= 0)
        keys = np.unique(qrels.topics[usable].astype(np.int64) * n_items + located.places[usable])
        topics, places = np.divmod(keys, n_items)
        n_relevant = np.bincount(topics, minlength=qrels.n_topics)
        if not (n_relevant > 1).any():
            raise InputError(
                f"No topic of {qrels.name} has two relevant items in "
                f"{located.clustering.name}, so there is nothing to gather."
            )
        items, relevant = np.unique(places[n_relevant[topics] > 1], return_inverse=True)
        starts, depths = starts_of(n_relevant[n_relevant > 1]), self._shares * n_items
        return Judgements(items.astype(np.uint32), starts, relevant.astype(np.int32), depths)


class QrelsProblem(Problem):
    """``real`` has the clusters of the judged items alone."""

    shared: Judgements

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        row = retrieval.given_totals(backend, self.real, self.dealing.cluster_sizes, self.shared)
        return row, TopicFacts(len(self.shared.starts) - 1)

    def sampler(self, backend: Backend) -> Sampler:
        return retrieval.topic_sampler(backend, self.dealing, self.shared)
