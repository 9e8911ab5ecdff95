"""The CUDA back end's kernels against NumPy, on a real card or on the emulator."""

import numpy as np
import pytest
from scipy import sparse

import benchmarks.gpu
import gpu_check
import gpu_dfrb as dfrb
from dfrb_kernels.problem import Dealing, ItemClasses, Margins, batch_of
from dfrb_kernels.scalar.statistics import CELL_STATISTICS
from gpu_dfrb import backends
from gpu_dfrb.engine import selfcheck
from running_support import all_kernels
from workloads import inex, scores, zipf_pair, zipf_sizes

pytestmark = pytest.mark.usefixtures("gpu")


def assert_equal_rows(sampler_on, count):
    found = []
    for backend in map(backends.load, ("cuda", "numpy")):
        with backend.selected():
            found.append(sampler_on(backend).run(2, count))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("resident_threads", [1, 40, 10**5])
@pytest.mark.parametrize(
    ("shape", "count"), [((9, 5), 1), ((3, 9), 7), ((40, 33), 9), ((5, 4), 300)]
)
def test_every_team_size_draws_the_same_tables(shape, count, resident_threads):
    batch = batch_of([Margins(*(zipf_sizes(20_000, n) for n in shape))], 7)

    def sampler_on(backend):
        if backend.xp is not np:
            backend.device.resident_threads = resident_threads
        return backend.table_sampler(batch, 3)

    assert_equal_rows(sampler_on, count)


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
    given = batch_of([margins], 3), Dealing(margins.cluster_sizes, 3), items
    assert_equal_rows(lambda backend: backend.shuffle_sampler(*given), 2)


def test_classes_past_two_bytes():
    margins = Margins(np.full(7000, 10), np.ones(70_000, np.int64))
    given = (
        batch_of([margins], 3),
        Dealing(margins.cluster_sizes, 0),
        ItemClasses(np.arange(70_000)),
    )
    assert_equal_rows(lambda backend: backend.shuffle_sampler(*given), 1)


@pytest.mark.parametrize("method", ["shuffle", "table"])
def test_data_goes_up_once_and_only_statistics_come_back(gpu, method):
    options = {"method": method, "backend": "cuda", "memory_limit": 4000}
    dfrb.evaluate(*zipf_pair(50, 4, 3), n_shuffles=1, **options)
    n_uploads = sum(kind == "upload" for kind, _ in gpu.transfers)
    gpu.transfers.clear()
    found = dfrb.evaluate(*zipf_pair(50, 4, 3), n_shuffles=20, **options)
    downloads = [shape for kind, shape in gpu.transfers if kind == "download"]
    assert len(gpu.transfers) - len(downloads) == n_uploads
    assert len(downloads) > 3 and {shape[1:] for shape in downloads} == {(len(CELL_STATISTICS),)}
    expected = dfrb.evaluate(*zipf_pair(50, 4, 3), n_shuffles=20, method=method, backend="numpy")
    assert (found["nmi"].null_distribution == expected["nmi"].null_distribution).all()


def test_gpu_check_passes_and_reaches_every_kernel(capsys, gpu, monkeypatch):
    monkeypatch.setattr(gpu_check.selfcheck, "find_fault", lambda backend: None)
    assert gpu_check.main(["--shrink", "1000", "--repeats", "1", "--no-benchmarks"]) == 0
    assert set(gpu.launches) == all_kernels() and "PASSED" in capsys.readouterr().out


def test_the_self_check_reaches_every_kernel(gpu):
    assert selfcheck.find_fault("cuda") is None and set(gpu.launches) == all_kernels()


def test_the_benchmarks_run(monkeypatch):
    """Their peers run on the host here, as the emulator has no cuRAND or cuSPARSE."""
    monkeypatch.setattr(benchmarks.gpu.Gpu, "peer_modules", (np, sparse))
    monkeypatch.setattr(benchmarks.gpu.Gpu, "for_peer", lambda self, matrix: matrix)
    assert min(row.ours for row in benchmarks.gpu.rows(100_000)) > 0


def test_gpu_check_tells_a_race_from_a_steady_fault():
    def answers(*values):
        remaining = list(values)
        return gpu_check.Check("", lambda backend: remaining.pop(0))

    assert gpu_check.verdict(answers(1, 1, 1), 2) is None
    assert gpu_check.verdict(answers(1, 2), 2) == "differs from the CPU"
    assert "race" in gpu_check.verdict(answers(1, 1, 2), 2)


def test_a_wrong_gpu_is_caught(monkeypatch, cli):
    monkeypatch.setattr("dfrb_kernels.cuda.device.Device.launch", lambda *_: None)
    status, out, _ = cli("doctor")
    assert status == 1 and "cuda   FAULTY: its drawn tables" in out
    monkeypatch.setattr(gpu_check, "cases", lambda shrink: [])
    assert gpu_check.main([]) == 1


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((10**5, 10**4, 2), {"method": "table"}),
        ((10**5, 2000, 2), {"method": "table"}),
        ((10**5, 3, 10**4), {"method": "table"}),
        ((10**5, 90, 80), {"method": "table", "measures": "accuracy"}),
        ((10**4, 900, 800), {"method": "shuffle", "measures": "accuracy"}),
    ],
)
def test_work_for_few_threads_goes_to_the_host(gpu, shape, options):
    labels = zipf_pair(*shape)
    found = scores(*map(gpu.xp.asarray, labels), n_shuffles=40, backend="cuda", **options)
    assert (found == scores(*labels, n_shuffles=40, backend="cpu", **options)).all()
    assert gpu.launches == []


def test_a_table_takes_little_float64_and_few_registers(machine):
    from emulator.assembling import resources

    dfrb.evaluate(*inex()[1:], n_shuffles=256, backend="cuda")
    (launch,) = (one for one in machine.launches if one.kernel == "draw_tables")
    assert launch.counts["float64"] / 256 < 5500 and resources(launch.ptx).registers <= 80
