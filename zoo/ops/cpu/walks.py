"""Spectral metrics, the pruner and walk probabilities on the CPU: a graph at a time, sparse times dense."""

import math

import numba
import numpy as np
import torch
from torch import Tensor

from zoo.ops.cpu.arrays import as_array
from zoo.ops.cpu.compiling import compiled, kernel
from zoo.ops.cpu.simd import LANES, vectors
from zoo.ops.cpu.threads import even_cuts, threaded
from zoo.ops.walks import COUNT_SLACK, TIE_ABSOLUTE, TIE_RELATIVE, Edges, Pruning, Selection


def select_pairs(edges: Edges, listed: tuple[Tensor, Tensor], pruning: Pruning | None) -> Selection:
    node_starts, cell_starts, adjacency = _dense_graphs(as_array(edges.sizes), as_array(edges.src), as_array(edges.dst))
    graphs, alone = (even_cuts(cell_starts), node_starts, cell_starts), len(node_starts) == 2
    k, keep, keep_edges = pruning or (0, (1, 1), False)
    branches, cells = 2 if pruning else 0, len(adjacency)
    metrics, masks = np.empty((branches, cells), np.float32), np.empty((branches, cells), np.bool_)
    out_degree, counts = np.empty(edges.num_nodes, np.float32), np.zeros(len(node_starts), np.int64)
    _prune(*graphs, adjacency, k, np.array(keep, float), keep_edges, metrics, masks, out_degree, counts, alone=alone)
    pair_starts = counts.cumsum()
    ends, positions = np.empty((2, pair_starts[-1]), np.int64), np.empty(cells, np.int64)
    kept = np.empty((branches, pair_starts[-1]), np.float32), np.empty((branches, pair_starts[-1]), np.bool_)
    _compact(*graphs, pair_starts, metrics, masks, ends, *kept, positions, alone=alone)
    listed_at = positions[_cells(node_starts, cell_starts, as_array(listed[1]), as_array(listed[0]))]
    return Selection(*map(torch.from_numpy, (ends[0], ends[1], *kept, listed_at, out_degree)))


