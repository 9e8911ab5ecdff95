"""Memory, workers, checkpoints, and living with the rest of a process."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import tracemalloc
import weakref
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import dfrb_kernels
import gpu_dfrb as dfrb
from dfrb_kernels.problem import Sampler
from gpu_dfrb.running import local, remote, threads
from gpu_dfrb.selfcheck import measures_of, scores
from workloads import embeddings, term_counts, zipf_labels, zipf_pair

LABELS = zipf_pair(400, 9, 7)
EVERYTHING = {
    "X": term_counts(400, 50, 6),
    "weighting": "l:idf:l2",
    "qrels": {"t": [1, 5, 9]},
    "n_shuffles": 500,
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_tables_take_little_memory_beside_the_input():
    truth, clusters = zipf_pair(4 * 10**6, 100, 30)
    assert (
        peak_bytes(lambda: dfrb.evaluate(truth, clusters, n_shuffles=64, backend="cpu"))
        < truth.nbytes / 8
    )


def test_a_batch_holds_one_clustering_at_a_time_and_prepares_the_truth_once(monkeypatch):
    from gpu_dfrb.families import labelled

    alive, prepared, prepare = [], [], labelled.item_classes
    monkeypatch.setattr(
        labelled, "item_classes", lambda *given: prepared.append(1) or prepare(*given)
    )

    class OnDemand(Mapping):
        def __getitem__(self, k):
            assert sum(earlier() is not None for earlier in alive) <= 1
            alive.append(weakref.ref(labels := zipf_labels(400, k, k)))
            return labels

        def __iter__(self):
            return iter(range(2, 12))

        def __len__(self):
            return 10

    assert (
        len(dfrb.evaluate_many(LABELS[0], OnDemand(), method="shuffle", n_shuffles=3))
        == len(alive)
        == 10
    )
    assert len(prepared) == 1


@pytest.mark.parametrize(
    "matrix", [embeddings(40, 9), term_counts(40, 30, 9)], ids=["dense", "sparse"]
)
def test_a_matrix_larger_than_the_device_streams_through_it(gpu, monkeypatch, matrix):
    monkeypatch.setattr("dfrb_kernels.cuda.CudaBackend.strip_columns", 4)
    options = {
        "X": abs(matrix),
        "weighting": "l:smooth_idf:l2",
        "measures": measures_of("matrix"),
        "n_shuffles": 2,
    }
    found = scores(None, np.arange(40) % 3, backend="cuda", memory_limit=6000, **options)
    assert max(np.prod(shape) for _, shape in gpu.transfers) < matrix.size / 2
    assert found == approx(scores(None, np.arange(40) % 3, backend="numpy", **options), rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"method": "table"}, {"method": "shuffle"}, {"X": embeddings(40, 30), "measures": "rmse"}],
)
def test_running_out_of_device_memory_shrinks_the_work(gpu, monkeypatch, options):
    from simulated_gpu import ArrayModule

    failures = []

    def scarce(allocate):
        def limited(*arguments):
            if (array := allocate(*arguments)).size > 400:
                failures.append(array.size)
                raise MemoryError
            return array

        return limited

    monkeypatch.setattr(gpu, "upload", scarce(gpu.upload))
    monkeypatch.setattr(ArrayModule, "zeros", staticmethod(scarce(gpu.xp.zeros)), raising=False)
    found = scores(*zipf_pair(40, 4, 3), n_shuffles=60, backend="cuda", **options)
    assert failures and found == approx(
        scores(*zipf_pair(40, 4, 3), n_shuffles=60, backend="numpy", **options), rel=1e-12
    )


def test_memory_that_never_suffices_is_an_error():
    def run(first, count):
        raise MemoryError

    with pytest.raises(MemoryError):
        threads.run_chunks(Sampler(run, 64), range(640), lambda *_: None, 2)


@pytest.fixture(scope="module")
def expected():
    return scores(*LABELS, **EVERYTHING)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_executors(expected, processes):
    with ThreadPoolExecutor(3) as pool:
        for executor in (pool, processes):
            assert scores(*LABELS, executor=executor, **EVERYTHING) == approx(expected, rel=1e-12)


def test_tasks_carry_no_data(processes, monkeypatch):
    import pickle

    sizes, submit, pickled, dumps = [], processes.submit, [], remote.cloudpickle.dumps
    monkeypatch.setattr(
        processes, "submit", lambda *task: sizes.append(len(pickle.dumps(task))) or submit(*task)
    )
    monkeypatch.setattr(
        remote.cloudpickle, "dumps", lambda data: pickled.append(dumps(data)) or pickled[-1]
    )
    batch = {k: zipf_labels(20_000, k, 0) for k in (3, 4, 5)}
    dfrb.evaluate_many(
        None, batch, X=embeddings(20_000, 4), measures="rmse", n_shuffles=200, executor=processes
    )
    assert len(sizes) > 9 and max(sizes) < 2000 and sum(len(data) > 20_000 for data in pickled) == 1


def test_workers_that_share_no_disk_are_sent_the_data(expected, monkeypatch):
    monkeypatch.setattr(remote.RemoteRunner, "_handle", lambda self, parcel: Path("absent"))
    with ThreadPoolExecutor(2) as pool:
        assert scores(*LABELS, executor=pool, **EVERYTHING) == approx(expected, rel=1e-12)


@posix
def test_a_dask_cluster_survives_a_killed_worker(expected, cli, tmp_path):
    from distributed import Client, LocalCluster

    driver, mark = os.getpid(), tmp_path / "killed"

    def fatal_once(tables):
        if os.getpid() != driver and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return (tables**2).sum(axis=(1, 2))

    mine = dfrb.custom_measure(fatal_once, greater_is_better=True, takes="tables")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        assert scores(*LABELS, executor=client, **EVERYTHING) == approx(expected, rel=1e-12)
        assert (
            scores(*LABELS, measures=mine, executor=client) == scores(*LABELS, measures=mine)
        ).all()
        assert mark.exists()
        np.savetxt("a.txt", LABELS[0], "%d")
        command = "score", "a.txt", "--truth", "a.txt", "--backend", "numpy"
        assert cli(*command, "--scheduler", cluster.scheduler_address)[1] == cli(*command)[1] != ""


@pytest.fixture
def drawn(monkeypatch):
    """The ranges that were really drawn. Setting ``drawn.stop`` interrupts after so many."""

    class Ranges(list):
        stop = None

    ranges, run = Ranges(), local.LocalRunner.run

    def counted(self, job, shuffles, store):
        if len(ranges) == ranges.stop:
            raise KeyboardInterrupt
        ranges.append(shuffles)
        run(self, job, shuffles, store)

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


def test_foreign_and_damaged_checkpoints_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "state"
    dfrb.evaluate(*LABELS, checkpoint=path)
    with monkeypatch.context() as patch:
        patch.setattr("gpu_dfrb.running.session.RANDOM_STREAM", 0)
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
    assert (
        "Cannot use the checkpoint" in process.communicate()[1]
        and (tmp_path / "out.json").read_text() == "kept"
    )
    assert (
        command(*arguments, *more[:2], cwd=tmp_path).communicate()
        == command(*arguments, cwd=tmp_path).communicate()
    )


def test_several_threads_may_call_at_once():
    def run(seed):
        return scores(
            *LABELS, seed=seed, backend="cpu", measures=["nmi", "cosine_silhouette"], **EVERYTHING
        )

    with ThreadPoolExecutor(4) as pool:
        assert np.array(list(pool.map(run, range(8)))) == approx(
            np.array(list(map(run, range(8)))), rel=1e-9
        )


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_go_on(expected):
    scores(*LABELS, backend="cpu", **EVERYTHING)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(scores, *LABELS, backend="cpu", **EVERYTHING).result(120) == approx(
            expected, rel=1e-9
        )


@pytest.mark.parametrize("n_threads", [1, 3, None])
def test_n_threads_is_honoured(monkeypatch, n_threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 5}, raising=False)
    used = set()

    def note(tables):
        used.add(threading.current_thread())
        time.sleep(0.002)
        return tables[:, 0, 0]

    mine = dfrb.custom_measure(note, greater_is_better=True, takes="tables")
    dfrb.evaluate(*LABELS, measures=mine, n_shuffles=400_000, backend="cpu", n_threads=n_threads)
    assert len(used - {threading.main_thread()}) == (n_threads or 2)


def test_the_cache_follows_edits_and_may_be_unwritable(tmp_path):
    copy = shutil.copytree(
        Path(dfrb_kernels.__file__).parent,
        tmp_path / "dfrb_kernels",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    code = "import gpu_dfrb as d; print(d.shuffles(range(30), n_shuffles=1, backend='cpu'))"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(**more):
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=tmp_path,
            env=environment | more,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout, "Compiling" in done.stderr

    first, compiled = run()
    assert compiled and run() == (first, False)
    helper = copy / "scalar" / "bijection.py"
    helper.write_text(helper.read_text().replace("0x85EBCA6B", "0x85EBCA6D"))
    edited, compiled = run()
    assert compiled and edited != first
    for package in ("cpu", "."):  # A file in the way stops even root from writing there.
        shutil.rmtree(copy / package / "__pycache__", ignore_errors=True)
        (copy / package / "__pycache__").touch()
    assert run(HOME=str(helper), XDG_CACHE_HOME=str(helper))[0] == edited
