"""SGA-Former's scaler (Eq. 11): a factor for each pair and head that decays along a learned line in the metric."""

from typing import Any

import torch
from torch import Tensor

from zoo.ops._triton.trial import failed_trial
from zoo.ops.fusion import Kernel, kernels_of


def reference(values: Tensor, line: Tensor) -> Tensor:
    a, b = line.unsqueeze(2)  # heads first, so that the long axis is the one that torch vectorises
    return (a * values).add_(b).relu_().neg().exp_().T


class _Decay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, line: Tensor) -> Tensor:
        ctx.save_for_backward(values, line)
        return kernels_of("decay", line).factors(values, line).detach()  # no view, so that it may be edited in place

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        values, line = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative
            line = line.view_as(line)  # an alias has no hooks
            return None, torch.autograd.grad(reference(values, line), line, grad, create_graph=True)[0]
        return None, kernels_of("decay", line).line_gradient(values, line, grad)


def trial(device: torch.device, heads: int) -> None:
    generator, results = torch.Generator().manual_seed(0), []
    values, line, grad = (
        torch.randn(shape, generator=generator).to(device) for shape in (300, (2, heads), (300, heads))
    )
    for function in _Decay.apply, reference:
        factors = function(values, line.requires_grad_())
        results.append([factors, *torch.autograd.grad(factors, line, grad)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


_KERNEL = Kernel(("cpu", "cuda"), limit=lambda _, line: failed_trial(trial, line, line.shape[1]))


def decay(values: Tensor, line: Tensor) -> Tensor:
    """Map ``(pairs,)`` to ``exp(-relu(line[0] * values + line[1]))``, which is ``(pairs, heads)``."""
    plain = values.dtype == line.dtype == torch.float32 and values.device == line.device and values.dim() == 1
    if plain and len(values) and not values.requires_grad and _KERNEL.runs(None, line):
        return _Decay.apply(values, line)
    return reference(values, line)
