"""Which columns each kind of document shows, and what is said under them."""

from collections import defaultdict
from typing import Any, NamedTuple

Document = dict[str, Any]
Row = dict[str, Any]


class Column(NamedTuple):
    field: str
    heading: str
    spec: str = ""
    """How to format a number. Empty for text."""
    usual: Any = ...
    """The column is left out if every row has this value."""


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[Row]


_MEASURE, _WEIGHTING = Column("measure", "measure"), Column("weighting", "weighting", usual=None)
_CLUSTERING = Column("clustering", "clustering", usual="labels_pred")
_DIVERGENCE, _SCORE = Column("divergence", "divergence", "+.4f"), Column("score", "score", ".4f")
_BASELINE, _STD = Column("baseline_mean", "baseline", ".4f"), Column("baseline_std", "std", ".2g")
_Z, _P = Column("zscore", "z", ",.1f"), Column("pvalue", "p", ".3g")
_P_ADJUSTED = Column("pvalue_adjusted", "adjusted p", ".3g", usual=None)
_SIZES = [
    Column("n_clusters", "clusters", ","),
    Column("n_items", "items", ","),
    Column("coverage", "coverage", ".1%", usual=1.0),
]
_QUANTILES = [Column(q, f"{float(q):.1%}", ".4f") for q in ("0.025", "0.5", "0.975")]
_ONE_SHUFFLE = [
    Column("single_shuffle_error_mean", "mean error", ".2g"),
    Column("single_shuffle_error_95", "95% within", ".2g"),
    Column("single_shuffle_error_max", "worst", ".2g"),
]
_NEEDED = Column("shuffles_needed", "shuffles needed", ",")


def _with_ranks(rows: list[Row]) -> list[Row]:
    """Rows arrive ranked within each measure and weighting. Equal divergences share a rank."""
    seen: dict[Any, list[Any]] = defaultdict(list)
    ranked = []
    for row in rows:
        earlier = seen[row["measure"], row.get("weighting")]
        earlier.append(row["divergence"])
        ranked.append(
            row | {"rank": None if earlier[-1] is None else earlier.index(earlier[-1]) + 1}
        )
    return ranked


