"""No output is lost, and none costs an input."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpu_dfrb as dfrb

PROGRAM = [sys.executable, "-m", "gpu_dfrb"]
SCORE = ["score", "c.txt", "--truth", "t.txt", "--shuffles=5"]


@pytest.fixture(autouse=True)
def _files(cli):
    Path("t.txt").write_text("a x\nb x\nc y\nd y\n")
    Path("c.txt").write_text("a 1\nb 1\nc 2\nd 2\n")


@pytest.mark.parametrize("more", [[], ["-o", "out.json"], ["-o", "/dev/stdout"]])
def test_a_closed_pipe_loses_no_file(more):
    reader, writer = os.pipe()
    os.close(reader)
    files = ["--save", "r.zip", "--report", "r.html"]
    done = subprocess.run([*PROGRAM, *SCORE, *files, *more], stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 141 and dfrb.load("r.zip")["c"]["ari"].score == 1
    assert Path("r.html").read_text().endswith("</html>\n")
    if "out.json" in more:
        assert dfrb.load("out.json")["c"]["ari"].score == 1


def test_standard_output_by_name_is_not_truncated():
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        subprocess.run([*PROGRAM, *SCORE, "-o", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text().startswith("before\nmeasure")


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_is_read_once(name):
    table = "k,y,a,b\n1,x,0.5,1\n1,x,0.5,1\n2,y,2.5,3\n2,y,2.5,3\n"
    arguments = [name, "--columns=k", "--truth-column=y", "--matrix", name, "--report=r.html"]
    done = subprocess.run(
        [*PROGRAM, "score", *arguments, "--format=json"],
        input=table,
        capture_output=True,
        text=True,
    )
    scores = {row["measure"]: row["score"] for row in json.loads(done.stdout)["results"]}
    assert (scores["ari"], scores["rmse"], done.returncode) == (1, 0, 0)


def test_no_output_replaces_an_input(cli):
    Path("mine.py").write_text("def one(truth, labels):\n    return 1.0\n")
    Path("k.txt").write_text("0.5\n" * 4)
    Path("x.csv").write_text("1,2\n1,2\n3,0\n3,0\n")
    os.link("t.txt", "twin.txt")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    weighted = "--weighting=c", "--k=k.txt"
    for arguments in (
        [*SCORE, "--custom=mine.py:one:higher", "--save=mine.py"],
        [*SCORE, "--matrix=x.csv", *weighted, "-o", "k.txt"],
        [*SCORE, "-o", "twin.txt"],
        ["weight", "x.csv", *weighted, "-o", "w.npz", "--terms=k.txt"],
    ):
        assert "is one of the inputs" in cli(*arguments)[2]
    with open("c.txt") as piped:
        arguments = ["score", "-", "--truth", "t.txt", "-o", "c.txt"]
        done = subprocess.run([*PROGRAM, *arguments], stdin=piped, capture_output=True, text=True)
    assert done.returncode == 2 and "is one of the inputs" in done.stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "arguments", [["-o", "out.xlsx"], ["-o", "out.html"], ["--report", "out.pdf"]]
)
def test_an_unknown_suffix_is_refused(cli, arguments):
    status, _, err = cli(*SCORE, *arguments)
    assert status == 2 and arguments[1] in err and not Path(arguments[1]).exists()


def test_a_named_format_goes_under_any_suffix(cli):
    assert cli(*SCORE, "-o", "out.dat", "--format=json")[0] == 0 and dfrb.load("out.dat")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no full device")
def test_one_failed_output_costs_no_other(cli):
    status, out, err = cli(*SCORE, "--save=/dev/full", "--report=r.html")
    assert status == 2 and "No space left" in err and "ari" in out and Path("r.html").exists()
