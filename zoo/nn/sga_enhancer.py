"""The spectral-guided attention enhancer."""

from typing import Literal

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.ops.pair_reference import scaler_factor


class SGAEnhancer(nn.Module):
    r"""Scale and prune attention scores by a spectral metric (SGA-Former, Eq. 8-11).

    .. math:: s'_{ij} = s_{ij} \exp(-\mathrm{ReLU}(a M_{ij} + b)), \quad\text{or } -\infty \text{ if pruned}

    It works on anyone's scores. Inside :class:`GRITAttention` the fused kernel computes the same numbers.

    Args:
        metric: Which of :class:`SpectralMetricTransform`'s metrics and masks to read.
        heads: :math:`a` and :math:`b` are learned for each head. They start at -1 and 0.5, where ReLU has a gradient.
        prune: Apply the mask.
        scale: Apply the factor.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0, 1], [0, 0]))
        >>> g.edata["low"], g.edata["low_mask"] = torch.tensor([0.25, 0.0]), torch.tensor([True, False])
        >>> SGAEnhancer("low", heads=1)(g, torch.ones(2, 1)).detach().flatten()
        tensor([0.7788,   -inf])
    """

    scaler: Tensor

    def __init__(self, metric: Literal["low", "high"], heads: int, *, prune: bool = True, scale: bool = True) -> None:
        super().__init__()
        if metric not in ("low", "high"):
            raise ValueError(f"metric must be 'low' or 'high', got {metric!r}")
        if heads < 1:
            raise ValueError(f"heads must be at least 1, got {heads}")
        self.metric, self.heads, self.prune, self.scale = metric, heads, prune, scale
        if scale:
            self.scaler = nn.Parameter(torch.tensor([[-1.0], [0.5]]).repeat(1, heads))
        else:
            self.register_buffer("scaler", torch.zeros(2, heads), persistent=False)

    def forward(self, g: Graph, scores: Tensor) -> Tensor:
        """Map ``(pairs, heads)`` to ``(pairs, heads)``, ready for ``dgl.ops.edge_softmax``."""
        g = as_batch(g)
        if scores.shape != (g.num_edges, self.heads):
            raise ValueError(f"scores must be (pairs, heads) = {(g.num_edges, self.heads)}, got {tuple(scores.shape)}")
        values, mask = self.guidance(g)
        # The mask comes last: -inf times a factor would give NaN gradients.
        return (scores * self.factor(values).to(scores.dtype)).masked_fill(~mask.unsqueeze(1), -torch.inf)

    def factor(self, values: Tensor) -> Tensor:
        """Map metric values ``(n,)`` to each head's factor ``(n, heads)``."""
        return scaler_factor(self.scaler, values)

    def guidance(self, g: GraphBatch) -> tuple[Tensor, Tensor]:
        """The metric and the mask of each pair."""
        values, mask = neutral_guidance(g)
        try:
            if self.scale:
                values = g.edata[self.metric].to(self.scaler.dtype)
            if self.prune:
                mask = g.edata[f"{self.metric}_mask"].bool()  # DGL saves a bool as uint8
        except KeyError as missing:
            raise ValueError(f"the graph has no edata[{missing}]: apply SpectralMetricTransform first") from None
        return values, mask

    def extra_repr(self) -> str:
        return f"metric={self.metric!r}, heads={self.heads}, prune={self.prune}, scale={self.scale}"


def neutral_guidance(g: GraphBatch) -> tuple[Tensor, Tensor]:
    """A metric of zeros, and a mask that keeps every real pair."""
    return g.cached(
        "neutral_guidance",
        lambda: (
            torch.zeros(g.num_edges, device=g.device),
            g.padding.edges if g.padding else torch.ones(g.num_edges, dtype=torch.bool, device=g.device),
        ),
    )
