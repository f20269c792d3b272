"""A batch of dense graphs as the tables that GPU kernels read."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.launch import laid_out, launch


@triton.jit
def entry(table: tl.tensor, at: tl.tensor) -> tuple:
    """A graph's first cell and first node, or a node's first cell and place; then the graph's size and width."""
    row = table + at.to(tl.int64) * 4
    return tl.load(row), tl.load(row + 1), tl.load(row + 2).to(tl.int32), tl.load(row + 3).to(tl.int32)


@triton.jit(do_not_specialize=["real_graphs", "common_width"])
def lay_out(
    sizes: tl.tensor, real_graphs: tl.tensor, common_width: tl.tensor, graphs: tl.tensor, nodes: tl.tensor,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    """The padding graph has the size 0, and one cell at least, on which all its nodes lie."""
    graph, lane = tl.program_id(0), tl.arange(0, TILE)
    counts, squares = tl.zeros((TILE,), tl.int64), tl.zeros((TILE,), tl.int64)
    for start in range(0, graph, TILE):
        earlier = tl.load(sizes + start + lane, start + lane < graph, other=0)
        counts, squares = counts + earlier, squares + earlier * earlier
    first_node, members, is_real = tl.sum(counts, 0), tl.load(sizes + graph), graph < real_graphs
    first_cell = tl.where(common_width > 0, graph.to(tl.int64) * common_width * common_width, tl.sum(squares, 0))
    size = tl.where(is_real, members, 0)
    width = tl.where(common_width > 0, common_width, tl.where(is_real, members, 1))
    tl.store(graphs + graph * 4, first_cell)
    tl.store(graphs + graph * 4 + 1, first_node)
    tl.store(graphs + graph * 4 + 2, size)
    tl.store(graphs + graph * 4 + 3, width)
    for start in range(0, members.to(tl.int32), TILE):
        row, live, at = (
            nodes + (first_node + start + lane) * 4,
            start + lane < members,
            tl.where(is_real, start + lane, 0),
        )
        tl.store(row, first_cell + at * width, live)
        tl.store(row + 1, at, live)
        tl.store(row + 2, size, live)
        tl.store(row + 3, width, live)


def tables(dense: Any) -> tuple[Tensor, Tensor]:
    """The table of the graphs and that of the nodes."""
    graphs, nodes = (dense.sizes.new_empty(rows, 4) for rows in (len(dense.sizes), dense.num_nodes))
    real_graphs = len(graphs) - (dense.max_pairs is not None)
    launch(lay_out, (len(graphs),), laid_out(dense.sizes), real_graphs, dense.width or 0, graphs, nodes, TILE=256)
    return graphs, nodes


@triton.jit(do_not_specialize=["count"])
def find_cells(
    nodes: tl.tensor, rows: tl.tensor, columns: tl.tensor, count: tl.tensor, cells: tl.tensor, TILE: tl.constexpr
) -> None:
    pair = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    row, column = tl.load(rows + pair, pair < count, other=0), tl.load(columns + pair, pair < count, other=0)
    tl.store(cells + pair, tl.load(nodes + row * 4) + tl.load(nodes + column * 4 + 1), pair < count)


def cells_of(nodes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    cells = nodes.new_empty(len(rows))
    if len(rows):
        launch(
            find_cells,
            (triton.cdiv(len(rows), 256),),
            nodes,
            *map(laid_out, (rows, columns)),
            len(rows),
            cells,
            TILE=256,
        )
    return cells
