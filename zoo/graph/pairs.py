"""Graphs whose edges are node pairs, and the way back to the edges that they came from."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from zoo.graph.batch import LISTED, GraphBatch
from zoo.graph.weights import edge_weights
from zoo.ops._triton.trial import passes
from zoo.ops.dense_graphs import DenseGraphs
from zoo.ops.fusion import Kernel, back_end
from zoo.ops.pruner import select_pairs
from zoo.ops.sparse import SparsePattern
from zoo.ops.walks.trial import walks_trial

MAX_NODES = 5000
"""Pairs grow with the square of a graph's size: this is 25 million of them."""

EQUAL_SIZES_UP_TO = 1.5
"""Without kernels, graphs are filled up to one size if that multiplies their cells by no more than this."""


def _limit(block: Any, like: Tensor, padded: bool) -> str | None:
    if back_end(like) == "cpu":
        return "the batch is padded" if padded else None
    return None if passes(walks_trial, like.device) else "the kernels failed their trial"


_KERNELS = Kernel(("cpu", "cuda"), limit=_limit)


def pair_kernels_run(block: Any, g: GraphBatch) -> bool:
    """Whether ``block`` gets the kernels that list, prune and encode pairs."""
    return _KERNELS.runs(block, g.src, g.padding is not None)


def incoming(g: GraphBatch) -> SparsePattern:
    """The edges as a sparse matrix with a row for each receiver, and its entries in the order of ``edata``."""
    return g.cached("incoming", lambda: SparsePattern(g.dst, g.src, (g.num_nodes,) * 2, is_sorted=g.origin is not None))


def complete(g: GraphBatch) -> GraphBatch:
    """The same nodes with all pairs of each graph as edges, and no edge data."""

    def pairs() -> tuple[Tensor, Tensor, dict[Hashable, Any]]:
        counts = g.sizes[g.graph_ids]
        dst, shifts = torch.repeat_interleave(counts), g.node_starts[g.graph_ids] - (counts.cumsum(0) - counts)
        return torch.arange(len(dst), device=g.device) + shifts[dst], dst, {}

    src, dst, derived = g.cached("complete", pairs)
    return replace(g, src=src, dst=dst, edata={}, padding=None, origin=None, pairs=None, derived=derived)


def has_pairs(g: GraphBatch) -> bool:
    """Whether a pair transform has replaced the edges."""
    return g.origin is not None or (g.pairs is None and "is_edge" in g.edata and LISTED in g.ndata)


def input_edges(g: GraphBatch, *names: str | None) -> GraphBatch:
    """The graph with the edges that it had before any pair transform, and with the named edge data on them."""
    if not has_pairs(g):
        return g
    origin = g.origin or _recover(g)
    edata = {name: _edge_data(g, origin, name) for name in names if name in g.edata}
    of_edges = {name: getattr(origin, name) for name in ("src", "dst", "padding")}
    return replace(g, **of_edges, edata=edata, origin=None, pairs=g, derived=g.cached("input", dict))


def input_graph(g: GraphBatch) -> GraphBatch:
    """:func:`input_edges` with all edge data."""
    return input_edges(g, *g.edata)


def _edge_data(pairs: GraphBatch, origin: GraphBatch, name: str) -> Tensor:
    """Read the pairs, which may have been edited. The input adds what they lack: pruned and repeated edges."""
    current, own, (places, kept) = on_edges(pairs, pairs.edata[name]), origin.edata.get(name), _places(pairs)
    if name == "is_edge":
        return torch.ones_like(current)
    if own is None or (own.shape, own.dtype) != (current.shape, current.dtype):
        return current
    shape, places = (-1, *[1] * (own.dim() - 1)), places.masked_fill(~kept, pairs.num_edges)
    repeated = places.new_zeros(pairs.num_edges + 1).index_add_(0, places, kept.long())[places] > 1
    unedited = current == on_edges(pairs, _carry({name: own.detach()}, places, pairs.num_edges, distinct=False)[name])
    return own.where(~kept.view(shape) | (repeated.view(shape) & unedited), current)


def on_edges(pairs: GraphBatch, values: Tensor) -> Tensor:
    """Map a row for each pair to a row for each input edge, which is zero if the pruner has dropped that edge."""
    places, kept = _places(pairs)
    return values.index_select(0, places).masked_fill(~kept.view(-1, *[1] * (values.dim() - 1)), 0)


