"""Batch normalisation as a scale and a shift, from the :func:`~zoo.ops.moments.moments` of the rows."""

from typing import NamedTuple

import torch
from torch import Tensor


class Running(NamedTuple):
    """The running statistics, which are updated in place, and their settings."""

    mean: Tensor
    var: Tensor
    momentum: float
    eps: float


def affine(mean: Tensor, var: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    scale = weight * (var + eps).rsqrt()
    return scale, bias - mean * scale


def batch_affine(moments: Tensor, weight: Tensor, bias: Tensor, running: Running) -> tuple[Tensor, Tensor]:
    """A single row has no variance, so it gets the running statistics."""
    count, total, squares = moments
    enough, count = count > 1, count.detach().clamp(min=2)
    mean = total / count
    var = (squares / count - mean * mean).clamp(min=0)
    mean = torch.where(enough, mean.to(weight.dtype), running.mean)
    var = torch.where(enough, var.to(weight.dtype), running.var)
    with torch.no_grad():
        running.mean.lerp_(mean, running.momentum)
        running.var.lerp_(var * torch.where(enough, count / (count - 1), 1).to(var.dtype), running.momentum)
    return affine(mean, var, weight, bias, running.eps)
