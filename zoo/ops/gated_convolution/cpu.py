"""GatedGCN's edge work on the CPU, in two passes over the edges each way.

A thread takes whole graphs, so that no two threads add to one node, and walks their edges a tile at a time. The only
edge-sized tensors are the features and the gates' logits. W is the width d rounded up to whole vectors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.dropout import dropout_scale
from zoo.ops._numba.matmul import add_outer_products, matmul
from zoo.ops._numba.scratch import Scratch, add_runs, cleared, own, scratch
from zoo.ops._numba.threads import even_cuts, in_parallel
from zoo.ops._numba.vectors import exp, load_part, relu, round_up, splat, store_part, vectors, where
from zoo.ops.dropout import Mask
from zoo.ops.fusion import first_order

TILE = 48
RECEIVER, SENDER, MESSAGE = 0, 1, 2
SCALE, SHIFT = 0, 1

Normalizer = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the moments of the gates' logits to the scale and shift that normalise them."""


class EdgesByGraph(NamedTuple):
    """The edges' ids, senders and receivers, graph by graph, and where each graph starts among them."""

    ids: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    starts: np.ndarray


class Problem(NamedTuple):
    cuts: np.ndarray  # thread t takes the places cuts[t]:cuts[t + 1] of ids, src and dst
    ids: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    updates: bool
    affine: np.ndarray  # (2, W): the norm's SCALE and SHIFT, filled in once the moments are known
    columns: np.ndarray  # (W,) uint32: each lane's column in the dropout mask
    seed: int
    rate: float


def group_edges(src: Tensor, dst: Tensor, graph_ids: Tensor, num_graphs: int) -> EdgesByGraph:
    graphs = graph_ids.numpy()[dst.numpy()]
    ids = graphs.argsort(kind="stable")
    return EdgesByGraph(ids, src.numpy()[ids], dst.numpy()[ids], graphs[ids].searchsorted(np.arange(num_graphs + 1)))


def gated_convolution(
    edges: EdgesByGraph,
    nodes: Tensor,
    edge_feat: Tensor,
    edge_weight: Tensor,
    normalizer: Normalizer | None,
    mask: Mask | None,
) -> tuple[Tensor, Tensor]:
    """Return each node's sum of gated messages and its sum of gates, ``(N, 2, d)``, and the new edge features.

    Args:
        nodes: ``(N, 3, d)``: each node's term in the gate as receiver, its term as sender, and its message.
        edge_feat: ``(E, d)``.
        edge_weight: ``(d, d)``, from the edge features to their term in the gate.
        normalizer: None leaves the edge features as they are.
        mask: On the edges' update.
    """
    dim = nodes.shape[2]
    width, padding = round_up(dim), (0, round_up(dim) - dim)
    problem = Problem(
        edges.starts[even_cuts(edges.starts)],
        *edges[:3],
        updates=normalizer is not None,
        affine=np.zeros((2, width), np.float32),
        columns=np.arange(width, dtype=np.uint32),
        seed=int(mask.seed) if mask else 0,
        rate=float(mask.rate if mask else 0),
    )
    inputs = F.pad(nodes.float(), padding), edge_feat.float(), F.pad(edge_weight.float(), 2 * padding)
    sums, moments, logits, edge_feat = _Gate.apply(problem, *inputs)
    if normalizer:
        affine = F.pad(torch.stack(normalizer(moments[:, :dim])).float(), padding)
        edge_feat = _Update.apply(problem, logits, edge_feat, affine)
    return sums[:, :, :dim], edge_feat


