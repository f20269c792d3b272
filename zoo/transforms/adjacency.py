"""Dense adjacency matrices, for the encodings that are computed one graph at a time."""

from collections.abc import Iterator

import numpy as np

from zoo.errors import ZooError
from zoo.graph import Graph, as_batch

MAX_NODES = 10_000


def dense_adjacencies(g: Graph) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the node rows of each graph of a batch, and its float64 matrix with a 1 at ``[src, dst]``."""
    g = as_batch(g)
    if g.max_nodes > MAX_NODES:
        raise ZooError(f"a graph has {g.max_nodes:,} nodes; this needs a dense matrix and stops at {MAX_NODES:,}")
    src, dst, sizes = g.src.cpu().numpy(), g.dst.cpu().numpy(), g.sizes.cpu().numpy()
    ends = sizes.cumsum()
    order = src.argsort(kind="stable")
    for end, size, edges in zip(ends, sizes, np.split(order, src[order].searchsorted(ends[:-1])), strict=True):
        adjacency = np.zeros((size, size))
        adjacency[src[edges] - (end - size), dst[edges] - (end - size)] = 1
        yield slice(end - size, end), adjacency
