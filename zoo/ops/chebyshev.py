"""A function of the graph's Laplacian as a Chebyshev series, applied with sparse products alone."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.adjacency import Adjacency
from zoo.ops.cpu import chebyshev as cpu

MAX_DEGREE = 30_000


def interpolate(function: Callable[[Tensor], Tensor], terms: int) -> Tensor:
    """Return the float64 ``c`` of shape ``(terms, ...)`` for which ``function(lam) ~ sum of c[k] T_k(1 - lam)``.

    Example:
        >>> interpolate(lambda lam: lam**2, terms=3)
        tensor([ 1.5000, -2.0000,  0.5000], dtype=torch.float64)
    """
    values = function(1 - torch.linspace(0, math.pi, terms, dtype=torch.float64).cos())
    coefficients = torch.fft.rfft(torch.cat([values, values[1:-1].flip(0)]), dim=0).real / (terms - 1)
    coefficients[[0, -1]] /= 2
    return coefficients


def expand(function: Callable[[Tensor], Tensor], tolerance: float) -> Tensor | None:
    """Interpolate up to the last coefficient above ``tolerance``, or return None if that is past ``MAX_DEGREE``."""
    for intervals in (2**power for power in range(7, 16)):
        sizes = (coefficients := interpolate(function, intervals + 1)).abs().reshape(intervals + 1, -1).amax(1)
        degree = int((torch.arange(intervals + 1) * (sizes > tolerance)).max())
        if degree <= intervals * MAX_DEGREE / 2**15:  # the tail has died out, so nothing higher has folded back
            return coefficients[: degree + 1].clone()
    return None


def chebyshev(adjacency: Adjacency, coefficients: Tensor, x: Tensor) -> Tensor:
    """Return ``sum of coefficients[k] T_k(S) x`` for ``x`` of shape ``(nodes, width)``.

    No term is kept. ``S`` is symmetric, so the same recurrence on the incoming gradient gives both gradients.
    """
    return _Chebyshev.apply(adjacency, coefficients, x)


def series(adjacency: Adjacency, coefficients: Tensor, x: Tensor, probe: Tensor | None) -> tuple[Tensor, Tensor]:
    """The reference: the series applied to ``x``, and the inner product of each ``T_k(S) x`` with ``probe``."""
    term = x.double() if len(coefficients) > cpu.FLOAT32_DEGREE else x
    product, before, out = adjacency.product(term.dtype), torch.zeros_like(term), torch.zeros_like(term)
    dots = torch.zeros_like(coefficients)
    for k, coefficient in enumerate(coefficients.to(term.dtype)):
        if k > 0:
            term, before = before.neg_().add_(product(term), alpha=min(k, 2)), term.clone() if k == 1 else term
        out.addcmul_(coefficient, term)
        if probe is not None:
            dots[k] = (term * probe).sum()
    return out.to(x.dtype), dots


def _run(adjacency: Adjacency, coefficients: Tensor, x: Tensor, probe: Tensor | None) -> tuple[Tensor, Tensor]:
    backend = cpu.series if x.is_cpu and x.dtype == torch.float32 else series
    return backend(adjacency, coefficients.detach(), x.detach(), None if probe is None else probe.detach())


class _Chebyshev(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, coefficients: Tensor, x: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(coefficients, x)
        return _run(adjacency, coefficients, x, None)[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        coefficients, x = ctx.saved_tensors
        grad_x, grad_coefficients = _run(ctx.adjacency, coefficients, grad, x)
        return None, grad_coefficients, grad_x
