"""Clusterings that share kernel calls get exactly what each would get alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpu_dfrb as dfrb
from dfrb_kernels.reference import NumpyBackend
from gpu_dfrb.engine.selfcheck import measures_of
from workloads import zipf_labels

TRUTH = zipf_labels(90, 5, 0)
BATCH = {k: zipf_labels(90, k, k) for k in (8, 1, 13, 9, 90, 15, 2, 11)}
BATCH["renamed"] = 20 - BATCH[9]
TAGS = [[label, (label + n) % 5][: 1 + n % 2] for n, label in enumerate(TRUTH.tolist())]


def assert_as_alone(truth, batch, backend, **options):
    together = dfrb.evaluate_many(truth, batch, backend=backend, **options)
    options.pop("executor", None)
    for name, labels in batch.items():
        for measure, alone in dfrb.evaluate(truth, labels, backend="numpy", **options).items():
            found = together[name][measure]
            assert found.to_dict() == alone.to_dict(), (name, measure)
            np.testing.assert_array_equal(found.null_distribution, alone.null_distribution)


@pytest.mark.parametrize("method", ["table", "shuffle"])
def test_every_measure(backend, method):
    measures = measures_of("labels", "ami")
    assert_as_alone(TRUTH, BATCH, backend, measures=measures, method=method, n_shuffles=3)


def test_several_labels_an_item(backend):
    measures = [name for name, one in dfrb.MEASURES.items() if one.several_labels]
    assert_as_alone(TAGS, BATCH, backend, measures=measures, n_shuffles=3)


@pytest.mark.parametrize(
    "options",
    [
        {"n_shuffles": 70, "measures": ["ami", "accuracy", "inex_f1"]},
        {"n_shuffles": 50, "tolerance": 1e-3, "max_shuffles": 2500},
        {"method": "exact"},
        {"noise": 3, "unassigned": "drop", "n_shuffles": 40},
        {"strata": np.arange(90) % 2, "n_shuffles": 40},
        {"n_shuffles": 9, "memory_limit": 2000},
    ],
)
def test_other_options(options, monkeypatch):
    monkeypatch.setattr("gpu_dfrb.engine.run._MOST_WAITING", 4)
    assert_as_alone(TRUTH, BATCH, "numpy" if "method" in options else "cpu", **options)


def test_on_workers():
    with ThreadPoolExecutor(2) as pool:
        assert_as_alone(TRUTH, BATCH, "cpu", n_shuffles=100, executor=pool)


def test_a_mapping_may_reuse_its_buffer():
    class Reusing(dict):
        buffer = np.empty(90, int)

        def __getitem__(self, name):
            self.buffer[:] = super().__getitem__(name)
            return self.buffer

    found = dfrb.evaluate_many(TRUTH, Reusing(BATCH), backend="cpu")
    assert found.to_dict() == dfrb.evaluate_many(TRUTH, BATCH, backend="cpu").to_dict()


MANY = {n: np.random.default_rng(n).integers(9 + n % 4, size=90) for n in range(20)}


@pytest.mark.parametrize("name", ["table_statistics", "table_sampler"])
def test_calls_are_shared(name, monkeypatch):
    calls, method = [], getattr(NumpyBackend, name)
    monkeypatch.setattr(NumpyBackend, name, lambda *given: calls.append(1) or method(*given))
    dfrb.evaluate_many(TRUTH, MANY, n_shuffles=32, method="table", backend="numpy")
    assert 1 <= len(calls) <= 4


@pytest.mark.parametrize("method", ["table", "shuffle"])
def test_launches_are_shared(gpu, method):
    dfrb.evaluate_many(TRUTH, MANY, n_shuffles=1, method=method, backend="cuda")
    assert 1 <= sum(kind == "download" for kind, _ in gpu.transfers) <= 2
