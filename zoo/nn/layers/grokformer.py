"""GrokFormer's layer."""

from torch import Tensor, nn

from zoo.graph import Graph
from zoo.nn.norms import LayerNorm
from zoo.ops.fusion import fusable


class GrokFormerLayer(nn.Module):
    r"""Global attention beside a spectral filter, then a feed-forward network (GrokFormer, arXiv:2411.17296).

    .. math:: X' = X + \mathrm{attention}(\mathrm{LN}\,X) + \mathrm{filter}(X), \qquad
        X'' = X' + \mathrm{FFN}(\mathrm{LN}\,X')

    Args:
        dim: Channels per node, also inside the FFN.
        filter: ``filter(g, feat)``, such as a :class:`FourierKANFilter`, or None to go without.
        attention: ``attention(g, feat)``, such as a :class:`LinearAttention`, or None to go without.
        dropout: The rate after the attention and after the FFN.
        filter_dropout: The rate after the filter.
        fused: False runs the layer and all its parts as they are written, with no kernel.

    Example:
        >>> import dgl, torch
        >>> from zoo import FourierKANFilter, LinearAttention
        >>> layer = GrokFormerLayer(8, filter=FourierKANFilter(), attention=LinearAttention(8))
        >>> layer(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 8)).shape
        torch.Size([3, 8])
    """

    capturable = True

    def __init__(
        self,
        dim: int,
        *,
        filter: nn.Module | None = None,
        attention: nn.Module | None = None,
        dropout: float = 0.0,
        filter_dropout: float = 0.0,
        fused: bool = True,
    ) -> None:
        super().__init__()
        self.filter, self.attention, self.fused = filter, attention, fused
        self.attention_norm = nn.Identity() if attention is None else LayerNorm(dim)
        self.ffn = nn.Sequential(LayerNorm(dim), nn.Linear(dim, dim), nn.GELU(), nn.Linear(dim, dim))
        self.dropout, self.filter_dropout = nn.Dropout(dropout), nn.Dropout(filter_dropout)

    @fusable
    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(nodes, dim)``."""
        mixed = feat
        if self.attention is not None:
            mixed = mixed + self.dropout(self.attention(g, self.attention_norm(feat)))
        if self.filter is not None:
            mixed = mixed + self.filter_dropout(self.filter(g, feat))
        return mixed + self.dropout(self.ffn(mixed))
