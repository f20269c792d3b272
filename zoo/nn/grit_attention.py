"""GRIT's attention."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.graph.pairs import pair_index
from zoo.nn.pair_state import PairState
from zoo.nn.sga_enhancer import SGAEnhancer, neutral_guidance
from zoo.ops import pair_reference
from zoo.ops.dropout import draw_seed
from zoo.ops.pair_attention import pair_attention
from zoo.ops.pairs import Attended, Branches, Dropout, PairUpdate


class GRITAttention(nn.Module):
    r"""Attention whose scores come from a feature of each node pair (GRIT, arXiv:2305.17589; Eq. 16-19).

    .. math::
        \hat e_{ij} = \mathrm{ReLU}(\rho((Q x_i + K x_j) \odot G e_{ij}) + S e_{ij}),
        \qquad \rho(z) = \mathrm{sign}(z) \sqrt{|z|}

        a_{ij} = \mathrm{softmax}_j(\mathrm{enhancer}(\mathrm{clamp}(w \cdot \hat e_{ij}, -5, 5))),
        \qquad m_i = \sum_j a_{ij} (V x_j + R \hat e_{ij})

    Node :math:`i` attends along its incoming edges, whatever they are; with none, its message is zero.
    :math:`w` and :math:`R` act on each head's channels.

    Args:
        dim: Channels of nodes and of pairs.
        heads: Must divide ``dim``.
        dropout: On the attention weights.
        enhancer: Scales and prunes the scores.
        fused: False runs the plain reference in place of the kernel.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0, 1, 2], [1, 1, 1]))
        >>> node_out, pair_out = GRITAttention(dim=8, heads=2)(g, torch.ones(3, 8), torch.ones(3, 8))
        >>> node_out.any(dim=1), pair_out.shape
        (tensor([False,  True, False]), torch.Size([3, 8]))
    """

    def __init__(
        self, dim: int, heads: int, *, dropout: float = 0.0, enhancer: SGAEnhancer | None = None, fused: bool = True
    ) -> None:
        super().__init__()
        if dim < 1 or heads < 1 or dim % heads:
            raise ValueError(f"heads must divide dim, and both be positive: got dim={dim}, heads={heads}")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be in [0, 1), got {dropout}")
        if enhancer is not None and not isinstance(enhancer, SGAEnhancer):
            raise TypeError(f"enhancer must be an SGAEnhancer, got {type(enhancer).__name__}")
        if enhancer is not None and enhancer.heads != heads:
            raise ValueError(f"the enhancer has {enhancer.heads} heads, but the attention has {heads}")
        self.dim, self.heads, self.dropout, self.fused = dim, heads, dropout, fused
        self.query, self.gate, self.shift = (nn.Linear(dim, dim) for _ in range(3))
        self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(2))
        self.score = nn.Parameter(torch.empty(heads, dim // heads))
        self.pair_value = nn.Parameter(torch.empty(heads, dim // heads, dim // heads))
        self.enhancer = enhancer
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights as the official program does."""
        head_dim = self.dim // self.heads
        for linear in self.query, self.key, self.value:
            nn.init.normal_(linear.weight, std=self.dim**-0.5)
        for linear in self.gate, self.shift:
            nn.init.normal_(linear.weight, std=(1.5 * self.dim) ** -0.5)
        nn.init.normal_(self.score, std=(2 / (self.heads + head_dim)) ** 0.5)
        nn.init.normal_(self.pair_value, std=(2 / (self.dim + head_dim**2)) ** 0.5)

    def forward(self, g: Graph, node_feat: Tensor, pair_feat: Tensor | PairState) -> tuple[Tensor, Tensor]:
        """Return :math:`m` ``(nodes, dim)`` and :math:`\\hat e` ``(pairs, dim)``, which is zero on pruned pairs."""
        state = PairState.of(pair_feat, self.gate.bias)
        zeros = self.score.new_zeros(self.dim)
        unchanged = PairUpdate(torch.diag(zeros + 1), zeros, torch.zeros_like(state.weight))
        attended = attend([self], as_batch(g), node_feat, state, self.score.new_ones(1), unchanged)
        assert attended.pair_out is not None
        return attended.messages[0], attended.pair_out

    def attention_weights(self, g: Graph, node_feat: Tensor, pair_feat: Tensor | PairState) -> Tensor:
        """Return :math:`a` ``(pairs, heads)`` before dropout, zero on pruned pairs."""
        g, state = as_batch(g), PairState.of(pair_feat, self.gate.bias)
        branch = Branches._make(part[0] for part in _stack([self], g, state, self.score.new_ones(1)))
        kept, weights, _ = pair_reference.attention_weights(pair_index(g), node_feat, state.values, branch)
        return weights.new_zeros(g.num_edges, self.heads).index_copy(0, kept, weights)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, heads={self.heads}, dropout={self.dropout}"


def attend(
    attentions: Sequence[GRITAttention],
    g: GraphBatch,
    node_feat: Tensor,
    state: PairState,
    share: Tensor,
    update: PairUpdate | None,
    pair_dropout: float = 0.0,
) -> Attended:
    """Run attentions of the same sizes as the branches of one op."""
    first, dropout = attentions[0], None
    if first.training and (first.dropout or pair_dropout):
        dropout = Dropout(first.dropout, pair_dropout, draw_seed(node_feat.device))
    branches = _stack(attentions, g, state, share)
    fused = all(attention.fused for attention in attentions)
    return pair_attention(pair_index(g), node_feat, state.values, branches, update, dropout, fused=fused)


def _stack(attentions: Sequence[GRITAttention], g: GraphBatch, state: PairState, share: Tensor) -> Branches:
    count, dim, heads = len(attentions), attentions[0].dim, attentions[0].heads
    on_nodes = [linear.weight for a in attentions for linear in (a.query, a.key, a.value)]
    on_pairs = [linear for a in attentions for linear in (a.gate, a.shift)]
    with torch.autocast(share.device.type, enabled=False):
        weight, bias = state.fold(torch.cat([p.weight for p in on_pairs]), torch.cat([p.bias for p in on_pairs]))
    metrics, masks = zip(
        *(a.enhancer.guidance(g) if a.enhancer else neutral_guidance(g) for a in attentions), strict=True
    )
    return Branches(
        node_weight=torch.cat(on_nodes).view(count, 3, dim, dim),
        query_bias=torch.stack([a.query.bias for a in attentions]),
        pair_weight=weight.view(count, 2, dim, -1),
        pair_bias=bias.view(count, 2, dim),
        score_weight=torch.stack([a.score for a in attentions]),
        pair_value=torch.stack([a.pair_value for a in attentions]),
        scaler=torch.stack([a.enhancer.scaler if a.enhancer else a.score.new_zeros(2, heads) for a in attentions]),
        metric=torch.stack(metrics),
        mask=torch.stack(masks),
        share=share,
    )
