"""Pair features that have not been written out yet."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class PairState(NamedTuple):
    """Pair features as an affine map of stored ``values``.

    The pair encoder and the pair norm are both affine, so the next layer folds them into its own weights, and the
    pairs are never read or written just for them.

    Example:
        >>> PairState(torch.tensor([[1.0, 2.0]]), torch.tensor([10.0, 1.0]), torch.tensor([0.5, 0.0])).dense()
        tensor([[10.5000,  2.0000]])
    """

    values: Tensor
    """``(P, m)``."""
    weight: Tensor
    """``(dim, m)``, or ``(dim,)`` to scale each channel."""
    bias: Tensor
    """``(dim,)``."""

    @classmethod
    def of(cls, pair_feat: "Tensor | PairState", channels: Tensor) -> "PairState":
        """Wrap plain features. ``channels`` is any ``(dim,)`` weight of the block, for its size, type and device."""
        if isinstance(pair_feat, PairState):
            return pair_feat
        return cls(pair_feat, torch.ones_like(channels), torch.zeros_like(channels))

    def dense(self) -> Tensor:
        """The features themselves, ``(P, dim)``."""
        if self.weight.dim() == 1:
            return self.values * self.weight + self.bias
        return F.linear(self.values, self.weight, self.bias)

    def fold(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Turn a linear map of the features into the same map of ``values``."""
        return weight * self.weight if self.weight.dim() == 1 else weight @ self.weight, bias + weight @ self.bias
