"""Lets long loops on helper threads end early once their run has been given up."""

import threading

_current = threading.local()


class Abandoned(Exception):
    """Nobody is waiting for this result any more."""


def watch(given_up: threading.Event) -> None:
    """Make ``check`` on this thread follow an event."""
    _current.given_up = given_up


def check() -> None:
    if is_on_helper() and _current.given_up.is_set():
        raise Abandoned


def is_on_helper() -> bool:
    """Whether this thread is the library's own."""
    return hasattr(_current, "given_up")
