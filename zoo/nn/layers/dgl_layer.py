"""Modules that were written for a ``DGLGraph``, as blocks."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.graph.pairs import input_graph
from zoo.nn.attention.scores import SCORES
from zoo.nn.pair_state import dense
from zoo.ops.fusion import fusable


class DGLLayer(nn.Module):
    """Run a module that needs a ``DGLGraph``, such as a convolution from ``dgl.nn``, in any slot of the zoo.

    The module gets a graph of its own, with the batch's sizes and data, and then what the slot passes.

    Args:
        conv: The module. If it returns heads, they are joined.
        activation: Applied to its first result.
        dropout: The rate after the activation.
        residual: Add the input to that, as :class:`GPSLayer` expects of its local model.
        edge_feat: Whether to pass edge features too, where the slot has them. By default they are passed if ``conv``
            cannot be called without. Otherwise they come back as they are.
        undirected: Give a module that takes node features alone the graph that a GCN expects: every input edge once
            in each direction, one self-loop on each node, and no edge data. False gives it the input edges as they are.

    Example:
        >>> import dgl
        >>> mean = DGLLayer(dgl.nn.GraphConv(1, 1, weight=False, bias=False))
        >>> mean(dgl.graph(([0], [1])), torch.tensor([[0.0], [2.0]]))
        tensor([[1.0000],
                [1.0000]])
    """

    def __init__(
        self,
        conv: nn.Module,
        *,
        activation: nn.Module | None = None,
        dropout: float = 0.0,
        residual: bool = False,
        edge_feat: bool | None = None,
        undirected: bool = True,
    ) -> None:
        super().__init__()
        self.conv, self.residual, self.undirected = conv, residual, undirected
        self.activation, self.dropout = activation or nn.Identity(), nn.Dropout(dropout)
        given = inspect.signature(conv.forward).parameters.values()
        needed = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in given)
        self.reads_input_edges = not (needed > 2 if edge_feat is None else edge_feat)

    @fusable
    def forward(self, g: Graph, feat: Tensor | None = None, edge_feat: Tensor | None = None) -> Any:
        """Return the new ``feat``, and the new ``edge_feat`` with it if that was given."""
        g, edge_feat = as_batch(g), dense(edge_feat)
        inputs = [part for part in (feat, None if self.reads_input_edges else edge_feat) if part is not None]
        if len(inputs) == 1 and g.edata.get(SCORES) is not feat and len(inputs[0]) == g.num_nodes:
            g = _both_ways(input_graph(g)) if self.undirected else input_graph(g)
        result = self.conv(g.to_dgl(), *inputs)
        out, edge_out = (result, edge_feat) if isinstance(result, Tensor) else (result[0], result[1].flatten(1))
        out = self.dropout(self.activation(out.flatten(1)))
        out = out + feat if self.residual else out
        return out if edge_feat is None else (out, edge_out)


def _both_ways(g: GraphBatch) -> GraphBatch:
    def edges() -> GraphBatch:
        nodes = torch.arange(g.num_nodes, device=g.device)
        keys = (torch.cat([g.src, g.dst, nodes]) * g.num_nodes + torch.cat([g.dst, g.src, nodes])).unique()
        return replace(g, src=keys // g.num_nodes, dst=keys % g.num_nodes, ndata={}, edata={}, pairs=None, derived={})

    return replace(g.cached("both_ways", edges), ndata=g.ndata)
