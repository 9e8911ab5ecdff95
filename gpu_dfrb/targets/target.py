"""What a run needs from each kind of data that clusterings are scored against."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.data.account import Account
from gpu_dfrb.data.alignment import Aligned, Placed, join, require_policy
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.options import TARGET_DATA, TARGET_OPTIONS, Input, Settings
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.wording import unassigned_note

TARGETS: dict[str, type["Target"]] = {}
"""By the family of measures that each scores."""
TRUTH = Input("labels_true", "truth", "true labels", "labels")


class Given(NamedTuple):
    """What a call gives a target."""

    data: Any
    """Of its keyword, in the form that it asked for."""
    first: Any
    """The batch's first clustering, which is not to be kept."""
    baseline: Baseline
    settings: Settings


class Target(ABC):
    """One kind of data, prepared once for a whole batch.

    A subclass that names a ``family`` of measures is registered.
    """

    family: ClassVar[str]
    takes: ClassVar[Input]
    options: ClassVar[tuple[str, ...]] = ()
    """Keywords of its own, which it finds in ``settings.given``."""
    borrows: ClassVar[tuple[str, ...]] = ()
    """Measures of another family that it can score too."""
    position: ClassVar[int] = 100
    """Targets go in this order, and then by family. Checkpoints depend on it."""
    needs_data: ClassVar[bool] = True
    takes_tables: ClassVar[bool] = False
    """Whether contingency tables are all that it needs, whether given or drawn."""
    device: int | None = None
    """The GPU that holds its data."""

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            TARGETS[cls.family], TARGET_DATA[cls.takes.keyword] = cls, cls.takes
            TARGET_OPTIONS.extend(cls.options)

    def __init__(self, given: Given, measures: list[Measure]) -> None:
        self.measures, self.settings, self.baseline = measures, given.settings, given.baseline

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        return []

    @classmethod
    def prepare(cls, given: Given, measures: list[Measure]) -> Sequence["Target"]:
        """One target for each pass that these measures take over a clustering."""
        return [cls(given, measures)]

    def refuse_exact(self) -> None:
        """If that method was asked for, under a baseline that has no closed forms."""
        if self.settings.method == "exact" and self.baseline.constraint:
            raise InputError(
                f"The method 'exact' has no closed form when {self.baseline.constraint}. "
                "Use 'auto'."
            )

    def chosen_options(self) -> dict[str, Any]:
        """In JSON's types, for the run's record and for a checkpoint to recognise."""
        return {name: self.settings.given.get(name) for name in self.options}

    def for_clustering(self, clustering: Any) -> "Target":
        """Itself, or a target with the same items that scores such a clustering in its place."""
        return self

    def note_pairing(self, clustering: Any, account: Account) -> None:  # noqa: B027
        """For data that was handed over as it is: say how it was read, and joined to this."""

    @abstractmethod
    def align(self, clustering: Any) -> Any:
        """Pair a clustering with the data."""

    @abstractmethod
    def problem(self, aligned: Any) -> Problem: ...

    @property
    @abstractmethod
    def n_units(self) -> int:
        """How many independent observations the data holds: items, or topics."""

    @abstractmethod
    def subset(self, keep: Codes) -> Self:
        """The target with only some of those."""

    @abstractmethod
    def identity(self) -> tuple[Any, ...]:
        """The values and arrays that its results depend on, for a checkpoint to recognise."""

    @property
    def subset_bytes(self) -> int:
        """What ``subset`` copies, besides a few numbers an item."""
        return 0

    def obstacle_to_subsets(self) -> str | None:
        """Why subsets of its units would not show how a score varies, if they would not."""
        return None

    def blocks_among(self, shared: Codes | None, n_blocks: int) -> Callable[[int], Codes] | None:
        """The baseline's blocks of those items, if they are its units."""
        return self.baseline.subset(shared).blocks(n_blocks, self.settings.seed)

    def n_units_among(self, shared: Codes | None) -> int:
        """How many are left once it is restricted to some items."""
        return self.n_units if shared is None else int(np.count_nonzero(shared))

    @property
    def may_differ_in_items(self) -> bool:
        """Whether two clusterings can be scored on different items."""
        return self.settings.unassigned == "drop"

    def scored(self, aligned: Any) -> Codes | None:
        """Which of the target's items a clustering is scored on. None for exactly all of them."""
        if not self.may_differ_in_items or not aligned.clustering.has_missing:
            return None
        assigned = aligned.clustering.on_host().known()
        return None if assigned.all() else assigned

    def item_key(self, aligned: Any) -> Hashable:
        """Equal for clusterings that are scored on the same items."""
        scored = self.scored(aligned)
        return None if scored is None else hashlib.sha256(np.packbits(scored).data).digest()

    def restrict(self, aligned: Any, shared: Codes) -> tuple[Self, Any]:
        """The target and a clustering, on only some of the items that ``scored`` marks."""
        return self.subset(shared), aligned.subset(shared)

    def resampler(self, aligned: Any) -> Callable[[Codes], Problem]:
        """From the units to keep, to a clustering's problem on those."""
        return lambda keep: self.subset(keep).problem(aligned.subset(keep))


def align_clustering(
    clustering: Labels, items: Items, settings: Settings, wanted: Codes | None = None
) -> Aligned:
    aligned = join(clustering if wanted is None else clustering.on_host(), items)
    require_policy(aligned, items, wanted, settings.unassigned)
    if wanted is None:
        return aligned
    n_left_out = aligned.n_left_out + items.size - int(np.count_nonzero(wanted))
    return Aligned(aligned.clustering.subset(wanted), n_left_out, aligned.remarks)


def context_of(
    aligned: Aligned, placed: Placed, n_clusters: int, method: str | None, lacking: str
) -> dict[str, Any]:
    """``lacking`` names what the items that were left out do not have."""
    notes = list(aligned.remarks)
    if aligned.n_left_out:
        notes.append(f"left out {aligned.n_left_out:,} items with no {lacking}")
    if placed.n_unassigned:
        notes.append(unassigned_note(placed.n_unassigned, placed.policy))
    return {
        "method": method,
        "n_items": len(placed.clusters),
        "n_clusters": n_clusters,
        "n_unlabelled": aligned.n_left_out,
        "n_unassigned": placed.n_unassigned,
        "coverage": 1 - placed.n_unassigned / len(aligned.clustering),
        "notes": tuple(notes),
    }
