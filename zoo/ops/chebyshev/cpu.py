"""The Chebyshev recurrence on the CPU: each term is one pass over the edges, with no value read for an unweighted edge.

With the walk matrix ``P = D^-1 A``, ``T_k(D^-1/2 A D^-1/2) = D^1/2 T_k(P) D^-1/2``, and a row of ``P x`` is a mean.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from zoo.ops._numba.arrays import aligned_zeros, as_array
from zoo.ops._numba.prefetching import address, prefetch
from zoo.ops._numba.rows import as_rows, lanes_for, load, store, zero
from zoo.ops._numba.threads import threaded
from zoo.ops.adjacency import Adjacency
from zoo.ops.chebyshev import FLOAT32_DEGREE

PANEL = 32
"""Columns that go through the recurrence together: two cache lines for each node."""

SHARED_FROM = 1 << 17
"""With fewer edges, threads lose more by passing each term between their caches than they gain."""

AHEAD = 32
"""On graphs too large for the cache, a neighbour's row is requested this many edges early."""


def series(adjacency: Adjacency, coefficients: Tensor, x: Tensor, probe: Tensor | None) -> tuple[Tensor, Tensor]:
    """The kernel for :func:`zoo.ops.chebyshev.series`."""
    dtype = np.float32 if len(coefficients) <= FLOAT32_DEGREE else np.float64
    starts, nodes = adjacency.starts.numpy(), adjacency.nodes.numpy()
    # The parts do not depend on the number of threads, so neither does the order of any sum.
    cuts = np.array([0, len(x)])
    if starts[-1] >= SHARED_FROM:
        work = starts + 3 * np.arange(len(starts))
        cuts = np.searchsorted(work, np.linspace(0, work[-1], 65))
    entries = np.empty(0, dtype) if adjacency.weights is None else adjacency.weights.numpy().astype(dtype)
    graph = cuts, starts, adjacency.neighbours.numpy().view(np.uint32), nodes, adjacency.root_degree.numpy(), entries
    out, dots = np.empty(x.shape, np.float32), np.zeros(len(coefficients))
    signal, weights = as_array(x), as_array(coefficients).astype(dtype)
    against = signal[:0] if probe is None else as_array(probe)
    for first in range(0, x.shape[1], PANEL):
        lanes = lanes_for(min(PANEL, x.shape[1] - first))
        state = aligned_zeros((4, len(x), lanes), dtype)
        sums = np.zeros((len(coefficients), len(cuts) - 1, lanes), dtype)
        _panel(*graph, weights, signal, against, out, first, state, as_rows(state), as_rows(sums.reshape(-1, lanes)))
        dots += sums.sum((1, 2), dtype=np.float64)
    return torch.from_numpy(out), torch.from_numpy(dots)


@threaded
def _panel(  # type: ignore[no-untyped-def]
    cuts, starts, neighbours, nodes, root_degree, edge_weights, weights, x, probe, out, first, state, rows, sums
):
    """``state``, also seen as ``rows``, holds the even term, the odd term, the running total and the probe."""
    width, parts = min(state.shape[2], x.shape[1] - first), len(cuts) - 1
    probing, last_edge, beyond_cache = len(probe) > 0, len(neighbours) - 1, state[0].nbytes > 1 << 21
    for i in prange(len(nodes)):
        for c in range(width):
            state[0, i, c] = x[nodes[i], first + c] / root_degree[i]
            if probing:
                state[3, i, c] = probe[nodes[i], first + c] * root_degree[i]
    totals, probes, weighted = rows[2], rows[3], len(edge_weights) > 0
    for k in range(len(weights)):
        terms, before, factor = rows[k % 2], rows[1 - k % 2], state.dtype.type(min(k, 2))
        for part in prange(parts):
            dot = zero(totals)
            for i in range(cuts[part], cuts[part + 1]):
                term = load(terms, i)
                if k > 0:
                    around, begin, end = zero(totals), starts[i], starts[i + 1]
                    for e in range(np.uint64(begin), np.uint64(end)):
                        if beyond_cache:
                            at = address(before, neighbours[np.uint64(min(np.int64(e) + AHEAD, last_edge))])
                            prefetch(at)
                            prefetch(at + before.strides[0] - 1)
                        row = load(before, neighbours[e])
                        around += edge_weights[e] * row if weighted else row
                    degree = state.dtype.type(root_degree[i] ** 2 if weighted else max(end - begin, 1))
                    term = factor / degree * around - term
                    store(terms, i, term)
                store(totals, i, load(totals, i) + weights[k] * term)
                if probing:
                    dot += load(probes, i) * term
            store(sums, k * parts + part, dot)
    for i in prange(len(nodes)):
        for c in range(width):
            out[nodes[i], first + c] = state[2, i, c] * root_degree[i]