class _Gate(torch.autograd.Function):
    """Passes the edge features through, and so receives the update's gradient: its path through the logits is
    followed here, in the same pass as the gates' own."""

    @staticmethod
    def forward(ctx: Any, p: Problem, nodes: Tensor, edge_feat: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        threads, width = len(p.cuts) - 1, len(weight)
        sums, logits = nodes.new_zeros(len(nodes), 2, width), nodes.new_empty(len(edge_feat), width)
        powers, tiles = np.zeros((threads, 2, width)), scratch(threads, (TILE + 2, width))
        _gate(threads, p, tuple(map(as_array, (nodes, edge_feat, weight.T, logits, sums))), tiles, powers)
        ctx.problem = p
        ctx.save_for_backward(nodes, edge_feat, weight, logits)
        ctx.mark_non_differentiable(logits)
        ctx.set_materialize_grads(False)
        return sums, torch.from_numpy(np.vstack([np.full(width, len(logits)), powers.sum(0)])), logits, edge_feat

    @staticmethod
    @first_order
    def backward(
        ctx: Any, sums_grad: Tensor | None, moments_grad: Tensor | None, _: None, out_grad: Tensor | None
    ) -> Any:
        nodes, edge_feat, weight, logits = ctx.saved_tensors
        threads, width = len(ctx.problem.cuts) - 1, len(weight)
        upstream = (
            nodes.new_zeros(len(nodes), 2, width) if sums_grad is None else sums_grad,
            nodes.new_zeros(3, width) if moments_grad is None else moments_grad.float(),
            nodes.new_empty(0, 0) if out_grad is None else out_grad,
        )
        grads = nodes.new_zeros(nodes.shape), nodes.new_empty(edge_feat.shape)
        arrays = (tuple(map(as_array, group)) for group in ((nodes, edge_feat, weight, logits), upstream, grads))
        of_weight = scratch(threads, (width, width))
        _gate_backward(threads, ctx.problem, *arrays, scratch(threads, (2, TILE, width)), of_weight)
        add_runs(of_weight.memory)
        return None, *grads, torch.from_numpy(of_weight.arrays[0].copy())


class _Update(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, p: Problem, logits: Tensor, edge_feat: Tensor, affine: Tensor) -> Tensor:
        p.affine[:] = as_array(affine)
        out = edge_feat.new_empty(edge_feat.shape)
        _update(len(p.cuts) - 1, p, *map(as_array, (logits, edge_feat, out)))
        ctx.problem = p
        ctx.save_for_backward(logits)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, out_grad: Tensor) -> tuple[None, None, Tensor, Tensor]:
        (logits,) = ctx.saved_tensors
        totals = np.zeros((len(ctx.problem.cuts) - 1, *ctx.problem.affine.shape))
        _update_backward(
            len(totals),
            ctx.problem,
            as_array(logits),
            as_array(out_grad),
            scratch(len(totals), totals.shape[1:]),
            totals,
        )
        return None, None, out_grad, torch.from_numpy(totals.sum(0)).float()


@kernel
def _sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(where(x < -87, 87, 0 - x)))


@kernel
def _dropped(p: Problem, place: int, v: int, values: Any) -> Any:
    return values * dropout_scale(p.seed, p.ids[place], vectors(p.columns)[v], p.rate) if p.rate else values


@kernel
def _normalized_grad(p: Problem, place: int, v: int, logit: Any, out_grad: np.ndarray) -> Any:
    """The gradient at the norm's output."""
    affine = vectors(p.affine)
    passed = _dropped(p, place, v, load_part(out_grad, p.ids[place], v))
    return where(logit * affine[SCALE, v] + affine[SHIFT, v] > 0, passed, 0)


@kernel
def _load_tile(tile: np.ndarray, edge_feat: np.ndarray, ids: np.ndarray) -> None:
    rows = vectors(tile)
    for row in range(len(ids)):
        for v in range(rows.shape[1]):
            rows[row, v] = load_part(edge_feat, ids[row], v)


@kernel
def _add_to(totals: np.ndarray, terms: np.ndarray) -> None:
    """Only a tile is summed in float32."""
    for row in range(len(totals)):
        for column in range(totals.shape[1]):
            totals[row, column] += terms[row, column]


@kernel
def _gate_tile(p: Problem, first: int, end: int, arrays: tuple[np.ndarray, ...], tile: np.ndarray) -> None:
    edge_feat, weight, logit_rows = arrays[1:4]
    nodes, logits, sums, powers = vectors(arrays[0]), vectors(logit_rows), vectors(arrays[4]), vectors(tile[TILE:])
    _load_tile(tile, edge_feat, p.ids[first:end])
    matmul(logit_rows[first:end], tile, weight, end - first, False)
    for v in range(logits.shape[1]):
        total, squares = splat(0), splat(0)
        for place in range(first, end):
            i, j = p.dst[place], p.src[place]
            logits[place, v] = logit = logits[place, v] + nodes[i, RECEIVER, v] + nodes[j, SENDER, v]
            total, squares, gate = total + logit, squares + logit * logit, _sigmoid(logit)
            sums[i, 0, v] += gate * nodes[j, MESSAGE, v]
            sums[i, 1, v] += gate
        powers[0, v], powers[1, v] = total, squares


