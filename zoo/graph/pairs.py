"""Graphs whose edges are node pairs, as pair attention wants them."""

from dataclasses import replace

import torch
from torch import Tensor

from zoo.graph.batch import GraphBatch
from zoo.ops.pairs import PairIndex
from zoo.ops.walk_ops import select_pairs
from zoo.ops.walks import Edges, Pruning

MAX_NODES = 5000
"""Pairs grow with the square of a graph's size: this is 25 million of them."""


def pair_index(g: GraphBatch) -> PairIndex:
    """Read each edge as a pair whose destination receives."""
    real = g.padding.edges if g.padding else None
    return g.cached("pair_index", lambda: PairIndex(g.dst, g.src, g.num_nodes, real, is_sorted=g.origin is not None))


def edges_of(g: GraphBatch) -> Edges:
    return Edges(g.src, g.dst, g.sizes, g.num_nodes, g.max_nodes, g.max_pairs)


def to_pairs(g: GraphBatch, pruning: Pruning | None) -> GraphBatch:
    """Replace the edges by all pairs of each graph, or by those that the pruner keeps, and carry the edge data over."""
    if g.max_nodes > MAX_NODES:
        raise ValueError(f"a graph has {g.max_nodes:,} nodes; the pair transforms take at most {MAX_NODES:,}")
    already_pairs = "is_edge" in g.edata
    origin = _input_graph(g) if already_pairs else g
    selection = select_pairs(edges_of(origin), (g.src, g.dst), pruning)
    count = selection.receiver.shape[0]
    edata = _carry(g.edata, selection.listed_at, count, distinct=already_pairs)
    if not already_pairs:
        edata["is_edge"] = g.src.new_zeros(count + 1, dtype=torch.bool).index_fill_(0, selection.listed_at, 1)[:count]
    if pruning:
        metrics, masks = selection.metrics, selection.masks
        edata |= {"low": metrics[0], "high": metrics[1], "low_mask": masks[0], "high_mask": masks[1]}
    return replace(
        g,
        src=selection.sender,
        dst=selection.receiver,
        ndata=g.ndata | {"log_degree": selection.out_degree.log1p()},
        edata=edata,
        padding=g.padding and g.padding._replace(edges=g.padding.nodes[selection.receiver]),
        origin=origin,
        derived={},
    )


def _input_graph(pairs: GraphBatch) -> GraphBatch:
    if pairs.num_edges != sum(size * size for size in pairs.sizes.tolist()):
        raise ValueError(
            "this graph's pairs have been pruned, so some of its edges may be gone: "
            "apply SpectralMetricTransform once, after RRWPTransform"
        )
    rows = pairs.edata["is_edge"].nonzero().squeeze(1)
    src, dst = pairs.src.index_select(0, rows), pairs.dst.index_select(0, rows)
    return replace(pairs, src=src, dst=dst, ndata={}, edata={}, origin=None, derived={})


def _carry(edata: dict[str, Tensor], positions: Tensor, count: int, distinct: bool) -> dict[str, Tensor]:
    """Move each edge's data to its pair. Repeated edges merge by their maximum, which no order can change."""
    if distinct:
        sources = positions.new_empty(count + 1).scatter_(
            0, positions, torch.arange(len(positions), device=positions.device)
        )
        return {name: values.index_select(0, sources[:count]) for name, values in edata.items()}
    carried = {}
    for name, values in edata.items():
        numbers = values.view(torch.uint8) if values.dtype == torch.bool else values
        index = positions.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        merged = numbers.new_zeros(count + 1, *values.shape[1:])  # the extra row takes the pruned edges
        carried[name] = merged.scatter_reduce_(0, index, numbers, "amax", include_self=False)[:count].to(values.dtype)
    return carried
