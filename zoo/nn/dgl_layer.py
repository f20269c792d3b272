"""DGL's own layers as blocks."""

import dgl
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch


class DGLLayer(nn.Module):
    """Run a convolution from ``dgl.nn``, which needs a ``DGLGraph``, on any graph of the zoo.

    Args:
        conv: ``conv(graph, feat)``. If it returns heads, they are joined.
        activation: Applied to the result.
        dropout: The rate after the activation.
        undirected: Give ``conv`` the graph that a GCN expects: every edge once in each direction, and one self-loop
            on each node. Otherwise it gets the edges as they are.

    Example:
        >>> import torch
        >>> mean = DGLLayer(dgl.nn.GraphConv(1, 1, weight=False, bias=False))
        >>> mean(dgl.graph(([0], [1])), torch.tensor([[0.0], [2.0]]))
        tensor([[1.0000],
                [1.0000]])
    """

    def __init__(
        self, conv: nn.Module, *, activation: nn.Module | None = None, dropout: float = 0.0, undirected: bool = True
    ) -> None:
        super().__init__()
        self.conv, self.undirected = conv, undirected
        self.activation, self.dropout = activation or nn.Identity(), nn.Dropout(dropout)

    def forward(self, g: Graph, feat: Tensor) -> Tensor:
        """Map ``(nodes, in)`` to ``(nodes, out)``."""
        batch = as_batch(g)
        graph = batch.cached(("dgl", self.undirected), lambda: self._structure(batch))
        return self.dropout(self.activation(self.conv(graph, feat).flatten(1)))

    def _structure(self, g: GraphBatch) -> dgl.DGLGraph:
        graph = dgl.graph((g.src, g.dst), num_nodes=g.num_nodes)
        return dgl.to_bidirected(graph.cpu().add_self_loop()).to(g.device) if self.undirected else graph
