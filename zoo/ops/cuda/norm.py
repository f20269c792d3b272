"""The GPU's side of :mod:`zoo.ops.norm_reference`: two launches in place of more than fifty."""

from importlib import import_module

import torch
from torch import Tensor

from zoo.ops import norm_reference
from zoo.ops.cuda.trial import passes
from zoo.ops.moments import moments as moments_of
from zoo.ops.norm_reference import Running


def supports(weight: Tensor) -> bool:
    return weight.dtype == torch.float32 and passes(trial, weight.device)


def batch_affine(moments: Tensor, weight: Tensor, bias: Tensor, running: Running) -> tuple[Tensor, Tensor]:
    return import_module("zoo.ops.cuda.norm_kernels").BatchAffine.apply(moments, weight, bias, running)


def trial(device: torch.device, rows: int = 5) -> None:
    """Raise unless the results, their gradients and the running statistics are the reference's."""
    generator, results = torch.Generator().manual_seed(0), []
    feat, given = torch.randn(rows, 70, generator=generator), torch.rand(6, 70, generator=generator) + 0.5
    for backend in batch_affine, norm_reference.batch_affine:
        weight, bias, mean, var, *upstream = (row.to(device, copy=True) for row in given)
        leaves = [tensor.requires_grad_() for tensor in (moments_of(feat).to(device), weight, bias)]
        outputs = backend(leaves[0], weight, bias, Running(mean, var, 0.1, 1e-2))
        results.append([*outputs, *torch.autograd.grad(outputs, leaves, upstream), mean, var])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
