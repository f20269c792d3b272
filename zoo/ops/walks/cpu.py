"""Walks on the CPU: a graph at a time, sparse times dense."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import inner, kernel
from zoo.ops._numba.graphs import GraphArrays
from zoo.ops._numba.threads import in_parallel
from zoo.ops._numba.vectors import LANES, vectors
from zoo.ops.dense_graphs import DenseGraphs


def walk_probabilities(dense: DenseGraphs, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    graphs = dense.arrays
    receivers, senders, nodes = as_array(receiver), as_array(sender), graphs.node_starts
    of_pairs, of_nodes = np.empty((len(senders), steps), np.float32), np.empty((nodes[-1], steps), np.float32)
    _walk(len(graphs.cuts) - 1, graphs, receivers.searchsorted(nodes), receivers, senders, of_pairs, of_nodes)
    return torch.from_numpy(of_pairs), torch.from_numpy(of_nodes)


def spectral_metrics(dense: DenseGraphs, k: int) -> Tensor:
    """The cells of Eq. 6 and 7, ``(2, cells)`` in float64."""
    graphs = dense.arrays
    metrics = np.empty((2, len(graphs.adjacency)))
    _metrics(len(graphs.cuts) - 1, graphs, k, metrics)
    return torch.from_numpy(metrics)


@inner()
def _walk_matrix(adjacency: np.ndarray, n: int, undirected: bool) -> tuple[np.ndarray, ...]:
    """Compressed rows in ascending order, so that sums do not depend on the order of the edges; and 1 / degree."""
    starts, inverse_degree = np.empty(n + 1, np.int64), np.empty(n)
    neighbours, weights = np.empty(n * n + 1, np.uint32), np.empty(n * n + 1, np.float32)
    starts[0] = count = 0
    for i in range(n):
        for j in range(n):
            weight = max(adjacency[i * n + j], adjacency[j * n + i]) if undirected else adjacency[i * n + j]
            neighbours[count], weights[count] = j, weight
            count += (weight != 0) & ((i != j) | (not undirected))
        starts[i + 1], degree = count, 0.0
        for weight in weights[starts[i] : count]:
            degree += weight
        inverse_degree[i] = 1 / degree if degree else 1
    return starts, neighbours, weights, inverse_degree


@kernel
def _hop(walk: Any, power: np.ndarray, out: np.ndarray) -> None:
    """``out = D^-1 A power``. The row after the last of ``power`` is zero."""
    starts, neighbours, weights, inverse_degree = walk
    rows, out_rows, n = vectors(power), vectors(out), len(inverse_degree)
    for i in range(n):
        own, own_weights = neighbours[starts[i] : starts[i + 1]], weights[starts[i] : starts[i + 1]]
        for v in range(rows.shape[1]):
            total = rows[n, v]
            for e in range(len(own)):
                total += own_weights[e] * rows[own[e], v]
            out_rows[i, v] = total * inverse_degree[i]


@inner()
def _graph_metrics(adjacency: np.ndarray, n: int, k: int, low: np.ndarray, high: np.ndarray) -> None:
    # S^t = D^1/2 T^t D^-1/2 with T = D^-1 A, so each hop is a mean over the neighbours.
    walk = _walk_matrix(adjacency, n, np.bool_(True))
    powers, root = np.zeros((4, n + 1, -(-n // LANES) * LANES)), np.empty(n)
    for i in range(n):
        powers[0, i, i], root[i] = 1, math.sqrt(walk[3][i])
    for hops in range(1, k + 1):
        _hop(walk, powers[1 - hops % 2], powers[hops % 2])
        power, total = vectors(powers[hops % 2]), vectors(powers[2 + hops % 2])
        for i in range(n):
            for v in range(power.shape[1]):
                total[i, v] += power[i, v]
    for i in range(n):
        outer = 1 / (k * root[i])
        for j in range(n):
            low[i * n + j] = (powers[2, i, j] + powers[3, i, j]) * outer * root[j]
            high[i * n + j] = (powers[2, i, j] - powers[3, i, j]) * outer * root[j]


@in_parallel
@inner()
def _metrics(run: int, g: GraphArrays, k: int, metrics: np.ndarray) -> None:
    for graph in range(g.cuts[run], g.cuts[run + 1]):
        n, first = g.node_starts[graph + 1] - g.node_starts[graph], g.cell_starts[graph]
        _graph_metrics(g.adjacency[first:], n, k, metrics[0][first:], metrics[1][first:])


@inner()
def _walk_graph(
    adjacency: np.ndarray, first: int, receiver: np.ndarray, sender: np.ndarray, pairs: np.ndarray, nodes: np.ndarray
) -> None:
    n, width = len(nodes), -(-len(nodes) // LANES) * LANES
    walk, powers = _walk_matrix(adjacency, n, np.bool_(False)), np.zeros((2, n + 1, width), np.float32)
    for i in range(n):
        powers[0, i, i] = 1
    cells, flat = np.empty(len(pairs), np.uint32), powers.reshape(2, -1)
    for pair in range(len(pairs)):
        cells[pair] = (receiver[pair] - first) * width + sender[pair] - first
    for step in range(nodes.shape[1]):
        if step:
            _hop(walk, powers[1 - step % 2], powers[step % 2])
        power = flat[step % 2]
        for pair in range(len(pairs)):
            pairs[pair, step] = power[cells[pair]]
        for i in range(n):
            nodes[i, step] = power[i * width + i]


@in_parallel
@inner()
def _walk(run: int, g: GraphArrays, pair_starts: Any, receiver: Any, sender: Any, of_pairs: Any, of_nodes: Any) -> None:
    for graph in range(g.cuts[run], g.cuts[run + 1]):
        first, start, end = g.node_starts[graph], pair_starts[graph], pair_starts[graph + 1]
        nodes, own = of_nodes[first : g.node_starts[graph + 1]], g.adjacency[g.cell_starts[graph] :]
        _walk_graph(own, first, receiver[start:end], sender[start:end], of_pairs[start:end], nodes)
