"""Message passing beside attention."""

from dataclasses import replace

from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.nn.convolutions.input_edges import on_input_edges
from zoo.nn.feed_forward import add_network
from zoo.nn.linear import Linear
from zoo.nn.norms import Norm, make_norm, normalize
from zoo.ops.fusion import unobserved


class GPSLayer(nn.Module):
    r"""A GraphGPS layer (Rampášek et al., arXiv:2205.12454).

    .. math::
        m, e' = \mathrm{local}(h, e), \qquad y = \mathrm{Norm}(m) + \mathrm{Norm}(h + \mathrm{attention}(h))

        h' = \mathrm{Norm}(y + \mathrm{FFN}(y))

    Args:
        dim: Channels per node.
        local: ``local(g, node_feat, edge_feat)`` gives the node features or both, with their residuals, as
            :class:`GatedGCN` and :class:`GINE` do. It gets the input graph's edges, also after a pair transform.
            None leaves it out.
        attention: ``attention(g, node_feat)`` gives node features, as :class:`SelfAttention` does. None leaves it out.
        dropout: After the attention, and inside and after the FFN.
        norm: ``"batch"``, ``"layer"`` or ``"rms"``, or a module to copy.
        fused: False runs the layer and all its parts as they are written, with no kernel.

    Example:
        >>> import dgl, torch
        >>> from zoo import GatedGCN, SelfAttention
        >>> layer = GPSLayer(8, GatedGCN(8), SelfAttention(8, heads=2))
        >>> [out.shape for out in layer(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 8), torch.randn(2, 8))]
        [torch.Size([3, 8]), torch.Size([2, 8])]
    """

    reads_input_edges = capturable = True

    def __init__(
        self,
        dim: int,
        local: nn.Module | None = None,
        attention: nn.Module | None = None,
        *,
        dropout: float = 0.0,
        norm: Norm = "batch",
        fused: bool = True,
    ) -> None:
        super().__init__()
        self.attention, self.local, self.fused = attention, local, fused
        self.dropout = nn.Dropout(dropout)
        self.ffn = nn.Sequential(Linear(dim, 2 * dim, relu=True), nn.Dropout(dropout), Linear(2 * dim, dim))
        self.local_norm = nn.Identity() if local is None else make_norm(norm, dim)
        self.attention_norm = nn.Identity() if attention is None else make_norm(norm, dim)
        self.out_norm = make_norm(norm, dim)

    @on_input_edges
    def forward(
        self, g: GraphBatch, node_feat: Tensor, edge_feat: Tensor | None = None, *, update_edges: bool = True
    ) -> tuple[Tensor, Tensor | None]:
        """Update ``(nodes, dim)`` and ``(edges, dim)``."""
        halves = []
        if self.local is not None:
            local = self.local(g, node_feat, edge_feat, **({} if update_edges else {"update_edges": False}))
            local, edge_feat = (local, edge_feat) if isinstance(local, Tensor) else local
            halves.append(normalize(self.local_norm, local, g.real_nodes))
        if self.attention is not None:
            pairs = replace(g.pairs, slot="attention") if g.pairs else g
            attended = node_feat + self.dropout(self.attention(pairs, node_feat))
            halves.append(normalize(self.attention_norm, attended, g.real_nodes))
        mixed = sum(halves[1:], halves[0]) if halves else node_feat
        return normalize(self.out_norm, add_network(mixed, self.ffn, mixed, self.dropout), g.real_nodes), edge_feat

    def edge_only_parts(self) -> list[nn.Module]:
        """The parts that ``update_edges=False`` would spare, unless someone could tell."""
        return unobserved(self, _FORWARD, getattr(self.local, "edge_only_parts", list)())


_FORWARD = GPSLayer.forward
