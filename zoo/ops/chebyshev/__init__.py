"""A function of the graph's Laplacian as a Chebyshev series, applied with sparse products alone."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from zoo.ops.adjacency import Adjacency
from zoo.ops.fusion import kernels_of

MAX_DEGREE = 30_000
FLOAT32_DEGREE = 256
"""Rounding errors grow with the degree, so longer recurrences run in float64."""


def interpolate(function: Callable[[Tensor], Tensor], terms: int) -> Tensor:
    """Return the float64 ``c`` of shape ``(terms, ...)`` for which ``function(lam) ~ sum of c[k] T_k(1 - lam)``.

    Example:
        >>> interpolate(lambda lam: lam**2, terms=3)
        tensor([ 1.5000, -2.0000,  0.5000], dtype=torch.float64)
    """
    values = function(1 - torch.linspace(0, math.pi, terms, dtype=torch.float64).cos())
    coefficients = torch.fft.rfft(torch.cat([values, values[1:-1].flip(0)]), dim=0).real / (terms - 1)
    return torch.cat([coefficients[:1] / 2, coefficients[1:-1], coefficients[-1:] / 2])


def expand(function: Callable[[Tensor], Tensor], tolerance: float, smooth: bool = True) -> Tensor | None:
    """Interpolate up to the last coefficient above ``tolerance``, or return None if that is past ``MAX_DEGREE``.

    Unless the function is known to be ``smooth``, its coefficients may fall so slowly that many small ones add up.
    """
    for intervals in (2**power for power in range(7, 16)):
        sizes = (coefficients := interpolate(function, intervals + 1)).abs().reshape(intervals + 1, -1).amax(1)
        orders = torch.arange(intervals + 1)
        degree = int((orders * (sizes * (1 if smooth else 1 + orders / 20) > tolerance)).max())
        if degree <= intervals * MAX_DEGREE / 2**15:  # the tail has died out, so nothing higher has folded back
            return coefficients[: degree + 1].clone()
    return None


def chebyshev(adjacency: Adjacency, coefficients: Tensor, x: Tensor, fused: bool) -> Tensor:
    """Return ``sum of coefficients[k] T_k(S) x`` for ``x`` of shape ``(nodes, width)``.

    ``S`` is symmetric, so the same recurrence on the incoming gradient gives both gradients, and no term is kept.
    Only learned edge weights need them all.
    """
    if adjacency.is_learned:
        return series(adjacency, coefficients, x, None)[0]
    return _Rerun.apply(kernels_of("chebyshev", x).series if fused else series, adjacency, coefficients, x)


def series(adjacency: Adjacency, coefficients: Tensor, x: Tensor, probe: Tensor | None) -> tuple[Tensor, Tensor]:
    """The reference: the series applied to ``x``, and the inner product of each ``T_k(S) x`` with ``probe``."""
    term = x.double() if len(coefficients) > FLOAT32_DEGREE else x
    before, out, dots = torch.zeros_like(term), torch.zeros_like(term), []
    for k, coefficient in enumerate(coefficients.to(term.dtype)):
        if k > 0:
            term, before = min(k, 2) * adjacency.product(term) - before, term
        out = torch.addcmul(out, coefficient, term)
        if probe is not None:
            dots.append((term * probe).sum())
    return out.to(x.dtype), torch.stack(dots).to(coefficients.dtype) if dots else torch.zeros_like(coefficients)


class _Rerun(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: Any, adjacency: Adjacency, coefficients: Tensor, x: Tensor) -> Tensor:
        ctx.backend, ctx.adjacency = backend, adjacency
        ctx.save_for_backward(coefficients, x)
        return backend(adjacency, coefficients, x, None)[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor, Tensor]:
        coefficients, x = ctx.saved_tensors
        backend = series if torch.is_grad_enabled() else ctx.backend  # the reference has second derivatives
        grad_x, grad_coefficients = backend(ctx.adjacency, coefficients, grad, x)
        return None, None, grad_coefficients, grad_x
