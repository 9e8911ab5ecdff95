"""A stopped run resumes, and no other run takes its checkpoint."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gpu_dfrb as dfrb
from gpu_dfrb.engine import local
from running_support import EVERYTHING, LABELS, posix
from workloads import scores, zipf_labels


@pytest.fixture
def drawn(monkeypatch):
    """The ranges that were really drawn. Setting ``drawn.stop`` interrupts after so many."""

    class Ranges(list):
        stop = None

    ranges, run = Ranges(), local.LocalRunner.run

    def counted(self, batches, shuffles, store):
        if len(ranges) == ranges.stop:
            raise KeyboardInterrupt
        ranges.extend(shuffles for batch in batches for _ in batch)
        run(self, batches, shuffles, store)

    monkeypatch.setattr(local.LocalRunner, "run", counted)
    return ranges


@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        (dfrb.evaluate_many, EVERYTHING),
        (dfrb.evaluate_many, {"tolerance": 2e-4}),
        (dfrb.variance_study, {"n_shuffles": 2000}),
    ],
)
def test_a_checkpoint_resumes(tmp_path, drawn, analysis, options):
    def run(**more):
        return analysis(
            LABELS[0], {"a": LABELS[1], "b": LABELS[1] // 2}, backend="cpu", **options, **more
        ).to_dict()

    unbroken, total = run(), sum(map(len, drawn))
    drawn.clear()
    drawn.stop = 6
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "state")
    drawn.stop = None
    assert run(checkpoint=tmp_path / "state") == run(checkpoint=tmp_path / "state") == unbroken
    assert sum(map(len, drawn)) == total


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "another seed"),
        ({"n_shuffles": 99}, "another n_shuffles"),
        ({"measures": "nmi"}, "another list of measures"),
        ({"labels_pred": LABELS[1][::-1]}, "other inputs"),
        ({"labels_true": LABELS[0][::-1]}, "other inputs"),
        ({"X": EVERYTHING["X"] * 2}, "other inputs"),
        ({"weighting": "l:idf:l1"}, "other inputs"),
        ({"qrels": {"t": [1, 5]}}, "other inputs"),
        ({"strata": np.arange(400) % 2}, "another stratified"),
    ],
)
def test_another_runs_checkpoint_is_refused(tmp_path, change, message):
    call = {
        "labels_true": LABELS[0],
        "labels_pred": LABELS[1],
        "checkpoint": tmp_path / "state",
        **EVERYTHING,
    }
    dfrb.evaluate(**call)
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.evaluate(**call | change)
    assert (tmp_path / "state").read_bytes() == before


FUNCTION = dfrb.custom_measure(lambda a, b: np.mean(a == b), greater_is_better=True)


@pytest.mark.parametrize("measure", ["nmi", "rmse", "nccg", FUNCTION])
def test_a_checkpoint_from_other_strata_is_refused(tmp_path, measure):
    call = partial(
        dfrb.evaluate, *LABELS, measures=measure, checkpoint=tmp_path / "s", **EVERYTHING
    )
    call(strata=np.arange(400) % 2)
    with pytest.raises(dfrb.InputError, match="other inputs"):
        call(strata=np.arange(400) // 200)


@pytest.mark.parametrize(
    ("takes", "first", "second"),
    [
        ("labels", lambda a, b: np.mean(a == b), lambda a, b: np.mean(a == b) ** 2),
        ("tables", lambda t: t.max(2).sum(1) / 400, lambda t: t.max(1).sum(1) / 400),
    ],
)
def test_two_functions_with_one_name_and_score_share_no_checkpoint(tmp_path, takes, first, second):
    def run(function):
        measure = dfrb.custom_measure(function, greater_is_better=True, takes=takes)
        found = dfrb.evaluate(LABELS[0], LABELS[0], measures=measure, checkpoint=tmp_path / "s")
        return found.to_dict()

    before = run(first)
    with pytest.raises(dfrb.InputError, match="another function named lambda"):
        run(second)
    assert run(first) == before


def test_foreign_and_damaged_checkpoints_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "state"
    dfrb.evaluate(*LABELS, checkpoint=path)
    with monkeypatch.context() as patch:
        patch.setattr("gpu_dfrb.engine.record.RANDOM_STREAM", 0)
        with pytest.raises(dfrb.InputError, match="another random_stream"):
            dfrb.evaluate(*LABELS, checkpoint=path)
    with sqlite3.connect(path) as file:
        file.execute("UPDATE scores SET data = zeroblob(length(data))")
    file.close()
    with pytest.raises(dfrb.InputError, match="damaged"):
        dfrb.evaluate(*LABELS, checkpoint=path)
    path.write_text("my notes")
    with pytest.raises(dfrb.InputError, match="checkpoint"):
        dfrb.evaluate(*LABELS, checkpoint=path)
    assert path.read_text() == "my notes"


def test_a_checkpoint_in_format_1_opens(tmp_path, drawn):
    path = shutil.copy(Path(__file__).parent / "stored" / "format1.checkpoint", tmp_path)
    labels = [0, 0, 0, 1, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2, 2, 2]
    resumed = scores(*labels, n_shuffles=20, checkpoint=path)
    assert not drawn and (resumed == scores(*labels, n_shuffles=20)).all()


def command(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "gpu_dfrb", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


@posix
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL] if os.name == "posix" else [])
def test_a_stopped_command_resumes(tmp_path, sent):
    np.savetxt(tmp_path / "a.txt", zipf_labels(20_000, 30, 0), "%d")
    arguments = "score", "a.txt", "--truth", "a.txt", "--shuffles", 300_000, "--format", "json"
    # A background job inherits an ignored Ctrl-C.
    listening, state = partial(signal.signal, signal.SIGINT, signal.SIG_DFL), tmp_path / "state"
    process = command(*arguments, "--checkpoint", "state", cwd=tmp_path, preexec_fn=listening)
    while process.poll() is None and not (state.exists() and state.stat().st_size > 100_000):
        time.sleep(0.01)
    process.send_signal(sent)
    out, err = process.communicate()
    assert out == "" and "Traceback" not in err and process.returncode in (130, -9)
    resumed, unbroken = (
        command(*arguments, *more, cwd=tmp_path).communicate()[0]
        for more in (("--checkpoint", "state"), ())
    )
    assert resumed == unbroken != ""


@posix
def test_a_full_disk_leaves_the_checkpoint_and_the_output_whole(tmp_path):
    import resource

    np.savetxt(tmp_path / "a.txt", LABELS[0], "%d")
    (tmp_path / "out.json").write_text("kept")
    arguments = "score", "a.txt", "--truth", "a.txt", "--shuffles", 9000, "--backend", "numpy"
    more = "--checkpoint", "state", "-o", "out.json"
    process = command(
        *arguments,
        *more,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000)),
    )
    assert "Cannot use the checkpoint" in process.communicate()[1]
    assert (tmp_path / "out.json").read_text() == "kept"
    resumed = command(*arguments, "--checkpoint", "state", cwd=tmp_path)
    assert resumed.communicate() == command(*arguments, cwd=tmp_path).communicate()
    assert resumed.returncode == 0
