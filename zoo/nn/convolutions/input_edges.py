"""A local model works on the input graph's edges, also after a pair transform."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import Tensor

from zoo.graph import Graph, as_batch
from zoo.graph.pairs import input_graph, on_edges, on_pairs
from zoo.nn.pair_state import dense
from zoo.ops.fusion import fusable


def on_input_edges(forward: Callable[..., tuple[Tensor, Any]]) -> Callable[..., tuple[Tensor, Any]]:
    """Give ``forward(g, node_feat, edge_feat)`` the input graph. ``edge_feat`` has a row for each edge or pair."""

    @wraps(forward)
    def call(block: Any, g: Graph, node_feat: Tensor, edge_feat: Any = None, **options: Any) -> tuple[Tensor, Any]:
        g, edge_feat = as_batch(g), dense(edge_feat)
        edges = input_graph(g)
        if edges is g or edge_feat is None or len(edge_feat) != g.num_edges:
            return forward(block, edges, node_feat, edge_feat, **options)
        if (
            g.slot is None
            and edges.num_edges == g.num_edges
            and not (edges.src.equal(g.src) and edges.dst.equal(g.dst))
        ):
            raise ValueError(
                f"the graph has as many pairs as input edges ({g.num_edges}), so edge_feat may belong to either. "
                "Pass zoo.graph.input_graph(g), with a row for each input edge"
            )
        node_out, edge_out = forward(block, edges, node_feat, given := on_edges(g, edge_feat), **options)
        return node_out, edge_feat if edge_out is given else on_pairs(g, edge_out, edge_feat)

    return fusable(call)
