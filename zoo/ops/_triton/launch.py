"""The one place where a Triton kernel starts."""

from typing import Any

import torch
from torch import Tensor


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Tensor | float, warps: int = 4, **constants: int) -> None:
    """Run ``kernel`` on the device of its first argument. Its loops are too short to gain from pipelining."""
    assert isinstance(arguments[0], Tensor)
    with torch.cuda.device_of(arguments[0]):
        kernel[grid](*arguments, **constants, num_warps=warps, num_stages=1)


def laid_out(tensor: Tensor) -> Tensor:
    """Make an input contiguous and aligned. Triton would compile another kernel for each pattern of alignments."""
    if tensor.is_contiguous() and tensor.data_ptr() % 16 == 0:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)
