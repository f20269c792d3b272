"""Dense adjacency matrices, for what is computed one graph at a time."""

from collections.abc import Iterator

import numpy as np

from zoo.errors import ZooError
from zoo.graph.batch import Graph, as_batch
from zoo.graph.pairs import input_edges
from zoo.graph.weights import edge_weights

MAX_NODES = 10_000


def dense_adjacencies(g: Graph, eweight_name: str | None = None) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the node rows of each graph of a batch, and its float64 matrix with each edge at ``[src, dst]``.

    Repeated edges add up their weights. Without weights they count once.
    """
    g = input_edges(as_batch(g), eweight_name)
    if g.max_nodes > MAX_NODES:
        raise ZooError(f"a graph has {g.max_nodes:,} nodes; this needs a dense matrix and stops at {MAX_NODES:,}")
    if (weights := edge_weights(g, eweight_name)) is not None and weights.requires_grad:
        raise ValueError(f"this passes no gradient to edata[{eweight_name!r}]: detach the weights first")
    src, dst, sizes = g.src.cpu().numpy(), g.dst.cpu().numpy(), g.sizes.cpu().numpy()
    values = np.ones(len(src)) if weights is None else weights.cpu().numpy()
    ends = sizes.cumsum()
    order = src.argsort(kind="stable")
    for end, size, edges in zip(ends, sizes, np.split(order, src[order].searchsorted(ends[:-1])), strict=True):
        adjacency = np.zeros((size, size))
        np.add.at(adjacency, (src[edges] - (end - size), dst[edges] - (end - size)), values[edges])
        yield slice(end - size, end), adjacency.clip(max=1) if weights is None else adjacency
