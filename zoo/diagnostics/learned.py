"""The parts of the zoo's models that can be read off directly."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import nn

from zoo.nn.sga_enhancer import SGAEnhancer
from zoo.nn.sga_layer import SGALayer
from zoo.nn.spectral_filter import SpectralFilter


class Curve(NamedTuple):
    quantity: Literal["beta", "scaler", "response"]
    module: str
    x: np.ndarray
    """Metric values for a scaler, and eigenvalues for a response. Beta has one point, at NaN."""
    y: np.ndarray
    """``(points, heads)`` for a scaler, and otherwise ``(points, 1)``."""


@torch.no_grad()
def learned_curves(model: nn.Module) -> Iterator[Curve]:
    """Yield the betas, the scalers' factors and the filters' responses of a model on the CPU."""
    metrics, eigenvalues = torch.linspace(-1, 1, 81), torch.linspace(0, 2, 1001)
    for name, module in model.named_modules():
        if isinstance(module, SGALayer):
            yield Curve("beta", name, np.array([np.nan]), module.beta.view(1, 1).numpy())
        elif isinstance(module, SGAEnhancer) and module.scale:
            yield Curve("scaler", name, metrics.numpy(), module.factor(metrics).numpy())
        elif isinstance(module, SpectralFilter):
            yield Curve("response", name, eigenvalues.numpy(), module.response(eigenvalues).unsqueeze(1).numpy())
