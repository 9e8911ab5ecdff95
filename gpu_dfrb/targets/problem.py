"""One clustering's work against one target."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Dealing, Numbers, Sampler
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.targets.plan import Cost, Need


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    """How to reduce one clustering, and each of its shuffles, to a row of statistics.

    Workers get it pickled, without ``real``.
    """

    dealing: Dealing
    real: Any
    """The real clustering."""
    shared: Any = None
    """Large data that a batch's problems have in common. Each worker gets it once."""
    context: dict[str, Any]
    """What its results say of the method and the items."""
    cost: Cost
    memory: Need = field(default_factory=Need)
    constant: bool = False
    """Whether the sizes alone show that every shuffle scores the same."""
    has_closed_forms: bool = False
    """Whether its facts' ``expected`` holds for its shuffles."""
    uses_blas: bool = False
    granule: int = 32
    """Workers and checkpoints take no fewer shuffles at a time."""
    gpu_takes: Literal["nothing", "shares", "all"] = "nothing"
    """Under "auto". Only statistics with the same bits on every back end can be shared."""
    baseline_key: Hashable | None = None
    """A target's problems with equal keys have the same shuffles' scores."""
    batch_key: Hashable | None = None
    """A target's problems with equal keys can go to ``observe_all`` and ``sample_all`` at once."""

    @abstractmethod
    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        """The real clustering's row, and the facts that formulas read beside any row."""

    @abstractmethod
    def sampler(self, backend: Backend) -> Sampler:
        """[shuffle, statistic]."""

    @classmethod
    def observe_all(cls, batch: Sequence[Self], backend: Backend) -> list[tuple[Numbers, Facts]]:
        return [problem.observe(backend) for problem in batch]

    @classmethod
    def sample_all(cls, batch: Sequence[Self], backend: Backend) -> Sampler:
        """[shuffle, clustering, statistic]."""
        (problem,) = batch
        sampler = problem.sampler(backend)
        return sampler._replace(run=lambda first, count: sampler.run(first, count)[:, None])
