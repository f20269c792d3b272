"""What the GRIT layer and the SGA layer share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.batch_norm import BatchNorm
from zoo.nn.degree_scaler import DegreeScaler
from zoo.nn.grit_attention import GRITAttention, attend
from zoo.nn.linear import Linear
from zoo.nn.pair_state import PairState
from zoo.ops.pairs import PairUpdate

Pairs = TypeVar("Pairs", Tensor, PairState)


class PairLayer(nn.Module, ABC):
    r"""Mix attentions with weights :math:`s_b`, then apply GRIT's residuals, norms and feed-forward network.

    .. math::
        y_i = \mathrm{BN}(x_i + \sum_b s_b O_b\, \mathrm{scale}_b(m^b_i))

        x'_i = \mathrm{BN}(y_i + \mathrm{FFN}(y_i))

        e'_{ij} = \mathrm{BN}(e_{ij} + O \sum_b s_b \hat e^b_{ij})
    """

    def __init__(self, attentions: Sequence[GRITAttention], dropout: float) -> None:
        super().__init__()
        if not all(isinstance(attention, GRITAttention) for attention in attentions):
            raise TypeError(f"expected GRITAttention, got {[type(attention).__name__ for attention in attentions]}")
        if len({(attention.dim, attention.heads, attention.dropout) for attention in attentions}) != 1:
            raise ValueError("a layer needs at least one attention, and all with the same dim, heads and dropout")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be in [0, 1), got {dropout}")
        dim = attentions[0].dim
        self.dropout = nn.Dropout(dropout)
        self.degree_scalers = nn.ModuleList(DegreeScaler(dim) for _ in attentions)
        self.node_outs = nn.ModuleList(Linear(dim, dim) for _ in attentions)
        self.ffn = nn.Sequential(Linear(dim, 2 * dim, relu=True), nn.Dropout(dropout), Linear(2 * dim, dim))
        self.pair_out = nn.Linear(dim, dim)
        self.attention_norm, self.ffn_norm, self.pair_norm = BatchNorm(dim), BatchNorm(dim), BatchNorm(dim)
        self.updates_pairs = True

    @abstractmethod
    def branches(self) -> tuple[list[GRITAttention], Tensor]:
        """The attentions, and the weight of each."""

    def skip_edge_update(self) -> None:
        """Return the pair features as they came. The unused weights stay in the parameter count, frozen."""
        self.updates_pairs = False
        self.pair_out.requires_grad_(False)
        self.pair_norm.requires_grad_(False)

    def forward(self, g: Graph, node_feat: Tensor, pair_feat: Pairs) -> tuple[Tensor, Pairs]:
        """Update ``(nodes, dim)`` and ``(pairs, dim)``. Given a :class:`PairState`, which is faster, it returns one."""
        g, state = as_batch(g), PairState.of(pair_feat, self.pair_out.bias)
        attentions, shares = self.branches()
        update = None
        if self.updates_pairs:
            update = PairUpdate(self.pair_out.weight, self.pair_out.bias + state.bias, state.weight)
        messages, pair_out, moments = attend(attentions, g, node_feat, state, shares, update, self.dropout.p)
        for message, share, scaler, out in zip(messages, shares, self.degree_scalers, self.node_outs, strict=True):
            node_feat = node_feat + share * out(scaler(g, self.dropout(message)))
        real = g.padding.nodes if g.padding else None
        node_feat = self.attention_norm(node_feat, real)
        node_feat = self.ffn_norm(node_feat + self.ffn(node_feat), real)
        if pair_out is None or moments is None:
            return node_feat, pair_feat
        state = PairState(pair_out, *self.pair_norm.as_affine(moments))
        return node_feat, state if isinstance(pair_feat, PairState) else state.dense()
