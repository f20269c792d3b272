"""Degrees, which a normalised filter all but hides."""

from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.graph.laplacian import adjacency, as_structure

GAIN = 3
"""One column must be heard beside hundreds of features."""


class DegreeEncoder(nn.Module):
    r"""Add each node's degree to what another encoder gives it, as Graphormer does (arXiv:2106.05234).

    .. math:: x_i = \mathrm{encoder}(g)_i + 3 w (\ln d_i - 2)

    The graph is read as :class:`SpectralFilter` reads it, and an isolated node counts as of degree 1.

    Args:
        encoder: ``encoder(g)`` gives ``(nodes, dim)``.
        dim: Its channels.

    Example:
        >>> import dgl
        >>> from zoo import FeatureEncoder
        >>> centre, leaf, other = DegreeEncoder(FeatureEncoder(0, 8), 8)(dgl.graph(([0, 0], [1, 2])))
        >>> leaf.equal(other), leaf.equal(centre)
        (True, False)
    """

    capturable = "unpadded"

    def __init__(self, encoder: nn.Module, dim: int) -> None:
        super().__init__()
        self.encoder, self.degree = encoder, nn.Linear(1, dim, bias=False)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        feat = self.encoder(g := as_batch(g))
        rows = adjacency(as_structure(g, None, feat.device))
        log_degree = rows.root_degree.scatter(0, rows.nodes, 2 * rows.root_degree.log())
        return feat + GAIN * self.degree((log_degree - 2).to(next(self.parameters()).dtype).unsqueeze(1))
