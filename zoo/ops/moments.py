"""The sums that batch normalisation needs, in a form that adds up across tiles and processes."""

import torch
from torch import Tensor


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