def _scores(document: Document) -> list[Table]:
    rows = document["results"]
    names = [Column("rank", "rank"), _CLUSTERING] * (len({row["clustering"] for row in rows}) > 1)
    figures = [
        _DIVERGENCE,
        _SCORE,
        _BASELINE,
        _STD,
        Column("adjusted", "adjusted", ".4f"),
        _Z,
        _P,
        _P_ADJUSTED,
    ]
    drawn = [Column("n_shuffles", "shuffles", ",")] * bool(document["run"]["tolerance"])
    return [Table("", [_MEASURE, _WEIGHTING, *names, *figures, *_SIZES, *drawn], _with_ranks(rows))]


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
        ]
        columns += [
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
    shape = [_SIZES[1], _SIZES[0], Column("n_classes", "classes", ","), Column("skew", "skew", "g")]
    one = _ONE_SHUFFLE[1]._replace(heading="one shuffle: 95% within")
    return [
        Table(
            f"Baselines, and {_needed_title(rows)}",
            [_MEASURE, *shape, _BASELINE, _STD, one, _NEEDED],
            rows,
        )
    ]


def _comparison(document: Document) -> list[Table]:
    verdicts = {True: "tied", False: "worse", None: None}
    rows = [
        row | {"verdict": verdicts[row["tied_with_best"]]}
        for row in _with_ranks(document["results"])
    ]
    shown = dict.fromkeys(
        ("difference", "low", "high", "difference_pvalue", "difference_pvalue_adjusted")
    )
    rows[0] |= {"verdict": "best", **shown}
    columns = [
        Column("rank", "rank"),
        _CLUSTERING._replace(usual=...),
        Column("verdict", "verdict"),
        _DIVERGENCE,
    ]
    columns += [Column(name, name, "+.4f") for name in ("difference", "low", "high")]
    columns += [
        _P._replace(field="difference_pvalue"),
        _P_ADJUSTED._replace(field="difference_pvalue_adjusted"),
    ]
    measure = " under ".join(filter(None, (rows[0]["measure"], rows[0].get("weighting"))))
    level = 100 * document["run"]["confidence"]
    title = f"Divergence in {measure} against the best, with {level:g}% intervals"
    return [Table(title, [*columns, *_SIZES], rows)]


def _clusters(document: Document) -> list[Table]:
    rows = document["results"]
    columns = [
        Column("cluster", "cluster"),
        Column("commonest", "commonest class"),
        Column("size", "size", ","),
    ]
    return [
        Table(
            f"Each cluster's {rows[0]['measure']}",
            [*columns, _DIVERGENCE, _SCORE, _BASELINE, _STD, _Z, _P, _P_ADJUSTED],
            rows,
        )
    ]


def _recall_curve(document: Document) -> list[Table]:
    columns = [
        _CLUSTERING,
        Column("share", "share searched", ".4g"),
        Column("recall", "recall", ".4f"),
    ]
    return [Table("", [*columns, _BASELINE, _STD, _DIVERGENCE, _P], document["results"])]


_LAYOUTS = {
    "scores": _scores,
    "study": _study,
    "sweep": _sweep,
    "comparison": _comparison,
    "clusters": _clusters,
    "recall_curve": _recall_curve,
}


def tables(document: Document) -> list[Table]:
    def telling(column: Column, rows: list[Row]) -> bool:
        return (
            any(row.get(column.field, column.usual) != column.usual for row in rows)
            or column.usual is ...
        )

    found = _LAYOUTS[document.get("kind", "scores")](document)
    return [
        table._replace(columns=[c for c in table.columns if telling(c, table.rows)])
        for table in found
    ]


def footer(document: Document) -> str:
    run, methods = document["run"], sorted({row["method"] for row in document["results"]})
    drawn = f"{run['n_shuffles']:,} shuffles" + " within strata" * run["stratified"]
    if run["tolerance"]:
        drawn = f"At least {drawn}, to a standard error of {run['tolerance']:g}"
    how = f"{drawn}, seed {run['seed']}, method {' and '.join(methods)}"
    return (
        f"{'Exact baselines' if methods == ['exact'] else how}, back end {run['backend']}."
        + " Positive divergence is better than chance." * (document.get("kind") != "sweep")
    )


def notes(document: Document) -> list[str]:
    """What a reader must know beside the numbers: items left out, and undefined fields."""
    rows, policy = document["results"], document["run"]["unassigned"]
    about: dict[str, dict[Any, None]] = defaultdict(dict)
    n_scored = defaultdict(set)
    for row in rows:
        remarks, reasons = list(row.get("notes", ())), row.get("undefined", {})
        if row.get("n_unassigned"):
            remarks.append(f"{row['n_unassigned']:,} items have no cluster (policy: {policy})")
        for reason in dict.fromkeys(reasons.values()):
            fields = [name for name, why in reasons.items() if why == reason]
            what = (
                row["measure"]
                if "divergence" in fields
                else f"{' and '.join(fields)} of {row['measure']}"
            )
            remarks.append(f"no {what}: {reason}")
        for remark in remarks:
            about[remark][row.get("clustering")] = None
        if "clustering" in row and "n_items" in row:
            n_scored[row["measure"]].add(row["n_items"])
    n_clusterings = len({row.get("clustering") for row in rows})
    lines = [f"{_subject(list(names), n_clusterings)}{text}" for text, names in about.items()]
    dropped = policy == "drop" and any(row.get("n_unassigned") for row in rows)
    if n_clusterings > 1 and (dropped or any(len(counts) > 1 for counts in n_scored.values())):
        lines.append("these clusterings were scored on different items, so their ranks may mislead")
    return [f"Note: {line}." for line in (*lines, *document.get("notes", ()))]


def _subject(names: list[str], n_clusterings: int) -> str:
    if len(names) == n_clusterings:
        return ""
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"{', '.join(names[:3])}{more}: "
