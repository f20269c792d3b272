"""Where the GPU's code can run: on a GPU, and on the CPU under Triton's interpreter."""

import os

import pytest
import torch

_interpreted = [
    pytest.mark.interpreted,
    pytest.mark.skipif(os.environ.get("TRITON_INTERPRET") != "1", reason="needs TRITON_INTERPRET=1"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:triton", "ignore::RuntimeWarning:triton"),
]
_gpu = pytest.param(torch.device("cuda", 0), marks=pytest.mark.gpu, id="gpu")

on_triton_devices = pytest.mark.parametrize(
    "device", [pytest.param(torch.device("cpu"), marks=_interpreted, id="interpreter"), _gpu]
)
on_both_devices = pytest.mark.parametrize(
    "device", [torch.device("cpu"), pytest.param(torch.device("cuda", 0), marks=pytest.mark.cuda)], ids=str
)
