"""A linear map of the rows of a batch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.dropout import Mask
from zoo.ops.fusion import Kernel, kernels_of
from zoo.ops.linear.rows import Rows
from zoo.stack import autocast_dtype

# With fewer rows the call costs more than it saves, and more weights do not stay in the cache.
MIN_ROWS, MAX_WEIGHTS = 256, 256 * 128
_KERNEL = Kernel(("cpu",))


def linear(x: Tensor, weight: Tensor, bias: Tensor, *, relu: bool = False) -> Tensor:
    """``F.linear``, then ReLU if asked. Many narrow float32 rows on the CPU take a kernel, which is faster there."""
    narrow = x.shape[1:] == weight.shape[1:] and len(x) >= MIN_ROWS and weight.numel() <= MAX_WEIGHTS
    plain = weight.is_cpu and x.dtype == weight.dtype == torch.float32 and not autocast_dtype("cpu")
    if narrow and plain and getattr(bias, "shape", 0) == weight.shape[:1] and _KERNEL.runs(None, x):
        return Linear.apply(x, weight, bias, relu, None)
    return F.linear(x, weight, bias).relu() if relu else F.linear(x, weight, bias)


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, mask: Mask | None) -> Tensor:
        out, ctx.mask = kernels_of("linear", x).project(Rows(x, mask=mask), weight, bias, relu=relu), mask
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> Any:
        (x, weight, rectified), needed = ctx.saved_tensors, ctx.needs_input_grad
        if torch.is_grad_enabled():  # for a second derivative
            grad = out_grad if rectified is None else out_grad * (rectified > 0)
            kept = ctx.mask.apply(torch.ones_like(x)) if ctx.mask else 1
            return grad @ weight * kept, grad.T @ (x * kept), grad.sum(0) if needed[2] else None, None, None
        rows, spared = Rows(x, mask=ctx.mask), None if needed[0] else x[:0]
        found = kernels_of("linear", x).project_backward(rows, weight, None, out_grad, rectified=rectified, into=spared)
        return found.values if needed[0] else None, found.weight, found.bias if needed[2] else None, None, None
