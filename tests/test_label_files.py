"""A file as people save it gives the result of a clean one, or a message that names the cause."""

import csv
import gzip
import io
import unicodedata
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_dfrb as dfrb
from gpu_dfrb.data import arrow, text_ids
from gpu_dfrb.data.label_inputs import as_labels
from gpu_dfrb.io.hints import Hints
from gpu_dfrb.io.label_files import LabelFile
from gpu_dfrb.io.sources import Source
from gpu_dfrb.io.tables import read_grids
from scoring_command import scored

IDS = ["007", "7", "é12", "d4", "d5", "12345678901234567890123", "d7", "d8", "d9", "d10"]
LABELS = ["café", "b", "café", "b", "c", "c", "b", "café", "b", "c"]
EXPECTED = dict(zip(IDS, LABELS, strict=True))
FRAME = pd.DataFrame({"id": IDS, "cluster": LABELS})


def contents(labels):
    """Of the likeliest reading."""
    starts = np.arange(len(labels) + 1) if labels.starts is None else labels.starts
    values = [[labels.values[c] for c in labels.codes[a:b] if c >= 0] for a, b in pairwise(starts)]
    values = [sorted(v) if len(v) > 1 else next(iter(v), None) for v in values]
    return (
        values
        if labels.ids is None
        else dict(zip(labels.ids.texts.to_pylist(), values, strict=True))
    )


