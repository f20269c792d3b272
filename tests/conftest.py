import tempfile

import pytest
import torch

import zoo  # noqa: F401 (on current torch, it must come before dgl)


def pytest_configure(config):
    """Tests see neither the user's datasets and cache, nor the network."""
    cache, environment = tempfile.TemporaryDirectory(prefix="zoo-tests-"), pytest.MonkeyPatch()
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(environment.undo)
    environment.setenv("ZOO_CACHE", cache.name)
    environment.setenv("ZOO_OFFLINE", "1")
    environment.delenv("ZOO_DATA", raising=False)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
