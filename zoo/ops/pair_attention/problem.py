"""What the pair attention op takes and gives, on every back end.

B is the number of branches, N of nodes, P of pairs and H of heads; d = H c is the width, and m the width of the
pair features as stored.
"""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from zoo.ops.dropout import Mask
from zoo.ops.sparse import SparsePattern

SCORE_LIMIT = 5.0


class Branches(NamedTuple):
    """The weights of GRIT attentions that read the same features, stacked. Matrices are ``[out, in]``."""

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


class RowNorm(NamedTuple):
    """Divide each row of ``pair_out`` by its root mean square, after taking its mean off if ``centred``."""

    centred: bool
    eps: float


class PairProblem(NamedTuple):
    pairs: SparsePattern
    node_feat: Tensor
    """``(N, d)``."""
    pair_feat: Tensor
    """``(P, m)``."""
    branches: Branches
    scales: Sequence[Tensor | None]
    """``(P, H)`` for each branch."""
    biases: Sequence[Tensor | None]
    keep: Tensor
    """``(B, P)``. No branch keeps padding."""
    attention_masks: Sequence[Mask] | None
    """One for each branch, all of one rate. A row is a pair, and a column a head."""
    update: PairUpdate | None = None
    """None if nothing will read the pair features again."""
    update_mask: Mask | None = None
    row_norm: RowNorm | None = None
    real: Tensor | None = None
    """Which pairs are not padding."""


class Attended(NamedTuple):
    messages: Tensor
    """``(B, N, d)``."""
    pair_out: Tensor | None = None
    """``(P, d)``, if there was an update."""
    pair_moments: Tensor | None = None
    """``(3, d)``: the :func:`~zoo.ops.batch_norm.moments` of the real rows of ``pair_out``, without a row norm."""
