"""A batch of dense graphs as the arrays that kernels walk, a graph at a time."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import compiled
from zoo.ops._numba.threads import even_cuts


class GraphArrays(NamedTuple):
    cuts: np.ndarray  # thread t takes the graphs cuts[t]:cuts[t + 1]
    node_starts: np.ndarray
    cell_starts: np.ndarray
    adjacency: np.ndarray


def graph_arrays(sizes: Tensor, src: Tensor, dst: Tensor, weights: Tensor | None) -> GraphArrays:
    given = np.empty(0, np.float32) if weights is None else as_array(weights.float())
    node_starts, cell_starts, adjacency = _lay_out(as_array(sizes), as_array(src), as_array(dst), given)
    return GraphArrays(even_cuts(cell_starts), node_starts, cell_starts, adjacency)


@compiled()
def _lay_out(sizes: np.ndarray, src: np.ndarray, dst: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    node_starts, cell_starts = np.zeros(len(sizes) + 1, np.int64), np.zeros(len(sizes) + 1, np.int64)
    for graph, n in enumerate(sizes):
        node_starts[graph + 1], cell_starts[graph + 1] = node_starts[graph] + n, cell_starts[graph] + n * n
    adjacency = np.zeros(cell_starts[-1], np.float32)
    for edge, cell in enumerate(cells_of(node_starts, cell_starts, src, dst)):
        adjacency[cell] = adjacency[cell] + weights[edge] if len(weights) else 1
    return node_starts, cell_starts, adjacency


@compiled()
def cells_of(node_starts: np.ndarray, cell_starts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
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
