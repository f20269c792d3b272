"""SGA-Former's layer."""

import torch
from torch import Tensor, nn

from zoo.nn.curves import Curve
from zoo.nn.layers.pair import PairLayer
from zoo.nn.norms import Norm


class SGALayer(PairLayer):
    r"""GRIT's layer around a learned mix of a low-pass and a high-pass attention (SGA-Former, Eq. 14).

    .. math:: (1 - \beta)\, \mathrm{MHA}_{low} + \beta\, \mathrm{MHA}_{high}, \qquad \beta = \mathrm{sigmoid}(\cdot)

    The pair features are updated by the same mix, in which a branch counts as zero on the pairs that it prunes.

    Args:
        low: The low-pass branch, which is any attention that :class:`GRITLayer` takes, or None to remove it.
        high: The high-pass branch, or None to remove it.
        dropout: On the messages, the hidden pair features and inside the feed-forward network.
        norm: ``"batch"``, ``"layer"`` or ``"rms"``, or a module to copy.
        dim: The width. By default it is the attention's ``dim``, or else the input width of its first linear map.
        fused: False runs the layer and all its parts as they are written, with no kernel.

    Example:
        >>> import dgl
        >>> from zoo import GRITAttention, SGAEnhancer, SpectralMetricTransform
        >>> g = SpectralMetricTransform(k=4, keep=0.5)(dgl.rand_graph(6, 12))
        >>> layer = SGALayer(*(GRITAttention(8, 2, enhancer=SGAEnhancer(metric, 2)) for metric in ("low", "high")))
        >>> node_feat, pair_feat = layer(g, torch.randn(6, 8), torch.randn(g.num_edges(), 8))
        >>> node_feat.shape, layer.beta.item()
        (torch.Size([6, 8]), 0.5)
    """

    capturable = True

    def __init__(
        self,
        low: nn.Module | None,
        high: nn.Module | None,
        *,
        dropout: float = 0.0,
        norm: Norm = "batch",
        dim: int | None = None,
        fused: bool = True,
    ) -> None:
        attentions = [attention for attention in (low, high) if attention is not None]
        super().__init__(attentions, dim, dropout, norm, fused)
        self.low, self.high = low, high
        self.balance = nn.Parameter(torch.zeros(())) if len(attentions) == 2 else None

    @property
    def beta(self) -> Tensor:
        """The high-pass branch's share."""
        return (
            next(self.parameters()).new_full((), self.low is None) if self.balance is None else self.balance.sigmoid()
        )

    def attentions(self) -> list[nn.Module]:
        return [attention for attention in (self.low, self.high) if attention is not None]

    def shares(self) -> Tensor:
        beta = self.beta
        return torch.ones_like(beta).view(1) if self.balance is None else torch.stack([1 - beta, beta])

    def learned_curve(self) -> Curve:
        return Curve("beta", torch.tensor([torch.nan]), self.beta.view(1, 1))
