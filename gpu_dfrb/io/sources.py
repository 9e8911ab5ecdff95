"""A file's bytes and text."""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import sys
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import pyarrow as pa
from bs4.dammit import UnicodeDammit

from gpu_dfrb.errors import InputError, option

FilePath = str | os.PathLike[str]

HDF5 = b"\x89HDF\r\n\x1a\n"
_PACKED = re.compile(r"(\.(gz|bgz|bz2|xz|zst|zip))+$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes
    """Unpacked. Empty for a folder, and only the signature of an HDF5 file."""
    suffix: str
    encoding: str | None = None
    path: Path | None = None
    """Set for a folder or an HDF5 file, which are read in parts."""
    identity: object = None
    """Equal for two reads of one unchanged file."""

    @cached_property
    def text(self) -> str:
        """With plain line ends, from UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
        if not self.data:
            return ""
        if self.encoding is None:
            decoded = UnicodeDammit(self.data, user_encodings=["utf-8", "windows-1252"])
            text = decoded.unicode_markup or ""
            known = decoded.original_encoding in ("utf-8", "utf-16le", "utf-16be", "windows-1252")
            readable = known and not decoded.contains_replacement_characters
        else:
            try:
                text, readable = self.data.decode(self.encoding).removeprefix("\ufeff"), True
            except (LookupError, UnicodeError) as error:
                raise InputError(f"Cannot read {self.name} as {self.encoding}: {error}.") from None
        if not readable or "\0" in text:
            raise InputError(
                f"{self.name} is not text in a known encoding. Save it as UTF-8, name its "
                f"encoding with {option('encoding')}, or give it the suffix of its format."
            )
        text = unicodedata.normalize("NFC", text)  # macOS writes an accent as a second character.
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    @property
    def utf8(self) -> bytes | None:
        """Its bytes, if they spell ``text`` as they are."""
        is_same = self.encoding is None and len(self.text) == len(self.data)
        return self.data if is_same and self.text.isascii() and b"\r" not in self.data else None


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Readers raise errors of many types for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is damaged, cut off, or not {kind}: {str(error).rstrip('.')}. "
            "Save or copy it again."
        ) from None


def open_source(path: FilePath, encoding: str | None = None) -> Source:
    """The path "-" is standard input. A pipe is read to its end, so open it once."""
    name, suffix = str(path), suffix_of(path)
    if name == "-":
        return _unpacked("standard input", sys.stdin.buffer.read(), "", encoding, object())
    try:
        status = os.stat(path)
        identity = os.path.realpath(path), status.st_ino, status.st_mtime_ns, status.st_size
        if stat.S_ISDIR(status.st_mode):
            return Source(name, b"", suffix, encoding, Path(path), identity)
        if is_regular := stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                if file.read(len(HDF5)) == HDF5:
                    return Source(name, HDF5, suffix, encoding, Path(path), identity)
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    return _unpacked(name, data, suffix, encoding, identity if is_regular else object())


def _unpacked(
    name: str, data: bytes, suffix: str, encoding: str | None, identity: object
) -> Source:
    with reading(name, "what its first bytes announce"):
        if data.startswith(b"PK\x03\x04") and (member := _only_member(data)):
            data, suffix = member[1], suffix_of(member[0])
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        elif re.match(rb"BZh\d1AY&SY", data):
            data = bz2.decompress(data)
        elif data.startswith(b"\xfd7zXZ"):
            data = lzma.decompress(data)
        elif data.startswith(b"\x28\xb5\x2f\xfd"):
            data = pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()
    return Source(name, data, suffix, encoding, None, identity)


def members_of(archive: zipfile.ZipFile) -> list[str]:
    """Without folders, and what macOS adds."""
    names = (one.filename for one in archive.infolist() if not one.is_dir())
    return [name for name in names if not re.search(r"(^|/)(__MACOSX/|\.DS_Store$)", name)]


def _only_member(data: bytes) -> tuple[str, bytes] | None:
    """None if the zip is a format of its own, as spreadsheets and .npz files are."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = members_of(archive)
        if len(names) != 1 or names[0].endswith(".npy"):
            return None
        return names[0], archive.read(names[0])


def name_of(path: FilePath) -> str:
    """Without its folder, and any suffix for compression."""
    return _PACKED.sub("", Path(path).name)


def suffix_of(path: FilePath) -> str:
    return PurePosixPath(name_of(path)).suffix.lower()
