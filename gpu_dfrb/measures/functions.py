"""Call a user's function: from one thread at a time, and with the arguments that it asks for."""

import inspect
import os
import threading
from collections.abc import Callable
from typing import Any

_locks: dict[tuple[int, int], Any] = {}


class UserFunction:
    """Copies that an executor's workers unpickle in one process still take turns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._token = function, id(function)
        self.name = getattr(function, "__name__", "custom").strip("<>")
        self.asks_for = _asked_for(function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        # A forked child gets its own lock, as its parent's may have been held.
        with _locks.setdefault((os.getpid(), self._token), threading.RLock()):
            return self._function(*arguments, **keywords)


def _asked_for(function: Callable[..., Any]) -> list[str]:
    """Of ``items`` and ``ids``. A parameter that has a value of its own asks for nothing."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        return []
    return [
        one.name
        for one in parameters[2:]
        if one.name in ("items", "ids") and (one.default is one.empty or one.default is None)
    ]
