"""What every chance model answers, and the plain shuffle."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from dfrb_kernels.problem import Codes, Dealing, Floats, ItemClasses, Margins
from gpu_dfrb.baselines.ranking import Ranking, rank
from gpu_dfrb.data.keys import Items
from gpu_dfrb.options import BASELINE_DATA, Input
from gpu_dfrb.wording import baseline_of

BASELINES: dict[Input, Any] = {}
"""Each is a class, made from the data of the keyword that asks for it."""


class Baseline(ABC):
    """A way to assign items at random to clusters of given sizes.

    A subclass that names what it ``takes`` is registered.
    """

    takes: ClassVar[Input]
    keeps: ClassVar[tuple[str, ...]] = ()
    """Other baselines' keywords that it takes too, as keywords of its own."""
    host_seconds = 0.0, 0.0
    """If the host must deal: for each item of a shuffle, on NumPy and on one core."""
    description: str
    """What a positive divergence has beaten."""
    constraint: str | None = None
    """What it must respect besides the sizes, in words. None if there is nothing."""

    def __init_subclass__(cls) -> None:
        if "takes" in vars(cls):
            BASELINES[cls.takes] = cls
            BASELINE_DATA.append(cls.takes.keyword)

    @property
    def follows_from_sizes(self) -> bool:
        """If so, tables can be drawn, closed forms hold, and equal sizes share shuffles."""
        return self.constraint is None

    @abstractmethod
    def on(self, items: Items, wanted: Codes | None = None) -> Self:
        """For the ``wanted`` ones (None: all) of a target's items, in their order."""

    @abstractmethod
    def subset(self, keep: Codes | None) -> Self:
        """For only some of its items. None keeps all."""

    @abstractmethod
    def identity(self) -> Any:
        """What its shuffles depend on besides the clustering, for a checkpoint to recognise."""

    @abstractmethod
    def deal(self, clusters: Codes, seed: int) -> tuple[Ranking, Dealing]:
        """Rank the clusters, and lay out the slots that shuffles deal items to."""

    @abstractmethod
    def class_shares(
        self, dealing: Dealing, margins: Margins, classes: Callable[[], ItemClasses]
    ) -> Floats:
        """[cluster, class]: the share of a cluster's items in a class, over all shuffles."""

    def blocks(self, n_blocks: int, seed: int) -> Callable[[int], Codes] | None:
        """From a number to each item's block, if items vary together with their neighbours."""
        return None


class Shuffled(Baseline):
    """Every assignment with those sizes is as likely."""

    description = baseline_of(stratified=False)

    def on(self, items: Items, wanted: Codes | None = None) -> Self:
        return self

    def subset(self, keep: Codes | None) -> Self:
        return self

    def identity(self) -> None:
        return None

    def deal(self, clusters: Codes, seed: int) -> tuple[Ranking, Dealing]:
        ranking = rank(np.bincount(clusters))
        return ranking, Dealing(ranking.sizes, seed)

    def class_shares(
        self, dealing: Dealing, margins: Margins, classes: Callable[[], ItemClasses]
    ) -> Floats:
        return np.tile(margins.class_sizes / margins.n_items, (margins.n_clusters, 1))
