"""Walks on a GPU: sparse times dense. A program takes a few columns of one graph through all the steps."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.graphs import entry
from zoo.ops._triton.launch import launch
from zoo.ops.dense_graphs import DenseGraphs

ROWS, COLUMNS, WARPS = 128, 8, 8


@triton.jit
def list_neighbours(
    nodes: tl.tensor, adjacency: tl.tensor, neighbours: tl.tensor, weights: tl.tensor, counts: tl.tensor,
    degrees: tl.tensor, UNDIRECTED: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Move a node's edges to the front of its row of cells."""
    row, at, size, width = entry(nodes, tl.program_id(0))
    lane, count, degree = tl.arange(0, LANES), 0.0, tl.zeros((LANES,), tl.float64)
    for start in range(0, size, LANES):
        j = start + lane
        weight = tl.load(adjacency + row + j, j < size, other=0.0)
        if UNDIRECTED:
            back = tl.load(adjacency + row + (j - at) * width + at, j < size, other=0.0)
            weight = tl.where(j == at, 0.0, tl.maximum(weight, back))
        is_edge = tl.where(weight != 0, 1.0, 0.0)
        before = (count + tl.sum(tl.where(lane[None, :] < lane[:, None], is_edge[None, :], 0.0), 1)).to(tl.int32)
        tl.store(neighbours + row + before, j, weight != 0)
        tl.store(weights + row + before, weight, weight != 0)
        count, degree = count + tl.sum(is_edge, 0), degree + weight.to(tl.float64)
    total = tl.sum(degree, 0)
    tl.store(counts + tl.program_id(0), count)
    tl.store(degrees + tl.program_id(0), tl.where(total == 0, total + 1, total))


@triton.jit(do_not_specialize=["cells", "steps"])
def walk(
    graphs: tl.tensor, neighbours: tl.tensor, weights: tl.tensor, counts: tl.tensor, degrees: tl.tensor,
    cells: tl.tensor, steps: tl.tensor, powers: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """Write the powers of ``T = D^-1 A``, from the 0th on."""
    first_cell, first_node, size, width = entry(graphs, tl.program_id(0))
    size = tl.minimum(tl.maximum(size, 1), width)  # padding is read too
    j = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :] + tl.zeros((ROWS, COLUMNS), tl.int32)
    neighbours, weights, power = neighbours + first_cell, weights + first_cell, powers + first_cell
    for step in range(0, tl.where(tl.program_id(1) * COLUMNS < size, steps, 0)):
        for start in range(0, size, ROWS):
            i = start + tl.arange(0, ROWS)[:, None] + tl.zeros((ROWS, COLUMNS), tl.int32)
            live = (i < size) & (j < size)
            count = tl.load(counts + first_node + i, live & (step > 0), other=0.0)
            total = tl.where((i == j) & (step == 0), 1.0, 0.0).to(powers.dtype.element_ty)
            for first in range(0, tl.max(tl.max(count, 1), 0).to(tl.int32), 4):
                for offset in tl.static_range(4):  # so that their loads overlap
                    there, edge = first + offset < count, i * width + first + offset
                    k, weight = tl.load(neighbours + edge, there, other=0), tl.load(weights + edge, there, other=0.0)
                    total += weight.to(total.dtype) * tl.load(power - cells + k * width + j, there, other=0.0)
            degree = tl.load(degrees + first_node + i, live & (step > 0), other=1.0)
            tl.store(power + i * width + j, total / degree.to(total.dtype), live)
        power += cells
        tl.debug_barrier()


@triton.jit(do_not_specialize=["cells", "hops"])
def sum_powers(
    nodes: tl.tensor, degrees: tl.tensor, cells: tl.tensor, hops: tl.tensor, powers: tl.tensor, metrics: tl.tensor,
    LANES: tl.constexpr,
) -> None:  # fmt: skip
    """One node's row of both metrics, from ``S^t = D^1/2 T^t D^-1/2``."""
    node = tl.program_id(0)
    row, at, size, _ = entry(nodes, node)
    for start in range(0, size, LANES):
        j, low, high = start + tl.arange(0, LANES), tl.zeros((LANES,), tl.float64), tl.zeros((LANES,), tl.float64)
        for hop in range(0, hops):
            term = tl.load(powers + (hop + 1) * cells.to(tl.int64) + row + j, j < size, other=0.0)
            low, high = low + term, tl.where(hop % 2 == 0, high - term, high + term)
        ratio = tl.load(degrees + node) / tl.load(degrees + node - at + j, j < size, other=1.0)
        scale = tl.math.sqrt(ratio) / hops.to(tl.float64)
        tl.store(metrics + row + j, low * scale, j < size)
        tl.store(metrics + cells + row + j, high * scale, j < size)


def _powers(dense: DenseGraphs, steps: int, undirected: bool, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The cells of each power, and the degrees."""
    (graphs, nodes), adjacency = dense.tables, dense.matrices
    lists = torch.empty_like(adjacency, dtype=torch.int32), torch.empty_like(adjacency), adjacency.new_empty(len(nodes))
    degrees, powers = (
        adjacency.new_empty(len(nodes), dtype=torch.float64),
        adjacency.new_empty(steps, dense.count, dtype=dtype),
    )
    launch(list_neighbours, (len(nodes),), nodes, adjacency, *lists, degrees, UNDIRECTED=undirected, LANES=32, warps=1)
    grid = len(graphs), triton.cdiv(max(dense.max_nodes, 1), COLUMNS)
    launch(walk, grid, graphs, *lists, degrees, dense.count, steps, powers, ROWS=ROWS, COLUMNS=COLUMNS, warps=WARPS)
    return powers, degrees


def walk_probabilities(dense: DenseGraphs, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    by_cell, nodes = _powers(dense, steps, False, torch.float32)[0].T, dense.tables[1]
    return by_cell.index_select(0, dense.cell(receiver, sender)), by_cell.index_select(0, nodes[:, 0] + nodes[:, 1])


def spectral_metrics(dense: DenseGraphs, k: int) -> Tensor:
    """The cells of Eq. 6 and 7, ``(2, cells)`` in float64."""
    powers, degrees = _powers(dense, k + 1, True, torch.float64)
    metrics = powers.new_zeros(2, dense.count)
    launch(sum_powers, (len(degrees),), dense.tables[1], degrees, dense.count, k, powers, metrics, LANES=128)
    return metrics
