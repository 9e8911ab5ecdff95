"""The CUDA back end's real host code and kernels, in the simulator."""

import numpy as np
import pytest

import gpu_check
import gpu_dfrb as dfrb
from dfrb_kernels.problem import Dealing, ItemClasses, Margins, batch_of
from dfrb_kernels.scalar.statistics import N_STATISTICS
from gpu_dfrb import backends
from workloads import zipf_pair, zipf_sizes

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize(("shape", "count"), [((9, 5), 1), ((9, 5), 7), ((3, 9), 3), ((5, 4), 19)])
def test_every_team_size_draws_the_same_tables(shape, count):
    margins = Margins(*(zipf_sizes(20_000, n) for n in shape))
    found, expected = (
        b.table_sampler(batch_of([margins], 7), 3).run(2, count)
        for b in map(backends.load, ("cuda", "numpy"))
    )
    assert (found == expected).all()


@pytest.mark.parametrize(
    ("cluster_sizes", "n_classes"),
    [
        ([17_000, 3, 2], 3),  # One cluster is cut into tiles.
        ([2600, 2100, 300, *[2] * 40], 5000),  # Rows of both kinds outgrow shared memory.
        ([70] * 45, 100),  # Full rows need several tiles.
    ],
)
def test_every_kind_of_tile(cluster_sizes, n_classes):
    margins = Margins(np.array(cluster_sizes), zipf_sizes(sum(cluster_sizes), n_classes))
    items = ItemClasses(np.repeat(np.arange(n_classes), margins.class_sizes))
    found, expected = (
        b.shuffle_sampler(batch_of([margins], 3), Dealing(margins.cluster_sizes, 3), items).run(
            2, 2
        )
        for b in map(backends.load, ("cuda", "numpy"))
    )
    assert (found == expected).all()


def test_classes_past_two_bytes(monkeypatch, gpu):
    """Too large to simulate, but its signature must be compiled."""
    monkeypatch.setattr(gpu, "simulates", False)
    ones = np.ones(70_000, np.int64)
    backends.load("cuda").shuffle_sampler(
        batch_of([Margins(ones, ones)]), Dealing(ones, 0), ItemClasses(np.arange(70_000))
    ).run(0, 1)
    assert any(
        "uint32" in str(signature[1]) for _, signature in gpu.launched if len(signature) == 8
    )


@pytest.mark.parametrize("method", ["shuffle", "table"])
def test_data_goes_up_once_and_only_statistics_come_back(gpu, monkeypatch, method):
    monkeypatch.setattr(gpu, "free_bytes", lambda self: 4000)
    options = {"method": method, "backend": "cuda"}
    dfrb.evaluate(*zipf_pair(50, 4, 3), n_shuffles=1, **options)
    n_uploads = sum(kind == "upload" for kind, _ in gpu.transfers)
    gpu.transfers.clear()
    found = dfrb.evaluate(*zipf_pair(50, 4, 3), n_shuffles=20, **options)
    downloads = [shape for kind, shape in gpu.transfers if kind == "download"]
    assert len(gpu.transfers) - len(downloads) == n_uploads
    assert len(downloads) > 3 and {shape[1:] for shape in downloads} == {(N_STATISTICS,)}
    expected = dfrb.evaluate(*zipf_pair(50, 4, 3), n_shuffles=20, method=method, backend="numpy")
    assert (found["nmi"].null_distribution == expected["nmi"].null_distribution).all()


def test_gpu_check_passes_and_reaches_every_kernel(capsys, gpu, monkeypatch):
    from simulated_gpu import SimulatedGpu, all_kernels

    before = set(gpu.launched)
    gpu.launched.clear()
    with monkeypatch.context() as patch:
        patch.setattr(gpu_check.selfcheck, "find_fault", lambda backend: None)
        patch.setattr(gpu_check.gpu, "Gpu", SimulatedGpu)
        assert gpu_check.main(["--shrink", "100000", "--repeats", "1"]) == 0
    reached = {kernel for kernel, _ in gpu.launched}
    gpu.launched.update(before)
    assert reached == all_kernels()
    output = capsys.readouterr().out
    assert "PASSED" in output and "CuPy `permutation`" in output


def test_gpu_check_tells_a_race_from_a_steady_fault():
    def answers(*values):
        remaining = list(values)
        return gpu_check.Check("", lambda backend: remaining.pop(0))

    assert gpu_check.verdict(answers(1, 1, 1), 2) is None
    assert gpu_check.verdict(answers(1, 2), 2) == "differs from the CPU"
    assert "race" in gpu_check.verdict(answers(1, 1, 2), 2)


def test_a_wrong_gpu_is_caught(gpu, monkeypatch, cli):
    monkeypatch.setattr(gpu, "simulates", False)
    status, out, _ = cli("doctor")
    assert status == 1 and "cuda   FAULTY: its drawn tables" in out
    monkeypatch.setattr(gpu_check.gpu, "Gpu", lambda: gpu)
    monkeypatch.setattr(gpu_check, "cases", lambda shrink: [])
    assert gpu_check.main([]) == 1
