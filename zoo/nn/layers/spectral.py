"""A layer whose only view of the graph is a spectral filter."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.graph import Graph
from zoo.nn.dropout import Dropout
from zoo.nn.norms import LayerNorm
from zoo.ops.fusion import fusable


class SpectralLayer(nn.Module):
    r"""Mix each node's channels with their filtered copy, and add the result.

    .. math:: X' = X + \mathrm{drop}(\mathrm{GELU}(W [H, \mathrm{filter}(H)] + b)), \qquad H = \mathrm{LN}\,X

    :class:`GrokFormerLayer` adds the filtered copy to the same channels. Here the two have weights of their own, so a
    node can tell its own features from its neighbours', as it must where unlike nodes are joined.

    Args:
        dim: Channels per node.
        filter: ``filter(g, feat)``, such as a :class:`FourierKANFilter` with ``low_pass=True``.
        dropout: The rate on what is added.
        fused: False runs the filter as it is written, with no kernel.

    Example:
        >>> import dgl
        >>> from zoo import FourierKANFilter
        >>> SpectralLayer(8, FourierKANFilter(low_pass=True))(dgl.graph(([0, 1], [1, 2])), torch.randn(3, 8)).shape
        torch.Size([3, 8])
    """

    capturable = True

    def __init__(self, dim: int, filter: nn.Module, *, dropout: float = 0.0, fused: bool = True) -> None:
        super().__init__()
        self.filter, self.fused = filter, fused
        self.norm, self.mix, self.dropout = LayerNorm(dim), nn.Linear(2 * dim, dim), Dropout(dropout, ("cpu",))

    @fusable
    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        """Map ``(nodes, dim)`` to ``(nodes, dim)``."""
        own = self.norm(feat)
        return feat + self.dropout(F.gelu(self.mix(torch.cat([own, self.filter(g, own)], dim=1))))
