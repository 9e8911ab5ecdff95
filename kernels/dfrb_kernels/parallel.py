"""Short passes on several threads, for work that releases the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise


def in_parallel[Part, Value](work: Callable[[Part], Value], parts: Iterable[Part]) -> list[Value]:
    """One thread for each part, the caller's among them."""
    first, *others = parts
    if not others:
        return [work(first)]
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(work, part) for part in others]
        return [work(first), *(future.result() for future in futures)]


def split(size: int, n_threads: int, least: int = 2**19) -> list[slice]:
    """Even parts, as many as are worth a thread."""
    n_parts = max(1, min(n_threads, size // least))
    return [slice(*ends) for ends in pairwise(size * n // n_parts for n in range(n_parts + 1))]


def chunks(part: slice, size: int = 2**16) -> Iterable[slice]:
    """Pieces that stay in cache."""
    return (
        slice(start, min(start + size, part.stop)) for start in range(part.start, part.stop, size)
    )
