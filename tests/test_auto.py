"""The back end "auto" uses a GPU where that helps, never waits for one, and never fails for one."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import gpu_dfrb as dfrb
from dfrb_kernels.problem import Sampler
from gpu_dfrb import backends
from gpu_dfrb.engine import choosing, sharing
from gpu_dfrb.engine.chunks import Chunks
from running_support import posix
from workloads import embeddings, scores, zipf_labels, zipf_pair

pytestmark = pytest.mark.auto_may_take_the_gpu
LABELS, POINTS = zipf_pair(2000, 6, 5), embeddings(2000, 3)
IS_WORTH_A_GPU = choosing.outlasts_gpu_start
JOBS = {"labels": {}, "matrix": {"X": POINTS, "measures": "rmse", "n_shuffles": 40}}


@given(st.lists(st.integers(0, 40), max_size=30), st.integers(1, 50), st.integers(1, 3))
def test_each_shuffle_is_handed_out_once(moves, batch, n_samplers):
    """A 0 is a thread's turn. Any other number starts the GPU on so many, or ends its call."""
    chunks, found = Chunks([Sampler(None, batch)] * n_samplers, range(5, 105), 2), []
    drawing = None
    for move in [*moves, *[0] * 400]:
        if not move and (chunk := chunks.take()):
            assert chunk.rows is None or list(chunk.rows) == list(chunk.shuffles)
            found += [(chunk.sampler, shuffle) for shuffle in chunk.shuffles]
        elif move and drawing:
            chunks.deliver(*drawing)
            drawing = None
        elif move and (left := chunks.far_end()):
            drawing = left.sampler, np.array(left.shuffles[-move:])
    assert sorted(found) == [(n, shuffle) for n in range(n_samplers) for shuffle in range(5, 105)]


@pytest.fixture
def long_jobs(gpu, monkeypatch):
    """Every job counts as long enough for a GPU."""
    backends.load("cpu")
    backends.load("cuda")
    choosing.pass_over_gpu.cache_clear()
    monkeypatch.setattr(choosing, "_resting_until", 0.0)
    monkeypatch.setattr(choosing, "outlasts_gpu_start", lambda seconds: seconds > 0)
    yield
    for thread in threading.enumerate():
        if thread.name == sharing.THREAD_NAME:
            thread.join()


@pytest.fixture
def fast_card(long_jobs, monkeypatch):
    """The CPU's threads stand still until the GPU has done all that it will."""
    take = Chunks.take

    def take_late(chunks):
        while not chunks.n_waiting and any(
            thread.name == sharing.THREAD_NAME for thread in threading.enumerate()
        ):
            threading.Event().wait(0.001)
        return take(chunks)

    monkeypatch.setattr(Chunks, "take", take_late)
    monkeypatch.setattr(sharing, "_MOST_SLOW_CALLS", -1)
    monkeypatch.setattr(choosing, "outpaces_cpu", lambda gpu, n_threads: True)


def assert_as_on_the_cpu(job, used):
    found = dfrb.evaluate(*LABELS, **job)
    assert found.run.backend in used
    rounding = 1e-12 if "X" in job else 0
    for one, expected in zip(found.values(), scores(*LABELS, backend="cpu", **job), strict=True):
        assert one.null_distribution == approx(expected[1:], rel=rounding, abs=0)


@pytest.mark.parametrize(
    "job", [{}, {"method": "shuffle", "n_shuffles": 50}, {"qrels": {"t": [1, 5, 9]}}]
)
def test_a_fast_card_takes_the_work_and_compiles_no_other_kernels(fast_card, gpu, job):
    assert_as_on_the_cpu(job, ["cpu+cuda"])
    n_drawn = sum(shape[0] for kind, shape in gpu.transfers if kind == "download")
    assert n_drawn >= job.get("n_shuffles", 1000)
    assert len(set(gpu.launches)) == (4 if "qrels" in job else 2)


def test_a_fast_card_takes_a_matrix_whole(fast_card):
    assert_as_on_the_cpu(JOBS["matrix"], ["cuda"])


def test_a_batch_and_a_checkpoint_are_shared_too(fast_card, tmp_path):
    batch = {k: zipf_labels(2000, k, k) for k in range(2, 9)}
    expected = dfrb.evaluate_many(LABELS[0], batch, n_shuffles=99, backend="cpu").to_dict()
    for options in ({}, {"checkpoint": tmp_path / "state"}):
        found = dfrb.evaluate_many(LABELS[0], batch, n_shuffles=99, **options).to_dict()
        assert found["results"] == expected["results"] and found["run"]["backend"] == "cpu+cuda"


