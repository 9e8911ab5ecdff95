"""One call's back end, progress bar, workers and checkpoint."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels import RANDOM_STREAM
from dfrb_kernels.problem import Codes
from gpu_dfrb import __version__
from gpu_dfrb.data.labels import noise_labels
from gpu_dfrb.engine import choosing
from gpu_dfrb.engine.local import LocalRunner
from gpu_dfrb.engine.progress import Progress
from gpu_dfrb.engine.request import Request
from gpu_dfrb.errors import InputError
from gpu_dfrb.targets.plan import Cost
from gpu_dfrb.targets.task import Family, Job, Task
from gpu_dfrb.wording import DIFFERENT_ITEMS

_CHECKPOINT_SECONDS = 2.0
_LARGEST_RECORD = 2**23


class Entry(NamedTuple):
    """One clustering's work in one family."""

    name: Any
    family: Family
    aligned: Any
    task: Task
    row: Codes
    """The real clustering's statistics."""
    record: int | None
    """Its number in the checkpoint."""
    context: dict[str, Any]
    """What each of its results says of the method and the items."""


def allocate(shape: tuple[int, ...], dtype: Any = float) -> Codes:
    """Room for a result that grows with the shuffles."""
    try:
        return np.empty(shape, dtype)
    except MemoryError as error:
        raise InputError(
            f"The result does not fit in memory ({error}). Ask for fewer shuffles, or use "
            "variance_study, which keeps only a summary."
        ) from None


