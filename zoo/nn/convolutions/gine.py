"""The local half of a GraphGPS layer on molecules."""

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.graph.pairs import incoming
from zoo.nn.convolutions.input_edges import on_input_edges
from zoo.nn.feed_forward import add_network
from zoo.nn.linear import Linear
from zoo.ops.checks import check_rows
from zoo.ops.fusion import Kernel, kernels_of


class GINE(nn.Module):
    r"""Graph isomorphism convolution with edge features, and a residual (Hu et al., arXiv:1905.12265).

    .. math:: h_i' = h_i + \mathrm{MLP}\Big(h_i + \sum_{j \to i} \mathrm{ReLU}(h_j + e_{ij})\Big)

    Args:
        dim: Channels per node and per edge.
        dropout: On the MLP's output.
        fused: False runs :meth:`forward` as it is written, with no kernel.

    Example:
        >>> import dgl
        >>> node_out, edge_out = GINE(dim=4)(dgl.graph(([0], [1])), torch.ones(2, 4), torch.ones(1, 4))
        >>> node_out.shape, edge_out
        (torch.Size([2, 4]), tensor([[1., 1., 1., 1.]]))
    """

    reads_input_edges = capturable = True
    _kernel = Kernel(("cpu",))

    def __init__(self, dim: int, *, dropout: float = 0.0, fused: bool = True) -> None:
        super().__init__()
        self.dim, self.fused = dim, fused
        self.mlp = nn.Sequential(Linear(dim, dim, relu=True), Linear(dim, dim), nn.Dropout(dropout))

    @on_input_edges
    def forward(self, g: GraphBatch, node_feat: Tensor, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """Update ``(nodes, dim)``, and return ``(edges, dim)`` as it came."""
        check_rows("node_feat", node_feat, (g.num_nodes, self.dim), self, g.device)
        check_rows("edge_feat", edge_feat, (g.num_edges, self.dim), self, g.device)
        if node_feat.dtype == edge_feat.dtype == torch.float32 and self._kernel.runs(self, node_feat):
            summed = kernels_of("rectified_sum", node_feat).SumRectified.apply(g.src, g.dst, node_feat, edge_feat)
        else:
            edges = incoming(g)
            summed = node_feat + edges.row_sum(torch.relu_(edges.at_columns(node_feat) + edge_feat))
        return add_network(node_feat, self.mlp, summed), edge_feat
