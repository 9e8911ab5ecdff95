"""The errors that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or an option cannot be used. The message says where, what and what to do."""


class BackendError(RuntimeError):
    """A back end that was asked for by name does not work on this machine."""


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    names = list(choices)
    if not isinstance(value, str) or value not in names:
        close = get_close_matches(str(value).lower(), names, n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"Unknown {what} {value!r}.{guess} Choose from: {', '.join(names)}.")
