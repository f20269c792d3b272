"""Pair attention on the CPU: lays the weights out for the kernels, and joins these to autograd.

The kernels want channel t of head h in lane ``t * period + h``, where ``period`` is the head count rounded up to a
power of two. Then every head width fills its vectors, and a head's sum is a few shuffles. Only the weights are
rearranged: the projections deliver the features in that order.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from zoo.ops.cpu import pair_kernels as kernels
from zoo.ops.cpu.arrays import as_array
from zoo.ops.cpu.simd import LANES, round_up
from zoo.ops.cpu.threads import even_cuts
from zoo.ops.linear import linear
from zoo.ops.moments import moments
from zoo.ops.pairs import Attended, Branches, Dropout, PairIndex, PairUpdate

_zeros = partial(torch.zeros, dtype=torch.float32)


def supports(pair_feat: Tensor, branches: Branches, update: PairUpdate | None, dropout: Dropout | None) -> bool:
    return branches.score_weight.shape[1] <= LANES


class _Layout(NamedTuple):
    period: int
    channels: Tensor  # (d, D): 1 where a channel meets its lane
    heads: Tensor  # (H, 16)
    head_columns: np.ndarray
    channel_columns: np.ndarray


@cache
@torch.inference_mode(False)
def _layout(count: int, heads: int, head_dim: int) -> _Layout:
    period = 1 << (heads - 1).bit_length()
    lane = torch.arange(head_dim) * period + torch.arange(heads).unsqueeze(1)
    channels = F.one_hot(lane.flatten(), round_up(head_dim * period))
    head_of_lane = torch.arange(LANES) % period
    return _Layout(
        period,
        channels.float(),
        F.one_hot(head_of_lane).T[:heads].float(),
        (heads * torch.arange(count).unsqueeze(1) + head_of_lane).numpy().astype(np.uint32),
        (count * heads + channels.argmax(0)).numpy().astype(np.uint32),
    )


def pair_attention(
    pairs: PairIndex,
    node_feat: Tensor,
    pair_feat: Tensor,
    branches: Branches,
    update: PairUpdate | None,
    dropout: Dropout | None,
) -> Attended:
    count, heads, head_dim = branches.score_weight.shape
    dim, layout = heads * head_dim, _layout(count, heads, head_dim)
    to_lanes, width = partial(_to_lanes, heads=heads, layout=layout), layout.channels.shape[1]
    node_bias = F.pad(to_lanes(branches.query_bias), (0, 2 * width))
    nodes = linear(node_feat, to_lanes(branches.node_weight.mT).mT.reshape(-1, dim), node_bias.flatten())
    out_weights = [_zeros(0, 0), _zeros(0), _zeros(0, 0)]
    if update is not None:
        out_weights = [to_lanes(update.weight).T, update.bias, update.skip.view(dim, -1).T]
    weights = (
        nodes.view(len(nodes), count, 3, width),
        to_lanes(branches.pair_weight.permute(0, 3, 1, 2)).flatten(2),
        to_lanes(branches.pair_bias).flatten(1),
        to_lanes(branches.score_weight.flatten(1)),
        branches.scaler @ layout.heads,
        branches.share.unsqueeze(1).expand(-1, LANES),
        *map(_to_whole_vectors, out_weights),
    )
    problem = kernels.Problem(
        cuts=even_cuts(pairs.row_starts.numpy()),
        row_starts=as_array(pairs.row_starts),
        by_receiver=as_array(pairs.by_receiver),
        receiver=as_array(pairs.receiver),
        sender=as_array(pairs.sender),
        metric=as_array(branches.metric),
        mask=as_array(branches.mask),
        period=layout.period,
        seed=int(dropout.seed) if dropout else 0,
        attention_rate=float(dropout.attention if dropout else 0),
        pair_rate=float(dropout.pair if dropout else 0),
        head_columns=layout.head_columns,
        channel_columns=layout.channel_columns,
        updates=update is not None,
        skip_is_matrix=update is not None and update.skip.dim() == 2,
    )
    sums, pair_out, pair_moments = _Fused.apply(problem, dim, pair_feat, *weights)
    from_lanes = layout.channels.T
    enhancement = torch.einsum("lhc,bhoc->blho", from_lanes.view(width, heads, head_dim), branches.pair_value)
    messages = torch.bmm(sums, torch.cat([from_lanes.expand(count, -1, -1), enhancement.flatten(2)], dim=1))
    if update is None:
        return Attended(messages)
    return Attended(messages, pair_out, pair_moments if pairs.real is None else moments(pair_out, pairs.real))


def _to_lanes(tensor: Tensor, heads: int, layout: _Layout) -> Tensor:
    """Interleave the heads along the last axis. Spare lanes are zero."""
    by_channel = tensor.unflatten(-1, (heads, -1)).mT
    if layout.period > heads:
        by_channel = F.pad(by_channel, (0, layout.period - heads))
    return _to_whole_vectors(by_channel.flatten(-2))


def _to_whole_vectors(tensor: Tensor) -> Tensor:
    spare = -tensor.shape[-1] % LANES
    return F.pad(tensor, (0, spare)) if spare else tensor


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, problem: kernels.Problem, dim: int, pair_feat: Tensor, *weights: Tensor) -> Any:
        weights = tuple(weight.contiguous() for weight in weights)
        nodes, count, _, width = weights[0].shape
        sums, totals = _zeros(count, nodes, 2 * width), _zeros(count, nodes, LANES)
        pair_out = pair_feat.new_empty(len(pair_feat) if problem.updates else 0, dim)
        powers = np.zeros((len(problem.cuts) - 1, 2, round_up(dim)))
        results = kernels.Results(as_array(sums), as_array(totals), as_array(pair_out), powers)
        tiles = _tiles(len(powers), round_up(pair_feat.shape[1]), width, round_up(dim))
        kernels.forward(problem, as_array(pair_feat), kernels.Weights(*map(as_array, weights)), results, tiles)
        ctx.problem = problem
        ctx.save_for_backward(pair_feat, sums, totals, pair_out, *weights)
        return sums, pair_out, torch.from_numpy(np.vstack([np.full(dim, len(pair_out)), powers.sum(0)[:, :dim]]))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, sums_grad: Tensor, out_grad: Tensor, moments_grad: Tensor) -> Any:
        pair_feat, sums, totals, pair_out, *saved = ctx.saved_tensors
        problem = ctx.problem
        weights: Any = kernels.Weights(*saved)  # tensors, by the names of the arrays
        threads, stored, dim = len(problem.cuts) - 1, pair_feat.shape[1], pair_out.shape[1]
        upstream = (
            sums_grad,
            out_grad,
            _to_whole_vectors(moments_grad[1:].float()),
            _to_whole_vectors(weights.pair_weight.mT),
            weights.out_weight.T,
            _to_whole_vectors(weights.skip.T),
        )
        windows = _node_windows(problem)
        node_grads = _zeros(int((windows[:, 1] - windows[:, 0]).sum()), *weights.nodes.shape[1:])
        grads = [_zeros(threads, *weight.shape) for weight in weights[1:]]
        pair_grad = pair_feat.new_empty(len(pair_feat) if ctx.needs_input_grad[2] else 0, stored)
        shifts = np.cumsum(windows[:, 1] - windows[:, 0]) - windows[:, 1]
        kernels.backward(
            problem,
            as_array(pair_feat),
            kernels.Weights(*map(as_array, weights)),
            kernels.Results(as_array(sums), as_array(totals), as_array(pair_out), np.zeros((0, 0, 0))),
            kernels.Upstream(*map(as_array, upstream)),
            kernels.Weights(*map(as_array, [node_grads, *grads])),
            as_array(pair_grad),
            _tiles(threads, round_up(stored), weights.nodes.shape[3], round_up(dim)),
            shifts,
        )
        nodes_grad = torch.zeros_like(weights.nodes)
        for (first, end), shift in zip(windows.tolist(), shifts.tolist(), strict=True):
            nodes_grad[first:end] += node_grads[first + shift : end + shift]
        return None, None, pair_grad if len(pair_grad) else None, nodes_grad, *(grad.sum(0) for grad in grads)


def _node_windows(problem: kernels.Problem) -> np.ndarray:
    """For each thread, the range of the nodes that its pairs touch."""
    windows = np.column_stack([problem.cuts[:-1], problem.cuts[1:]])
    for window in windows:
        senders = problem.sender[problem.by_receiver[slice(*problem.row_starts[window])]]
        window[:] = senders.min(initial=window[0]), senders.max(initial=window[1] - 1) + 1
    return windows


def _tiles(threads: int, stored: int, width: int, out: int) -> kernels.Tiles:
    widths = stored, stored, 2 * width, width, 4 * LANES, width, out, stored, width
    places = np.zeros((threads, kernels.TILE), np.int64)
    return kernels.Tiles(places, *(_zeros(threads, kernels.TILE, size).numpy() for size in widths))
