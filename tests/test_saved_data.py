"""However a data set is saved, it scores as it does in memory, or a refusal names what does."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from saving import ID_NAMES, pick, save_labels, save_points, some_ids, some_labels

_VALUE = r"(?:'[^']*'|[\w@#-]+(?:\.\w+)*)"


def ways_out(message):
    """The options that a message offers, each as a list of arguments."""
    return [shlex.split(one) for one in re.findall(rf"--[a-z-]+ (?!from|if\b){_VALUE}", message)]


def reaches(cli, arguments, expected, depth=3):
    """Whether the command gives the score, or refuses with options of which some do."""
    status, out, err = cli("score", *arguments, "--format", "json", "--shuffles", 2)
    if status == 0:
        (row,) = json.loads(out)["results"]
        is_right = (row["score"], row["n_items"]) == approx(expected)
        assert is_right or depth < 3, (arguments, err)
        return is_right
    assert status == 2, err
    offered = [way for way in ways_out(err) if way[0] not in arguments]
    found = depth and any(reaches(cli, arguments + way, expected, depth - 1) for way in offered)
    assert found or depth < 3, (arguments, err)
    return found


def data_set(rng):
    n = int(rng.integers(12, 50))
    truth = rng.integers(pick(rng, (2, 3, 5)), size=n)
    clusters = np.where(rng.random(n) < 0.6, truth, rng.integers(4, size=n))
    ids = some_ids(rng, n) if rng.random() < 0.7 else None
    order = rng.permutation(n) if ids is not None and rng.random() < 0.8 else np.arange(n)
    id_names = [pick(rng, ID_NAMES)] * 2 if rng.random() < 0.7 else rng.permutation(ID_NAMES)[:2]
    found = save_labels(
        rng,
        some_labels(rng, clusters[order]),
        None if ids is None else ids[order],
        str(id_names[0]),
        "c",
    )
    arguments = [found.path] + (["--columns", found.column] if found.column else [])
    return truth, clusters, ids, str(id_names[1]), arguments


@pytest.mark.parametrize("seed", range(150))
def test_labels_against_labels(cli, seed):
    rng = np.random.default_rng([1, seed])
    truth, clusters, ids, id_name, arguments = data_set(rng)
    saved = save_labels(rng, some_labels(rng, truth), ids, id_name, "t")
    arguments += ["--truth", saved.path] + (
        ["--truth-column", saved.column] if saved.column else []
    )
    assert reaches(
        cli, [*arguments, "-m", "ari"], (adjusted_rand_score(truth, clusters), len(truth))
    )


@pytest.mark.parametrize("seed", range(100))
def test_labels_against_a_matrix(cli, seed):
    rng = np.random.default_rng([2, seed])
    truth, clusters, ids, id_name, arguments = data_set(rng)
    points = rng.normal(size=(len(truth), pick(rng, (1, 2, 4)))) + truth[:, None]
    if rng.random() < 0.5:
        points = np.round(points * pick(rng, (2, 1000))).astype(int)
    arguments += ["--matrix", save_points(rng, points, ids, id_name, "x"), "-m", "sse"]
    sse = sum(points[clusters == k].var(0).sum() * np.sum(clusters == k) for k in set(clusters))
    assert reaches(cli, arguments, (sse, len(truth)))


@pytest.mark.parametrize("seed", range(60))
def test_contingency_tables(cli, seed):
    rng = np.random.default_rng([3, seed])
    truth, clusters = (rng.integers(pick(rng, (2, 3, 5)), size=80) for _ in range(2))
    table = pd.crosstab(
        some_labels(rng, truth), some_labels(rng, clusters), margins=rng.random() < 0.4
    )
    if "All" in table and rng.random() < 0.6:
        table = table.drop("All", axis=rng.integers(2))
    table = table.rename_axis(pick(rng, ("row_0", "species", None))).rename_axis(None, axis=1)
    path = pick(rng, ("c.csv", "c.tsv", "c.xlsx"))
    options = {"index": rng.random() < 0.7, "header": rng.random() < 0.8}
    if path == "c.xlsx":
        table.to_excel(path, **options)
    else:
        table.to_csv(path, sep="," if path == "c.csv" else "\t", **options)
    expected = normalized_mutual_info_score(truth, clusters), 80
    assert reaches(cli, [path, "--contingency", "-m", "nmi"], expected)
