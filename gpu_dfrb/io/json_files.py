"""JSON Lines, and one JSON object or list. Numbers keep the digits that they were written with."""

import json
import re
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from gpu_dfrb.data import arrow
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.containers import grid_of_table
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.samples import Text
from gpu_dfrb.io.word_lines import in_each_layout, of_members

_AS_TEXT: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": str}
_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[[^\]]*,[^\]]*\]\s*\Z)')


def is_json(file: Text, suffix: str) -> bool:
    return suffix in (".json", ".jsonl", ".ndjson") or bool(_OPENING.match(file.text))


def read_json(file: Text, suffix: str) -> list[Grid]:
    if suffix in (".jsonl", ".ndjson") or re.match(r"\s*\{.*\}[ \t]*\n\s*\{", file.text):
        return [_read_lines(file)]

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        for key, value in pairs if len(found) < len(pairs) else ():
            if found[key] != value:
                raise InputError(f"{file.name} gives {key!r} two values. Keep one.")
        return found

    try:
        data = json.loads(file.text, object_pairs_hook=without_repeats, **_AS_TEXT)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid JSON ({error}). Mend it.") from None
    if isinstance(data, dict) and data:
        return _of_object(file, data)
    if isinstance(data, list) and data:
        return _of_list(file, data)
    raise InputError(f"{file.name} holds no data. Give a list or an object of labels.")


def _of_object(file: Text, data: dict[str, Any]) -> list[Grid]:
    name, layout, values = file.name, file.hints.layout, list(data.values())
    if data.keys() >= {"format", "run", "results"}:
        raise InputError(f"{name} is a result. Open it with gpu_dfrb.load.")
    if data.keys() == {"schema", "data"}:  # pandas' orient="table".
        return _of_list(file, data["data"])
    if isinstance(data.get("data"), list) and data.keys() <= {"name", "columns", "index", "data"}:
        return [_of_split(name, data)]
    kinds = set(map(type, values))
    if kinds == {dict}:
        return [_of_objects(file, data)]
    # Keys that pandas wrote, with no spaces, may be a mere row count. Others were chosen as ids.
    ids = "" if re.match(r'\{"[^"]*":\S', file.text) else "key"
    by_id = partial(_table, name, [ids, "value"], [list(data), values])
    if kinds != {list}:
        if list not in kinds or not (data := _wanted_lists(file, data)):
            return [by_id()]
        values = list(data.values())
    readers = {
        "table": lambda: [_table(name, list(data), values)],
        "groups": lambda: [_of_groups(name, list(data), values)],
        "id-labels": lambda: [by_id()],
    }
    if layout not in readers:
        is_even = len(set(map(len, values))) == 1
        if is_even and (any(map(file.hints.asks_for, data)) or len(data) == 1):
            allowed = ["table"]
        elif _are_distinct(values):
            allowed = ["table", "groups"] if is_even else ["groups"]
        else:
            allowed = ["table"] if is_even and len(data) <= len(values[0]) else ["id-labels"]
        return in_each_layout(file, {one: readers[one] for one in allowed})
    if layout == "table" and len(set(map(len, values))) > 1:
        return [by_id()]
    return readers[layout]()


def _of_objects(file: Text, data: dict[str, dict[str, Any]]) -> Grid:
    """Each is a column, or each is a row."""
    values, asks_for = list(data.values()), file.hints.asks_for
    inner = list(dict.fromkeys(chain.from_iterable(values)))
    if any(map(asks_for, data)) or (len(data) <= len(inner) and not any(map(asks_for, inner))):
        columns = [list(map(value.get, inner)) for value in values]
        return _table(file.name, ["", *data], [inner, *columns])
    columns = [[value.get(key) for value in values] for key in inner]
    return _table(file.name, ["", *inner], [list(data), *columns])


def _wanted_lists(file: Text, data: dict[str, Any]) -> dict[str, list[Any]]:
    """The columns, if it holds them beside a few settings."""
    lists = {key: value for key, value in data.items() if isinstance(value, list)}
    lengths = [len(value) for key, value in lists.items() if file.hints.asks_for(key)]
    longest = max(map(len, lists.values()))
    if not lengths and longest > len(data) and file.hints.layout == "auto":
        lengths = [longest]
    return {key: value for key, value in lists.items() if len(value) in lengths[:1]}


def _of_split(name: str, data: dict[str, Any]) -> Grid:
    """pandas' orient="split"."""
    rows = data["data"] if "columns" in data else [[cell] for cell in data["data"]]
    names = list(map(str, data.get("columns") or [data.get("name") or "label"]))
    columns = list(map(list, zip(*rows, strict=False)))
    if "index" in data:
        names, columns = ["", *names], [data["index"], *columns]
    return _table(name, names, columns)


def _of_list(file: Text, data: list[Any]) -> list[Grid]:
    name, layout = file.name, file.hints.layout
    if all(isinstance(row, dict) for row in data):
        return [_of_records(name, data)]
    one_column = partial(_table, name, None, [data])
    if not all(isinstance(row, list) for row in data):
        return [one_column()]
    is_even = len(set(map(len, data))) == 1
    readers = {
        "table": lambda: [_table(name, None, list(map(list, zip(*data, strict=False))))],
        "members": lambda: [_of_groups(name, [str(n + 1) for n in range(len(data))], data)],
        "labels": lambda: [one_column()],
    }
    if layout in readers:
        return readers["labels" if layout == "table" and not is_even else layout]()
    if _are_distinct(data):
        allowed = ["table", "members"] if is_even else ["members"]
    else:
        allowed = ["table"] if is_even else ["labels"]
    return in_each_layout(file, {one: readers[one] for one in allowed})


def _are_distinct(groups: list[list[Any]]) -> bool:
    members = [_spelt(member) for group in groups for member in group]
    return len(set(members)) == len(members)


def _of_groups(name: str, names: list[str], groups: list[list[Any]]) -> Grid:
    members = arrow.strings([_spelt(member) or "" for group in groups for member in group])
    return of_members(name, members, arrow.strings(names), list(map(len, groups)))


def _table(name: str, names: list[str] | None, columns: list[list[Any]]) -> Grid:
    if len(set(map(len, columns))) > 1 or (names and len(names) != len(columns)):
        raise InputError(f"The columns of {name} differ in length. Save it again.")
    return Grid.of(name, names, list(map(_column, columns)))


def _of_records(name: str, records: list[dict[str, Any]]) -> Grid:
    names = list(dict.fromkeys(key for record in records for key in record))
    return _table(name, names, [[record.get(key) for record in records] for key in names])


def _read_lines(file: Text) -> Grid:
    """Arrow is fast, but rounds long numbers, reads dates, and takes one type for each key."""
    from pyarrow import json as arrow_json

    name, text = file.name, file.text
    with suppress(pa.ArrowInvalid):
        table = arrow_json.read_json(pa.BufferReader(pa.py_buffer(file.lines_from(0))))
        if not re.search("double|timestamp|struct", " ".join(map(str, table.schema.types))):
            return grid_of_table(name, table)
    decode, records = json.JSONDecoder(**_AS_TEXT).decode, []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records.append({**decode(line)})
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{name}, line {number}, is not one JSON object ({error}). Mend it."
            ) from None
    return _of_records(name, records)


def _spelt(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _column(values: list[Any]) -> Any:
    kinds = set(map(type, values))
    if kinds == {str}:
        return arrow.strings(values)
    if list in kinds:
        lists = [list(map(_spelt, v if isinstance(v, list) else [v])) for v in values]
        return pa.array(lists, pa.list_(pa.large_string()))
    return arrow.strings([_spelt(value) or "" for value in values])
