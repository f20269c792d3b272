import pytest
import torch
from torch import nn

from zoo.errors import ZooError
from zoo.training.failures import explaining_failures

MODEL = nn.Sequential(nn.Linear(2, 3), nn.Linear(4, 1))


def test_running_out_of_memory_gives_the_remedy():
    with pytest.raises(ZooError, match=r"out of memory. Try less"), explaining_failures(MODEL, "Try less"):
        torch.empty(2**60, dtype=torch.uint8)


def test_the_block_that_does_not_fit_is_named():
    with pytest.raises(ZooError, match=r"model.1 \(Linear.*1x3 and 4x1"), explaining_failures(MODEL, ""):
        MODEL(torch.ones(1, 2))


def test_a_fault_outside_the_model_is_left_as_it_is():
    with pytest.raises(RuntimeError), explaining_failures(MODEL, ""):
        torch.ones(2) @ torch.ones(3)