def test_a_card_that_hangs_is_not_waited_for(long_jobs, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("dfrb_kernels.cuda.device.Device.launch", lambda *_: released.wait())
    try:
        assert_as_on_the_cpu({"n_shuffles": 100_000}, ["cpu"])
    finally:
        released.set()


def test_a_slow_card_gets_no_matrix(long_jobs, machine, caplog):
    assert_as_on_the_cpu(JOBS["matrix"], ["cpu"])
    assert "the GPU is slower" in caplog.text


def test_a_card_that_stays_slow_is_rested(fast_card, monkeypatch, caplog):
    monkeypatch.setattr(sharing, "_MOST_SLOW_CALLS", 3)
    monkeypatch.setattr(sharing, "_QUICK_SECONDS", 0.0)
    monkeypatch.setattr(sharing, "_FIRST_REACH", 1e-6)
    assert_as_on_the_cpu({}, ["cpu+cuda"])
    assert "the GPU is slower" in caplog.text and not IS_WORTH_A_GPU(1e6)
    monkeypatch.setattr(choosing, "_resting_until", 0.0)
    assert IS_WORTH_A_GPU(1e6)


@pytest.mark.parametrize("job", JOBS)
def test_a_wrong_card_is_passed_over(fast_card, monkeypatch, caplog, job):
    from gpu_dfrb.engine import starting

    starting._require_right_answers.cache_clear()
    monkeypatch.setattr(
        "dfrb_kernels.cuda.device.Device.download", lambda _, array: array.get() + 1
    )
    assert_as_on_the_cpu(JOBS[job], ["cpu"])
    assert "Going on with the CPU" in caplog.text


@pytest.mark.parametrize("job", JOBS)
def test_a_card_that_fills_up(fast_card, machine, monkeypatch, caplog, job):
    from dfrb_kernels.cuda.device import Device
    from gpu_dfrb.engine import starting

    starting._require_right_answers(True)
    download = Device.download

    def fill_up(device, array):
        found = download(device, array)
        monkeypatch.setattr(machine, "memory", 1)
        device._pool.close()
        return found

    monkeypatch.setattr(Device, "download", fill_up)
    assert_as_on_the_cpu({"n_shuffles": 20_000} | JOBS[job], ["cpu+cuda"])
    assert "Going on with the CPU: the GPU's memory is" in caplog.text
    with pytest.raises(dfrb.BackendError, match="the GPU's memory is full"):
        dfrb.evaluate(*LABELS, backend="cuda", **JOBS[job])


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [("capability", (6, 1), "capability 6.1, and this CUDA toolkit needs"), ("memory", 0, "full")],
)
def test_a_card_that_cannot_start(
    fast_card, machine, monkeypatch, caplog, job, field, value, cause
):
    from dfrb_kernels.cuda import device

    monkeypatch.setattr(machine, field, value)
    monkeypatch.setattr(device, "properties_of", device.properties_of.__wrapped__)
    monkeypatch.setattr(device, "_try_out", device._try_out.__wrapped__)
    assert_as_on_the_cpu(JOBS[job], ["cpu"])
    assert cause in caplog.text
    with pytest.raises(dfrb.BackendError, match=cause):
        dfrb.evaluate(*LABELS, backend="cuda")


