"""Fit a run into its memory limit, or say how much it needs."""

import math
from collections.abc import Sequence

from gpu_dfrb.errors import InputError, option
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Need

# Less than the interpreter itself takes is not worth refusing.
_NEGLIGIBLE_BYTES = 2**24


def threads_within_limit(settings: Settings, name: object, needs: Sequence[Need]) -> int:
    """How many threads can work on one clustering's problems. A card's budget is its own."""
    limit = settings.memory_limit
    if limit is None or settings.backend == "cuda":
        return settings.threads
    resident = sum(need.resident for need in needs)
    if settings.backend == "numpy":
        resident += max(need.on_numpy for need in needs)
    each_thread = max(need.each_thread for need in needs)
    if resident + each_thread > max(limit, _NEGLIGIBLE_BYTES):
        megabytes = math.ceil((resident + each_thread) / 1e6)
        raise InputError(
            f"Scoring {name} needs about {megabytes:,} MB beside its inputs, and the limit is "
            f"{limit / 1e6:,g} MB. Allow that with {option('memory_limit', f'{megabytes}MB')}, "
            "or score a sample."
        )
    room = max(limit, _NEGLIGIBLE_BYTES) - resident
    return min(settings.threads, room // each_thread) if each_thread else settings.threads
