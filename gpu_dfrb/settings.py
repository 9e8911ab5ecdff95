"""A run's options, checked once."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dfrb_kernels.problem import MAX_SHUFFLES
from gpu_dfrb.choices import BACKENDS, METHODS, UNASSIGNED_POLICIES
from gpu_dfrb.errors import InputError, check_choice


@dataclass
class Settings:
    n_shuffles: int
    seed: int
    backend: str
    method: str = "auto"
    unassigned: str | None = None
    noise: Any = None
    n_threads: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        self.n_shuffles = _whole("n_shuffles", self.n_shuffles, 1, MAX_SHUFFLES)
        self.seed = _whole("seed", self.seed, 0, 2**64 - 1)
        if self.n_threads is not None:
            self.n_threads = _whole("n_threads", self.n_threads, 1, 4096)
        check_choice("backend", self.backend, BACKENDS)
        check_choice("method", self.method, METHODS)
        if self.unassigned is not None:
            check_choice("unassigned policy", self.unassigned, UNASSIGNED_POLICIES)

    @property
    def threads(self) -> int:
        if self.n_threads is not None:
            return self.n_threads
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def _whole(name: str, value: Any, lowest: int, highest: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not lowest <= int(value) <= highest
    ):
        raise InputError(
            f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}."
        )
    return int(value)
