from functools import cache

import pytest
import torch

from zoo.ops._triton import trial


@pytest.fixture(autouse=True)
def poisoned_memory(monkeypatch):
    """A kernel that reads what none has written then gives NaN."""

    def poisoned(allocate):
        def call(*arguments, **options):
            tensor = allocate(*arguments, **options)
            return tensor.fill_(torch.nan) if tensor.is_floating_point() else tensor

        return call

    monkeypatch.setattr(torch.Tensor, "new_empty", poisoned(torch.Tensor.new_empty))
    monkeypatch.setattr(torch, "empty_like", poisoned(torch.empty_like))


@pytest.fixture(autouse=True)
def no_fallback(request, monkeypatch):
    """A kernel that failed its trial would leave the reference to be compared with itself."""
    if {"gpu", "interpreted"} & set(request.keywords):
        trial.passes.cache_clear()
        monkeypatch.setattr(trial, "_refuse", cache(pytest.fail))
