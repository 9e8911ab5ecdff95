"""The emulator catches what it is there to catch, and counts what ran."""

from types import FunctionType

import numpy as np
import pytest

import gpu_dfrb as dfrb
from gpu_dfrb import backends
from workloads import term_counts, zipf_pair

cuda = pytest.importorskip("numba.cuda")


@pytest.fixture
def launch(machine):
    """Run a function as a kernel of 256 threads a block, on 1,024 numbers. Returns its counts."""

    def run(function, n_blocks=1):
        backend = backends.load("cuda")
        with backend.selected():
            backend.device.launch(cuda.jit(function), n_blocks, backend.xp.zeros(1024, np.int32))
        return machine.launches[-1].counts

    return run


def plain_sum(out):
    out[0] += 1


def sum_across_blocks(out):
    """A barrier orders nothing between blocks."""
    cuda.syncthreads()
    out[cuda.threadIdx.x] += 1


def neighbour_with_no_barrier(out):
    shared = cuda.shared.array(256, np.int32)
    shared[cuda.threadIdx.x] = 1
    cuda.syncthreads()
    shared[cuda.threadIdx.x] = cuda.threadIdx.x
    out[cuda.threadIdx.x] = shared[cuda.threadIdx.x ^ 1]


def read_beside_an_atomic(out):
    cuda.atomic.add(out, 0, 1)
    out[1 + cuda.threadIdx.x] = out[0]


def one_past_the_end(out):
    out[4 * cuda.threadIdx.x + 4] = 1


def never_written(out):
    shared = cuda.shared.array(257, np.int32)
    shared[cuda.threadIdx.x] = 1
    cuda.syncthreads()
    out[cuda.threadIdx.x] = shared[cuda.threadIdx.x + 1]


@pytest.mark.parametrize(
    ("function", "n_blocks", "fault"),
    [
        (plain_sum, 1, "race in global memory"),
        (sum_across_blocks, 2, "race in global memory"),
        (neighbour_with_no_barrier, 1, "race in shared memory"),
        (read_beside_an_atomic, 1, "race in global memory"),
        (one_past_the_end, 1, "out of bounds"),
        (never_written, 1, "never written"),
    ],
)
def test_planted_faults(launch, machine, function, n_blocks, fault):
    with pytest.raises(AssertionError, match=fault):
        launch(function, n_blocks)
    machine.faults.clear()


def test_one_block_of_the_same_kernel_is_sound(launch):
    assert launch(sum_across_blocks)["stores"] == 8


def planted(kernel, **replacements):
    """One of the product's kernels, with other values for some of its global names."""
    body = kernel.py_func
    return cuda.jit(FunctionType(body.__code__, body.__globals__ | replacements))


def test_an_atomic_add_made_plain_in_the_product(machine, monkeypatch):
    from dfrb_kernels.cuda import tables

    @cuda.jit(device=True)
    def publish(own, totals, task):
        totals[task, 0] += own[0]

    monkeypatch.setattr(tables, "fold_clusters", planted(tables.fold_clusters, _publish=publish))
    with pytest.raises(AssertionError, match="race in global memory"):
        dfrb.evaluate(*zipf_pair(500, 9, 7), n_shuffles=2, backend="cuda")
    machine.faults.clear()


def test_a_barrier_removed_from_the_product(machine, monkeypatch):
    from dfrb_kernels.cuda import weighing

    @cuda.jit(device=True)
    def over_team(parts, own, team):
        parts[cuda.threadIdx.x] = own
        return own, parts[cuda.threadIdx.x ^ 1]

    monkeypatch.setattr(weighing, "weigh_rows", planted(weighing.weigh_rows, _over_team=over_team))
    with pytest.raises(AssertionError, match="shared memory"):
        dfrb.weight(term_counts(9, 500, 90), "l:idf:l2", backend="cuda")
    machine.faults.clear()


def test_counts(launch):
    def together(out):
        out[cuda.threadIdx.x] += 1

    def apart(out):
        out[4 * cuda.threadIdx.x] += 1

    def one_lane(out):
        total = 1.0
        for _ in range(1000 if cuda.laneid == 0 else 0):
            total = total / 3 + 1
        out[cuda.threadIdx.x] = total

    assert [launch(one)["load_sectors"] for one in (together, apart)] == [8 * 4, 8 * 16]
    counts = launch(one_lane)
    assert counts["float64"] == pytest.approx(8 * 1000 * (8 + 1), rel=0.01)
    assert counts["lanes"] / counts["instructions"] < 1.5
    assert counts["longest_block"] == counts["instructions"]
