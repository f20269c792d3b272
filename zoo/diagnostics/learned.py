"""The parts of a model that can be read off directly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import nn


class Curve(NamedTuple):
    """A block's :class:`zoo.nn.Curve`, with the block's name."""

    quantity: str
    module: str
    x: np.ndarray
    y: np.ndarray


@torch.no_grad()
def learned_curves(model: nn.Module) -> Iterator[Curve]:
    """Yield the curve of each block that has a ``learned_curve()``, for a model on the CPU."""
    for name, module in model.named_modules():
        if hasattr(module, "learned_curve") and (curve := module.learned_curve()):
            yield Curve(curve.quantity, name, curve.x.detach().numpy(), curve.y.detach().numpy())
