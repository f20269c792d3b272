"""What the pair attention op takes and gives, on every back end.

B is the number of branches, N of nodes, P of pairs and H of heads; d = H c is the width, and m the width of the
pair features as stored.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

SCORE_LIMIT = 5.0


@dataclass(frozen=True, eq=False)
class PairIndex:
    """Who attends to whom. Pairs may come in any order; kernels walk them through ``by_receiver``."""

    receiver: Tensor
    sender: Tensor
    num_nodes: int
    real: Tensor | None = None
    """Which pairs are not padding. The others must be in no branch's mask."""
    is_sorted: bool = False
    """Whether ``receiver`` is known to ascend."""

    @cached_property
    def by_receiver(self) -> Tensor:
        if self.is_sorted:
            return torch.arange(len(self.receiver), device=self.receiver.device)
        return self.receiver.argsort(stable=True)

    @cached_property
    def row_starts(self) -> Tensor:
        """Node ``i`` receives the pairs ``by_receiver[row_starts[i]:row_starts[i + 1]]``."""
        ascending = self.receiver if self.is_sorted else self.receiver[self.by_receiver]
        return torch.searchsorted(ascending, torch.arange(self.num_nodes + 1, device=ascending.device))


class Branches(NamedTuple):
    """GRIT attentions that read the same features, stacked. Matrices are ``[out, in]``."""

    node_weight: Tensor
    """``(B, 3, d, d)``: query, key and value."""
    query_bias: Tensor
    """``(B, d)``."""
    pair_weight: Tensor
    """``(B, 2, d, m)``: gate and shift."""
    pair_bias: Tensor
    """``(B, 2, d)``."""
    score_weight: Tensor
    """``(B, H, c)``."""
    pair_value: Tensor
    """``(B, H, c, c)``."""
    scaler: Tensor
    """``(B, 2, H)``: a and b of Eq. 11. Zeros leave the scores as they are."""
    metric: Tensor
    """``(B, P)``. It gets no gradient."""
    mask: Tensor
    """``(B, P)``: the pairs that each branch keeps."""
    share: Tensor
    """``(B,)``: each branch's weight in the pair update."""


class PairUpdate(NamedTuple):
    """``pair_out = skip(pair_feat) + weight @ drop(sum of share * hidden) + bias``."""

    weight: Tensor
    """``(d, d)``."""
    bias: Tensor
    """``(d,)``."""
    skip: Tensor
    """``(d,)`` to scale each channel, or ``(d, m)``."""


class Dropout(NamedTuple):
    """Rates, and a seed for :mod:`zoo.ops.dropout`.

    A mask's row is the pair. Its column is ``b H + h`` for head h of branch b, and ``B H + t`` for channel t of the
    pair update.
    """

    attention: float
    pair: float
    seed: Tensor


class Attended(NamedTuple):
    messages: Tensor
    """``(B, N, d)``."""
    pair_out: Tensor | None = None
    """``(P, d)``, if there was an update."""
    pair_moments: Tensor | None = None
    """``(3, d)``: the :func:`~zoo.ops.moments.moments` of the real rows of ``pair_out``."""
