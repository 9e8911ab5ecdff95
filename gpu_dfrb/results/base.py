"""What every kind of result can do."""

import math
import os
from abc import ABC, abstractmethod
from typing import Any

from gpu_dfrb.results import formatting

FORMAT_VERSION = 1


class Reportable(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The command line's JSON, with None for what is undefined."""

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``gpu_dfrb.load`` reads back whole."""
        from gpu_dfrb.results.storage import save

        save(self, path)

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
