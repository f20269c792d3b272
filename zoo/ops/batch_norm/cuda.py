"""The Triton kernels that turn moments into a batch norm's scale and shift, and their gradients."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.launch import laid_out, launch
from zoo.ops._triton.tiles import load, relu
from zoo.ops.batch_norm import Running
from zoo.ops.fusion import first_order

_LANES = 128


@triton.jit(do_not_specialize=["dim"])
def normalise(
    moments: tl.tensor, weight: tl.tensor, bias: tl.tensor, running_mean: tl.tensor, running_var: tl.tensor,
    scale_out: tl.tensor, shift_out: tl.tensor, saved: tl.tensor, momentum: tl.tensor, eps: tl.tensor, dim: tl.tensor,
    LANES: tl.constexpr,
) -> None:  # fmt: skip
    """``saved`` gets the mean, the inverse deviation, and the weight of a row in the statistics."""
    channel = tl.program_id(0) * LANES + tl.arange(0, LANES)
    live = channel < dim
    count = tl.load(moments + channel, live, other=0.0)
    enough, rows = count > 1, tl.where(count > 1, count, count + 2)
    exact_mean = tl.load(moments + dim + channel, live, other=0.0) / rows
    exact_var = tl.load(moments + 2 * dim + channel, live, other=0.0) / rows - exact_mean * exact_mean
    old_mean, old_var = load(running_mean + channel, live), load(running_var + channel, live)
    mean = tl.where(enough, exact_mean.to(tl.float32), old_mean)
    var = tl.where(enough, relu(exact_var.to(tl.float32)), old_var)
    unbiased = var * (rows / (rows - 1)).to(tl.float32)
    tl.store(running_mean + channel, (1 - momentum) * old_mean + momentum * mean, live & enough)
    tl.store(running_var + channel, (1 - momentum) * old_var + momentum * unbiased, live & enough)
    inverse = 1 / tl.sqrt(var + eps)
    scale = load(weight + channel, live) * inverse
    tl.store(scale_out + channel, scale, live)
    tl.store(shift_out + channel, load(bias + channel, live) - mean * scale, live)
    tl.store(saved + channel, mean, live)
    tl.store(saved + dim + channel, inverse, live)
    tl.store(saved + 2 * dim + channel, tl.where(enough, (1 / rows).to(tl.float32), 0.0), live)


@triton.jit(do_not_specialize=["dim"])
def normalise_backward(
    saved: tl.tensor, scale_out: tl.tensor, scale_grad: tl.tensor, shift_grad: tl.tensor,
    moments_grad: tl.tensor, weight_grad: tl.tensor, dim: tl.tensor, LANES: tl.constexpr,
) -> None:  # fmt: skip
    channel = tl.program_id(0) * LANES + tl.arange(0, LANES)
    live = channel < dim
    mean, inverse = load(saved + channel, live), load(saved + dim + channel, live)
    row_weight, scale = load(saved + 2 * dim + channel, live), load(scale_out + channel, live)
    from_shift = load(shift_grad + channel, live)
    through_scale = load(scale_grad + channel, live) - from_shift * mean
    var_grad = -0.5 * through_scale * scale * inverse * inverse
    total_grad = (-from_shift * scale - 2 * mean * var_grad) * row_weight
    tl.store(weight_grad + channel, through_scale * inverse, live)
    tl.store(moments_grad + channel, tl.zeros((LANES,), tl.float64), live)
    tl.store(moments_grad + dim + channel, total_grad.to(tl.float64), live)
    tl.store(moments_grad + 2 * dim + channel, (var_grad * row_weight).to(tl.float64), live)


class BatchAffine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, moments: Tensor, weight: Tensor, bias: Tensor, running: Running) -> Any:
        dim = len(weight)
        scale, shift, saved = weight.new_empty(dim), weight.new_empty(dim), weight.new_empty(3, dim)
        launch(
            normalise, (triton.cdiv(dim, _LANES),),
            laid_out(moments.double()), laid_out(weight), laid_out(bias), running.mean, running.var,
            scale, shift, saved, float(running.momentum), float(running.eps), dim,
            LANES=_LANES,
        )  # fmt: skip
        ctx.save_for_backward(saved, scale)
        return scale, shift

    @staticmethod
    @first_order
    def backward(ctx: Any, scale_grad: Tensor, shift_grad: Tensor) -> Any:
        saved, scale = ctx.saved_tensors
        moments_grad, weight_grad = torch.empty_like(saved, dtype=torch.float64), torch.empty_like(scale)
        launch(
            normalise_backward, (triton.cdiv(len(scale), _LANES),),
            saved, scale, laid_out(scale_grad), laid_out(shift_grad), moments_grad, weight_grad, len(scale),
            LANES=_LANES,
        )  # fmt: skip
        return moments_grad, weight_grad, shift_grad, None
