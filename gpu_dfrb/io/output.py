"""Replace a file only with a complete one."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gpu_dfrb.errors import InputError


def check_destinations(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Fail before the work rather than after it."""
    read = [file for path in filter(None, inputs) for file in _files_of(path)]
    taken = dict.fromkeys(map(_identity, read), "one of the inputs")
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if path.exists() and not path.is_file():  # A terminal or pipe loses nothing.
            continue
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
        if _identity(path) in taken:
            raise InputError(f"{path} is {taken[_identity(path)]}. Write to another file.")
        taken[_identity(path)] = "named for two outputs"


def _files_of(path: Path) -> list[Path]:
    if str(path) == "-":
        return [Path("/dev/stdin")]
    if not path.is_dir():
        return [path]
    return [file for file in path.iterdir() if re.search(r"\.(mtx|tsv)", file.name)]


def _identity(path: Path) -> object:
    """Equal for two names of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _descriptor_of(path: Path) -> int | None:
    """For a name such as /dev/stdout. Opening it afresh would truncate a file behind it."""
    name = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` if the block ends without an error."""
    target = path.resolve()
    draft = target.with_name(f".gpu-dfrb-{secrets.token_hex(6)}.tmp")
    try:
        if (descriptor := _descriptor_of(path)) is not None:
            with open(os.dup(descriptor), "wb") as file:
                yield file
            return
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as file:
                yield file
            return
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Any earlier file of that name is unchanged."
        ) from None
