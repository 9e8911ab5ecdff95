"""Take clusterings through their families' tasks on one back end."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from dfrb_kernels import RANDOM_STREAM
from dfrb_kernels.problem import Backend, Codes
from gpu_dfrb import __version__, backends
from gpu_dfrb.execution import Progress, allocate, run_shuffles
from gpu_dfrb.families.task import Task
from gpu_dfrb.inference import Floats, Observed, summarise, undefined
from gpu_dfrb.labels import Labels
from gpu_dfrb.measures import Measure, Undefined
from gpu_dfrb.plan import Cost
from gpu_dfrb.results import MeasureResult, Run
from gpu_dfrb.settings import Settings


class Family(Protocol):
    def task(self, clustering: Labels) -> Task: ...


class Scorer:
    """Scores one clustering at a time. The first one decides the back end for all."""

    run: Run
    _backend: Backend

    def __init__(
        self, families: Sequence[Family], n_clusterings: int, settings: Settings, progress: Progress
    ) -> None:
        self._families, self._n_clusterings = families, n_clusterings
        self._settings, self._progress = settings, progress
        self._baselines: dict[tuple[int, Hashable], dict[str, Floats]] = {}

    def score(self, clustering: Labels) -> list[MeasureResult]:
        tasks = [family.task(clustering) for family in self._families]
        if not hasattr(self, "run"):
            self._start(tasks)
        return [result for number, task in enumerate(tasks) for result in self._do(number, task)]

    def _start(self, tasks: list[Task]) -> None:
        settings = self._settings
        cost = Cost(*np.sum([task.cost for task in tasks], axis=0) * self._n_clusterings)
        name = backends.choose(settings.backend, cost, settings.threads)
        self._backend = backends.load(name)
        self.run = Run(
            version=__version__,
            seed=settings.seed,
            n_shuffles=settings.n_shuffles,
            random_stream=RANDOM_STREAM,
            backend=name,
            unassigned=settings.unassigned,
            noise=None if settings.noise is None else str(settings.noise),
        )

    def _do(self, number: int, task: Task) -> list[MeasureResult]:
        row = task.statistics(self._backend)
        observed: dict[str, Observed] = {}
        figures: dict[str, dict[str, Any]] = {}
        for measure in task.measures:
            try:
                observed[measure.name] = task.observe(measure, row)
            except Undefined as reason:
                figures[measure.name] = undefined(str(reason))
        defined = [measure for measure in task.measures if measure.name in observed]
        nulls = self._baseline(number, task, defined)
        for measure in defined:
            name = measure.name
            figures[name] = summarise(observed[name], nulls[name], measure.greater_is_better)
        nothing = np.broadcast_to(np.nan, self._settings.n_shuffles)
        return [
            MeasureResult(
                measure=measure.name,
                null_distribution=nulls.get(measure.name, nothing),
                **figures[measure.name],
                **task.context,
            )
            for measure in task.measures
        ]

    def _baseline(self, number: int, task: Task, measures: list[Measure]) -> dict[str, Floats]:
        n_shuffles, key = self._settings.n_shuffles, (number, task.baseline_key)
        if key in self._baselines or not measures:
            self._progress.advance(n_shuffles)
            return self._baselines.get(key, {})
        scores = allocate((len(measures), n_shuffles), np.float64)

        def store(shuffles: slice, rows: Codes) -> None:
            stats = task.facts.read(rows)
            for null, measure in zip(scores, measures, strict=True):
                null[shuffles] = measure.formula(stats, task.facts)

        n_threads = self._settings.threads if self._backend.THREADED else 1
        run_shuffles(task.sampler(self._backend), n_shuffles, store, n_threads, self._progress)
        scores.flags.writeable = False  # Results share them.
        nulls = {measure.name: null for measure, null in zip(measures, scores, strict=True)}
        if task.baseline_key is not None:
            self._baselines[key] = nulls
        return nulls
