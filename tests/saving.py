"""Make a random data set, and save it as pandas, R, NumPy and spreadsheets do."""

import csv
import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

WORDS = re.findall(
    r"\w+",
    "ant bee cat cell dog eel fox gnu hen ibex jay kite lark mole newt owl pig quail rat seal toad "
    "urchin vole wasp yak zebu index name group type item row node key bin class topic alder birch "
    "cedar dogwood elm fir gum hazel ivy juniper kelp larch maple nettle oak pine quince rose sage",
)
ID_NAMES = ("id", "doc_id", "CustomerID", "filename", "accession", "Nr", "gene", "V1", "userId")
LABEL_NAMES = ("label", "y", "species", "k8", "leiden_0.5", "Cluster", "x", "Zelltyp", "V2", 0)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def some_ids(rng, n):
    kinds = (
        lambda: [f"doc{k}" for k in rng.permutation(n)],
        lambda: np.arange(n),
        lambda: np.arange(1, n + 1),
        lambda: rng.permutation(n) + 1,
        lambda: rng.choice(10**7, n, replace=False),
        lambda: rng.permutation(WORDS)[:n],
        lambda: ["".join(rng.choice([*"ACGT"], 12)) + "-1" for _ in range(n)],
        lambda: [f"{pick(rng, '@@#')}{word}" for word in rng.permutation(WORDS)[:n]],
    )
    return np.array(pick(rng, kinds)())


def some_labels(rng, codes):
    names = pick(
        rng,
        (
            np.arange(9),
            np.arange(1, 10),
            np.arange(9.0),
            np.array([f"C{k}" for k in range(9)]),
            rng.permutation(WORDS)[:9],
            np.array([f"{word} cell" for word in WORDS[4:13]]),
        ),
    )
    return names[codes]


class Saved(NamedTuple):
    path: str
    column: str | None
    """What a user would name as the labels, if the file has a choice."""


def _write_r(frame, path, row_names, table):
    """As write.csv does, or write.table with tabs."""
    cells = frame.reset_index(drop=True)
    with open(path, "w", newline="") as file:
        out = csv.writer(file, delimiter="\t" if table else ",", quoting=csv.QUOTE_NONNUMERIC)
        corner = [""] if row_names is not None and not table else []
        out.writerow([*corner, *map(str, cells.columns)])
        for number, row in enumerate(cells.to_dict("split")["data"]):
            out.writerow(row if row_names is None else [str(row_names[number]), *row])


def save_table(rng, frame, id_name, stem):
    """A frame with a header, in which ``id_name`` may name a column of ids. Returns the path."""
    way = pick(
        rng,
        ("csv", "csv", "tsv", "excel csv", "r", "r table", "parquet", "feather", "xlsx", "json"),
    )
    as_index = id_name is not None and rng.random() < 0.4
    if as_index:
        frame = frame.set_index(id_name).rename_axis(pick(rng, (id_name, None)))
    else:
        frame = frame.reset_index(drop=True)
    index = as_index or rng.random() < 0.5
    path = f"{stem}.{way if way in ('tsv', 'parquet', 'feather', 'xlsx', 'json') else 'csv'}"
    if way in ("csv", "tsv"):
        path += pick(rng, ("", "", ".gz", ".zip", ".bz2", ".xz"))
        frame.to_csv(path, index=index, sep="," if way == "csv" else "\t")
    elif way == "excel csv":
        above = pick(rng, ("", "", "Results of run 2\r\n\r\n", "# made today\r\n" * 20))
        text = frame.to_csv(index=index, sep=";", decimal=",", lineterminator="\r\n")
        Path(path).write_bytes((above + text).encode(pick(rng, ("utf-8-sig", "utf-16"))))
    elif way.startswith("r"):
        names = list(frame.index) if as_index else range(1, len(frame) + 1) if index else None
        path = f"{stem}.txt" if way == "r table" else path
        _write_r(frame, path, names, way == "r table")
    elif way == "xlsx":
        frame.to_excel(path, index=index, startrow=pick(rng, (0, 2)))
    elif way == "json":
        orient = pick(rng, ("columns", "split") if as_index else ("records", "columns", "split"))
        frame.to_json(path, orient=orient, double_precision=15)
    else:
        getattr(frame.rename(columns=str), f"to_{way}")(path)
    return path


def save_labels(rng, labels, ids, id_name, stem):
    """With ``ids``, or else in the items' own order."""
    if rng.random() < 0.65:
        name = pick(rng, [one for one in LABEL_NAMES if one != id_name])
        columns = {name: labels} if ids is None else {id_name: ids, name: labels}
        n_extra = pick(rng, (0, 0, 1, 2))
        extras = {"score": rng.random(len(labels)), "split": rng.choice(["a", "b"], len(labels))}
        columns |= dict(list(extras.items())[:n_extra])
        order = list(columns)
        if rng.random() < 0.3:
            order = [order[k] for k in rng.permutation(len(order))]
        path = save_table(rng, pd.DataFrame(columns)[order], None if ids is None else id_name, stem)
        return Saved(path, str(name) if n_extra > 1 or rng.random() < 0.2 else None)
    way = pick(rng, ("txt", "csv", "npy", "json"))
    path, is_text = f"{stem}.{way}", labels.dtype.kind == "U"
    if way == "json":
        data = (
            labels.tolist()
            if ids is None
            else dict(zip(map(str, ids), labels.tolist(), strict=True))
        )
        Path(path).write_text(json.dumps(data, indent=pick(rng, (None, 1))))
    elif ids is None and way == "npy":
        np.save(path, labels)
    elif ids is None:
        np.savetxt(
            path,
            labels,
            "%s" if is_text else pick(rng, ("%d", "%.18e")),
            header=pick(rng, ("", "", "labels")),
        )
    else:
        path = f"{stem}.txt" if way == "npy" else path
        has_spaces = is_text and " " in labels[0]
        mark = "," if way == "csv" else "\t" if has_spaces else pick(rng, " \t")
        Path(path).write_text(
            "".join(f"{i}{mark}{label}\n" for i, label in zip(ids, labels, strict=True))
        )
    return Saved(path, None)


def save_points(rng, points, ids, id_name, stem):
    if ids is None and rng.random() < 0.3:
        path = f"{stem}.{pick(rng, ('csv', 'txt', 'npy'))}"
        if path.endswith("npy"):
            np.save(path, points)
        else:
            np.savetxt(
                path, points, pick(rng, ("%.17g", "%.18e")), "," if path.endswith("csv") else " "
            )
        return path
    names = pick(
        rng, (range(9), [f"V{k}" for k in range(2, 11)], ["age", "income", "mass_index", "z"])
    )
    frame = pd.DataFrame(points, columns=list(names)[: points.shape[1]])
    if ids is not None:
        frame.insert(pick(rng, (0, 0, points.shape[1])), id_name, ids)
    return save_table(rng, frame, None if ids is None else id_name, stem)
