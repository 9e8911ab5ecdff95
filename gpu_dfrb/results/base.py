"""What every kind of result can do."""

import json
import math
import os
import zipfile
from abc import ABC, abstractmethod
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from gpu_dfrb.io.output import replacing
from gpu_dfrb.results import formatting, publishing
from gpu_dfrb.results.documents import Row

FORMAT_VERSION = 1
DOCUMENT = "result.json"
"""A saved result is a zip of this, and of ``.npy`` arrays."""
_NOT_NUMBERS = ("weighting", "tied_with_best", "rank")


class Record(SimpleNamespace):
    """One row of a result. Its fields are attributes, and an undefined number is NaN."""

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A result's {name} cannot be changed.")

    @classmethod
    def from_json(cls, row: Row, **more: Any) -> Self:
        gaps = [name for name, value in row.items() if value is None and name not in _NOT_NUMBERS]
        return cls(**row | dict.fromkeys(gaps, math.nan) | more)


class Reportable(ABC):
    """A run's settings and some records. Each ``kind`` is a subclass."""

    kind: ClassVar[str | None] = None

    def __init__(self, run: dict[str, Any], **parts: Any) -> None:
        """``parts`` is whatever else its document holds, in JSON's types."""
        self.run, self._parts = SimpleNamespace(**run), parts

    @abstractmethod
    def _rows(self) -> list[Row]:
        """Its records, in JSON's types."""

    def to_dict(self) -> dict[str, Any]:
        """The command line's JSON, with None for what is undefined."""
        kind = {"kind": self.kind} if self.kind else {}
        run, parts = as_json(vars(self.run)), as_json(self._parts)
        return {"format": FORMAT_VERSION, **kind, "run": run, "results": self._rows(), **parts}

    def arrays(self) -> dict[str, Any]:
        """What ``save`` stores beside the JSON."""
        return {}

    def to_frame(self) -> Any:
        """The rows of ``to_dict`` as a pandas DataFrame, with the settings in its ``attrs``."""
        import pandas as pd

        document = self.to_dict()
        frame = pd.DataFrame(formatting.rows_with_notes(document))
        frame.attrs["run"] = document["run"]
        all_null = frame.columns[frame.isna().all()].difference(["weighting"])
        return frame.astype(dict.fromkeys(all_null, float))

    def to_markdown(self) -> str:
        """A table for a paper: a row for each clustering and a column for each measure."""
        return publishing.render_markdown(self.to_dict())

    def to_latex(self) -> str:
        """The same as a float, which needs the packages booktabs and graphicx."""
        return publishing.render_latex(self.to_dict())

    def methods(self) -> str:
        """A sentence for a methods section, with the baseline, shuffles, seed and version."""
        return publishing.methods_sentence(self.to_dict())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``gpu_dfrb.load`` reads back whole."""
        with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(DOCUMENT, json.dumps(self._stored(), allow_nan=False))
            for name, array in self.arrays().items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    def _stored(self) -> dict[str, Any]:
        return self.to_dict()

    def __repr__(self) -> str:
        return formatting.render_text(self.to_dict())

    def _repr_html_(self) -> str:
        return formatting.render_html(self.to_dict())


def as_json(value: Any) -> Any:
    """A copy in JSON's own types."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: as_json(one) for name, one in value.items()}
    return [as_json(one) for one in value] if isinstance(value, list | tuple) else value


def storable(key: Any) -> Any:
    """Numbers and tuples of them come back as such, and other keys as their text."""
    key = key.item() if isinstance(key, np.generic) else key
    if isinstance(key, tuple):
        return [storable(part) for part in key]
    is_number = isinstance(key, int) or (isinstance(key, float) and np.isfinite(key))
    return key if is_number else str(key)


def restored(key: Any) -> Any:
    return tuple(map(restored, key)) if isinstance(key, list) else key
