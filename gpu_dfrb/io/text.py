"""Read a text file as lines."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError

FilePath = str | os.PathLike[str]


def read_text(path: FilePath, encoding: str | None) -> str:
    try:
        return Path(path).read_text(encoding or "utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None


def arrow_strings(strings: list[str]) -> Any:
    """``pyarrow.array`` would import pandas, which takes longer than most files do to read."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(strings), buffers)


def flags(booleans: Any) -> Codes:
    """An Arrow array of booleans, none null, in NumPy."""
    return np.from_dlpack(booleans.cast(pa.uint8())).astype(bool)
