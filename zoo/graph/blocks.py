"""Node rows as one dense block for each graph."""

import torch
from torch import Tensor

from zoo.graph.batch import GraphBatch


def to_blocks(g: GraphBatch, rows: Tensor) -> Tensor:
    """Map ``(nodes, width)`` to ``(graphs, largest graph, width)``, padded with zeros."""
    if g.num_graphs == 1:
        return rows[None]
    slots, largest = _slots(g)
    blocks = rows.new_zeros(g.num_graphs * largest, rows.shape[1]).index_copy(0, slots, rows)
    return blocks.view(g.num_graphs, largest, rows.shape[1])


def from_blocks(g: GraphBatch, blocks: Tensor) -> Tensor:
    """Undo :func:`to_blocks`."""
    return blocks.squeeze(0) if g.num_graphs == 1 else blocks.flatten(0, 1).index_select(0, _slots(g)[0])


def _slots(g: GraphBatch) -> tuple[Tensor, int]:
    largest = g.max_nodes if g.padding is None else int(g.sizes.max())
    places = torch.arange(g.num_nodes, device=g.device) - g.node_starts[g.graph_ids]
    return g.graph_ids * largest + places, largest