@pytest.fixture
def read(tmp_path):
    def run(content, name="labels.txt", alone=False, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        labels = dfrb.read_labels(tmp_path / name, **options)
        return contents(as_labels(labels, name) if alone else labels)

    return run


def rows(delimiter, header=True):
    lines = [delimiter.join(row) for row in EXPECTED.items()]
    return [f"id{delimiter}cluster", *lines] if header else lines


RESAVINGS = {
    "plain": lambda lines, d: "\n".join(lines) + "\n",
    "no last line end": lambda lines, d: "\n".join(lines),
    "CRLF": lambda lines, d: "\r\n".join(lines) + "\r\n",
    "CR": lambda lines, d: "\r".join(lines),
    "byte-order mark": lambda lines, d: "\n".join(lines).encode("utf-8-sig"),
    "UTF-16": lambda lines, d: "\r\n".join(lines).encode("utf-16"),
    "Windows-1252": lambda lines, d: "\r\n".join(lines).encode("cp1252"),
    "split accents": lambda lines, d: unicodedata.normalize("NFD", "\n".join(lines)),
    "gzip": lambda lines, d: gzip.compress("\n".join(lines).encode()),
    "blank rows": lambda lines, d: "\n" + "\n\n".join(lines) + f"\n{d}\n  \n",
    "comments": lambda lines, d: "\n".join(
        ["# run 3, final", "% by hand", "@Version:0.9", *lines[:4], "# more", *lines[4:]]
    ),
    "title": lambda lines, d: "\n".join(["Results of the second run", "", *lines]),
    "quotes": lambda lines, d: "\n".join(f'"{line}"'.replace(d, f'"{d}"') for line in lines),
    "padding": lambda lines, d: "\n".join(line.replace(d, f"{d} ") + " " for line in lines),
    "trailing delimiter": lambda lines, d: "\n".join(line + d for line in lines),
    "repeated row": lambda lines, d: "\n".join([*lines, lines[-1]]),
}


@pytest.mark.parametrize("resaving", RESAVINGS)
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("delimiter", "name"),
    [(",", "a.csv"), (";", "a.csv"), ("\t", "a.tsv"), ("\t", "a.txt"), (" ", "a.txt"), (",", "a")],
)
def test_resaved_files(read, delimiter, name, header, resaving):
    assert (
        read(RESAVINGS[resaving](rows(delimiter, header), delimiter), name, alone=True) == EXPECTED
    )


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ('"","x"\n"a","1"\n"b","2"\n', "r.csv", {"a": "1", "b": "2"}),
        ('"x"\n"a" 1\n"b" 2\n"c" 1\n', "r.txt", {"a": "1", "b": "2", "c": "1"}),
        ("x\na\t1\nb\t2\nc\t1\n", "r.tsv", {"a": "1", "b": "2", "c": "1"}),
        (",id,label\n0,a,1\n1,b,2\n", "pandas.csv", {"a": "1", "b": "2"}),
        ("cluster_id,item_id\n1,a\n1,b\n", "swapped.csv", {"a": "1", "b": "1"}),
        ("id,label\n1.0,3.0\n2.0,\n3.0,10.0\n", "gaps.csv", {"1": "3", "2": None, "3": "10"}),
        (
            "id,label\na,1\nb,01\nc,1.0\nd,NA\n",
            "text.csv",
            {"a": "1", "b": "01", "c": "1.0", "d": None},
        ),
        ("sep=;\nid;label\na;1\nb;2\n", "excel.csv", {"a": "1", "b": "2"}),
        ("My run,\nid,label\na,1\nb,2\n", "excel.csv", {"a": "1", "b": "2"}),
        ("@Version:0.9\n@@SEQUENCEID\tBINID\nc1\tb1\nc2\tb1\n", "cami", {"c1": "b1", "c2": "b1"}),
        (
            "@ann x\n@bob y\n@cy x\n@di y\n",
            "handles",
            {"@ann": "x", "@bob": "y", "@cy": "x", "@di": "y"},
        ),
        ("id,label\na,T cell\nb,B cell\n", "spaces.csv", {"a": "T cell", "b": "B cell"}),
        ("d1,d__B;p__X\nd2,d__B;p__Y\n", "taxa.csv", {"d1": "d__B;p__X", "d2": "d__B;p__Y"}),
        ("T cell\nB cell\nNK\n" * 4, "lines", ["T cell", "B cell", "NK"] * 4),
        ("cluster\n1\n2\n1\n", "lines.csv", ["1", "2", "1"]),
        ('label\n1.0\n""\n2.0\n', "lines.csv", ["1", None, "2"]),
        (
            "1.000000000000000000e+00\n0.000000000000000000e+00\n-1.000000000000000000e+00\n",
            "savetxt",
            ["1", "0", "-1"],
        ),
        (
            "a\tx\ty\nb\tx\nc\ty\tz\nd\tz\nb\ty\n",
            "tabs",
            {"a": ["x", "y"], "b": ["x", "y"], "c": ["y", "z"], "d": "z"},
        ),
        ("a\tb\tc\td\ne\tf\tg\nh\n", "mcl.tsv", dict(zip("abcdefgh", "11112223", strict=True))),
        ("1 2 3 4\n5 6 7\n8 9\n", "snap", dict(zip("123456789", "111122233", strict=True))),
        ("a\ta\nb\tb\nb\tc\nb\td\n", "mmseqs.tsv", {"a": "a", "b": "b", "c": "b", "d": "b"}),
        (
            '{"id": 12345678901234567890123, "label": [1, "x"]}\n{"id": "007", "label": null}\n',
            "a.jsonl",
            {"12345678901234567890123": ["1", "x"], "007": None},
        ),
    ],
)
def test_forms(read, content, name, expected):
    assert read(content, name) == expected


