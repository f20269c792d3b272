"""SGA-Former's scaler (Eq. 11): a factor for each pair and head that decays along a learned line in the metric."""

import torch
from torch import Tensor

from zoo.ops._triton.trial import passes
from zoo.ops.fusion import Kernel, kernels_of


def reference(values: Tensor, line: Tensor) -> Tensor:
    a, b = line.unsqueeze(2)  # heads first, so that the long axis is the one that torch vectorises
    return (a * values).add_(b).relu_().neg().exp_().T


def trial(device: torch.device, heads: int) -> None:
    generator, results = torch.Generator().manual_seed(0), []
    values, line, grad = (
        torch.randn(shape, generator=generator).to(device) for shape in (300, (2, heads), (300, heads))
    )
    for function in kernels_of("decay", line).decay, reference:
        factors = function(values, line.requires_grad_())
        results.append([factors, *torch.autograd.grad(factors, line, grad)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


_KERNEL = Kernel(("cuda",), limit=lambda _, line: None if passes(trial, line.device, line.shape[1]) else "its trial")


def decay(values: Tensor, line: Tensor) -> Tensor:
    """Map ``(pairs,)`` to ``exp(-relu(line[0] * values + line[1]))``, which is ``(pairs, heads)``."""
    plain = values.dtype == line.dtype == torch.float32 and values.device == line.device and values.dim() == 1
    if plain and len(values) and not values.requires_grad and _KERNEL.runs(None, line):
        return kernels_of("decay", line).decay(values, line)
    return reference(values, line)
