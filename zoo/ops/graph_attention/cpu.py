"""Attention within each graph on the CPU, without padding and without storing the weights.

One task is one head of one graph. Its queries are taken a tile at a time and lie along the lanes, so softmax needs no
sum across lanes and a head of any width fills the vectors. The backward pass computes the weights again.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.dropout import dropout_scale
from zoo.ops._numba.matmul import matmul
from zoo.ops._numba.modulation import Tables, as_tables, zero_gradients
from zoo.ops._numba.scratch import Scratch, own, scratch
from zoo.ops._numba.threads import even_cuts, in_parallel
from zoo.ops._numba.vectors import LOWEST, round_up, softmax_weight, splat, vectors, where
from zoo.ops.dropout import Mask
from zoo.ops.fusion import first_order
from zoo.ops.modulation import Modulation
from zoo.ops.sparse import SparsePattern

TILE = 32
QUERY, KEY, VALUE = 0, 1, 2
PEAK, TOTAL, MEAN_GRAD = 0, 1, 2
SCALE, BIAS = 0, 1


class Problem(NamedTuple):
    cuts: np.ndarray  # thread t takes the tasks cuts[t]:cuts[t + 1]
    starts: np.ndarray  # each graph's first node, then the node count
    node_ids: np.ndarray  # uint32: a receiver's column in the dropout mask, whose rows are (sender, head)
    seed: int
    rate: float
    row_starts: np.ndarray  # node i attends to pairs[row_starts[i]:row_starts[i + 1]]; empty to attend to all
    pairs: np.ndarray
    sender: np.ndarray  # of each pair, or -1 if it is not kept


class Tiles(NamedTuple):
    """n is at least the largest graph's size, and C is c rounded up to whole vectors."""

    weights: np.ndarray  # (n, TILE)
    weight_grads: np.ndarray  # (n, TILE)
    raw_scores: np.ndarray  # (n, TILE)
    lanes: np.ndarray  # (c, TILE)
    stats: np.ndarray  # (3, TILE)
    rows: np.ndarray  # (TILE, C)
    key_grad: np.ndarray  # (n, C)
    value_grad: np.ndarray  # (n, C)


@kernel
def _load_lanes(lanes: np.ndarray, rows: np.ndarray, scale: float) -> None:
    for channel in range(rows.shape[1]):
        for lane in range(TILE):
            lanes[channel, lane] = rows[lane, channel] * np.float32(scale) if lane < len(rows) else np.float32(0)


@kernel
def _entry(tables: Tables, kind: int, pair: int, head: int) -> int:
    _, pair_step, head_step = tables[kind]
    return pair * pair_step + head * head_step


