"""Attention within each graph on the CPU, without padding and without storing the weights.

One task is one head of one graph. Its queries are taken a tile at a time and lie along the lanes, so softmax needs no
sum across lanes and a head of any width fills the vectors. The backward pass computes the weights again.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from zoo.ops.cpu.arrays import as_array
from zoo.ops.cpu.compiling import kernel
from zoo.ops.cpu.dropout import dropout_scale
from zoo.ops.cpu.matmul import matmul
from zoo.ops.cpu.simd import exp, round_up, splat, vectors, where
from zoo.ops.cpu.threads import even_cuts, threaded
from zoo.ops.dropout import draw_seed

TILE = 32
QUERY, KEY, VALUE = 0, 1, 2
PEAK, TOTAL, MEAN_GRAD = 0, 1, 2


class Problem(NamedTuple):
    cuts: np.ndarray  # thread t takes the tasks cuts[t]:cuts[t + 1]
    starts: np.ndarray  # each graph's first node, then the node count
    node_ids: np.ndarray  # uint32: a receiver's column in the dropout mask, whose rows are (sender, head)
    seed: int
    rate: float


class Scratch(NamedTuple):
    """One of each for each thread. n is the largest graph's size, and C is c rounded up to whole vectors."""

    weights: np.ndarray  # (n, TILE)
    weight_grads: np.ndarray  # (n, TILE)
    lanes: np.ndarray  # (c, TILE)
    stats: np.ndarray  # (3, TILE)
    rows: np.ndarray  # (TILE, C)
    key_grad: np.ndarray  # (n, C)
    value_grad: np.ndarray  # (n, C)


@kernel
def _load_lanes(lanes: np.ndarray, rows: np.ndarray, scale: float) -> None:
    for channel in range(rows.shape[1]):
        for lane in range(TILE):
            lanes[channel, lane] = rows[lane, channel] * scale if lane < len(rows) else 0


