"""The pruner on a GPU. Nothing is sorted: a program finds one graph's cut by bisection."""

from collections.abc import Sequence
from functools import cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from zoo.ops._triton.graphs import entry
from zoo.ops._triton.launch import laid_out, launch
from zoo.ops.dense_graphs import DenseGraphs
from zoo.ops.pruner.rule import COUNT_SLACK, TIE_ABSOLUTE, TIE_RELATIVE, Selection

_HIGHEST = tl.constexpr(2**63 - 1)
TILE, WARPS = 4096, 16


@triton.jit
def _in_order(bits: tl.tensor) -> tl.tensor:
    """Turn a float's bits into a whole number that sorts as it does, or back."""
    return bits ^ ((bits >> 63) & _HIGHEST)


@triton.jit
def _is_present(cell: tl.tensor, size: tl.tensor, width: tl.tensor, FILLED: tl.constexpr) -> tl.tensor:
    present = cell < size * width
    if FILLED:
        present = present & (cell % width < size)
    return present


@triton.jit(do_not_specialize=["cells", "keep_edges"])
def mask_cells(
    graphs: tl.tensor, adjacency: tl.tensor, metrics: tl.tensor, cells: tl.tensor, rule: tl.tensor,
    keep_edges: tl.tensor, masks: tl.tensor, METRICS: tl.constexpr, FILLED: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    first, _, size, width = entry(graphs, tl.program_id(0))
    own, share = first + tl.program_id(1).to(tl.int64) * cells, tl.load(rule + 3 + tl.program_id(1))
    wanted = share * (size * size).to(tl.float64) - tl.load(rule)
    highest = tl.zeros((TILE,), tl.int64) + _HIGHEST
    high = tl.where(size > 0, tl.max(highest, 0), -tl.max(highest, 0))
    low = -tl.max(highest, 0)
    while low < high:  # both ends move to values that are there, so ties and gaps take no steps
        middle = (low >> 1) + (high >> 1) + ((low | high) & 1)
        count, above, below = tl.zeros((TILE,), tl.float32), highest, -highest
        for start in range(0, size * width, TILE):
            present = _is_present(start + tl.arange(0, TILE), size, width, FILLED)
            key = _in_order(tl.load(metrics + own + start + tl.arange(0, TILE), present).to(tl.int64, bitcast=True))
            count += tl.where(present & (key >= middle), 1.0, 0.0)
            above = tl.where(present & (key >= middle) & (key < above), key, above)
            below = tl.where(present & (key < middle) & (key > below), key, below)
        found = tl.sum(count.to(tl.float64), 0)
        enough = (found >= wanted) & (found > 0)
        low, high = tl.where(enough, tl.min(above, 0), low), tl.where(enough, high, tl.max(below, 0))
    cut = _in_order(low).to(tl.float64, bitcast=True)
    cut -= tl.load(rule + 1) * tl.where(cut < 0, -cut, cut) + tl.load(rule + 2)
    for start in range(0, size * width, TILE):
        cell = start + tl.arange(0, TILE)
        present, i, j = _is_present(cell, size, width, FILLED), cell // width, cell % width
        related = cell < 0
        for metric in tl.static_range(METRICS):
            related = related | (tl.load(metrics + first + metric * cells.to(tl.int64) + cell, present, other=0.0) != 0)
        joined = tl.load(adjacency + first + cell, present & (keep_edges != 0), other=0.0)
        joined += tl.load(adjacency + first + j * width + i, present & (keep_edges != 0), other=0.0)
        shares = share + tl.zeros((TILE,), tl.float64)
        chosen = (tl.load(metrics + own + cell, present, other=0.0) >= cut) & related
        tl.store(
            masks + own + cell,
            ((chosen | (i == j) | (joined > 0) | (shares == 1)) & (shares > 0)).to(tl.uint8),
            present,
        )


@triton.jit(do_not_specialize=["count"])
def list_pairs(
    nodes: tl.tensor, adjacency: tl.tensor, ranks: tl.tensor, count: tl.tensor, receiver: tl.tensor, sender: tl.tensor,
    cells: tl.tensor, positions: tl.tensor, out_degree: tl.tensor, PRUNED: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """List what one node receives. ``ranks`` counts the kept cells up to each."""
    node = tl.program_id(0).to(tl.int64)
    row, at, size, _ = entry(nodes, node)
    edges = tl.zeros((LANES,), tl.float32)
    for start in range(0, size, LANES):
        j = start + tl.arange(0, LANES)
        cell, kept = row + j, j < size
        edges += tl.load(adjacency + cell, kept, other=0.0)
        position = cell
        if PRUNED:
            position = tl.load(ranks + cell - 1, kept & (cell > 0), other=0)
            kept = tl.load(ranks + cell, kept, other=0) > position
        kept = kept & (position < count)
        tl.store(receiver + position, node, kept)
        tl.store(sender + position, node - at + j, kept)
        tl.store(cells + position, cell, kept)
        tl.store(positions + cell, position, kept)
    tl.store(out_degree + node, tl.sum(edges, 0))


@cache
def _rule(keep: tuple[float, ...], device: torch.device) -> Tensor:
    """A kernel's own arguments would be float32."""
    return torch.tensor([COUNT_SLACK, TIE_RELATIVE, TIE_ABSOLUTE, *keep], dtype=torch.float64, device=device)


def prune(dense: DenseGraphs, metrics: Tensor, keep: Sequence[float], keep_edges: bool) -> Tensor:
    graphs, masks = dense.tables[0], torch.zeros(metrics.shape, dtype=torch.uint8, device=metrics.device)
    launch(
        mask_cells, (len(graphs), len(metrics)),
        graphs, dense.matrices, laid_out(metrics.detach()), dense.count, _rule(tuple(keep), metrics.device),
        int(keep_edges), masks, METRICS=len(metrics), FILLED=dense.width is not None, TILE=TILE, warps=WARPS,
    )  # fmt: skip
    return masks.view(torch.bool)


def select_pairs(dense: DenseGraphs, masks: Tensor | None, listed: tuple[Tensor, Tensor]) -> Selection:
    nodes, ranks, count = dense.tables[1], None if masks is None else masks.any(0).cumsum(0), dense.max_pairs
    if count is None:
        count = dense.count if ranks is None else int(ranks[-1:].sum())
    # Pairs that only fill the list stay on the last node and the last cell, which is in no mask.
    pairs = [nodes.new_full((count,), last - 1) for last in (len(nodes), len(nodes), dense.count)]
    positions, out_degree = nodes.new_full((dense.count,), count), dense.matrices.new_empty(len(nodes))
    launch(
        list_pairs, (len(nodes),), nodes, dense.matrices, ranks, count, *pairs, positions, out_degree,
        PRUNED=masks is not None, LANES=128,
    )  # fmt: skip
    return Selection(*pairs, positions[dense.cell(*listed)], out_degree)  # type: ignore[call-arg]
