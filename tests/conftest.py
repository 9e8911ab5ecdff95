import sys
from pathlib import Path

import pytest
from hypothesis import settings

from gpu_dfrb import backends
from gpu_dfrb.cli.main import main
from gpu_dfrb.engine import choosing

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    # It compiles whatever the other tests launched.
    items.sort(key=lambda item: item.path.name == "test_cuda_compiles.py")


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent")
    return DATA


@pytest.fixture
def gpu(monkeypatch):
    """Make the back end "cuda" run its real host code and kernels in the simulator."""
    if sys.platform == "darwin":
        pytest.skip("CUDA's packages do not exist for macOS")
    from dfrb_kernels.cuda import device
    from simulated_gpu import SimulatedDevice

    monkeypatch.setattr(device, "Device", SimulatedDevice)
    monkeypatch.setattr(backends, "_gpu_obstacle", lambda number: None)
    monkeypatch.setattr(choosing, "_cuda_is_sound", lambda: False)
    SimulatedDevice.transfers.clear()
    return SimulatedDevice


@pytest.fixture(params=["numpy", "cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder. Returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
