"""Executors, Dask, threads and forks give the same results."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import gpu_dfrb as dfrb
from gpu_dfrb.engine import remote
from running_support import EVERYTHING, LABELS, posix
from workloads import embeddings, scores, zipf_labels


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
    task_sizes, parcel_sizes = [], []
    submit, dumps = processes.submit, remote.cloudpickle.dumps

    def measured_submit(*task):
        task_sizes.append(len(pickle.dumps(task)))
        return submit(*task)

    def measured_dumps(data):
        parcel = dumps(data)
        parcel_sizes.append(len(parcel))
        return parcel

    monkeypatch.setattr(processes, "submit", measured_submit)
    monkeypatch.setattr(remote.cloudpickle, "dumps", measured_dumps)
    batch = {k: zipf_labels(20_000, k, 0) for k in (3, 4, 5)}
    dfrb.evaluate_many(
        None, batch, X=embeddings(20_000, 4), measures="rmse", n_shuffles=200, executor=processes
    )
    assert len(task_sizes) > 9 and max(task_sizes) < 2000
    assert sum(size > 20_000 for size in parcel_sizes) == 1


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
        sent, submit = [], client.submit
        client.submit = lambda *parts, **more: sent.extend(parts[2:]) or submit(*parts, **more)
        assert scores(*LABELS, executor=client, **EVERYTHING) == approx(expected, rel=1e-12)
        assert set(sent) == {None}  # Each worker had the data already, so no task carried any.
        assert (
            scores(*LABELS, measures=mine, executor=client) == scores(*LABELS, measures=mine)
        ).all()
        assert mark.exists()
        np.savetxt("a.txt", LABELS[0], "%d")
        command = "score", "a.txt", "--truth", "a.txt", "--backend", "numpy"
        assert cli(*command, "--scheduler", cluster.scheduler_address)[1] == cli(*command)[1] != ""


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
