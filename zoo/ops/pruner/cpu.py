"""The pruner on the CPU, a graph at a time."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import compiled, inner, kernel
from zoo.ops._numba.graphs import GraphArrays, cells_of
from zoo.ops._numba.threads import in_parallel
from zoo.ops.dense_graphs import DenseGraphs
from zoo.ops.pruner.rule import COUNT_SLACK, TIE_ABSOLUTE, TIE_RELATIVE, Selection


def prune(dense: DenseGraphs, metrics: Tensor, keep: Sequence[float], keep_edges: bool) -> Tensor:
    graphs = dense.arrays
    masks = np.empty(metrics.shape, np.bool_)
    _prune(len(graphs.cuts) - 1, graphs, as_array(metrics), np.array(keep, float), keep_edges, masks)
    return torch.from_numpy(masks)


def select_pairs(dense: DenseGraphs, masks: Tensor | None, listed: tuple[Tensor, Tensor]) -> Selection:
    graphs = dense.arrays
    kept = np.ones(len(graphs.adjacency), np.bool_) if masks is None else masks.numpy().any(0)
    return Selection(*map(torch.from_numpy, _select(graphs, kept, np.count_nonzero(kept), *map(as_array, listed))))


@kernel
def _kth_largest(values: np.ndarray, spare: np.ndarray, rank: int) -> float:
    """Quickselect, counting from 1. It has no branch that depends on a value, and overwrites both arrays."""
    count = len(values)
    while True:
        a, b, c = values[0], values[count // 2], values[count - 1]
        pivot, above, below = max(min(a, b), min(max(a, b), c)), 0, 0
        for value in values[:count]:
            values[above] = spare[below] = value
            above += value > pivot
            below += value < pivot
        if rank <= above:
            count = above
        elif rank <= count - below:
            return pivot
        else:
            values, spare, rank, count = spare, values, rank - (count - below), below


@inner()
def _prune_graph(
    adjacency: np.ndarray,
    n: int,
    first: int,
    metrics: np.ndarray,
    keep: np.ndarray,
    keep_edges: bool,
    masks: np.ndarray,
) -> None:
    ranked, related = np.empty((2, n * n)), np.zeros(n * n, np.bool_)
    for b in range(len(metrics)):
        metric = metrics[b][first:]
        for cell in range(n * n):
            related[cell] |= metric[cell] != 0
    for b in range(len(metrics)):
        metric, mask = metrics[b][first:], masks[b][first:]
        for cell in range(n * n):
            ranked[0, cell], mask[cell] = metric[cell], keep[b] == 1
        if n and 0 < keep[b] < 1:
            cut = _kth_largest(ranked[0], ranked[1], max(math.ceil(keep[b] * n * n - COUNT_SLACK), 1))
            cut -= TIE_RELATIVE * abs(cut) + TIE_ABSOLUTE
            for cell in range(n * n):
                mask[cell] = (metric[cell] >= cut) & related[cell]
            for i in range(n):
                mask[i * n + i] = True
                for j in range(n if keep_edges else 0):
                    mask[i * n + j] |= adjacency[i * n + j] + adjacency[j * n + i] > 0


@in_parallel
@inner()
def _prune(
    run: int, g: GraphArrays, metrics: np.ndarray, keep: np.ndarray, keep_edges: bool, masks: np.ndarray
) -> None:
    for graph in range(g.cuts[run], g.cuts[run + 1]):
        n, first = g.node_starts[graph + 1] - g.node_starts[graph], g.cell_starts[graph]
        _prune_graph(g.adjacency[first:], n, first, metrics, keep, keep_edges, masks)


@compiled()
def _select(g: GraphArrays, kept: np.ndarray, count: int, rows: np.ndarray, columns: np.ndarray) -> tuple:
    pairs, positions = np.empty((3, count + 1), np.int64), np.empty(len(kept), np.int64)
    out_degree, cell, pair = np.empty(g.node_starts[-1], np.float32), 0, 0
    for graph in range(len(g.node_starts) - 1):
        for i in range(g.node_starts[graph], g.node_starts[graph + 1]):
            degree = 0
            for j in range(g.node_starts[graph], g.node_starts[graph + 1]):
                pairs[0, pair], pairs[1, pair], pairs[2, pair] = i, j, cell  # even if pruned: faster than asking
                positions[cell] = pair if kept[cell] else count
                degree += g.adjacency[cell] != 0
                cell, pair = cell + 1, pair + kept[cell]
            out_degree[i] = degree
    listed_at = cells_of(g.node_starts, g.cell_starts, rows, columns)
    for e in range(len(listed_at)):
        listed_at[e] = positions[listed_at[e]]
    return pairs[0][:count], pairs[1][:count], pairs[2][:count], listed_at, out_degree