class Session:
    """The first clustering decides the back end for all. ``effort`` multiplies its cost."""

    local: LocalRunner

    def __init__(self, request: Request, purpose: str, effort: float = 1.0) -> None:
        self.request, self.settings = request, request.settings
        self._purpose, self._n_passes = purpose, len(request.names) * effort
        self._remote: Any = None
        self._checkpoint: Any = None
        self._identities: dict[Family, str] = {}
        self._item_keys: dict[str, set[Hashable]] = defaultdict(set)

    def __enter__(self) -> Self:
        settings = self.settings
        total = round(self._n_passes * len(self.request.families) * settings.n_shuffles)
        self.progress = Progress(None if settings.tolerance else total, settings.progress)
        self._stack = ExitStack()
        if settings.checkpoint is not None:
            from gpu_dfrb.engine.checkpoints import Checkpoint

            self._checkpoint = Checkpoint(settings.checkpoint, self._fixed_settings())
            self._stack.callback(self._checkpoint.close)
        self._stack.callback(self.progress.close)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _repeatable(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "seed": settings.seed,
            "n_shuffles": settings.n_shuffles,
            "random_stream": RANDOM_STREAM,
            "unassigned": settings.unassigned,
            "noise": ", ".join(map(str, noise_labels(settings.noise))) or None,
            "tolerance": settings.tolerance,
            "max_shuffles": settings.max_shuffles if settings.tolerance else None,
            "stratified": settings.strata is not None,
        }

    def _fixed_settings(self) -> dict[str, Any]:
        return self._repeatable() | {
            "command": self._purpose,
            "method": self.settings.method,
            "list of measures": [measure.name for measure in self.request.measures],
            "list of clusterings": list(map(str, self.request.names)),
            "number of passes": len(self.request.families),
        }

    def run_record(self) -> dict[str, Any]:
        """With the inputs and each result's method, what it takes to repeat the run."""
        names = self._remote and sorted(self._remote.backend_names)
        backend = "+".join(names or [self.local.name])
        record = {
            "version": __version__,
            "backend": backend,
            **self._repeatable(),
            "baseline": self.request.baseline.description,
        }
        readings = self.request.readings()
        return record | {"readings": readings} if readings else record

    def obstacle_to_ranks(self, measure: str) -> str | None:
        """Why the clusterings seen so far cannot be ranked by a measure, if they cannot."""
        return DIFFERENT_ITEMS if len(self._item_keys[measure]) > 1 else None

    def entries(self, shared: Codes | None = None) -> Iterator[Entry]:
        """With ``shared``, the request's one family is scored on those of its items alone."""
        request = self.request
        for name in request.names:
            clustering = request.clustering(name)
            notes = request.notes_on(clustering)
            given = [(family, family.align(clustering)) for family in request.families]
            scored = given if shared is None else [f.restrict(one, shared) for f, one in given]
            tasks = [family.task(one) for family, one in scored]
            if not hasattr(self, "local"):
                self._start(reduce(Cost.plus, (task.cost for task in tasks)).times(self._n_passes))
            for inputs, (family, one), task in zip(given, scored, tasks, strict=True):
                if len(request.names) > 1 and shared is None:
                    key = family.item_key(one)
                    for measure in task.measures:
                        self._item_keys[measure.name].add(key)
                row = self.local.observe(task)
                record = self._record(name, *inputs, shared, task, row)
                context = task.context | {"notes": (*notes, *task.context.get("notes", ()))}
                yield Entry(name, family, one, task, row, record, context)

    def _start(self, cost: Cost) -> None:
        settings = self.settings
        devices = [family.device for family in self.request.families if family.device is not None]
        if settings.executor is not None:
            from gpu_dfrb.engine.remote import RemoteRunner

            self._remote = RemoteRunner(settings, cost)
            self._stack.callback(self._remote.close)
            # This machine scores only the real clusterings, and need not have the workers' GPUs.
            settings, cost = (
                replace(settings, backend="auto", device=None),
                cost.times(1 / settings.n_shuffles),
            )
        self.local = LocalRunner(
            *choosing.start(settings, cost, next(iter(devices), None)), settings.threads
        )

    def _record(
        self, name: Any, family: Family, aligned: Any, shared: Codes | None, task: Task, row: Codes
    ) -> int | None:
        if self._checkpoint is None:
            return None
        from gpu_dfrb.engine.checkpoints import digest

        if family not in self._identities:
            self._identities[family] = digest(*family.identity())
        # A user's function is known by its name, by what it makes of the real clustering, and in
        # ``draw`` by what it makes of the first shuffles.
        answer = f"{row[0]:.9e}" if task.measures[0].function else None
        task_digest = digest(self._identities[family], aligned.identity(), answer)
        if shared is None:
            return self._checkpoint.begin_task(str(name), task_digest)
        return self._checkpoint.begin_task(str(name), digest(task_digest, shared), restricted=True)

    def draw(
        self,
        task: Task,
        job: Job,
        shuffles: range,
        convert: Callable[[Codes], Any],
        width: int,
        record: int | None = None,
    ) -> Codes:
        """[column, shuffle]: ``convert`` makes ``width`` columns of each chunk of a job's rows."""
        out = allocate((width, len(shuffles)))

        def store(first: int, rows: Codes) -> None:
            part, columns = out[:, first - shuffles.start :][:, : len(rows)], convert(rows)
            if isinstance(columns, list):  # A constant measure gives one number for all.
                for column, values in zip(part, columns, strict=True):
                    column[:] = values
            else:
                part[:] = columns
            self.progress.advance(len(rows))

        def run(part: range) -> None:
            if self._remote is None:
                self.local.run(job, part, store)
            else:
                self._remote.run(job, part, store, task.cost.cpu / self.settings.n_shuffles)

        if record is None:
            run(shuffles)
            return out
        done, step = 0, 64
        while done < len(shuffles):
            if (part := self._checkpoint.load(record, shuffles[done], width)) is not None:
                if task.measures[0].function and shuffles[done] == 0:
                    run(shuffles[: part.shape[1]])
                    self._checkpoint.confirm(task.measures[0].name, part, out[:, : part.shape[1]])
                else:
                    self.progress.advance(part.shape[1])
                out[:, done : done + part.shape[1]] = part
            else:
                began, part = time.monotonic(), out[:, done : done + step]
                run(shuffles[done : done + step])
                self._checkpoint.save(record, shuffles[done], part)
                if time.monotonic() - began < _CHECKPOINT_SECONDS / 2:
                    step = min(2 * step, max(64, _LARGEST_RECORD // width))
            done += part.shape[1]
        return out
