"""Name several things in a message, however many there are."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def listed(names: Sequence[str]) -> str:
    """Quoted, and cut short if there are many."""
    return some_of([repr(name[:40]) for name in names], 6)
