"""Batch normalisation as a scale and a shift, from moments that add up across tiles and processes."""

import sys
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.ops.fusion import kernels_of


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


def batch_norm(feat: Tensor, real: Tensor, weight: Tensor, bias: Tensor, running: Running) -> Tensor:
    """Normalise the ``real`` rows by their own moments, and make the others zero."""
    scale, shift = batch_affine(moments(feat, real), weight, bias, running)
    return torch.addcmul(shift, feat, scale) * real.unsqueeze(1)


def trial(device: torch.device, rows: int = 5, dim: int = 70, dtype: torch.dtype = torch.float32) -> None:
    """Raise unless the kernels' results, their gradients and the running statistics are the reference's."""
    generator, results = torch.Generator().manual_seed(0), []
    feat, given = torch.randn(2, rows + 1, dim, generator=generator), torch.rand(6, dim, generator=generator) + 0.5
    for backend in kernels_of("batch_norm", feat.to(device)), sys.modules[__name__]:
        weight, bias, mean, var, *upstream = (row.to(device, copy=True) for row in given)
        real, running = torch.arange(rows + 1, device=device) < rows, Running(mean, var, 0.1, 1e-2)
        inputs = feat[0].to(device, dtype, copy=True), moments(feat[0, :rows]).to(device), weight, bias
        leaves = [tensor.requires_grad_() for tensor in inputs]
        outputs = [
            *backend.batch_affine(*leaves[1:], running),
            backend.batch_norm(leaves[0], real, weight, bias, running),
        ]
        grads = torch.autograd.grad(outputs, leaves, [*upstream, feat[1].to(device)])
        results.append([*outputs, *grads, mean, var])
    tolerance = max(1e-4, 2 * torch.finfo(dtype).eps)
    torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)
