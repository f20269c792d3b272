"""A linear map of the rows of a batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.fusion import Kernel
from zoo.ops.linear.cpu import Linear
from zoo.stack import autocast_dtype

# With fewer rows the call costs more than it saves, and more weights do not stay in the cache.
MIN_ROWS, MAX_WEIGHTS = 256, 256 * 128
_KERNEL = Kernel(("cpu",))


def linear(x: Tensor, weight: Tensor, bias: Tensor, *, relu: bool = False) -> Tensor:
    """``F.linear``, then ReLU if asked. Many narrow float32 rows on the CPU take a kernel, which is faster there."""
    narrow = x.shape[1:] == weight.shape[1:] and len(x) >= MIN_ROWS and weight.numel() <= MAX_WEIGHTS
    plain = weight.is_cpu and x.dtype == weight.dtype == torch.float32 and not autocast_dtype("cpu")
    if narrow and plain and bias is not None and _KERNEL.runs(None, x):
        return Linear.apply(x, weight, bias, relu)
    return F.linear(x, weight, bias).relu() if relu else F.linear(x, weight, bias)
