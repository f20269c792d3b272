"""What the pair attention op takes and gives, on every back end.

B is the number of branches, N of nodes, P of pairs and H of heads; d = H c is the width, and m the width of the
pair features as stored. Weights come as the blocks hold them, with matrices as ``[out, in]``.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from torch import Tensor

from zoo.ops.dropout import Mask
from zoo.ops.sparse import SparsePattern

SCORE_LIMIT = 5.0


class Branch(NamedTuple):
    """The weights of one GRIT attention."""

    query: Tensor
    key: Tensor
    value: Tensor
    query_bias: Tensor
    gate: Tensor
    """``(d, m)``, as ``shift`` is."""
    shift: Tensor
    gate_bias: Tensor
    shift_bias: Tensor
    score: Tensor
    """``(H, c)``."""
    pair_value: Tensor
    """``(H, c, c)``."""


class Shared(NamedTuple):
    """The other weights.

    The pair features are ``e = pair_feat * scale + offset``. The update is ``out_weight @ drop(sum of share * hidden) +
    out_bias``, plus ``skip @ e`` if that is given, plus ``e`` if the problem says so.
    """

    shares: Tensor
    """``(B,)``."""
    scale: Tensor | None = None
    offset: Tensor | None = None
    out_weight: Tensor | None = None
    """None if nothing will read the pair features again."""
    out_bias: Tensor | None = None
    skip: Tensor | None = None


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
    branches: Sequence[Branch]
    shared: Shared
    scales: Sequence[Tensor | None]
    """``(P, H)`` for each branch."""
    biases: Sequence[Tensor | None]
    keep: Tensor
    """``(B, P)``. No branch keeps padding."""
    attention_masks: Sequence[Mask] | None
    """One for each branch, all of one rate. A row is a pair, and a column a head."""
    real: Tensor | None = None
    """Which pairs are not padding."""
    residual: bool = False
    update_mask: Mask | None = None
    row_norm: RowNorm | None = None

    def tensors(self) -> list[Tensor | None]:
        """All that may need a gradient."""
        weights = (weight for branch in self.branches for weight in branch)
        return [self.node_feat, self.pair_feat, *self.shared, *weights, *self.scales, *self.biases]

    def without_tensors(self) -> "PairProblem":
        """What a backward pass may hold on to. Autograd must keep the rest."""
        return self.with_tensors([None] * len(self.tensors()))

    def with_tensors(self, tensors: Sequence[Any]) -> "PairProblem":
        rest, count = iter(tensors), len(self.branches)
        return self._replace(
            node_feat=next(rest),
            pair_feat=next(rest),
            shared=Shared._make(islice(rest, len(Shared._fields))),
            branches=[Branch._make(islice(rest, len(Branch._fields))) for _ in range(count)],
            scales=[*islice(rest, count)],
            biases=[*islice(rest, count)],
        )


class Attended(NamedTuple):
    messages: Tensor
    """``(B, N, d)``."""
    pair_out: Tensor | None = None
    """``(P, d)``, if there was an update."""
    pair_moments: Tensor | None = None
    """``(3, d)``: the :func:`~zoo.ops.batch_norm.moments` of the real rows of ``pair_out``, without a row norm."""
