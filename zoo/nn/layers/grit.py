"""GRIT's layer."""

from torch import Tensor, nn

from zoo.nn.layers.pair import PairLayer
from zoo.nn.norms import Norm


class GRITLayer(PairLayer):
    """One attention, then residuals, norms and a feed-forward network (GRIT, arXiv:2305.17589).

    Args:
        attention: ``attention(g, node_feat, pair_feat)`` gives the messages and the hidden pair features, as
            :class:`GRITAttention` does.
        dropout: On the messages, the hidden pair features and inside the feed-forward network.
        norm: ``"batch"``, ``"layer"`` or ``"rms"``, or a module to copy.
        dim: The width. By default it is the attention's ``dim``, or else the input width of its first linear map.
        fused: False runs the layer and all its parts as they are written, with no kernel.

    Example:
        >>> import dgl, torch
        >>> from zoo import GRITAttention
        >>> layer = GRITLayer(GRITAttention(dim=8, heads=2))
        >>> node_feat, pair_feat = layer(dgl.rand_graph(5, 12), torch.randn(5, 8), torch.randn(12, 8))
        >>> node_feat.shape, pair_feat.shape
        (torch.Size([5, 8]), torch.Size([12, 8]))
    """

    capturable = True

    def __init__(
        self,
        attention: nn.Module,
        *,
        dropout: float = 0.0,
        norm: Norm = "batch",
        dim: int | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__([attention], dim, dropout, norm, fused)
        self.attention = attention

    def attentions(self) -> list[nn.Module]:
        return [self.attention]

    def shares(self) -> Tensor:
        return next(self.parameters()).new_ones(1)
