"""Modules that were written for a ``DGLGraph``, as blocks."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.nn.convolutions.input_edges import on_input_edges
from zoo.nn.pair_state import dense
from zoo.ops.fusion import fusable


class DGLLayer(nn.Module):
    """Run a module that needs a ``DGLGraph``, such as a convolution from ``dgl.nn``, in any slot of the zoo.

    The module gets a graph of its own, with the batch's sizes and data, and then what the slot passes. After a pair
    transform, an attention or an enhancer gets the pairs as edges, and any other block the input edges.

    Args:
        conv: The module. If it returns heads, they are joined.
        activation: Applied to its first result.
        dropout: The rate after the activation.
        residual: Add the input to that, as :class:`GPSLayer` expects of its local model.
        edge_feat: Whether to pass edge features too, where the slot has them. By default they are passed if ``conv``
            cannot be called without. Otherwise they come back as they are.
        undirected: Give a module that takes node features alone the graph that a GCN expects: every input edge once
            in each direction, one self-loop on each node, and no edge data. False gives it the input edges as they are.
        pairs: Give it the pairs in any slot.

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
        pairs: bool = False,
    ) -> None:
        super().__init__()
        self.conv, self.residual, self.undirected = conv, residual, undirected
        self.activation, self.dropout = activation or nn.Identity(), nn.Dropout(dropout)
        given = inspect.signature(conv.forward).parameters.values()
        needed = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in given)
        self.takes_edges, self.reads_input_edges = needed > 2 if edge_feat is None else edge_feat, not pairs

    @fusable
    def forward(self, g: Graph, feat: Tensor | None = None, edge_feat: Tensor | None = None) -> Any:
        """Return the new ``feat``, and the new ``edge_feat`` with it if that was given."""
        g, passed = as_batch(g), dense(edge_feat) if self.takes_edges else None
        as_it_is = feat is None or g.slot == "attention" or not self.reads_input_edges
        out, edge_out = self._run(g, feat, passed) if as_it_is else self._run_on_edges(g, feat, passed)
        out = self.dropout(self.activation(out.flatten(1)))
        out = out + feat if self.residual else out
        return out if edge_feat is None else (out, dense(edge_feat) if edge_out is passed else edge_out)

    @on_input_edges
    def _run_on_edges(self, g: GraphBatch, feat: Tensor, edge_feat: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return self._run(_both_ways(g) if self.undirected and edge_feat is None else g, feat, edge_feat)

    def _run(self, g: GraphBatch, feat: Tensor | None, edge_feat: Tensor | None) -> tuple[Tensor, Tensor | None]:
        graph = g.cached("dgl", lambda: replace(g, ndata={}, edata={}).to_dgl()).local_var()
        graph.ndata.update(g.ndata)
        graph.edata.update(g.edata)
        result = self.conv(graph, *(part for part in (feat, edge_feat) if part is not None))
        return (result, edge_feat) if isinstance(result, Tensor) else (result[0], result[1].flatten(1))


def _both_ways(g: GraphBatch) -> GraphBatch:
    def edges() -> GraphBatch:
        nodes = torch.arange(g.num_nodes, device=g.device)
        keys = (torch.cat([g.src, g.dst, nodes]) * g.num_nodes + torch.cat([g.dst, g.src, nodes])).unique()
        return replace(g, src=keys // g.num_nodes, dst=keys % g.num_nodes, ndata={}, edata={}, pairs=None, derived={})

    return replace(g.cached("both_ways", edges), ndata=g.ndata)
