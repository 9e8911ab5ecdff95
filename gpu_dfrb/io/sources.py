"""A file's bytes and text."""

import gzip
import os
import sys
import unicodedata
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bs4.dammit import UnicodeDammit

from gpu_dfrb.errors import InputError

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes
    suffix: str
    encoding: str | None

    @cached_property
    def text(self) -> str:
        """With plain line ends, from UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
        if self.encoding is None:
            decoded = UnicodeDammit(self.data, user_encodings=["utf-8", "windows-1252"])
            text = decoded.unicode_markup or ""
            known = decoded.original_encoding in ("utf-8", "utf-16le", "utf-16be", "windows-1252")
            readable = not self.data or (known and not decoded.contains_replacement_characters)
        else:
            try:
                text, readable = self.data.decode(self.encoding).removeprefix("\ufeff"), True
            except (LookupError, UnicodeError) as error:
                raise InputError(f"Cannot read {self.name} as {self.encoding}: {error}.") from None
        if not readable or "\0" in text:
            raise InputError(
                f"{self.name} is not text in a known encoding. Save it as UTF-8, name its "
                "encoding with --encoding, or give it the suffix of its format."
            )
        text = unicodedata.normalize("NFC", text)  # macOS writes an accent as a second character.
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def open_source(path: FilePath, encoding: str | None = None) -> Source:
    """The path "-" is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is damaged or cut off ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    return Source(name, data, suffix_of(path), encoding)


def suffix_of(path: FilePath) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix
