import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import emulator
from gpu_dfrb.cli.main import main
from running_support import all_kernels

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

_IS_REAL = not os.environ.get("DFRB_EMULATE") and emulator.has_real_card()
NO_CARD = None if _IS_REAL else emulator.obstacle()
MACHINE = None if _IS_REAL or NO_CARD else emulator.install()
SIGNATURES = set()
"""Of every launch so far."""


def pytest_collection_modifyitems(items):
    # It compiles whatever the other tests launched.
    items.sort(key=lambda item: item.path.name == "test_cuda_compiles.py")


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent")
    return DATA


@pytest.fixture(autouse=True)
def _auto_keeps_to_the_host(request, monkeypatch):
    if "auto_may_take_the_gpu" not in request.keywords:
        monkeypatch.setattr("gpu_dfrb.engine.choosing.outlasts_gpu_start", lambda seconds: False)


@pytest.fixture
def gpu(monkeypatch):
    """A real card if there is one, and else the emulator. It lists transfers and launches."""
    if NO_CARD:
        (pytest.fail if os.environ.get("DFRB_REQUIRE_CARD") else pytest.skip)(NO_CARD)
    import cupy

    from dfrb_kernels.cuda.device import Device

    own_kernels = all_kernels()
    card = SimpleNamespace(xp=cupy, transfers=[], launches=[], signatures=SIGNATURES)
    upload, download, launch = Device.upload, Device.download, Device.launch

    def listed_upload(device, array):
        if not isinstance(array, cupy.ndarray):
            card.transfers.append(("upload", array.shape))
        return upload(device, array)

    def listed_download(device, array):
        card.transfers.append(("download", array.shape))
        return download(device, array)

    def listed_launch(device, kernel, n_blocks, *arguments):
        card.launches.append(kernel)
        if kernel in own_kernels:
            SIGNATURES.add((kernel, tuple(map(kernel.typeof_pyval, arguments))))
        launch(device, kernel, n_blocks, *arguments)

    monkeypatch.setattr(Device, "upload", listed_upload)
    monkeypatch.setattr(Device, "download", listed_download)
    monkeypatch.setattr(Device, "launch", listed_launch)
    yield card
    if MACHINE:
        faults, MACHINE.faults[:], MACHINE.launches[:] = list(MACHINE.faults), [], []
        assert faults == []


@pytest.fixture
def machine(gpu):
    """The emulated cards, for what only they can show."""
    if MACHINE is None:
        pytest.skip("a real card is in use, and this needs the emulator")
    return MACHINE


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