@pytest.mark.parametrize(
    ("content", "name", "message", "options", "expected"),
    [
        (
            "ann,red\nbob,blue\ncy,blue\n",
            "a.csv",
            r"line 1.* is an item \(header=False",
            {"header": False},
            {"ann": "red", "bob": "blue", "cy": "blue"},
        ),
        (
            "d1 T cell\nd2 B cell\nd3 T cell\nd4 NK\n",
            "a",
            "one label with spaces.*layout='id-label'",
            {"layout": "id-label"},
            {"d1": "T cell", "d2": "B cell", "d3": "T cell", "d4": "NK"},
        ),
        (
            "1 a\n1 b\n2 c\n",
            "a",
            "a cluster and then an item.*layout='cluster-item'",
            {"layout": "cluster-item"},
            {"a": "1", "b": "1", "c": "2"},
        ),
        (
            "id,label\na,1\nb,2\na,2\n",
            "a.csv",
            "'a' has '1' and '2'",
            {"layout": "id-labels"},
            {"a": ["1", "2"], "b": "2"},
        ),
        (
            "id,k2,k3\na,1,2\nb,1,3\n",
            "a.csv",
            "2 columns.*k2, k3",
            {"column": "k3"},
            {"a": "2", "b": "3"},
        ),
        (
            "id,label\nあ,め\nう、,x\n".encode("shift_jis"),
            "a.csv",
            "encoding=",
            {"encoding": "shift_jis"},
            {"あ": "め", "う、": "x"},
        ),
        ("id,label\na,1\nb,2,3\nc,1\nd,2\n", "a.csv", "line 3, has 3 fields", None, None),
        ("id,label\nd1\nd2,2\nd3,1\nd4,2\n", "a.csv", "line 2, has 1 fields", None, None),
        ('id,label\na,"1\nb,2\nc,1\n', "a.csv", "several lines|fields", None, None),
        ("d1 1\nd2\nd3 2\n", "a", "line 2 has 1 fields", None, None),
        ("id,label\na,1\n,2\n", "a.csv", "row 2 of the data has no id", None, None),
        ("0.25\n0.5\n0.75\n", "a", "measurements", None, None),
        ("id,label\n", "a.csv", "no data", None, None),
        ('{"id": 1, "label": 2}\n{"id": 2,\n', "a.jsonl", "line 2", None, None),
        (gzip.compress(b"a 1\n" * 99, mtime=0)[:-9], "a.gz", "cut off", None, None),
        (b"PAR1 and no more", "a.parquet", "damaged", None, None),
    ],
)
def test_ambiguity_is_named(read, content, name, message, options, expected):
    with pytest.raises(dfrb.InputError, match=message):
        read(content, name, alone=True)
    if options:
        assert read(content, name, alone=True, **options) == expected


def test_likely_slips_are_pointed_out(tmp_path):
    for labels, remark in (
        ("a b A a", "'a' and 'A' are different"),
        ("1 2 3 noise 1", "'noise' counts"),
    ):
        (tmp_path / "a").write_text(
            "".join(f"d{n} {label}\n" for n, label in enumerate(labels.split()))
        )
        assert remark in dfrb.read_labels(tmp_path / "a").remarks[0]


def test_other_formats(tmp_path):
    import anndata

    anndata.settings.allow_write_nullable_strings = True
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.set_index("id").astype("category").to_parquet(tmp_path / "b.parquet")
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    FRAME.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    anndata.AnnData(obs=FRAME.set_index("id")).write_h5ad(tmp_path / "a.h5ad")
    np.save(tmp_path / "a.npy", FRAME.to_numpy(str))
    for path in tmp_path.iterdir():
        assert contents(dfrb.read_labels(path)) == EXPECTED, path.name
    np.save(tmp_path / "a.npy", np.array([3, np.nan, 4]))
    assert contents(dfrb.read_labels(tmp_path / "a.npy")) == ["3", None, "4"]
    np.save(tmp_path / "a.npy", FRAME.to_numpy(object))
    with pytest.raises(dfrb.InputError, match="without unpickling"):
        dfrb.read_labels(tmp_path / "a.npy")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for sheet in ("one", "two"):
            pd.DataFrame({"id": [1, 2], "label": [3, None]}).to_excel(
                book, sheet_name=sheet, index=False
            )
    assert contents(dfrb.read_labels(tmp_path / "a.xlsx", sheet="two")) == {"1": "3", "2": None}
    with pytest.raises(dfrb.InputError, match="sheet=: one, two"):
        dfrb.read_labels(tmp_path / "a.xlsx")


def parsed(text, suffix, **hints):
    source, hints = Source("my-file", text.encode(), suffix), Hints(**hints)
    return contents(LabelFile(read_grids(source, hints), hints).readings(None, "").provisional())


