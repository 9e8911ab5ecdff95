"""Read saved results back. Nothing is ever unpickled."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gpu_dfrb.errors import InputError
from gpu_dfrb.results import families
from gpu_dfrb.results.base import DOCUMENT, FORMAT_VERSION, restored
from gpu_dfrb.results.scores import BatchResult, MeasureResult, Result
from gpu_dfrb.results.upgrades import upgraded

_KINDS = {one.kind: one for one in families.KINDS}


def load(path: str | os.PathLike[str]) -> Any:
    """Read what a result's ``save`` wrote, or the command line's JSON (no null distributions)."""
    try:
        arrays = {}
        if zipfile.is_zipfile(path):
            with np.load(path, allow_pickle=False) as archive:
                arrays = dict(archive)
        document = json.loads(arrays.pop(DOCUMENT) if arrays else Path(path).read_bytes())
        if document["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {document['format']}. Upgrade gpu_dfrb to read it."
            )
        return from_document(upgraded(document), arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, AttributeError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or is not a result of gpu_dfrb ({error!r})."
        ) from None


def from_document(document: dict[str, Any], arrays: dict[str, Any]) -> Any:
    if "kind" in document:
        kind = _KINDS[document["kind"]]
        parts = {k: v for k, v in document.items() if k not in ("format", "kind", "run", "results")}
        return kind(document["run"], document["results"], arrays, **parts)
    grouped: dict[str, list[MeasureResult]] = {}
    for number, row in enumerate(document["results"]):
        null = arrays[f"null_{number}"] if arrays else np.empty(0)
        name, notes = row.pop("clustering"), tuple(row["notes"])
        if "interval" in row:
            row["interval"] = tuple(row["interval"])
        result = MeasureResult.from_json(row, notes=notes, null_distribution=null)
        result.to_dict()  # So that a missing field is found now.
        grouped.setdefault(name, []).append(result)
    results = {name: Result(name, rows, document["run"]) for name, rows in grouped.items()}
    if document.get("single"):
        return results.popitem()[1]
    keys = document.get("keys") or [[name, name] for name in results]
    return BatchResult({restored(key): results[name] for key, name in keys}, document["run"])
