"""Batch normalisation as a scale and a shift, from moments that add up across tiles and processes."""

from importlib import import_module
from typing import NamedTuple

import torch
from torch import Tensor


class Running(NamedTuple):
    """The running statistics, which are updated in place, and their settings."""

    mean: Tensor
    var: Tensor
    momentum: float
    eps: float


def moments(rows: Tensor, real: Tensor | None = None) -> Tensor:
    """Return the count, the sum and the sum of squares of the ``real`` rows: ``(3, width)``, in float64.

    Example:
        >>> moments(torch.tensor([[1.0], [3.0]])).flatten().tolist()
        [2.0, 4.0, 10.0]
    """
    if real is None:
        real = torch.ones(len(rows), dtype=torch.bool, device=rows.device)
    rows = torch.where(real.unsqueeze(1), rows.double(), 0)
    return torch.stack([real.sum().double().expand(rows.shape[1]), rows.sum(0), rows.square().sum(0)])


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


def fused_batch_affine(moments: Tensor, weight: Tensor, bias: Tensor, running: Running) -> tuple[Tensor, Tensor]:
    """The same on a GPU, in two launches in place of more than fifty."""
    return import_module(f"{__name__}.cuda").BatchAffine.apply(moments, weight, bias, running)  # Triton may be missing


def trial(device: torch.device, rows: int = 5) -> None:
    """Raise unless the kernels' results, their gradients and the running statistics are the reference's."""
    generator, results = torch.Generator().manual_seed(0), []
    feat, given = torch.randn(rows, 70, generator=generator), torch.rand(6, 70, generator=generator) + 0.5
    for backend in fused_batch_affine, batch_affine:
        weight, bias, mean, var, *upstream = (row.to(device, copy=True) for row in given)
        leaves = [tensor.requires_grad_() for tensor in (moments(feat).to(device), weight, bias)]
        outputs = backend(leaves[0], weight, bias, Running(mean, var, 0.1, 1e-2))
        results.append([*outputs, *torch.autograd.grad(outputs, leaves, upstream), mean, var])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