FIELD = st.text("ab1é'\",; |$", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(
    st.dictionaries(FIELD, FIELD, min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_reads_back(labels, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(
        [("id", "label"), *labels.items()]
    )
    try:
        assert parsed(text.getvalue(), ".csv") == labels
    except dfrb.InputError as error:
        assert "measurements" in str(error)


@given(
    st.dictionaries(
        st.integers(0, 999).map("d{}".format),
        st.sets(st.sampled_from("wxyz"), min_size=1),
        min_size=1,
    )
)
def test_any_label_lines_read_back(labels):
    text = "".join(f"{item} {' '.join(sorted(tags))}\n" for item, tags in labels.items())
    expected = {item: sorted(tags) if len(tags) > 1 else min(tags) for item, tags in labels.items()}
    assert parsed(text, "", layout="id-labels") == expected


@given(st.text('a1,;\t "#%\n.é', max_size=40), st.sampled_from(["", ".csv", ".tsv"]))
def test_any_text_is_read_or_refused(text, suffix):
    try:
        assert len(parsed(text, suffix)) > 0
    except dfrb.InputError as error:
        assert "my-file" in str(error)


@pytest.mark.parametrize("weak", [False, True])
@given(*[st.lists(st.text("ab\0é", max_size=20), unique=True, min_size=1, max_size=40)] * 2)
def test_sorted_hashes_match_ids_exactly(weak, first, second):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_ids, "_SORT_FROM", 0)
        patch.setattr(text_ids, "_CHUNK", 7)
        patch.setattr(text_ids, "_MOST_WORDS", 0 if weak else 16)  # Then all hashes collide.
        second = list(dict.fromkeys(second + first[::2]))
        ids, among, twice = (
            text_ids.TextIds(arrow.strings(texts)) for texts in (first, second, first + first[:1])
        )
        assert ids.is_distinct() and not twice.is_distinct()
        expected = [second.index(i) if i in second else -1 for i in first]
        assert ids.positions_in(among).tolist() == expected
        n_uses = 5 * len(second)  # As in a list of edges.
        ends = text_ids.TextIds(arrow.strings(first * n_uses))
        assert ends.positions_in(among).tolist() == expected * n_uses


def rows_of(cli, *arguments):
    return scored(cli, *arguments, "-m", "ari")


def test_real_files(cli, data):
    tenx = sorted(data.glob("tenx/*/clusters.csv"))
    rows, _ = rows_of(cli, *tenx, "--truth", tenx[0])
    assert sorted(row["clustering"] for row in rows) == [path.parent.name for path in tenx]
    assert len(dfrb.read_labels(data / "seurat/seurat_clusters.csv")) == 61_806
    mmseqs = data / "mmseqs/clusterRes_cluster.tsv"
    (row,), err = rows_of(cli, mmseqs, "--truth", mmseqs)
    assert (row["n_items"], row["n_clusters"]) == (500, 493) and "a cluster and then an item" in err


def test_standard_input(cli, monkeypatch):
    FRAME.to_csv("truth.csv", index=False)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(rows(" ")).encode())))
    assert rows_of(cli, "-", "--truth", "truth.csv")[0][0]["score"] == 1


def test_partial_clusterings_show_their_coverage(cli):
    FRAME.to_csv("truth.csv", index=False)
    FRAME[:8].to_csv("part.csv", index=False)
    FRAME.assign(id=[*IDS[:2], *"qrstuvwx"]).to_csv("strange.csv", index=False)
    _, out, err = cli(
        "score", "part.csv", "strange.csv", "--truth", "truth.csv", "--unassigned", "drop"
    )
    assert (
        "80.0%" in out
        and "different items" in err
        and "share only 2 ids: one has 'q', 'r', 's'" in err
    )


def test_a_ready_contingency_table(cli):
    truth, clusters = np.arange(90) % 3, np.arange(90) ** 2 % 7
    expected = dfrb.evaluate(truth, clusters, measures="ari", n_shuffles=5)["ari"].to_dict()
    for margins in (False, True):
        pd.crosstab(truth, clusters, margins=margins).to_csv("table.csv")
        assert rows_of(cli, "table.csv", "--contingency")[0][0] == {
            "clustering": "table",
            "rank": 1,
            **expected,
        }
    Path("table.csv").write_text("class,a,b\nx,0.5,0.25\ny,1,2\n")
    assert "whole counts" in cli("score", "table.csv", "--contingency")[2]
