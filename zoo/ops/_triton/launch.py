"""The one place where a Triton kernel starts."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


def launch(
    kernel: Any, grid: tuple[int, ...], *arguments: Any, warps: int = 4, stages: int = 1, **constants: int
) -> None:
    """Run ``kernel`` on the device of its first argument, which also stands in for each None, and is then not read."""
    given = [arguments[0] if argument is None else argument for argument in arguments]
    if "LONG" in kernel.arg_names:  # 64-bit offsets cost registers
        constants["LONG"] = any(isinstance(each, Tensor) and each.numel() >= 2**30 for each in given)
    with torch.cuda.device_of(arguments[0]):
        kernel[grid](*given, **constants, num_warps=warps, num_stages=stages)


def laid_out(tensor: Any) -> Any:
    """Make an input contiguous and aligned. Triton would compile another kernel for each pattern of alignments."""
    if tensor is None or (tensor.is_contiguous() and tensor.data_ptr() % 16 == 0):
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def lanes_for(width: int, most: int = 64) -> int:
    """How many channels a program takes at a time: a power of two that tensor cores accept, and that wastes few."""
    whole = max(16, 1 << (width - 1).bit_length())
    return min(whole, most if width <= most or width % most != most // 2 else most // 2)


class Tiling(NamedTuple):
    """A program's share of a product: ``rows`` by at most ``lanes``, in steps of at most ``depth``.

    Larger tiles spill registers, and Triton 2.2 aborts on some of them for Hopper.
    """

    rows: int = 32
    lanes: int = 64
    depth: int = 32
    warps: int = 4
    stages: int = 1

    def constants(self, inputs: int) -> dict[str, int]:
        return {"TILE": self.rows, "DEPTH": lanes_for(inputs, self.depth), "warps": self.warps, "stages": self.stages}


def total(parts: Tensor) -> Tensor:
    """Add up what each program has written. No kernel uses atomics, so every sum has a fixed order."""
    return parts[0] if len(parts) == 1 else parts.sum(0)
