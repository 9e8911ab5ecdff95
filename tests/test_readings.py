"""Each file is read in the light of the others. What stays in doubt stops, and names its option."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gpu_dfrb as dfrb

TRUTH = "p1 red|p2 red|p3 blue|p4 blue|p5 blue"
POSITIONS = "7|7|8|8|8"


@pytest.fixture
def run(cli):
    """Files are keywords, with _ for the dot and | for a line end. Gives a row or a refusal."""

    def score(arguments, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text.replace("|", "\n") + "\n")
        arguments = arguments.split() if isinstance(arguments, str) else arguments
        status, out, err = cli("score", *arguments, "--format", "json", "--shuffles", 3)
        assert status in (0, 2), err
        return json.loads(out)["results"][0] | {"said": err} if status == 0 else err

    return score


def is_perfect(row, n_items=5):
    assert isinstance(row, dict), row
    return (row["score"], row["n_items"]) == (approx(1), n_items)


@pytest.mark.parametrize(
    ("truth", "found"),
    [
        # Ids are the column that matches, wherever it is and whatever it is called.
        ("n,file,y|0,a,r|1,b,r|2,c,s|3,d,s|4,e,s", "n,file,k|0,c,2|1,a,1|2,d,2|3,b,1|4,e,2"),
        (",q,y|0,a,r|1,b,r|2,c,s|3,d,s|4,e,s", ",w,k|0,c,2|1,a,1|2,d,2|3,b,1|4,e,2"),
        ("y,who|r,901|r,77|s,5000|s,64|s,333", "k,nr|2,64|1,901|2,333|1,77|2,5000"),
        (",y|0,r|1,r|2,s|3,s|4,s", '"","x"|"1",1|"2",1|"3",2|"4",2|"5",2'),
        (
            ",who,y|0,A Ng,r|1,B Li,r|2,C Wu,s|3,D Ho,s|4,E Xu,s",
            "k,who|2,E Xu|1,A Ng|2,C Wu|1,B Li|2,D Ho",
        ),
        (",bc,y|4,e,s|0,a,r|2,c,s|1,b,r|3,d,s", "a,1|b,1|c,2|d,2|e,2"),
        ("r,s,r,s,s", "1|2|1|2|2"),
        # Headers.
        ("0|r|r|s|s|s", "0|0|0|1|1|1"),
        ("X1,X2|g1,r|g2,r|g3,s|g4,s|g5,s", "X1,X2|g1,u|g2,u|g3,v|g4,v|g5,v"),
        ("name,pets|cat,pets|ash,trees|elm,trees|oak,trees", "elm,2|oak,2|cat,1|name,1|ash,2"),
        ("a,0|b,0|c,1|d,1|e,1", "a,0|b,0|c,2|d,2|e,2"),
        ("rare|r|r|s|s", "3|1|1|2|2"),
        ("#id,y|a,r|b,r|c,s|d,s|e,s", "a,1|b,1|c,2|d,2|e,2"),
        ("# why|" * 700 + "id,y|a,r|b,r|c,s|d,s|e,s", "%x|" * 700 + "id,k|a,1|b,1|c,2|d,2|e,2"),
        ("id,y|g1,r|g2,r|g3,s|g4,s|g5,s", "Run,2nd|id,k|g1,1|g2,1|g3,2|g4,2|g5,2"),
        # No row is lost or made up.
        ("@a,1|#b,1|c,2|d,2|e,2", "@a,5|#b,5|c,6|d,6|e,6"),
        ("#f00|#f00|#00f|#00f|#00f", POSITIONS),
        ("id,y|a,r|b,r|id,y|c,s|d,s|e,s", "id,k|a,1|b,1|id,k|c,2|d,2|e,2"),
        ("r|r|s|s|s", "1|1.0|2.0|2|2"),
        ("y|1,0|1,0|2,0|2,0|2,0", POSITIONS),
    ],
)
def test_two_tables(run, truth, found):
    assert is_perfect(run("c.csv --truth t.csv -m ari", t_csv=truth, c_csv=found))


@pytest.mark.parametrize(
    ("truth", "found", "message", "way_out"),
    [
        (
            "n,doc,y|0,0,r|1,1,r|2,2,s|3,3,s|4,4,s",
            "n,doc,k|0,2,2|1,0,1|2,3,2|3,1,1|4,4,2",
            "--id-column doc with --truth-id-column doc",
            "--id-column doc",
        ),
        (",y|3,r|0,r|2,s|4,s|1,s", ",k|0,1|1,1|2,2|3,2|4,2", "--pair id", "--pair position"),
        (",y|3,s|0,r|2,s|4,s|1,r", ",k|0,1|1,1|2,2|3,2|4,2", "--pair position", "--pair id"),
        (
            ",f,y|0,a,r|1,b,r|2,c,s|3,d,s|4,e,s",
            ",g,k|0,A,1|1,B,1|2,C,2|3,D,2|4,E,2",
            "share no ids.*--pair position",
            "--pair position",
        ),
        ("0|1|1|2|2|2", "0|5|5|6|6|6", r"t.csv.*\(--truth-header yes\)", "--header yes"),
        (
            "r||r|s|s|s|s",
            "1|1|1|2|2||2",
            "--truth-blank-lines missing",
            "--blank-lines missing --unassigned drop",
        ),
        ('y,t|r,"so|r,b|s,c|s,d"|s,e', "k|1|1|2|2|2", "--truth-quotes no", "--truth-quotes no"),
        ("# 1,1|b,1|c,2|d,2|e,2", "# 1,5|b,5|c,6|d,6|e,6", "--skip 0", "--skip 0"),
    ],
)
def test_two_tables_in_doubt(run, truth, found, message, way_out):
    arguments = "c.csv --truth t.csv -m ari"
    if truth.startswith(("n,", "y,")):
        arguments += " --truth-column y --columns k"
    assert re.search(message, run(arguments, t_csv=truth, c_csv=found))
    assert is_perfect(run(f"{arguments} {way_out}"))


def test_each_clustering_joins_on_its_own_column(run, cli):
    run(
        "a.csv --truth t.csv",
        t_csv="doc,isbn,y|a,x1,r|b,x2,r|c,x3,s|d,x4,s",
        a_csv="doc,k|c,2|a,1|d,2|b,1",
        b_csv="isbn,k|x4,2|x1,1|x3,2|x2,1",
    )
    _, out, err = cli(
        "score", "a.csv", "b.csv", "--truth", "t.csv", "--truth-column", "y", "--format", "json"
    )
    assert {row["score"] for row in json.loads(out)["results"]} == {1}
    assert "ids in 'doc' and 'isbn'" in err


def test_a_part_is_joined_by_its_ids_and_not_its_row_counter(run):
    files = {
        "t_csv": ",y|0,r|1,s|2,r|3,r|4,s|5,s|6,r",
        "c_csv": ",id,k|0,2,a|1,3,a|2,4,b|3,5,b|4,6,a",
    }
    assert is_perfect(run("c.csv --truth t.csv -m ari --unassigned drop", **files))


def test_ids_in_two_columns(run):
    files = {
        "t_csv": "site,visit,y|A,1,r|A,2,s|A,3,r|B,1,s|B,2,r|B,3,s",
        "c_csv": "site,visit,k|A,1,7|A,3,7|B,2,7|A,2,8|B,1,8|B,3,8",
    }
    assert "--id-column site+visit" in run(
        "c.csv --columns k --truth t.csv --truth-column y", **files
    )
    assert is_perfect(run("c.csv --truth t.csv -m ari --id-column site+visit"), 6)


def test_members_are_not_in_the_items_order(run):
    for members in ("[[0, 2], [1, 3, 4]]", "[[1, 3], [2, 4, 5]]"):
        assert is_perfect(run("c.json --truth t.txt -m ari", c_json=members, t_txt="r|s|r|s|s"))
    assert "cluster by cluster" in run(
        "c.json --truth t.txt", c_json='[["a", "c"], ["b", "d", "e"]]'
    )
    assert is_perfect(run("c.csv --truth t.txt -m ari --pair id", c_csv="id,k|0,a|2,a|1,b|3,b|4,b"))


def test_columns_of_one_table_are_not_joined(run):
    table = "id,site,y,k|1,A,r,1|1,B,r,1|2,A,s,2|2,B,s,2|3,A,s,2"
    row = run("c.csv --columns k --truth-column y -m ari", c_csv=table)
    assert is_perfect(row) and "paired within each row" in row["said"]
    truth, found = (dfrb.read_labels("c.csv", column=name) for name in "yk")
    assert dfrb.evaluate(truth, found)["ari"].n_items == 5


def test_text_that_looks_like_a_comment_is_a_row(run):
    table = "text,y,k|hello,r,1|# Heading,r,1|#tag,s,2|a remark,s,2|# one more|bye,s,2"
    row = run("c.csv --columns k --truth-column y -m ari", c_csv=table)
    assert is_perfect(row) and "skipped 1 line beginning with #" in row["said"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("c_txt", "OG1: p3 p4 p5|OG2: p1 p2"),
        ("c_txt", "g1 p3 p4 p5|g2 p1 p2"),
        ("c_tsv", "Orthogroup\tfly\tworm|OG1\tp3, p4\tp5|OG2\t\tp1, p2"),
        ("c_tsv", "HOG\tOG\tGene Tree Parent Clade\tfly|H1\tO1\tn1\tp3, p4, p5|H2\tO1\tn2\tp1, p2"),
        (
            "c_clstr",
            ">Cluster 0|0\t20nt, >p1... *|1\t19nt, >p2... at +/95.00%|>Cluster 1|0\t9aa, >p3... *"
            "|1\t9aa, >p4... at 1:9:1:9/90%|2\t9aa, >p5... at 91.00%",
        ),
        ("c_clu", "# v2|# node_id module flow|p1 1 0.2|p2 1 0.2|p3 2 0.3|p4 2 0.2|p5 2 0.1"),
        (
            "c_tree",
            '# path flow name node_id|1:1 0.2 "p1" 1|1:2 0.2 "p2" 2|2:1:1 0.2 "p3" 3'
            '|2:1:2 0.2 "p4" 4|2:2:1 0.2 "p5" 5',
        ),
        ("c_txt", "1 p1|1 p2|2 p3|2 p4|2 p5"),
        ("c_json", '{"p5": 2, "p1": 1, "p2": 1, "p3": 2, "p4": 2}'),
        ("c_json", "[1, 1, 2, 2, 2]"),
        ("c_json", '{"k": 2, "labels": [1, 1, 2, 2, 2], "inertia": 0.5}'),
        ("c_json", '[{"k": 1, "members": ["p3", "p4", "p5"]}, {"k": 2, "members": ["p1", "p2"]}]'),
        ("c_json", '[["p1", "p2"], ["p3", "p4", "p5"]]'),
        ("c_json", '{"x": ["p1", "p2"], "y": ["p3", "p4", "p5"]}'),
        ("c_json", '{"id": ["p3", "p1", "p2", "p4", "p5"], "k": [2, 1, 1, 2, 2]}'),
    ],
)
def test_other_tools_output(run, name, found):
    arguments = f"{name.replace('_', '.')} --truth t.txt -m ari"
    assert is_perfect(run(arguments, t_txt=TRUTH, **{name: found}))


def test_several_labels_after_a_tab(run):
    files = {"t_txt": "a\t1.1 2.1|b\t1.1|c\t3.1|d\t3.1 4.1", "c_txt": "a 0|b 0|c 1|d 1"}
    assert "--truth-layout id-labels" in run("c.txt --truth t.txt -m purity", **files)
    assert is_perfect(run("c.txt --truth t.txt -m purity --truth-layout id-labels"), 4)


def test_a_hashtag_may_be_an_id(run):
    files = {"t_txt": "a x|#b x|c y|d y", "c_txt": "a 0|#b 0|c 1|d 1"}
    assert "(--comments no)" in run("c.txt --truth t.txt -m ari", **files)
    assert is_perfect(run("c.txt --truth t.txt -m ari --comments no"), 4)
    assert is_perfect(run("c.txt --truth t.txt -m ari --comments yes"), 3)


def test_subclusters_are_labels_and_shares_are_not(run):
    assert is_perfect(
        run("c.txt --truth c.txt -m ari", c_txt="|".join(["0.1", "0.2", "2.1"] * 5)), 15
    )
    shares = "|".join(f"0.{n % 30 + 11}" for n in range(300))
    assert "measurements" in run("c.txt --truth c.txt", c_txt=shares)


MATRIX = "c.txt --matrix x.csv -m explained_variance"


@pytest.mark.parametrize(
    ("found", "points"),
    [
        (POSITIONS, "OrderID,w|31,1|77,1|52,4|90,4|18,4"),
        (POSITIONS, ",id,w|0,31,1|1,77,1|2,52,4|3,90,4|4,18,4"),
        (POSITIONS, "w,price_index|1,0.5|1,0.5|4,2.5|4,2.5|4,2.5"),
        (POSITIONS, "u,v|True,FALSE|True,FALSE|False,TRUE|False,TRUE|False,TRUE"),
        (POSITIONS, "2001,2002,2003,2004" + "|1,0,0,5" * 2 + "|3,3,1,0" * 3),
        (POSITIONS, "0,1|1,1|1,1|4,3|4,3|4,3"),
        ("1|0|0|2|2", "0,1|5,5|5,5|4,3|4,3"),
        ("52 b|31 a|90 b|77 a|18 b", "w,konto|1,31|1,77|4,52|4,90|4,18"),
    ],
)
def test_features(run, found, points):
    assert is_perfect(run(MATRIX, c_txt=found, x_csv=points))


def test_a_numbering_may_be_a_feature(run):
    refusal = run(MATRIX, c_txt=POSITIONS, x_csv="nr,w|11,1|12,1|13,4|14,4|15,4")
    assert "--matrix-id-column nr" in refusal and "--features '*'" in refusal
    for way in ("--matrix-id-column nr", "--id-column nr", "--ignore nr", "--features w"):
        assert is_perfect(run(f"{MATRIX} {way}"))
    for way in ("--features *", "--matrix-id-column none"):
        assert run(f"{MATRIX} {way}")["score"] == approx(18.3 / 20.8)


def test_features_that_the_clustering_repeats_are_not_ids(run):
    files = {
        "x_csv": "pay,age|900,3|70,3|55,1|340,2",
        "c_csv": "pay,age,k|900,3,a|70,3,b|55,1,b|340,2,a",
    }
    row = run("c.csv --columns k --matrix x.csv", **files)
    assert "features in 'pay', 'age'" in row["said"]


@pytest.mark.parametrize("cell", ["?", "", "n.d."])
def test_a_bad_cell_is_no_sign_of_ids(run, cell):
    refusal = run(MATRIX, c_txt=POSITIONS, x_csv=f"pay,w|10,1|{cell},1|30,4|70,4|50,4")
    assert f"{cell!r} in row 2 of the data, under 'pay'" in refusal


def test_amounts_are_no_ids(run):
    points = 'w,pay|1,"$1,200"|1,"$900"|4,"$2,000"|4,"$3,100"|4,"$750"'
    assert "'$1,200' in row 1" in run(MATRIX, c_txt=POSITIONS, x_csv=points)


def test_the_matrix_settles_a_header_in_both_label_files(run):
    files = {"t_txt": "0|1|1|2|2", "c_txt": "0|5|5|6|6", "x_csv": "0.5|0.5|2.5|2.5"}
    assert is_perfect(run("c.txt --truth t.txt --matrix x.csv", **files), 4)


@pytest.mark.parametrize(
    "table",
    [
        "kind,1,2,3|ant,4,0,0|bee,0,3,0|cat,0,0,2",
        "row_0,0,1|5,4,0|9,0,5",
        "kind,0,1,2,|ant,4,0,0,|bee,0,3,0,|cat,0,0,2,",
        "truth,found,count|0,7,4|1,3,5",
        ",truth,0,1|0,1,4,0|1,2,0,5",
        '"1" "2" "3"|"1" 4 0 0|"2" 0 3 0|"3" 0 0 2',
        "  1 2 3|ant 4 0 0|bee 0 3 0|cat 0 0 2",
        "u,v,w|4,0,0|0,3,0|0,0,2",
        "class,u,v|ant,4,0|bee,0,5|Sum,4,5",
        "class,u,v,All|ant,4,0,4|bee,0,5,5",
        "4,0,4|0,5,5|4,5,9",
    ],
)
def test_contingency_tables(run, table):
    assert is_perfect(run("c.csv --contingency -m nmi", c_csv=table), 9)


def test_a_row_that_sums_the_others_may_be_a_class(run):
    table = "class,u,v|ant,4,0|bee,0,5|Gesamt,4,5"
    assert "(--totals row)" in run("c.csv --contingency -m nmi", c_csv=table)
    assert is_perfect(run("c.csv --contingency -m nmi --totals row"), 9)
    assert run("c.csv --contingency --totals none")["n_items"] == 18


def test_every_output_says_how_files_were_read(run, cli):
    run("c.csv --truth t.txt", t_txt=TRUTH, c_csv="A title||id,k|p5,2|p1,1|p2,1|p3,2|p4,2|p4,2")
    _, out, err = cli("score", "c.csv", "--truth", "t.txt", "--save", "r.zip", "--report", "r.html")
    lines = [
        "Read c.csv: 6 rows, a header, skipped 1 line above, for 5 items; ids in 'id'; "
        "labels in 'k'; joined to t.txt by id.",
        "Read t.txt: 5 rows, no header; ids in 'column 1'; labels in 'column 2'.",
    ]
    assert dfrb.load("r.zip").run.readings == lines == err.splitlines()[:2]
    assert lines[0] in out and "merged 1 row" in out and "Read t.txt" in Path("r.html").read_text()
    assert "Read t.txt" in cli("score", "c.csv", "--truth", "t.txt", "--format", "csv")[1]


def test_the_library_weighs_files_too(run):
    run("t.csv --truth t.csv", t_csv="odd|r|r|s|s")
    labels = dfrb.read_labels("t.csv")
    assert dfrb.evaluate(labels, [1, 1, 2, 2])["ari"].score == 1
    assert dfrb.evaluate(labels, [0, 1, 1, 2, 2])["ari"].score == 1
    with pytest.raises(dfrb.InputError, match=r"\(header=True\)"):
        dfrb.shuffles(labels)


def test_a_file_of_numbers_joins_a_series(run):
    run("c.txt --truth c.txt", c_txt="30 b|10 a|40 b|20 a")
    truth = pd.Series(np.array([1, 1, 2, 2]), index=[10, 20, 30, 40])
    assert dfrb.evaluate(truth, dfrb.read_labels("c.txt"))["ari"].score == 1


@pytest.mark.parametrize(
    "judged", ["9 p1 1|9 p2 2", "topic,doc,grade|9,p1,1|9,p2,1", ",doc,query,rel|0,p1,9,1|1,p2,9,1"]
)
def test_judgements_in_three_columns(run, judged):
    found = ",doc,k|0,p3,b|1,p1,a|2,p4,b|3,p2,a|4,p5,b"
    row = run("c.csv --qrels q.txt", c_csv=found, q_txt=judged)
    assert is_perfect(row) and "ids in 'doc'; labels in 'k'; joined to q.txt by id" in row["said"]
    assert "no grade" in run("c.csv --qrels q.txt", q_txt="9 0 17|9 0 18")
