"""Which tables and columns each kind of document shows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from gpu_dfrb.results.documents import (
    Document,
    Row,
    contests_of,
    figure_title,
    structure_verdict,
    with_ends,
)


class Column(NamedTuple):
    field: str
    heading: str
    spec: str = ""
    """How to format a number. Empty for text."""
    usual: Any = ...
    """The column is left out if every row has this value."""
    bound: Callable[[Row], float | None] | None = None
    """What to show a row's value as less than, if it says no more than that."""


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[Row]


_LEAST_COMPARED_P = 0.001


def _at_floor(field: str, row: Row) -> float | None:
    """If no shuffle did as well, a p-value only counts them. Two digits, rounded up."""
    if row["pvalue"] * (1 + row["n_shuffles"]) > 1.5 or row[field] >= 1:
        return None
    unit = 10.0 ** (math.floor(math.log10(row[field])) - 1)
    return math.ceil(row[field] / unit - 1e-9) * unit


def _in_far_tail(row: Row) -> float | None:
    """Subsamples give a spread, and cannot vouch for the far tail of its distribution."""
    return _LEAST_COMPARED_P if row["difference_pvalue_adjusted"] < _LEAST_COMPARED_P else None


_MEASURE, _WEIGHTING = Column("measure", "measure"), Column("weighting", "weighting", usual=None)
_CLUSTERING = Column("clustering", "clustering", usual="labels_pred")
_DIVERGENCE, _SCORE = Column("divergence", "divergence", "+.4f"), Column("score", "score", ".4f")
_BASELINE, _STD = Column("baseline_mean", "baseline", ".4f"), Column("baseline_std", "std", ".2g")
_ADJUSTED, _Z = Column("adjusted", "adjusted", ".4f"), Column("zscore", "z", ",.1f")
_P = Column("pvalue", "p", ".3g", bound=partial(_at_floor, "pvalue"))
_P_ADJUSTED = Column(
    "pvalue_adjusted", "adjusted p", ".3g", None, partial(_at_floor, "pvalue_adjusted")
)
_RANK = Column("rank", "rank", usual=None)
_CLUSTERS, _ITEMS = Column("n_clusters", "clusters", ","), Column("n_items", "items", ",")
_SIZES = [_CLUSTERS, _ITEMS, Column("coverage", "coverage", ".1%", usual=1.0)]
_QUANTILES = [Column(q, f"{float(q):.1%}", ".4f") for q in ("0.025", "0.5", "0.975")]
_ONE_SHUFFLE = [
    Column("single_shuffle_error_mean", "mean error", ".2g"),
    Column("single_shuffle_error_95", "95% within", ".2g"),
    Column("single_shuffle_error_max", "worst", ".2g"),
]
_ENDS = [Column(f"interval_{end}", end, ".4f", usual=None) for end in ("low", "high")]
_NEEDED = Column("shuffles_needed", "shuffles needed", ",")


def _scores(document: Document) -> list[Table]:
    rows = [
        with_ends(row) | {"interval_of": row["ranked_by"] if "interval" in row else None}
        for row in document["results"]
    ]
    columns = [_MEASURE, _WEIGHTING]
    if len({row["clustering"] for row in rows}) > 1:
        columns += [_RANK, _CLUSTERING]
    columns += [
        _DIVERGENCE,
        _SCORE,
        _BASELINE,
        _STD,
        _ADJUSTED,
        Column("interval_of", "interval of", "s", None),
        *_ENDS,
        _Z,
        _P,
        _P_ADJUSTED,
        *_SIZES,
    ]
    if document["run"]["tolerance"]:
        columns.append(Column("n_shuffles", "shuffles", ","))
    return [Table("", columns, rows)]


def _needed_title(rows: list[Row]) -> str:
    precision = next((row["precision"] for row in rows if "precision" in row), 0)
    return f"the shuffles needed for a standard error of {precision:g}"


def _study(document: Document) -> list[Table]:
    rows = [row | row.get("quantiles", {}) for row in document["results"]]
    names, error = [_MEASURE, _WEIGHTING, _CLUSTERING], Column("standard_error", "std error", ".2g")
    wrong = Column("single_shuffle_wrong_sign", "wrong sign", ".2%")
    tables = [
        Table(
            "The baseline's distribution",
            [*names, _DIVERGENCE, _SCORE, _BASELINE, _STD, error, *_QUANTILES],
            rows,
        ),
        Table(
            f"How far one shuffle is off, and {_needed_title(rows)}",
            [*names, *_ONE_SHUFFLE, wrong, _NEEDED],
            rows,
        ),
    ]
    if document["rankings"]:
        columns = [
            _MEASURE,
            _WEIGHTING,
            Column("n_shuffles", "shuffles", ","),
            Column("n_repeats", "repeats", ","),
            Column("ranking_changes", "ranking changes", ".1%"),
            Column("winner_changes", "winner changes", ".1%"),
        ]
        tables.append(
            Table(
                "How often a shorter run ranks the batch otherwise", columns, document["rankings"]
            )
        )
    return tables


def _sweep(document: Document) -> list[Table]:
    rows = sorted(document["results"], key=lambda row: row["measure"])
    shape = [_ITEMS, _CLUSTERS, Column("n_classes", "classes", ","), Column("skew", "skew", "g")]
    one = _ONE_SHUFFLE[1]._replace(heading="one shuffle: 95% within")
    return [
        Table(
            f"Baselines, and {_needed_title(rows)}",
            [_MEASURE, *shape, _BASELINE, _STD, one, _NEEDED],
            rows,
        )
    ]


