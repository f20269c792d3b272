"""Batches filled up to a fixed size, which is what a CUDA graph needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from zoo.graph.batch import GraphBatch, Padding


class Capacity(NamedTuple):
    """What a padded batch can hold. One more graph and one more node are added, for the padding to belong to."""

    graphs: int
    nodes: int
    edges: int
    pairs: int
    """That the pair transforms keep."""
    cells: int
    """The sum of the graphs' squared sizes."""
    max_nodes: int


def pad(g: GraphBatch, capacity: Capacity) -> GraphBatch:
    """Add empty graphs, and a last one with all the spare nodes and edges. Spare data is zero.

    Example:
        >>> import dgl
        >>> from zoo.graph import as_batch
        >>> room = Capacity(graphs=2, nodes=3, edges=2, pairs=6, cells=6, max_nodes=2)
        >>> g = pad(as_batch(dgl.graph(([0], [1]))), room)
        >>> g.sizes, g.src, g.padding.nodes
        (tensor([2, 0, 2]), tensor([0, 3]), tensor([ True,  True, False, False]))
    """
    held = g.num_graphs, g.num_nodes, g.num_edges
    if any(count > room for count, room in zip(held, capacity, strict=False)) or g.max_nodes > capacity.max_nodes:
        raise ValueError(f"{held} graphs, nodes and edges, with up to {g.max_nodes} nodes each, exceed {capacity}")
    graphs, nodes, edges = rows = capacity.graphs + 1, capacity.nodes + 1, capacity.edges
    return GraphBatch(
        src=fill_up(g.src, edges, nodes - 1),
        dst=fill_up(g.dst, edges, nodes - 1),
        sizes=fill_up(fill_up(g.sizes, graphs - 1), graphs, nodes - g.num_nodes),
        num_nodes=nodes,
        max_nodes=capacity.max_nodes,
        ndata={name: fill_up(values, nodes) for name, values in g.ndata.items()},
        edata={name: fill_up(values, edges) for name, values in g.edata.items()},
        padding=Padding._make(torch.arange(n, device=g.device) < real for n, real in zip(rows, held, strict=True)),
        max_pairs=capacity.pairs,
        max_cells=capacity.cells,
    )


def fill_up(values: Tensor, rows: int, filler: float = 0) -> Tensor:
    return torch.cat([values, values.new_full((rows - len(values), *values.shape[1:]), filler)])