def in_a_child(job):
    assert_as_on_the_cpu(JOBS[job], ["cpu"])
    with pytest.raises(dfrb.BackendError, match="forked after using it"):
        dfrb.evaluate(*LABELS, backend="cuda")
    return os.getpid(), choosing.pass_over_gpu.cache_info().currsize


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("job", JOBS)
def test_after_a_fork(fast_card, job):
    dfrb.evaluate(*LABELS, backend="cuda", n_shuffles=2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        child, n_warnings = pool.submit(in_a_child, job).result(120)
    assert child != os.getpid() and n_warnings == 1


def test_no_card_is_no_news(fast_card, monkeypatch, caplog):
    monkeypatch.setattr(backends, "gpu_absence", lambda: "there is none")
    for job in JOBS.values():
        assert_as_on_the_cpu(job, ["cpu"])
    assert "CPU:" not in caplog.text


@pytest.mark.parametrize("job", [{}, {"X": POINTS}], ids=JOBS)
def test_short_work_never_asks_for_a_card(monkeypatch, job):
    asked = []
    monkeypatch.setattr(choosing, "load_gpu", lambda *given: asked.append(given))
    monkeypatch.setattr("gpu_dfrb.engine.starting.GpuHelper", asked.append)
    monkeypatch.setattr(choosing, "_resting_until", 0.0)
    assert dfrb.evaluate(*LABELS, n_shuffles=50, **job).run.backend in ("numpy", "cpu")
    assert asked == []


def test_the_next_clusterings_are_counted_while_a_card_draws(gpu, monkeypatch):
    from dfrb_kernels.cuda.device import Device

    last_is_fetched, launch = threading.Event(), Device.launch

    class Batch(dict):
        def __getitem__(self, name):
            if name == 7:
                last_is_fetched.set()
            return super().__getitem__(name)

    def launch_later(*arguments):
        assert last_is_fetched.wait(30)
        launch(*arguments)

    monkeypatch.setattr(Device, "launch", launch_later)
    monkeypatch.setattr("gpu_dfrb.engine.run._MOST_WAITING", 4)
    batch = Batch({n: zipf_labels(2000, 4 + n, n) for n in range(8)})
    found = dfrb.evaluate_many(LABELS[0], batch, n_shuffles=9, backend="cuda").to_dict()
    expected = dfrb.evaluate_many(LABELS[0], batch, n_shuffles=9, backend="cpu").to_dict()
    assert found["results"] == expected["results"]


def test_labels_beside_a_matrix_are_checked_too(fast_card, monkeypatch, caplog):
    from dfrb_kernels.cuda.label_host import LabelHost
    from gpu_dfrb.engine import starting

    starting._require_right_answers.cache_clear()
    reduce = LabelHost._reduce
    monkeypatch.setattr(LabelHost, "_reduce", lambda *given: reduce(*given) // 2)
    assert_as_on_the_cpu(JOBS["matrix"] | {"measures": ["purity", "rmse"]}, ["cpu"])
    assert "differ from NumPy's" in caplog.text


def test_a_card_that_goes_wrong_in_large_launches(fast_card, monkeypatch, caplog):
    def download(_, array):
        return array.get() + (len(array) > 100)

    monkeypatch.setattr("dfrb_kernels.cuda.device.Device.download", download)
    monkeypatch.setattr(sharing, "_FIRST_REACH", 1e-6)
    monkeypatch.setattr(sharing, "_QUICK_SECONDS", 1e6)
    assert_as_on_the_cpu({}, ["cpu+cuda"])
    assert "differ from the CPU's" in caplog.text


def test_the_callers_card_helps(fast_card, gpu, machine, monkeypatch):
    from dfrb_kernels.cuda.device import Device

    launch, cards = Device.launch, set()

    def listed_launch(device, *arguments):
        cards.add(device.number)
        launch(device, *arguments)

    monkeypatch.setattr(Device, "launch", listed_launch)
    with gpu.xp.cuda.Device(1):
        assert_as_on_the_cpu({}, ["cpu+cuda"])
    assert cards == {1}


def test_labels_on_a_full_card(gpu, machine, monkeypatch):
    on_card = [gpu.xp.asarray(labels) for labels in LABELS]
    monkeypatch.setattr(machine, "memory", machine.used(0) + 1000)
    assert np.array_equal(scores(*on_card), scores(*LABELS))


def test_a_batch_that_fails_does_not_wait_for_the_card(gpu, monkeypatch):
    is_drawing, released = threading.Event(), threading.Event()

    class Batch(dict):
        def __getitem__(self, name):
            if name == 7 and is_drawing.wait(30):
                raise KeyboardInterrupt
            return super().__getitem__(name)

    def hang(*_):
        is_drawing.set()
        released.wait(30)
        is_drawing.clear()
        raise RuntimeError

    monkeypatch.setattr("dfrb_kernels.cuda.device.Device.launch", hang)
    monkeypatch.setattr("gpu_dfrb.engine.run._MOST_WAITING", 4)
    batch = Batch({n: zipf_labels(2000, 4 + n, n) for n in range(8)})
    with pytest.raises(KeyboardInterrupt):
        dfrb.evaluate_many(LABELS[0], batch, n_shuffles=9, backend="cuda")
    assert is_drawing.is_set()
    released.set()
