"""The errors that users see."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

on_command_line = ContextVar("on_command_line", default=False)
"""Whether messages name the command's options, or Python's arguments."""
_OUT_OF_MEMORY = "Out of memory"


class InputError(ValueError):
    """The data or an option cannot be used. The message says where, what and what to do."""


class BackendError(RuntimeError):
    """A back end that was asked for by name does not work on this machine."""


@contextmanager
def explaining_memory() -> Iterator[None]:
    """Give a failed allocation's error a message that says what to do."""
    try:
        yield
    except MemoryError as error:
        if str(error).startswith(_OUT_OF_MEMORY):
            raise
        raise MemoryError(
            f"{_OUT_OF_MEMORY}: {str(error).rstrip('.') or 'an allocation failed'}. Close other "
            f"programs, lower {option('memory_limit')} or the threads, or use a sample of the data."
        ) from error


def near_match(typed: str, names: Iterable[str]) -> str:
    """A sentence to add to a message, or nothing."""
    by_lower_case = {name.lower(): name for name in names}
    close = get_close_matches(typed.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    names = list(choices)
    if not isinstance(value, str) or value not in names:
        guess = near_match(str(value), names)
        raise InputError(f"Unknown {what} {value!r}.{guess} Choose from: {', '.join(names)}.")


def counted(number: int, noun: str) -> str:
    """Such as "1 line" or "1,200 lines"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def option(name: str, value: object = None) -> str:
    """An option as this user would type it: ``noise=-1`` or ``--noise -1``."""
    if not on_command_line.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        value = "yes" if value else "no"
    return flag if value is None else f"{flag} {shlex.quote(str(value))}"