@kernel
def _attend(p: Problem, qkv: np.ndarray, out: np.ndarray, softmax: np.ndarray, task: int, s: Scratch, t: int) -> None:
    weights, lanes, stats = s.weights[t], s.lanes[t], s.stats[t]
    heads, channels = qkv.shape[2:]
    head, first, last = task % heads, p.starts[task // heads], p.starts[task // heads + 1]
    scores, stat_vectors = vectors(weights), vectors(stats)
    for tile in range(first, last, TILE):
        end, receivers = min(tile + TILE, last), vectors(p.node_ids[tile : tile + TILE])
        _load_lanes(lanes, qkv[tile:end, QUERY, head], channels**-0.5)
        matmul(weights, qkv[first:last, KEY, head], lanes, last - first, False)
        for v in range(scores.shape[1]):
            peak, total = scores[0, v], splat(0)
            for j in range(last - first):
                peak = where(scores[j, v] > peak, scores[j, v], peak)
            for j in range(last - first):
                weight = exp(scores[j, v] - peak)
                total += weight
                if p.rate:
                    weight *= dropout_scale(p.seed, (first + j) * heads + head, receivers[v], p.rate)
                scores[j, v] = weight
            stat_vectors[PEAK, v], stat_vectors[TOTAL, v] = peak, total
        matmul(lanes, qkv[first:last, VALUE, head].T, weights[: last - first], channels, False)
        for lane in range(end - tile):
            softmax[head, tile + lane, PEAK], softmax[head, tile + lane, TOTAL] = stats[PEAK, lane], stats[TOTAL, lane]
            for channel in range(channels):
                out[tile + lane, head, channel] = lanes[channel, lane] / stats[TOTAL, lane]


@kernel
def _attend_backward(p: Problem, arrays: tuple[np.ndarray, ...], task: int, s: Scratch, t: int) -> None:
    qkv, out, softmax, out_grad, qkv_grad = arrays
    weights, lanes, stats, rows = s.weights[t], s.lanes[t], s.stats[t], s.rows[t]
    weight_grads, key_grad, value_grad = s.weight_grads[t], s.key_grad[t], s.value_grad[t]
    heads, channels = qkv.shape[2:]
    head, first, last = task % heads, p.starts[task // heads], p.starts[task // heads + 1]
    size, scale = last - first, np.float32(channels**-0.5)
    scores, score_grads, stat_vectors = vectors(weights), vectors(weight_grads), vectors(stats)
    for tile in range(first, last, TILE):
        end, receivers = min(tile + TILE, last), vectors(p.node_ids[tile : tile + TILE])
        _load_lanes(lanes, qkv[tile:end, QUERY, head], scale)
        matmul(weights, qkv[first:last, KEY, head], lanes, size, False)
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
                weight = dropped = exp(scores[j, v] - peak) * share
                if p.rate:
                    dropped *= dropout_scale(p.seed, (first + j) * heads + head, receivers[v], p.rate)
                scores[j, v], score_grads[j, v] = dropped, (dropped * score_grads[j, v] - weight * mean_grad) * scale
        _copy(rows, out_grad[tile:end, head], end - tile, channels)
        matmul(value_grad, weights, rows[: end - tile], size, tile > first)
        _copy(rows, qkv[tile:end, QUERY, head], end - tile, channels)
        matmul(key_grad, weight_grads, rows[: end - tile], size, tile > first)
        matmul(lanes, qkv[first:last, KEY, head].T, weight_grads[:size], channels, False)
        _copy(qkv_grad[tile:end, QUERY, head], lanes.T, end - tile, channels)
    _copy(qkv_grad[first:last, KEY, head], key_grad, size, channels)
    _copy(qkv_grad[first:last, VALUE, head], value_grad, size, channels)


@kernel
def _copy(target: np.ndarray, source: np.ndarray, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(columns):
            target[row, column] = source[row, column]


@threaded
def _forward(p: Problem, qkv: np.ndarray, out: np.ndarray, softmax: np.ndarray, scratch: Scratch) -> None:
    for thread in numba.prange(len(p.cuts) - 1):
        for task in range(p.cuts[thread], p.cuts[thread + 1]):
            _attend(p, qkv, out, softmax, task, scratch, np.int64(thread))


@threaded
def _backward(p: Problem, arrays: tuple[np.ndarray, ...], scratch: Scratch) -> None:
    for thread in numba.prange(len(p.cuts) - 1):
        for task in range(p.cuts[thread], p.cuts[thread + 1]):
            _attend_backward(p, arrays, task, scratch, np.int64(thread))


class GraphAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, sizes: Tensor, rate: float) -> Tensor:
        nodes, _, heads, channels = qkv.shape
        problem = Problem(
            cuts=even_cuts(np.append(0, (sizes.numpy() ** 2).repeat(heads).cumsum())),
            starts=np.append(0, sizes.numpy().cumsum()),
            node_ids=np.arange(nodes + TILE, dtype=np.uint32),
            seed=int(draw_seed(qkv.device)) if rate else 0,
            rate=float(rate),
        )
        out, softmax = qkv.new_empty(nodes, heads, channels), qkv.new_empty(heads, nodes, 2)
        _forward(problem, as_array(qkv), as_array(out), as_array(softmax), _scratch(problem, channels))
        ctx.problem = problem
        ctx.save_for_backward(qkv, out, softmax)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, None, None]:
        qkv, out, softmax = ctx.saved_tensors
        qkv_grad = qkv.new_empty(qkv.shape)
        arrays = tuple(map(as_array, (qkv, out, softmax, out_grad, qkv_grad)))
        _backward(ctx.problem, arrays, _scratch(ctx.problem, qkv.shape[3]))
        return qkv_grad, None, None


def _scratch(p: Problem, channels: int) -> Scratch:
    size, wide = int(np.diff(p.starts).max(initial=0)), round_up(channels)
    shapes = (size, TILE), (size, TILE), (channels, TILE), (3, TILE), (TILE, wide), (size, wide), (size, wide)
    return Scratch(*(torch.zeros(len(p.cuts) - 1, *shape, dtype=torch.float32).numpy() for shape in shapes))
