import os

import pytest
from strict_device import BoundedDevice, StrictDevice

from sortig import Engine
from sortig.compute.device.probe import usable_gpus

os.environ.setdefault("SORTIG_CHECK_BOUNDS", "1")

BACKENDS = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
BUDGET = 1 << 30


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not usable_gpus():
        pytest.skip("needs a GPU")


@pytest.fixture(params=BACKENDS)
def engine(request, tmp_path_factory):
    with Engine(request.param, threads=2, tmp_dir=tmp_path_factory.mktemp("engine")) as own:
        yield own


@pytest.fixture(params=BACKENDS)
def device(request):
    if request.param == "gpu":
        with Engine("gpu", threads=2).device(BUDGET) as gpu:
            yield gpu
    else:
        with StrictDevice(BUDGET, 2) as cpu:
            yield cpu


@pytest.fixture
def bounded_cpu(monkeypatch):
    """Jobs get a CPU that fails the test if a stage overspends."""
    monkeypatch.setattr(
        Engine, "_open_cpu", lambda own, wanted: BoundedDevice(wanted, own.threads, own.recorder)
    )
