"""A linear map of the rows of a batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.cpu.linear import Linear
from zoo.stack import autocast_dtype

# With fewer rows the call costs more than it saves, and more weights do not stay in the cache.
MIN_ROWS, MAX_WEIGHTS = 256, 256 * 128


def linear(x: Tensor, weight: Tensor, bias: Tensor, *, relu: bool = False) -> Tensor:
    """``F.linear``, then ReLU if asked. Many narrow float32 rows on the CPU take a kernel, which is faster there."""
    plain = all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in (x, weight)) and not autocast_dtype("cpu")
    if plain and x.shape[1:] == weight.shape[1:] and len(x) >= MIN_ROWS and weight.numel() <= MAX_WEIGHTS:
        return Linear.apply(x, weight, bias, relu)
    return F.linear(x, weight, bias).relu() if relu else F.linear(x, weight, bias)
