"""A node encoder for coordinates."""

import math

import torch
from torch import Tensor, nn

from zoo.graph import Graph
from zoo.nn.encoders.features import FeatureEncoder


class FourierEncoder(nn.Module):
    r"""Encode float node features by learned Fourier features (Tancik et al., arXiv:2006.10739).

    .. math:: x_i = \sin(f\, W \mathrm{feat}_i + \phi)

    After a linear encoder, a model spends most of a short run learning to tell places apart. This one starts there.

    Args:
        features: The number of float columns, which should span about one unit each.
        dim: Output channels.
        frequency: :math:`f`, in radians for each unit. :math:`W` starts as standard normal.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0], [1]))
        >>> g.ndata["feat"] = torch.rand(2, 3)
        >>> FourierEncoder(features=3, dim=8)(g).shape
        torch.Size([2, 8])
    """

    capturable = True

    def __init__(self, features: int, dim: int, *, frequency: float = 4.0) -> None:
        super().__init__()
        self.frequency = frequency
        self.projection = FeatureEncoder(features, dim)
        nn.init.normal_(self.projection.weight)
        self.phase = nn.Parameter(2 * math.pi * torch.rand(dim))

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        return torch.sin(self.frequency * self.projection(g) + self.phase)
