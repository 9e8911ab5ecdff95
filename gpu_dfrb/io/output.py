"""Replace a file only with a complete one."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gpu_dfrb.errors import InputError


def check_destinations(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Fail before the work rather than after it."""
    taken = {path.resolve(): "one of the inputs" for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
        if path.resolve() in taken:
            raise InputError(f"{path} is {taken[path.resolve()]}. Write to another file.")
        taken[path.resolve()] = "named for two outputs"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` if the block ends without an error."""
    target = path.resolve()
    draft = target.with_name(f".gpu-dfrb-{secrets.token_hex(6)}.tmp")
    try:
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
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Any earlier file of that name is unchanged."
        ) from None