@in_parallel
@kernel
def _gate(t: int, p: Problem, arrays: tuple[np.ndarray, ...], tiles: Scratch, powers: np.ndarray) -> None:
    for first in range(p.cuts[t], p.cuts[t + 1], TILE):
        _gate_tile(p, first, min(first + TILE, p.cuts[t + 1]), arrays, own(tiles, t)[0])
        _add_to(powers[t], own(tiles, t)[0][TILE:])


@in_parallel
@kernel
def _update(t: int, p: Problem, logit_rows: np.ndarray, edge_feat: np.ndarray, out: np.ndarray) -> None:
    logits, affine = vectors(logit_rows), vectors(p.affine)
    for place in range(p.cuts[t], p.cuts[t + 1]):
        for v in range(logits.shape[1]):
            change = _dropped(p, place, v, relu(logits[place, v] * affine[SCALE, v] + affine[SHIFT, v]))
            store_part(out, p.ids[place], v, load_part(edge_feat, p.ids[place], v) + change)


@kernel
def _affine_grad_tile(
    p: Problem, first: int, end: int, logit_rows: np.ndarray, out_grad: np.ndarray, result: np.ndarray
) -> None:
    logits, affine_grad = vectors(logit_rows), vectors(result)
    for v in range(logits.shape[1]):
        affine_grad[SCALE, v] = affine_grad[SHIFT, v] = splat(0)
    for place in range(first, end):
        for v in range(logits.shape[1]):
            grad = _normalized_grad(p, place, v, logits[place, v], out_grad)
            affine_grad[SCALE, v] += grad * logits[place, v]
            affine_grad[SHIFT, v] += grad


@in_parallel
@kernel
def _update_backward(t: int, p: Problem, logits: Any, out_grad: Any, tiles: Any, totals: Any) -> None:
    for first in range(p.cuts[t], p.cuts[t + 1], TILE):
        _affine_grad_tile(p, first, min(first + TILE, p.cuts[t + 1]), logits, out_grad, own(tiles, t)[0])
        _add_to(totals[t], own(tiles, t)[0])


@kernel
def _gate_backward_tile(
    p: Problem, first: int, end: int, saved: Any, upstream: Any, grads: Any, tiles: np.ndarray, weight_grad: Any
) -> None:
    nodes, edge_feat, weight, logits = vectors(saved[0]), saved[1], saved[2], vectors(saved[3])
    sums_grad, moments_grad, out_grad = vectors(upstream[0]), vectors(upstream[1]), upstream[2]
    nodes_grad, feat_grad = vectors(grads[0]), grads[1]
    tile, logit_grads, affine = vectors(tiles[0]), vectors(tiles[1]), vectors(p.affine)
    for place in range(first, end):
        i, j = p.dst[place], p.src[place]
        for v in range(logits.shape[1]):
            logit = logits[place, v]
            gate = _sigmoid(logit)
            grad = (sums_grad[i, 0, v] * nodes[j, MESSAGE, v] + sums_grad[i, 1, v]) * gate * (1 - gate)
            grad += moments_grad[1, v] + 2 * logit * moments_grad[2, v]
            if p.updates and len(out_grad):
                grad += _normalized_grad(p, place, v, logit, out_grad) * affine[SCALE, v]
            logit_grads[place - first, v] = grad
            tile[place - first, v] = load_part(edge_feat, p.ids[place], v)
            nodes_grad[i, RECEIVER, v] += grad
            nodes_grad[j, SENDER, v] += grad
            nodes_grad[j, MESSAGE, v] += sums_grad[i, 0, v] * gate
    add_outer_products(weight_grad, tiles[1], tiles[0], end - first)
    matmul(tiles[0], tiles[1], weight, end - first, False)
    for place in range(first, end):
        for v in range(logits.shape[1]):
            grad = tile[place - first, v]
            store_part(
                feat_grad, p.ids[place], v, grad + load_part(out_grad, p.ids[place], v) if len(out_grad) else grad
            )


@in_parallel
@kernel
def _gate_backward(t: int, p: Problem, saved: Any, upstream: Any, grads: Any, space: Scratch, sums: Scratch) -> None:
    (tiles,), (of_weight,) = own(space, t), cleared(sums, t)
    for first in range(p.cuts[t], p.cuts[t + 1], TILE):
        _gate_backward_tile(p, first, min(first + TILE, p.cuts[t + 1]), saved, upstream, grads, tiles, of_weight)
