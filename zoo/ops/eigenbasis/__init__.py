"""A function of the graph's Laplacian, applied in its eigenbasis."""

from typing import Any

import torch
from torch import Tensor

from zoo.ops.fusion import kernels_of

BLOCK = 4
"""Eigenvectors that the kernel handles together. The basis must have a multiple of this many."""
KERNEL_WIDTH = 12
"""With more columns, the library's matrix products are faster."""


def apply_gains(vectors: Tensor, gains: Tensor, x: Tensor, fused: bool) -> Tensor:
    """Return ``V^T diag(gains) V x`` for each graph.

    The shapes are ``(graphs, rank, nodes)``, ``(graphs, rank)`` and ``(graphs, nodes, width)``.
    """
    if fused and len(x) == 1 and x.shape[2] <= KERNEL_WIDTH and vectors.shape[1] % BLOCK == 0:
        return _Fused.apply(vectors[0], gains[0], x[0])[None]
    return ((x.mT @ vectors.mT * gains.unsqueeze(1)) @ vectors).mT


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, gains: Tensor, x: Tensor) -> Tensor:
        out, spectrum = kernels_of("eigenbasis", x).project(vectors, gains.detach(), x.detach())
        ctx.save_for_backward(vectors, gains, x, spectrum)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        vectors, gains, x, spectrum = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative
            return None, ((vectors @ x) * (vectors @ grad)).sum(1), _Fused.apply(vectors, gains, grad)
        grad_x, grad_spectrum = kernels_of("eigenbasis", x).project(vectors, gains.detach(), grad.detach())
        return None, (spectrum * grad_spectrum).sum(1), grad_x
