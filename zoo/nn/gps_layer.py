"""Message passing beside attention."""

from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.batch_norm import BatchNorm
from zoo.nn.linear import Linear


class GPSLayer(nn.Module):
    r"""A GraphGPS layer (Rampášek et al., arXiv:2205.12454).

    .. math::
        m, e' = \mathrm{local}(h, e), \qquad y = \mathrm{BN}(m) + \mathrm{BN}(h + \mathrm{attention}(h)), \qquad
        h' = \mathrm{BN}(y + \mathrm{FFN}(y))

    Args:
        dim: Channels per node.
        local: ``local(g, node_feat, edge_feat)`` gives both, with their residuals: :class:`GatedGCN` or :class:`GINE`.
        attention: ``attention(g, node_feat)`` gives node features, as :class:`SelfAttention` does.
        dropout: After the attention, and inside and after the FFN.

    Example:
        >>> import dgl, torch
        >>> from zoo import GatedGCN, SelfAttention
        >>> layer = GPSLayer(8, GatedGCN(8), SelfAttention(8, heads=2))
        >>> [out.shape for out in layer(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 8), torch.randn(2, 8))]
        [torch.Size([3, 8]), torch.Size([2, 8])]
    """

    def __init__(self, dim: int, local: nn.Module, attention: nn.Module, *, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention, self.local = attention, local
        self.dropout = nn.Dropout(dropout)
        self.ffn = nn.Sequential(Linear(dim, 2 * dim, relu=True), nn.Dropout(dropout), Linear(2 * dim, dim))
        self.local_norm, self.attention_norm, self.out_norm = BatchNorm(dim), BatchNorm(dim), BatchNorm(dim)

    def forward(self, g: Graph, node_feat: Tensor, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """Update ``(nodes, dim)`` and ``(edges, dim)``."""
        g = as_batch(g)
        real = g.padding and g.padding.nodes
        local, edge_feat = self.local(g, node_feat, edge_feat)
        attended = node_feat + self.dropout(self.attention(g, node_feat))
        mixed = self.local_norm(local, real) + self.attention_norm(attended, real)
        return self.out_norm(mixed + self.dropout(self.ffn(mixed)), real), edge_feat

    def skip_edge_update(self) -> None:
        if hasattr(self.local, "skip_edge_update"):
            self.local.skip_edge_update()