def on_pairs(pairs: GraphBatch, values: Tensor, others: Tensor) -> Tensor:
    """Undo :func:`on_edges` for a matrix. Repeated edges give their mean, and the other pairs keep ``others``."""
    places, kept = _places(pairs)
    index = places.masked_fill(~kept, len(others)).unsqueeze(1).expand_as(values)
    spare = torch.cat([others, others[:1]]).to(values.dtype)  # the extra row takes the pruned edges
    return spare.scatter_reduce(0, index, values, "mean", include_self=False)[: len(others)]


def dense_graphs(
    g: GraphBatch, fused: bool, eweight_name: str | None = None, *, in_torch: bool = False, fillable: bool = True
) -> DenseGraphs:
    """The input graphs as matrices.

    Args:
        in_torch: Torch's operations will work on them, even if ``fused``. With padding, these need one size.
        fillable: Isolated nodes would change no result.
    """
    if g.max_nodes > MAX_NODES:
        raise ValueError(f"a graph has {g.max_nodes:,} nodes; the pair transforms take at most {MAX_NODES:,}")
    edges = input_edges(g, eweight_name)
    weights, sizes = edge_weights(edges, eweight_name), (g.sizes, g.num_nodes, g.max_nodes)
    graphs = DenseGraphs(edges.src, edges.dst, *sizes, fused, weights, None, g.max_pairs, g.max_cells)
    if g.padding:
        fills = in_torch or not fused or graphs.is_learned
    else:
        fills = fillable and not fused and g.num_graphs * g.max_nodes**2 <= EQUAL_SIZES_UP_TO * graphs.count
    return replace(graphs, width=max(g.max_nodes, 1)) if fills else graphs


def to_pairs(g: GraphBatch, graphs: DenseGraphs, metrics: Mapping[str, tuple[Tensor, Tensor]]) -> GraphBatch:
    """Replace the edges by all pairs of each graph, or by those that any metric keeps, and carry the edge data over.

    Args:
        graphs: ``g``'s :func:`dense_graphs`, without weights.
        metrics: The cells of each metric's values and of its mask.
    """
    already_pairs = has_pairs(g)
    if already_pairs and g.num_edges != sum(size * size for size in g.sizes.tolist()):
        raise ValueError(
            "this graph's pairs have been pruned already. Apply one metric, after RRWPTransform, "
            "or give all the transforms to one zoo.transforms.Pipeline"
        )
    masks = torch.stack([mask for _, mask in metrics.values()]) if metrics else None
    selection = select_pairs(graphs, masks, (g.dst, g.src))
    count = len(selection.cells)
    edata = _carry(g.edata, selection.listed_at, count, distinct=already_pairs)
    if not already_pairs:
        edata["is_edge"] = g.src.new_zeros(count + 1, dtype=torch.bool).index_fill_(0, selection.listed_at, 1)[:count]
    for name, (values, mask) in metrics.items():
        edata[name] = values.index_select(0, selection.cells).float()
        edata[f"{name}_mask"] = mask.index_select(0, selection.cells)
    return replace(
        g,
        src=selection.sender,
        dst=selection.receiver,
        ndata=g.ndata | {"log_degree": selection.out_degree.log1p()},
        edata=edata,
        padding=g.padding and g.padding._replace(edges=g.padding.nodes[selection.receiver]),
        origin=g.origin or (_recover(g) if already_pairs else g),
        pairs=None,
        derived={},
    )


def _recover(pairs: GraphBatch) -> GraphBatch:
    """DGL keeps only the data of a graph that it batches, copies or saves, so the edges are read from that."""
    rows = pairs.edata["is_edge"].nonzero().squeeze(1)
    if len(rows) < pairs.ndata[LISTED].sum():
        raise ValueError(
            "this needs the input graph's edges, but some have been pruned or merged, and the graph has since been "
            "batched or copied. Transform the whole batch, or give the metric keep_edges=True and repeat no edge"
        )
    return replace(pairs, src=pairs.src[rows], dst=pairs.dst[rows], edata={}, derived={})


def _places(pairs: GraphBatch) -> tuple[Tensor, Tensor]:
    """Each input edge's pair, and whether there is one."""

    def find() -> tuple[Tensor, Tensor]:
        edges = input_edges(pairs)
        asked, (keys, order) = edges.dst * pairs.num_nodes + edges.src, (pairs.dst * pairs.num_nodes + pairs.src).sort()
        found = torch.searchsorted(keys, asked).clamp(max=len(keys) - 1)
        return order[found], keys[found] == asked

    return pairs.cached("places", find)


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
