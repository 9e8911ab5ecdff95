"""One call: observe its problems and draw their shuffles, here or on workers."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.problem import Codes, Floats, Numbers
from gpu_dfrb.engine.local import LocalRunner
from gpu_dfrb.engine.memory import threads_within_limit
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.progress import Progress
from gpu_dfrb.engine.record import record_of, repeatable
from gpu_dfrb.engine.request import Request
from gpu_dfrb.engine.starting import Workload, start
from gpu_dfrb.engine.threads import Helper
from gpu_dfrb.errors import InputError
from gpu_dfrb.targets.plan import Cost, Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Target
from gpu_dfrb.wording import DIFFERENT_ITEMS

if TYPE_CHECKING:
    from gpu_dfrb.engine.checkpoints import Checkpoint
    from gpu_dfrb.engine.remote import RemoteRunner


# Problems wait to share calls until there are so many, or they take an eighth of the memory limit.
_MOST_WAITING, _USUAL_LIMIT = 512, 2**29
_REMOTE_CALL_SECONDS = 10.0


class _Posed(NamedTuple):
    target: Target
    problem: Problem
    name: Any = None
    notes: tuple[str, ...] = ()


def allocate(shape: tuple[int, ...], dtype: Any = float) -> Numbers:
    """Room for a result that grows with the shuffles."""
    try:
        return np.empty(shape, dtype)
    except MemoryError as error:
        raise InputError(
            f"The result does not fit in memory ({error}). Ask for fewer shuffles, or use "
            "variance_study, which keeps only a summary."
        ) from None


class Run:
    """Scores a request. The first clustering decides the back end for all.

    ``effort`` is how many times its own shuffles each clustering will cost, and ``also_needs``
    gives the memory that the caller will take for a problem.
    """

    def __init__(
        self,
        request: Request,
        purpose: str,
        effort: float = 1.0,
        unit: str = "shuffles",
        also_needs: Callable[[Target, Problem], Need] | None = None,
    ) -> None:
        self.request, self.settings = request, request.settings
        self._n_passes = len(request.names) * effort
        self._also_needs = also_needs or (lambda target, problem: Need())
        self.n_threads = self.settings.threads
        """It falls if a clustering leaves room for fewer."""
        self._local: LocalRunner | None = None
        self._remote: RemoteRunner | None = None
        self._item_keys: dict[Target, set[Hashable]] = defaultdict(set)
        self._drawn: dict[Hashable, Floats] = {}
        self._stack = ExitStack()
        self._checkpoint = self._open_checkpoint(purpose)
        total = round(self._n_passes * len(request.targets) * self.settings.n_shuffles)
        self.progress = Progress(
            None if self.settings.tolerance else total, self.settings.progress, unit
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.progress.close()
        self._stack.close()

    def _open_checkpoint(self, purpose: str) -> "Checkpoint | None":
        if self.settings.checkpoint is None:
            return None
        from gpu_dfrb.engine.checkpoints import Checkpoint

        fixed = repeatable(self.settings, self.request.targets) | {
            "command": purpose,
            "method": self.settings.method,
            "list of clusterings": list(map(str, self.request.names)),
            "list of measures": [measure.name for measure in self.request.measures],
            "number of passes": len(self.request.targets),
        }
        checkpoint = Checkpoint(self.settings.checkpoint, fixed)
        self._stack.callback(checkpoint.close)
        return checkpoint

    def record(self) -> dict[str, Any]:
        names = (self._remote and self._remote.backend_names) or self.local.names
        return record_of(self.request.inputs, self.request.targets, names)

    def obstacle_to_ranks(self, measure: str) -> str | None:
        """Why the clusterings seen so far cannot be ranked by a measure, if they cannot."""
        for target, keys in self._item_keys.items():
            if len(keys) > 1 and any(one.name == measure for one in target.measures):
                return DIFFERENT_ITEMS
        return None

    @property
    def local(self) -> LocalRunner:
        assert self._local is not None
        return self._local

    def _start(self, problems: list[Problem]) -> None:
        """Given the first clustering's."""
        settings = self.settings
        cost = reduce(Cost.plus, (problem.cost for problem in problems)).times(self._n_passes)
        seconds: dict[str, float] = defaultdict(float)
        n_dealt = sum(problem.dealing.n_items for problem in problems) * settings.n_shuffles
        on_host = Cost(*self.request.inputs.baseline.host_seconds).times(n_dealt * self._n_passes)
        if settings.method != "exact" and cost.cpu > on_host.cpu:  # Or else a GPU would only wait.
            for problem in problems:
                seconds[problem.gpu_takes] += problem.cost.cpu * self._n_passes
        cost = cost.plus(on_host)
        work = Workload(cost, seconds["shares"], seconds["all"])
        devices = [target.device for target in self.request.targets if target.device is not None]
        if settings.executor is not None:
            from gpu_dfrb.engine.remote import RemoteRunner

            self._remote = RemoteRunner(settings, work)
            self._stack.callback(self._remote.close)
            # This machine scores only the real clusterings, and need not have the workers' GPUs.
            settings = replace(settings, backend="auto", device=None)
            work = Workload(cost.times(1 / settings.n_shuffles))
        if self.n_threads < settings.threads:
            settings = replace(settings, n_threads=self.n_threads)
        self._local = start(settings, work, next(iter(devices), None))

    # The real clusterings

    def _pose(
        self, shared: Mapping[Target, Codes | None]
    ) -> Iterator[tuple[_Posed, Target, Any, Any]]:
        """Each problem, the request's target, and the clustering on all items and on ``shared``."""
        request = self.request
        for name in request.names:
            (clustering, notes), found = request.fetch(name), []
            for original in request.targets:
                target = original.for_clustering(clustering)
                target.note_pairing(clustering, request.inputs.account)
                whole = aligned = target.align(clustering)
                if (items := shared.get(original)) is not None:
                    target, aligned = target.restrict(whole, items)
                problem = target.problem(aligned)
                if items is None and len(request.names) > 1:
                    self._item_keys[original].add(target.item_key(aligned))
                found.append((_Posed(target, problem, name, notes), original, whole, aligned))
            self._make_room(clustering.name, [posed for posed, *_ in found])
            if self._local is None:
                self._start([posed.problem for posed, *_ in found])
            yield from found

    def _make_room(self, name: Any, posed: list[_Posed]) -> None:
        """Refuse a clustering that cannot fit in the limit, or go on with fewer threads."""
        if self.settings.memory_limit is None or any(
            one.target.device is not None for one in posed
        ):
            return
        needs = [
            one.problem.memory.plus(self._also_needs(one.target, one.problem)) for one in posed
        ]
        self.n_threads = min(self.n_threads, threads_within_limit(self.settings, name, needs))
        if self._local is not None:
            self._local.use_at_most(self.n_threads)

    def each(
        self, shared: Mapping[Target, Codes | None] | None = None
    ) -> Iterator[tuple[Observation, Any]]:
        """Every clustering against every target, in order, with the clustering as aligned.

        A target that has some ``shared`` items is scored on those alone.
        """
        shared = shared or {}
        for (target, problem, name, notes), original, whole, aligned in self._pose(shared):
            ((row, facts),) = self.local.observe([problem])
            record = None
            if self._checkpoint is not None:
                record = self._checkpoint.begin(
                    str(name), original, whole, shared.get(original), row
                )
            yield Observation(target, problem, row, facts, name, notes, record), aligned

    def in_batches[Found](
        self, score: Callable[[list[Observation]], list[Found]]
    ) -> Iterator[tuple[Observation, Found]]:
        """Each observation, with what ``score`` makes of it among others that share its calls.

        While a GPU draws for one batch of tables, this thread counts the next.
        """
        ahead: list[tuple[list[Observation], Helper[list[Found]]]] = []
        given_up = threading.Event()
        self._stack.callback(given_up.set)
        for batch in self._batches():
            while ahead:
                earlier, scored = ahead.pop()
                yield from zip(earlier, scored.result(), strict=True)
            if self.local.has_gpu and len(batch) > 1:
                ahead.append((batch, Helper(partial(score, batch), given_up)))
            else:
                yield from zip(batch, score(batch), strict=True)
        for earlier, scored in ahead:
            yield from zip(earlier, scored.result(), strict=True)

    def _batches(self) -> Iterator[list[Observation]]:
        """Only small tables wait for others."""
        if self._checkpoint is not None:
            yield from ([observation] for observation, _ in self.each())
            return
        yield from self._gathered(posed for posed, *_ in self._pose({}))

    def _gathered(self, problems: Iterable[_Posed]) -> Iterator[list[Observation]]:
        room = (self.settings.memory_limit or _USUAL_LIMIT) // 8
        waiting, n_bytes = [], 0
        for posed in problems:
            if posed.problem.batch_key is None:
                yield self._observe([posed])
                continue
            waiting.append(posed)
            # A subsample holds a byte for each item.
            n_bytes += posed.problem.memory.resident + posed.problem.dealing.n_items
            if len(waiting) >= _MOST_WAITING or n_bytes >= room:
                yield self._observe(waiting)
                waiting, n_bytes = [], 0
        if waiting:
            yield self._observe(waiting)

    def observe(self, target: Target, problems: Iterable[Problem]) -> Iterator[Observation]:
        """Problems of the caller's own making, in any order. Each is named by its number."""
        posed = (_Posed(target, problem, number) for number, problem in enumerate(problems))
        return chain.from_iterable(self._gathered(posed))

    def _observe(self, posed: list[_Posed]) -> list[Observation]:
        found = []
        for batch in _alike(posed):
            observed = self.local.observe([one.problem for one in batch])
            for (target, problem, name, notes), (row, facts) in zip(batch, observed, strict=True):
                found.append(Observation(target, problem, row, facts, name, notes))
        return found

    # Their shuffles

    def draw(self, observations: Sequence[Observation], shuffles: range) -> list[Floats]:
        """For each, [column, shuffle]."""
        out = {one: allocate((one.width, len(shuffles))) for one in observations}
        wanted = [one for one in observations if one.width]
        if self._checkpoint is None or not wanted or wanted[0].record is None:
            self._fill(wanted, out, shuffles.start, shuffles)
        else:
            n_workers = self._remote.n_workers if self._remote else self.settings.threads
            for one in wanted:
                fill = partial(self._fill, [one], out, shuffles.start)
                self._checkpoint.resume(one, out[one], shuffles, fill, self.progress, n_workers)
        return list(out.values())

    def first_scores(self, observations: Sequence[Observation], count: int) -> list[Floats]:
        """At least ``count`` shuffles for each, read-only. Equal baselines are drawn once."""
        keys = [one.baseline_key or one for one in observations]
        new: dict[Hashable, Observation] = {}
        for key, one in zip(keys, observations, strict=True):
            if key not in self._drawn:
                new.setdefault(key, one)
        fresh = dict(zip(new, self.draw(list(new.values()), range(count)), strict=True))
        for key, scores in fresh.items():
            self._keep(new[key], scores)
        self.progress.advance(count * (len(keys) - len(new)))
        return [fresh[key] if key in fresh else self._drawn[key] for key in keys]

    def more_scores(self, observation: Observation, scores: Floats, count: int) -> Floats:
        """``first_scores``, carried on to at least ``count`` shuffles."""
        scores = self._drawn.get(observation.baseline_key, scores)
        if count > scores.shape[1]:
            more = self.draw([observation], range(scores.shape[1], count))
            scores = np.concatenate([scores, *more], axis=1)
            self._keep(observation, scores)
        return scores

    def _keep(self, observation: Observation, scores: Floats) -> None:
        scores.flags.writeable = False  # Results share it.
        if (key := observation.baseline_key) is not None:
            self._drawn[key] = scores

    def _fill(
        self,
        observations: list[Observation],
        out: dict[Observation, Floats],
        origin: int,
        shuffles: range,
    ) -> None:
        """``out`` begins at the shuffle ``origin``."""
        call_seconds = _REMOTE_CALL_SECONDS if self._remote else self.local.call_seconds
        groups = [part for batch in _alike(observations) for part in _cut(batch, call_seconds)]

        def store(group: int, first: int, rows: Numbers) -> None:
            interruption.check()
            part = slice(first - origin, first - origin + len(rows))
            for number, one in enumerate(groups[group]):
                one.fill(out[one][:, part], rows[:, number])
            self.progress.advance(len(rows) * len(groups[group]))

        batches = [[one.problem for one in group] for group in groups]
        if self._remote is not None:
            for group, batch in enumerate(batches):
                self._remote.run(batch, shuffles, partial(store, group))
        elif batches:
            self.local.run(batches, shuffles, store)


def _alike(found: Sequence[Any]) -> list[list[Any]]:
    """Sort things that have a target and a problem into those that can share calls."""
    batches = defaultdict(list)
    for number, one in enumerate(found):
        batches[one.target, one.problem.batch_key or number].append(one)
    return list(batches.values())


def _cut(batch: list[Observation], call_seconds: float) -> list[list[Observation]]:
    size = max(1, int(call_seconds / max(one.problem.cost.cpu for one in batch)))
    return [batch[start : start + size] for start in range(0, len(batch), size)]