@kernel
def _score(p: Problem, qkv: np.ndarray, tables: Tables, task: int, tile: int, s: Tiles) -> None:
    """Fill ``weights`` with the scores of a tile of queries."""
    (heads, channels), scales, biases = qkv.shape[2:], tables[SCALE][0], tables[BIAS][0]
    head, first, last = task % heads, p.starts[task // heads], p.starts[task // heads + 1]
    end, raw, scores = min(tile + TILE, last), s.raw_scores, s.weights
    _load_lanes(s.lanes, qkv[tile:end, QUERY, head], channels**-0.5)
    matmul(raw if len(p.row_starts) else scores, qkv[first:last, KEY, head], s.lanes, last - first, False)
    if len(p.row_starts):
        scores[: last - first] = -np.inf
        for i in range(tile, end):
            for pair in p.pairs[p.row_starts[i] : p.row_starts[i + 1]]:
                j = p.sender[pair] - first
                if j >= 0:
                    scale = scales[_entry(tables, SCALE, pair, head)] if len(scales) else np.float32(1)
                    bias = biases[_entry(tables, BIAS, pair, head)] if len(biases) else np.float32(0)
                    scores[j, i - tile] = raw[j, i - tile] * scale + bias


@kernel
def _modulate_backward(
    p: Problem, tables: Tables, grads: Tables, head: int, first: int, tile: int, end: int, s: Tiles
) -> None:
    """Carry ``weight_grads`` from the scores to the raw scores, the scales and the biases."""
    raw, score_grads, scales = s.raw_scores, s.weight_grads, tables[SCALE][0]
    scale_grads, bias_grads = grads[SCALE][0], grads[BIAS][0]
    for i in range(tile, end):
        for pair in p.pairs[p.row_starts[i] : p.row_starts[i + 1]]:
            j = p.sender[pair] - first
            if j >= 0:
                if len(bias_grads):
                    bias_grads[_entry(grads, BIAS, pair, head)] = score_grads[j, i - tile]
                if len(scale_grads):
                    scale_grads[_entry(grads, SCALE, pair, head)] = score_grads[j, i - tile] * raw[j, i - tile]
                if len(scales):
                    score_grads[j, i - tile] *= scales[_entry(tables, SCALE, pair, head)]


@kernel
def _attend(p: Problem, arrays: tuple[np.ndarray, ...], tables: Tables, task: int, s: Tiles) -> None:
    qkv, out, softmax = arrays
    weights, lanes, stats = s.weights, s.lanes, s.stats
    heads, channels = qkv.shape[2:]
    head, first, last = task % heads, p.starts[task // heads], p.starts[task // heads + 1]
    scores, stat_vectors = vectors(weights), vectors(stats)
    for tile in range(first, last, TILE):
        end, receivers = min(tile + TILE, last), vectors(p.node_ids[tile : tile + TILE])
        _score(p, qkv, tables, task, tile, s)
        for v in range(scores.shape[1]):
            peak, total = splat(LOWEST), splat(0)
            for j in range(last - first):
                peak = where(scores[j, v] > peak, scores[j, v], peak)
            for j in range(last - first):
                weight = softmax_weight(scores[j, v], peak)
                total += weight
                if p.rate:
                    weight *= dropout_scale(p.seed, (first + j) * heads + head, receivers[v], p.rate)
                scores[j, v] = weight
            stat_vectors[PEAK, v], stat_vectors[TOTAL, v] = peak, where(total < 0.5, 1, total)  # if it keeps no pair
        matmul(lanes, qkv[first:last, VALUE, head].T, weights[: last - first], channels, False)
        for lane in range(end - tile):
            softmax[head, tile + lane, PEAK], softmax[head, tile + lane, TOTAL] = stats[PEAK, lane], stats[TOTAL, lane]
            for channel in range(channels):
                out[tile + lane, head, channel] = lanes[channel, lane] / stats[TOTAL, lane]


@kernel
def _attend_backward(
    p: Problem, arrays: tuple[np.ndarray, ...], tables: Tables, table_grads: Tables, task: int, s: Tiles
) -> None:
    qkv, out, softmax, out_grad, qkv_grad = arrays
    weights, lanes, stats, rows = s.weights, s.lanes, s.stats, s.rows
    weight_grads, key_grad, value_grad = s.weight_grads, s.key_grad, s.value_grad
    heads, channels = qkv.shape[2:]
    head, first, last = task % heads, p.starts[task // heads], p.starts[task // heads + 1]
    size, scale = last - first, channels**-0.5
    scores, score_grads, stat_vectors = vectors(weights), vectors(weight_grads), vectors(stats)
    for tile in range(first, last, TILE):
        end, receivers = min(tile + TILE, last), vectors(p.node_ids[tile : tile + TILE])
        _score(p, qkv, tables, task, tile, s)
        _load_lanes(lanes, out_grad[tile:end, head], 1.0)
        matmul(weight_grads, qkv[first:last, VALUE, head], lanes, size, False)
        _load_lanes(stats, softmax[head, tile:end], 1.0)
        for lane in range(end - tile):
            stats[MEAN_GRAD, lane] = 0
            for channel in range(channels):
                stats[MEAN_GRAD, lane] += out_grad[tile + lane, head, channel] * out[tile + lane, head, channel]
        for v in range(scores.shape[1]):
            peak, share, mean_grad = stat_vectors[PEAK, v], 1 / stat_vectors[TOTAL, v], stat_vectors[MEAN_GRAD, v]
            for j in range(size):
                weight = dropped = softmax_weight(scores[j, v], peak) * share
                if p.rate:
                    dropped *= dropout_scale(p.seed, (first + j) * heads + head, receivers[v], p.rate)
                scores[j, v], score_grads[j, v] = dropped, dropped * score_grads[j, v] - weight * mean_grad
        if len(p.row_starts):
            _modulate_backward(p, tables, table_grads, head, first, tile, end, s)
        _copy(rows, out_grad[tile:end, head], end - tile, channels, 1.0)
        matmul(value_grad, weights, rows[: end - tile], size, tile > first)
        _copy(rows, qkv[tile:end, QUERY, head], end - tile, channels, scale)
        matmul(key_grad, weight_grads, rows[: end - tile], size, tile > first)
        matmul(lanes, qkv[first:last, KEY, head].T, weight_grads[:size], channels, False)
        _copy(qkv_grad[tile:end, QUERY, head], lanes.T, end - tile, channels, scale)
    _copy(qkv_grad[first:last, KEY, head], key_grad, size, channels, 1.0)
    _copy(qkv_grad[first:last, VALUE, head], value_grad, size, channels, 1.0)


@kernel
def _copy(target: np.ndarray, source: np.ndarray, rows: int, columns: int, scale: float) -> None:
    for row in range(rows):
        for column in range(columns):
            target[row, column] = source[row, column] * np.float32(scale)


@in_parallel
@kernel
def _forward(t: int, p: Problem, arrays: tuple[np.ndarray, ...], tables: Tables, space: Scratch) -> None:
    s = own(space, t)
    for task in range(p.cuts[t], p.cuts[t + 1]):
        _attend(p, arrays, tables, task, s)


@in_parallel
@kernel
def _backward(
    t: int, p: Problem, arrays: tuple[np.ndarray, ...], tables: Tables, table_grads: Tables, space: Scratch
) -> None:
    s = own(space, t)
    for task in range(p.cuts[t], p.cuts[t + 1]):
        _attend_backward(p, arrays, tables, table_grads, task, s)


def graph_attention(
    qkv: Tensor, sizes: Tensor, mask: Mask | None, only: tuple[SparsePattern, Modulation] | None
) -> Tensor:
    listed, scale, bias = [np.empty(0, np.int64)] * 3, None, None
    if only:
        pairs, (scale, bias, keep) = only
        sender = pairs.col if keep is None else pairs.col.masked_fill(~keep, -1)
        listed = [as_array(ids) for ids in (pairs.row_starts, pairs.by_row, sender)]
    problem = Problem(
        even_cuts(np.append(0, (sizes.numpy() ** 2).repeat(qkv.shape[2]).cumsum())),
        np.append(0, sizes.numpy().cumsum()),
        np.arange(len(qkv) + TILE, dtype=np.uint32),
        int(mask.seed) if mask else 0,
        float(mask.rate if mask else 0),
        *listed,
    )
    return _Fused.apply(problem, qkv, scale, bias).flatten(1)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, problem: Problem, qkv: Tensor, *tables: Tensor) -> Tensor:
        nodes, _, heads, channels = qkv.shape
        out, softmax = qkv.new_empty(nodes, heads, channels), qkv.new_empty(heads, nodes, 2)
        _forward(
            len(problem.cuts) - 1,
            problem,
            tuple(map(as_array, (qkv, out, softmax))),
            as_tables(tables),
            _scratch(problem, channels),
        )
        ctx.problem = problem
        ctx.save_for_backward(qkv, out, softmax, *tables)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, out_grad: Tensor) -> Any:
        qkv, out, softmax, *tables = ctx.saved_tensors
        qkv_grad, table_grads = qkv.new_empty(qkv.shape), zero_gradients(tables, ctx.needs_input_grad[2:])
        arrays = tuple(map(as_array, (qkv, out, softmax, out_grad, qkv_grad)))
        _backward(
            len(ctx.problem.cuts) - 1,
            ctx.problem,
            arrays,
            as_tables(tables),
            as_tables(table_grads),
            _scratch(ctx.problem, qkv.shape[3]),
        )
        return None, qkv_grad, *table_grads


def _scratch(p: Problem, channels: int) -> Scratch:
    size, wide = 1 << int(np.diff(p.starts).max(initial=0)).bit_length(), round_up(channels)
    shapes = *[(size, TILE)] * 3, (channels, TILE), (3, TILE), (TILE, wide), (size, wide), (size, wide)
    return scratch(len(p.cuts) - 1, *shapes, kind=Tiles._make)
