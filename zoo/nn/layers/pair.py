"""What the GRIT layer and the SGA layer share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.nn.attention.grit_kernel import check_inputs
from zoo.nn.dropout import Dropout
from zoo.nn.feed_forward import add_network
from zoo.nn.layers import node_kernel, pair_kernel
from zoo.nn.layers.degree_scaler import DegreeScaler
from zoo.nn.linear import Linear
from zoo.nn.norms import Norm, make_norm, normalize
from zoo.nn.pair_state import PairState
from zoo.ops.fusion import alteration, fusable, unobserved

Pairs = TypeVar("Pairs", Tensor, PairState)


class PairLayer(nn.Module, ABC):
    r"""Mix attentions with weights :math:`s_b`, then apply GRIT's residuals, norms and feed-forward network.

    .. math::
        y_i = \mathrm{Norm}(x_i + \sum_b s_b O_b\, \mathrm{scale}_b(m^b_i))

        x'_i = \mathrm{Norm}(y_i + \mathrm{FFN}(y_i))

        e'_{ij} = \mathrm{Norm}(e_{ij} + O \sum_b s_b \hat e^b_{ij})
    """

    _kernel = pair_kernel.KERNEL

    def __init__(
        self, attentions: Sequence[nn.Module], dim: int | None, dropout: float, norm: Norm, fused: bool
    ) -> None:
        super().__init__()
        widths = {dim or _width(attention) for attention in attentions}
        if len(widths) != 1:
            raise ValueError(f"a layer needs at least one attention, and all of one width, got {sorted(widths)}")
        self.dim, self.fused = (dim := widths.pop()), fused
        self.dropout, self.pair_dropout, hidden_dropout = (Dropout(dropout, self._kernel.devices) for _ in range(3))
        self.degree_scalers = nn.ModuleList(DegreeScaler(dim) for _ in attentions)
        self.node_outs = nn.ModuleList(Linear(dim, dim) for _ in attentions)
        self.ffn = nn.Sequential(Linear(dim, 2 * dim, relu=True), hidden_dropout, Linear(2 * dim, dim))
        self.pair_out = nn.Linear(dim, dim)
        self.attention_norm, self.ffn_norm, self.pair_norm = (make_norm(norm, dim) for _ in range(3))

    @abstractmethod
    def attentions(self) -> list[nn.Module]: ...

    @abstractmethod
    def shares(self) -> Tensor:
        """The weight of each attention."""

    @fusable
    def forward(
        self, g: Graph, node_feat: Tensor, pair_feat: Pairs, *, update_edges: bool = True
    ) -> tuple[Tensor, Pairs]:
        """Update ``(nodes, dim)`` and ``(pairs, dim)``. Given a :class:`PairState`, which is faster, it returns one."""
        g, state, shares = as_batch(g), PairState.of(pair_feat), self.shares()
        check_inputs(self, g, node_feat, state)
        messages, state = self.attend(g, node_feat, state, shares, update_edges)
        node_feat = normalize(self.attention_norm, self.merge(g, node_feat, messages, shares), g.real_nodes)
        node_feat = normalize(self.ffn_norm, add_network(node_feat, self.ffn, node_feat), g.real_nodes)
        return node_feat, state if isinstance(pair_feat, PairState) else state.dense()

    def attend(
        self, g: GraphBatch, node_feat: Tensor, state: PairState, shares: Tensor, update_edges: bool
    ) -> tuple[Sequence[Tensor] | Tensor, PairState]:
        """Return each attention's messages, and the new pair features."""
        if self._kernel.runs(self, shares, state, update_edges):
            return pair_kernel.attend(self, g, node_feat, state, shares, update_edges)
        g, pair_feat = replace(g, slot="attention"), state.dense()
        messages, hidden = zip(*(attention(g, node_feat, pair_feat) for attention in self.attentions()), strict=True)
        if not update_edges:
            return messages, state
        mixed = hidden[0] * shares[0]
        for share, part in zip(shares[1:], hidden[1:], strict=True):
            mixed = mixed.addcmul(part, share)
        pair_feat = pair_feat + self.pair_out(self.pair_dropout(mixed))
        return messages, PairState(normalize(self.pair_norm, pair_feat, g.real_edges))

    def merge(self, g: GraphBatch, node_feat: Tensor, messages: Sequence[Tensor] | Tensor, shares: Tensor) -> Tensor:
        """Add each attention's messages to the node features."""
        if node_kernel.KERNEL.runs(self, node_feat, messages, shares):
            return node_kernel.merge(self, g, node_feat, messages, shares)
        for message, share, scaler, out in zip(messages, shares, self.degree_scalers, self.node_outs, strict=True):
            node_feat = node_feat + share * out(scaler(g, self.dropout(message)))
        return node_feat

    @property
    def takes_pair_state(self) -> bool:
        """Code that is not the zoo's gets tensors."""
        return not alteration(self, _FORWARD)

    def edge_only_parts(self) -> list[nn.Module]:
        """The parts that ``update_edges=False`` would spare, unless someone could tell."""
        return unobserved(self, _FORWARD, [self.pair_dropout, self.pair_out, self.pair_norm])


_FORWARD = PairLayer.forward


def _width(attention: nn.Module) -> int:
    if isinstance(dim := getattr(attention, "dim", None), int):
        return dim
    for part in attention.modules():
        if isinstance(part, nn.Linear):
            return part.in_features
    raise ValueError(f"dim is needed, because {type(attention).__name__} does not tell its width")
