"""Shuffles' scores in an SQLite file, which a kill or a full disk leaves as of its last commit."""

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats, Numbers
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.progress import Progress
from gpu_dfrb.errors import InputError
from gpu_dfrb.targets.target import Target

FORMAT_VERSION = 1
_SECONDS_A_RECORD, _LARGEST_RECORD = 2.0, 2**23
_APPLICATION = int.from_bytes(b"dfrb")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE tasks (task INTEGER PRIMARY KEY, digest TEXT);
CREATE TABLE scores (task INT, first INT, crc INT, data BLOB, PRIMARY KEY (task, first));
COMMIT;
"""


def digest(*parts: Any) -> str:
    """Of plain values, arrays and tuples of them. An array's width and byte order do not count."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, tuple):
            state.update(digest(*part).encode())
        elif getattr(part, "ndim", 0):
            flat, kind = part.reshape(-1), "<f8" if part.dtype.kind == "f" else "<i8"
            state.update(f"{len(flat)}:".encode())
            for start in range(0, len(flat), 2**18):
                state.update(to_host(flat[start : start + 2**18]).astype(kind).data)
        else:
            state.update(f"{part};".encode())
    return state.hexdigest()


def _function_of(target: Target) -> str | None:
    """The name of the user's function that a target scores by, if any."""
    return next((measure.name for measure in target.measures if measure.function), None)


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], settings: dict[str, Any]) -> None:
        self._path, self._task = path, -1
        self._identities: dict[Target, str] = {}
        with self._guarded():
            self._file = sqlite3.connect(os.path.abspath(path), timeout=1)
            try:
                self._open({name: json.dumps(value) for name, value in settings.items()})
            except BaseException:
                self._file.close()
                raise

    def _open(self, settings: dict[str, str]) -> None:
        self._file.execute("PRAGMA locking_mode = EXCLUSIVE")
        if not self._one("PRAGMA page_count"):
            self._file.executescript(_SCHEMA)
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise self._refusal("is not a checkpoint")
        if self._one("PRAGMA user_version") > FORMAT_VERSION:
            raise self._refusal("was written by a later version of gpu_dfrb")
        stored = dict(self._file.execute("SELECT name, value FROM settings"))
        if settings["list of measures"] == "[]":  # The command then names what is scored.
            stored.pop("list of measures", None)
        for name, value in stored.items():
            if settings.get(name) != value:
                raise self._refusal(f"is from a run with another {name} ({value[:60]})")
        if not stored:
            with self._file:
                self._file.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())

    def close(self) -> None:
        self._file.close()

    def _one(self, query: str, *values: Any) -> Any:
        row = self._file.execute(query, values).fetchone()
        return row and row[0]

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self._path} {reason}. Name another checkpoint file, or delete this one."
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the checkpoint {self._path}: {error}. What it held is unchanged; "
                "mend that and run again, or name another file."
            ) from None

    def begin(
        self, name: str, target: Target, aligned: Any, shared: Codes | None, row: Numbers
    ) -> int:
        """The next problem's number. Every run must bring the same inputs in the same order.

        One that is restricted to a batch's ``shared`` items has a negative number, since format 1
        also allows a comparison's file to hold each clustering's scores on all its own items.
        """
        if target not in self._identities:
            self._identities[target] = digest(*target.identity())
        # A user's function is known by its name, by what it makes of the real clustering, and in
        # ``resume`` by what it makes of the first shuffles.
        answer = f"{row[0]:.9e}" if _function_of(target) else None
        task_digest = digest(self._identities[target], aligned.identity(), answer)
        self._task += 1
        number = self._task
        if shared is not None:
            number, task_digest = -1 - number, digest(task_digest, shared)
        with self._guarded(), self._file:
            stored = self._one("SELECT digest FROM tasks WHERE task = ?", number)
            if stored is None:
                self._file.execute("INSERT INTO tasks VALUES (?, ?)", (number, task_digest))
            elif stored != task_digest:
                raise self._refusal(f"is from a run with other inputs for {name}")
        return number

    def resume(
        self,
        observation: Observation,
        out: Floats,
        shuffles: range,
        fill: Callable[[range], None],
        progress: Progress,
        n_workers: int,
    ) -> None:
        """Copy stored scores to ``out``, and ``fill`` and store the rest."""
        assert observation.record is not None
        task, function = observation.record, _function_of(observation.target)
        done, step = 0, 2 * max(observation.problem.granule, n_workers)
        while done < len(shuffles):
            if (part := self._load(task, shuffles[done], len(out))) is not None:
                if function and shuffles[done] == 0:
                    fill(shuffles[: part.shape[1]])
                    self._confirm(function, part, out[:, : part.shape[1]])
                else:
                    progress.advance(part.shape[1])
                out[:, done : done + part.shape[1]] = part
            else:
                began, part = time.monotonic(), out[:, done : done + step]
                fill(shuffles[done : done + step])
                self._save(task, shuffles[done], part)
                if time.monotonic() - began < _SECONDS_A_RECORD / 2:
                    step = min(2 * step, max(64, _LARGEST_RECORD // len(out)))
            done += part.shape[1]

    def _confirm(self, measure: str, stored: Floats, fresh: Floats) -> None:
        """Refuse stored scores that a user's function does not give again."""
        scale = np.abs(fresh[np.isfinite(fresh)]).max(initial=0)
        if not np.allclose(stored, fresh, rtol=0, atol=1e-9 * scale, equal_nan=True):
            raise self._refusal(f"is from a run with another function named {measure}")

    def _load(self, task: int, first: int, width: int) -> Floats | None:
        """The stored scores that begin at a shuffle, as [column, shuffle]."""
        with self._guarded():
            query = "SELECT crc, data FROM scores WHERE task = ? AND first = ?"
            if (found := self._file.execute(query, (task, first)).fetchone()) is None:
                return None
        if zlib.crc32(found[1]) != found[0]:
            raise self._refusal("is damaged")
        return np.frombuffer(found[1], "<f8").reshape(width, -1)

    def _save(self, task: int, first: int, scores: Floats) -> None:
        data = scores.astype("<f8").tobytes()
        with self._guarded(), self._file:
            self._file.execute(
                "INSERT INTO scores VALUES (?, ?, ?, ?)", (task, first, zlib.crc32(data), data)
            )
