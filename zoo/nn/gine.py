"""The local half of a GraphGPS layer on molecules."""

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.linear import Linear
from zoo.ops.checks import check_rows


class GINE(nn.Module):
    r"""Graph isomorphism convolution with edge features, and a residual (Hu et al., arXiv:1905.12265).

    .. math:: h_i' = h_i + \mathrm{MLP}\Big(h_i + \sum_{j \to i} \mathrm{ReLU}(h_j + e_{ij})\Big)

    Args:
        dim: Channels per node and per edge.
        dropout: On the MLP's output.

    Example:
        >>> import dgl
        >>> node_out, edge_out = GINE(dim=4)(dgl.graph(([0], [1])), torch.ones(2, 4), torch.ones(1, 4))
        >>> node_out.shape, edge_out
        (torch.Size([2, 4]), tensor([[1., 1., 1., 1.]]))
    """

    def __init__(self, dim: int, *, dropout: float = 0.0) -> None:
        super().__init__()
        self.mlp = nn.Sequential(Linear(dim, dim, relu=True), Linear(dim, dim), nn.Dropout(dropout))

    def forward(self, g: Graph, node_feat: Tensor, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """Update ``(nodes, dim)``, and return ``(edges, dim)`` as it came."""
        g, weight = as_batch(g), self.mlp[0].weight
        check_rows("node_feat", node_feat, g.num_nodes, weight, g.device)
        check_rows("edge_feat", edge_feat, g.num_edges, weight, g.device)
        messages = torch.relu_(node_feat.index_select(0, g.src) + edge_feat)
        return node_feat + self.mlp(node_feat.index_add(0, g.dst, messages.to(node_feat.dtype))), edge_feat
