import sys
import tempfile

import pytest
import torch

import zoo  # noqa: F401 (on current torch, it must come before dgl)
from zoo.ops import fusion


def pytest_configure(config):
    """Tests see neither the user's datasets and cache, nor the network."""
    cache, environment = tempfile.TemporaryDirectory(prefix="zoo-tests-"), pytest.MonkeyPatch()
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(environment.undo)
    environment.setenv("ZOO_CACHE", cache.name)
    environment.setenv("ZOO_OFFLINE", "1")
    environment.delenv("ZOO_DATA", raising=False)
    if is_simulated := "zoo.benchmark.simulated_gpu.card" in sys.modules:  # it has no kernels, and is to capture anyway
        environment.setattr("zoo.experiment.padding_pays", lambda device: True)
    config.is_simulated = is_simulated


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (item.config.is_simulated or not torch.cuda.is_available()):
        pytest.skip("needs a real GPU")
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU, or the simulated one")


@pytest.fixture(autouse=True)
def triton_on_the_cpu(request, monkeypatch):
    if request.node.get_closest_marker("interpreted"):
        monkeypatch.setitem(fusion.BACK_ENDS, "cpu", "cuda")
