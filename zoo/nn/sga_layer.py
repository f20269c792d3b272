"""SGA-Former's layer."""

import torch
from torch import Tensor, nn

from zoo.nn.grit_attention import GRITAttention
from zoo.nn.pair_layer import PairLayer


class SGALayer(PairLayer):
    r"""GRIT's layer around a learned mix of a low-pass and a high-pass attention (SGA-Former, Eq. 14).

    .. math:: (1 - \beta)\, \mathrm{MHA}_{low} + \beta\, \mathrm{MHA}_{high}, \qquad \beta = \mathrm{sigmoid}(\cdot)

    The pair features are updated by the same mix, in which a branch counts as zero on the pairs that it prunes.

    Args:
        low: The low-pass branch, or None to remove it.
        high: The high-pass branch, or None to remove it.
        dropout: On the messages, the hidden pair features and inside the feed-forward network.

    Example:
        >>> import dgl
        >>> from zoo import SGAEnhancer, SpectralMetricTransform
        >>> g = SpectralMetricTransform(k=4, keep=0.5)(dgl.rand_graph(6, 12))
        >>> layer = SGALayer(*(GRITAttention(8, 2, enhancer=SGAEnhancer(metric, 2)) for metric in ("low", "high")))
        >>> node_feat, pair_feat = layer(g, torch.randn(6, 8), torch.randn(g.num_edges(), 8))
        >>> node_feat.shape, layer.beta.item()
        (torch.Size([6, 8]), 0.5)
    """

    def __init__(self, low: GRITAttention | None, high: GRITAttention | None, *, dropout: float = 0.0) -> None:
        attentions = [attention for attention in (low, high) if attention is not None]
        super().__init__(attentions, dropout)
        self.low, self.high = low, high
        self.balance = nn.Parameter(torch.zeros(())) if len(attentions) == 2 else None

    @property
    def beta(self) -> Tensor:
        """The high-pass branch's share."""
        return self.pair_out.bias.new_full((), self.low is None) if self.balance is None else self.balance.sigmoid()

    def branches(self) -> tuple[list[GRITAttention], Tensor]:
        attentions = [attention for attention in (self.low, self.high) if attention is not None]
        if self.balance is None:
            return attentions, self.pair_out.bias.new_ones(1)
        beta = self.beta
        return attentions, torch.stack([1 - beta, beta])