def _comparison(document: Document) -> list[Table]:
    return [_against_the_best(document, rows) for rows in contests_of(document["results"]).values()]


def _against_the_best(document: Document, rivals: list[Row]) -> Table:
    verdicts = {True: "tied", False: "worse", None: None}
    rows = [row | {"verdict": verdicts[row["tied_with_best"]]} for row in rivals]
    best, differences = rows[0], ("difference", "low", "high")
    best |= dict.fromkeys((*differences, "difference_pvalue_adjusted"))
    best["verdict"] = "best" if best["rank"] else None
    columns = [
        _RANK,
        Column("clustering", "method" if "runs" in document else "clustering"),
        Column("verdict", "verdict"),
        _ADJUSTED if best["ranked_by"] == "adjusted" else _DIVERGENCE,
        *(Column(name, name, "+.4f") for name in differences),
        Column("difference_pvalue_adjusted", "adjusted p", ".3g", bound=_in_far_tail),
    ]
    columns += [Column("n_runs", "runs", ",", None), Column("run_std", "std of runs", ".2g", None)]
    run = document["run"]
    kind = "simultaneous" if run["simultaneous"] else "pairwise"
    title = (
        f"Ranked by {figure_title(best)}: each against the best, "
        f"with {kind} {100 * run['confidence']:g}% intervals"
    )
    return Table(title, [*columns, *_SIZES], rows)


def _clusters(document: Document) -> list[Table]:
    rows = document["results"]
    columns = [
        Column("cluster", "cluster"),
        Column("commonest", "commonest class", usual=None),
        Column("size", "size", ","),
    ]
    return [
        Table(
            f"Each cluster's {rows[0]['measure']}",
            [*columns, _DIVERGENCE, _SCORE, _BASELINE, _STD, _Z, _P, _P_ADJUSTED],
            rows,
        )
    ]


def _enrichment(document: Document) -> list[Table]:
    run, rows = document["run"], document["results"]
    n_clusters = math.isqrt(len(rows))
    # A two-sided p-value has the floor of a one-sided one from half as many shuffles.
    shown = [
        row | {"n_shuffles": (run["n_shuffles"] - 1) / 2}
        for number, row in enumerate(rows)
        if run["directed"] or number // n_clusters <= number % n_clusters
    ]
    spec = ",.4g" if run["weighted"] else ",.0f"
    columns = [
        Column("cluster", "cluster"),
        Column("neighbour", "neighbour"),
        Column("count", "weight" if run["weighted"] else "edges", spec),
        _BASELINE._replace(spec=spec.replace("0f", "1f")),
        _STD._replace(spec=spec.replace("0f", "1f")),
    ]
    return [Table("", [*columns, _Z, _P._replace(usual=None), _P_ADJUSTED], shown)]


def _recall_curve(document: Document) -> list[Table]:
    columns = [
        _CLUSTERING,
        Column("share", "share searched", ".4g"),
        Column("recall", "recall", ".4f"),
    ]
    return [Table("", [*columns, _BASELINE, _STD, _DIVERGENCE, _P], document["results"])]


def _structure(document: Document) -> list[Table]:
    rows = [row | {"n_shuffles": row["n_references"]} for row in document["results"]]
    columns = [
        Column("candidate", "candidate"),
        _CLUSTERS,
        Column("smallest", "smallest", ","),
        Column("n_noise", "noise", ",", usual=0),
        _DIVERGENCE,
        Column("error", "error", ".2g"),
        _SCORE._replace(heading=rows[0]["measure"]),
        _BASELINE,
        _Z,
        _P_ADJUSTED._replace(bound=None),
    ]
    return [Table(structure_verdict(document), columns, rows)]


def _agreement(document: Document) -> list[Table]:
    rows = sorted(document["results"], key=lambda row: row["rank"] or math.inf)
    columns = [
        _RANK,
        Column("clustering", "clustering"),
        Column("group", "group", usual=None),
        Column("mean_agreement", "agreement", ".4f"),
        Column("mean_score", "mean score", ".4f"),
        _CLUSTERS,
        _ITEMS,
    ]
    title = (
        f"Each clustering's mean {figure_title(rows[0])} with the others; the first is the medoid"
    )
    by_group = [
        Column("group", "group"),
        Column("medoid", "medoid"),
        Column("stability", "stability", ".4f"),
        Column("error", "error", ".2g"),
        Column("n_runs", "runs", ","),
        Column("n_clusters", "clusters", ",.1f"),
    ]
    groups = Table(
        f"Each group's stability: the mean {figure_title(rows[0])} between its runs",
        by_group,
        document["groups"],
    )
    return [table for table in (groups, Table(title, columns, rows)) if table.rows]


_LAYOUTS = {
    "agreement": _agreement,
    "structure": _structure,
    "scores": _scores,
    "study": _study,
    "sweep": _sweep,
    "comparison": _comparison,
    "clusters": _clusters,
    "enrichment": _enrichment,
    "recall_curve": _recall_curve,
}


def tables(document: Document) -> list[Table]:
    def telling(column: Column, rows: list[Row]) -> bool:
        return (
            any(row.get(column.field, column.usual) != column.usual for row in rows)
            or column.usual is ...
        )

    drawn = {"n_shuffles": document["run"].get("n_shuffles")}
    document = document | {"results": [drawn | row for row in document["results"]]}
    found = _LAYOUTS[document.get("kind", "scores")](document)
    return [
        table._replace(columns=[c for c in table.columns if telling(c, table.rows)])
        for table in found
    ]