def walk_probabilities(edges: Edges, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    node_starts, cell_starts, adjacency = _dense_graphs(as_array(edges.sizes), as_array(edges.src), as_array(edges.dst))
    graphs, alone = (even_cuts(cell_starts), node_starts, cell_starts), len(node_starts) == 2
    receivers, senders = as_array(receiver), as_array(sender)
    of_pairs, of_nodes = np.empty((len(senders), steps), np.float32), np.empty((edges.num_nodes, steps), np.float32)
    _walk(*graphs, adjacency, receivers.searchsorted(node_starts), receivers, senders, of_pairs, of_nodes, alone=alone)
    return torch.from_numpy(of_pairs), torch.from_numpy(of_nodes)


@compiled()
def _dense_graphs(sizes: np.ndarray, src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each graph's first node and first cell, and the n x n adjacencies end to end."""
    node_starts, cell_starts = np.zeros(len(sizes) + 1, np.int64), np.zeros(len(sizes) + 1, np.int64)
    for graph, n in enumerate(sizes):
        node_starts[graph + 1], cell_starts[graph + 1] = node_starts[graph] + n, cell_starts[graph] + n * n
    adjacency = np.zeros(cell_starts[-1], np.bool_)
    for cell in _cells(node_starts, cell_starts, src, dst):
        adjacency[cell] = True
    return node_starts, cell_starts, adjacency


@compiled()
def _cells(node_starts: np.ndarray, cell_starts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    graph_of, cells = np.empty(node_starts[-1], np.int64), np.empty(len(rows), np.int64)
    for graph in range(len(node_starts) - 1):
        for node in range(node_starts[graph], node_starts[graph + 1]):
            graph_of[node] = graph
    for e in range(len(rows)):
        row, column = rows[e], columns[e]
        if min(row, column) < 0 or max(row, column) >= len(graph_of) or graph_of[row] != graph_of[column]:
            raise ValueError("an edge leaves its graph: the batch's node counts do not fit its edges")
        first, end = node_starts[graph_of[row]], node_starts[graph_of[row] + 1]
        cells[e] = cell_starts[graph_of[row]] + (row - first) * (end - first) + column - first
    return cells


@compiled()
def _neighbours(adjacency: np.ndarray, n: int, undirected: bool) -> tuple[np.ndarray, np.ndarray]:
    """Compressed rows in ascending order, so that sums do not depend on the order of the edges."""
    starts, neighbours = np.empty(n + 1, np.int64), np.empty(n * n + 1, np.uint32)
    starts[0] = count = 0
    for i in range(n):
        for j in range(n):
            neighbours[count] = j
            count += (adjacency[i * n + j] | adjacency[j * n + i]) & (i != j) if undirected else adjacency[i * n + j]
        starts[i + 1] = count
    return starts, neighbours


@kernel
def _hop(starts: np.ndarray, neighbours: np.ndarray, scale: np.ndarray, power: np.ndarray, out: np.ndarray) -> None:
    """``out = diag(scale) A power``. The row after the last of ``power`` is zero."""
    rows, out_rows = vectors(power), vectors(out)
    for i in range(len(scale)):
        for v in range(rows.shape[1]):
            total = rows[len(scale), v]
            for j in neighbours[starts[i] : starts[i + 1]]:
                total += rows[j, v]
            out_rows[i, v] = total * scale[i]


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


@compiled()
def _prune_graph(
    adjacency: np.ndarray,
    n: int,
    k: int,
    keep: np.ndarray,
    keep_edges: bool,
    metrics: np.ndarray,
    masks: np.ndarray,
    first: int,
) -> int:
    # S^t = D^1/2 T^t D^-1/2 with T = D^-1 A, so each hop is a plain mean over the neighbours.
    starts, neighbours = _neighbours(adjacency, n, np.bool_(True))
    powers, inverse_degree = np.zeros((4, n + 1, -(-n // LANES) * LANES)), np.empty(n)
    for i in range(n):
        powers[0, i, i], inverse_degree[i] = 1, 1 / max(starts[i + 1] - starts[i], 1)
    for hops in range(1, k + 1):
        _hop(starts, neighbours, inverse_degree, powers[1 - hops % 2], powers[hops % 2])
        power, total = vectors(powers[hops % 2]), vectors(powers[2 + hops % 2])
        for i in range(n):
            for v in range(power.shape[1]):
                total[i, v] += power[i, v]
    exact, root = np.empty((4, n * n)), np.empty(n)
    for i in range(n):
        root[i] = math.sqrt(inverse_degree[i])
    for i in range(n):
        outer = 1 / (k * root[i])
        for j in range(n):
            exact[0, i * n + j] = (powers[2, i, j] + powers[3, i, j]) * outer * root[j]
            exact[1, i * n + j] = (powers[2, i, j] - powers[3, i, j]) * outer * root[j]
    for b in range(2):
        metric, mask, ranked = metrics[b][first : first + n * n], masks[b][first : first + n * n], exact[2]
        for cell in range(n * n):
            metric[cell] = ranked[cell] = exact[b, cell]
            mask[cell] = keep[b] == 1
        if 0 < keep[b] < 1:
            cut = _kth_largest(ranked, exact[3], max(math.ceil(keep[b] * n * n - COUNT_SLACK), 1))
            cut -= TIE_RELATIVE * abs(cut) + TIE_ABSOLUTE
            for cell in range(n * n):
                mask[cell] = (exact[b, cell] >= cut) & (exact[0, cell] > 0)
            for i in range(n):
                mask[i * n + i] = True
                for j in neighbours[starts[i] : starts[i + 1]]:
                    mask[i * n + j] |= keep_edges
    low, high, count = masks[0][first:], masks[1][first:], 0
    for cell in range(n * n):
        count += low[cell] | high[cell]
    return count


@threaded
def _prune(
    cuts: np.ndarray,
    node_starts: np.ndarray,
    cell_starts: np.ndarray,
    adjacency: np.ndarray,
    k: int,
    keep: np.ndarray,
    keep_edges: bool,
    metrics: np.ndarray,
    masks: np.ndarray,
    out_degree: np.ndarray,
    counts: np.ndarray,
) -> None:
    for thread in numba.prange(len(cuts) - 1):
        for graph in range(cuts[thread], cuts[thread + 1]):
            n, first = node_starts[graph + 1] - node_starts[graph], cell_starts[graph]
            for i in range(n):
                row, degree = adjacency[first + i * n :], 0
                for j in range(n):
                    degree += row[j]
                out_degree[node_starts[graph] + i] = degree
            counts[graph + 1] = n * n
            if k and n:
                counts[graph + 1] = _prune_graph(adjacency[first:], n, k, keep, keep_edges, metrics, masks, first)


@threaded
def _compact(
    cuts: np.ndarray,
    node_starts: np.ndarray,
    cell_starts: np.ndarray,
    pair_starts: np.ndarray,
    metrics: np.ndarray,
    masks: np.ndarray,
    ends: np.ndarray,
    kept_metrics: np.ndarray,
    kept_masks: np.ndarray,
    positions: np.ndarray,
) -> None:
    for thread in numba.prange(len(cuts) - 1):
        for graph in range(cuts[thread], cuts[thread + 1]):
            cell, pair = cell_starts[graph], pair_starts[graph]
            for i in range(node_starts[graph], node_starts[graph + 1]):
                for j in range(node_starts[graph], node_starts[graph + 1]):
                    kept = len(masks) == 0 or masks[0, cell] | masks[1, cell]
                    if pair < pair_starts[graph + 1]:  # written even if pruned, which is faster than asking
                        ends[0, pair], ends[1, pair] = i, j
                        for b in range(len(masks)):
                            kept_metrics[b, pair], kept_masks[b, pair] = metrics[b, cell], masks[b, cell]
                    positions[cell] = pair if kept else pair_starts[-1]
                    cell, pair = cell + 1, pair + kept


@compiled()
def _walk_graph(
    adjacency: np.ndarray, first: int, receiver: np.ndarray, sender: np.ndarray, pairs: np.ndarray, nodes: np.ndarray
) -> None:
    n, width = len(nodes), -(-len(nodes) // LANES) * LANES
    starts, neighbours = _neighbours(adjacency, n, np.bool_(False))
    powers, inverse_degree = np.zeros((2, n + 1, width), np.float32), np.empty(n, np.float32)
    for i in range(n):
        powers[0, i, i], inverse_degree[i] = 1, 1 / max(starts[i + 1] - starts[i], 1)
    cells, flat = np.empty(len(pairs), np.uint32), powers.reshape(2, -1)
    for pair in range(len(pairs)):
        cells[pair] = (receiver[pair] - first) * width + sender[pair] - first
    for step in range(nodes.shape[1]):
        if step:
            _hop(starts, neighbours, inverse_degree, powers[1 - step % 2], powers[step % 2])
        power = flat[step % 2]
        for pair in range(len(pairs)):
            pairs[pair, step] = power[cells[pair]]
        for i in range(n):
            nodes[i, step] = power[i * width + i]


@threaded
def _walk(
    cuts: np.ndarray,
    node_starts: np.ndarray,
    cell_starts: np.ndarray,
    adjacency: np.ndarray,
    pair_starts: np.ndarray,
    receiver: np.ndarray,
    sender: np.ndarray,
    of_pairs: np.ndarray,
    of_nodes: np.ndarray,
) -> None:
    for thread in numba.prange(len(cuts) - 1):
        for graph in range(cuts[thread], cuts[thread + 1]):
            first, start, end = node_starts[graph], pair_starts[graph], pair_starts[graph + 1]
            nodes, own = of_nodes[first : node_starts[graph + 1]], adjacency[cell_starts[graph] :]
            _walk_graph(own, first, receiver[start:end], sender[start:end], of_pairs[start:end], nodes)
