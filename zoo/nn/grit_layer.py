"""GRIT's layer."""

from torch import Tensor

from zoo.nn.grit_attention import GRITAttention
from zoo.nn.pair_layer import PairLayer


class GRITLayer(PairLayer):
    """One attention, then residuals, batch norms and a feed-forward network (GRIT, arXiv:2305.17589).

    Args:
        attention: Sets the width.
        dropout: On the messages, the hidden pair features and inside the feed-forward network.

    Example:
        >>> import dgl, torch
        >>> layer = GRITLayer(GRITAttention(dim=8, heads=2))
        >>> node_feat, pair_feat = layer(dgl.rand_graph(5, 12), torch.randn(5, 8), torch.randn(12, 8))
        >>> node_feat.shape, pair_feat.shape
        (torch.Size([5, 8]), torch.Size([12, 8]))
    """

    def __init__(self, attention: GRITAttention, *, dropout: float = 0.0) -> None:
        super().__init__([attention], dropout)
        self.attention = attention

    def branches(self) -> tuple[list[GRITAttention], Tensor]:
        return [self.attention], self.pair_out.bias.new_ones(1)
