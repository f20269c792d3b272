"""Pair attention on the CPU: lays the weights out for the kernels, and joins these to autograd.

The kernels want channel t of head h in lane ``t * period + h``, where ``period`` is the head count rounded up to a
power of two. Then every head width fills its vectors, and a head's sum is a few shuffles. Only the weights are
rearranged: the projections deliver the features in that order.
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.modulation import as_tables, zero_gradients
from zoo.ops._numba.threads import even_cuts, thread_count
from zoo.ops._numba.vectors import LANES, round_up
from zoo.ops.batch_norm import moments
from zoo.ops.fusion import first_order
from zoo.ops.linear import linear
from zoo.ops.pair_attention import cpu_kernels as kernels
from zoo.ops.pair_attention.problem import Attended, PairProblem
from zoo.ops.sparse import SparsePattern

_zeros = partial(torch.zeros, dtype=torch.float32)
_WEIGHTS = len(kernels.Weights._fields)
_CONSTANTS = torch.tensor([0.0, 1.0], dtype=torch.float32)
"""Each is at the place that equals its value, so padding and an identity matrix serve as places too."""
_SHARES: WeakKeyDictionary[SparsePattern, dict[int, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()


class _Layout(NamedTuple):
    period: int
    lane_heads: np.ndarray
    lane_channels: np.ndarray
    inside: np.ndarray


@cache
@torch.inference_mode(False)
def _layout(heads: int, head_dim: int) -> _Layout:
    period, dim = 1 << (heads - 1).bit_length(), heads * head_dim
    lane = torch.arange(head_dim) * period + torch.arange(heads).unsqueeze(1)
    channels = F.one_hot(lane.flatten(), round_up(head_dim * period))
    return _Layout(
        period,
        (np.arange(LANES) % period).clip(max=heads - 1).astype(np.uint32),
        channels.argmax(0).numpy().astype(np.uint32),
        (np.arange(round_up(dim)) < dim).astype(np.float32),
    )


def pair_attention(p: PairProblem) -> Attended:
    with torch.autocast("cpu", enabled=False):
        return _attend(p)


class Branches(NamedTuple):
    node_weight: Tensor
    query_bias: Tensor
    pair_weight: Tensor
    pair_bias: Tensor
    score_weight: Tensor
    pair_value: Tensor
    share: Tensor


def _attend(p: PairProblem) -> Attended:
    pairs, masks, s = p.pairs, p.attention_masks, p.shared
    pw = torch.stack([torch.stack([b.gate, b.shift]) for b in p.branches])
    pb = torch.stack([torch.stack([b.gate_bias, b.shift_bias]) for b in p.branches])
    if s.scale is not None:
        pw, pb = pw * s.scale, pb + pw @ s.offset
    branches = Branches(
        torch.stack([torch.stack(b[:3]) for b in p.branches]),
        torch.stack([b.query_bias for b in p.branches]),
        pw,
        pb,
        torch.stack([b.score for b in p.branches]),
        torch.stack([b.pair_value for b in p.branches]),
        s.shares,
    )
    update = None
    if s.out_weight is not None:
        skip = (
            s.skip
            if s.skip is not None
            else (s.scale if s.scale is not None else torch.ones_like(s.out_bias))
            if p.residual
            else pw.new_zeros(pw.shape[2:])
        )
        update = s.out_weight, s.out_bias + (s.offset if p.residual and s.scale is not None else 0), skip
    count, heads, head_dim = branches.score_weight.shape
    dim, layout = heads * head_dim, _layout(heads, head_dim)
    given = [*branches, *(update or ())]
    places, shapes = _arrangement(*(weight.shape for weight in given))
    flat = torch.cat([_CONSTANTS, *(weight.flatten() for weight in given)]).index_select(0, places)
    parts = flat.split_with_sizes([shape.numel() for shape in shapes])
    node_weight, node_bias, from_sums, *weights = map(Tensor.view, parts, shapes)
    nodes = linear(p.node_feat, node_weight, node_bias).view(len(p.node_feat), count, 3, -1)
    cuts, windows = _shares_of_threads(pairs)
    problem = kernels.Problem(
        cuts=cuts,
        windows=windows,
        row_starts=as_array(pairs.row_starts),
        by_receiver=as_array(pairs.by_row),
        receiver=as_array(pairs.row),
        sender=as_array(pairs.col),
        keep=as_array(p.keep),
        heads=heads,
        period=layout.period,
        attention_seeds=np.array([int(mask.seed) for mask in masks] if masks else [0] * count),
        attention_rate=float(masks[0].rate if masks else 0),
        pair_seed=int(p.update_mask.seed) if p.update_mask else 0,
        pair_rate=float(p.update_mask.rate if p.update_mask else 0),
        lane_heads=layout.lane_heads,
        lane_channels=layout.lane_channels,
        inside=layout.inside,
        updates=update is not None,
        skip_is_matrix=update is not None and update[2].dim() == 2,
        standardizes=p.row_norm is not None,
        centres=bool(p.row_norm and p.row_norm.centred),
        eps=float(p.row_norm.eps if p.row_norm else 0),
    )
    # As many for one branch as for two, so that both are one compiled kernel.
    tables = [table for both in zip(p.scales, p.biases, strict=True) for table in both] + [None] * (4 - 2 * count)
    sums, pair_out, pair_moments = _Fused.apply(problem, dim, p.pair_feat, nodes, *weights, *tables)
    messages = torch.bmm(sums, from_sums)
    if update is None or p.row_norm:
        return Attended(messages, None if update is None else pair_out)
    return Attended(messages, pair_out, pair_moments if p.real is None else moments(pair_out, p.real))


@cache
@torch.inference_mode(False)
def _arrangement(*shapes: torch.Size) -> tuple[Tensor, list[torch.Size]]:
    """Where the kernels' weights are among :data:`_CONSTANTS` and the given ones, and their shapes.

    The layout is worked out once, on the weights' places, so that each call needs a single gather.
    """
    sizes = [shape.numel() for shape in shapes]
    places = list(map(Tensor.view, (len(_CONSTANTS) + torch.arange(sum(sizes))).split(sizes), shapes))
    branches, update = Branches._make(places[: len(Branches._fields)]), places[len(Branches._fields) :]
    count, heads, head_dim = branches.score_weight.shape
    dim, to_lanes = heads * head_dim, partial(_to_lanes, heads=heads, layout=_layout(heads, head_dim))
    query_bias, out_weights = to_lanes(branches.query_bias), [torch.empty(size).long() for size in ((0, 0), 0, (0, 0))]
    if update:
        out_weights = [to_lanes(update[0]).T, update[1], update[2].view(dim, -1).T]
    # Eq. 18 and 19 as one product: the sums of the values as they are, and those of the hidden features by head.
    identity, by_head = torch.eye(dim).long(), [torch.block_diag(*blocks) for blocks in branches.pair_value]
    from_sums = torch.stack([torch.cat([to_lanes(identity).T, to_lanes(blocks).T]) for blocks in by_head])
    laid_out = (
        to_lanes(branches.node_weight.mT).mT.reshape(-1, dim),
        F.pad(query_bias, (0, 2 * query_bias.shape[1])).flatten(),
        from_sums,
        to_lanes(branches.pair_weight.permute(0, 3, 1, 2)).flatten(2),
        to_lanes(branches.pair_bias).flatten(1),
        to_lanes(branches.score_weight.flatten(1)),
        branches.share.unsqueeze(1).expand(count, LANES),
        *map(_to_whole_vectors, out_weights),
    )
    return torch.cat([part.flatten() for part in laid_out]), [part.shape for part in laid_out]


def _shares_of_threads(pairs: SparsePattern) -> tuple[np.ndarray, np.ndarray]:
    """Each thread's receivers, and the range of the nodes that its pairs touch. All layers use the same."""
    known = _SHARES.setdefault(pairs, {})
    if (threads := thread_count()) not in known:
        row_starts, senders = pairs.row_starts.numpy(), pairs.col.numpy()[pairs.by_row.numpy()]
        cuts = even_cuts(row_starts)
        windows = np.column_stack([cuts[:-1], cuts[1:]])
        for window in windows:
            own = senders[slice(*row_starts[window])]
            window[:] = own.min(initial=window[0]), own.max(initial=window[1] - 1) + 1
        known[threads] = cuts, windows
    return known[threads]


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
    def forward(ctx: Any, problem: kernels.Problem, dim: int, pair_feat: Tensor, *inputs: Tensor) -> Any:
        weights, tables = inputs[:_WEIGHTS], inputs[_WEIGHTS:]
        nodes, count, _, width = weights[0].shape
        pair_out = pair_feat.new_empty(len(pair_feat) if problem.updates else 0, dim)
        inverse_sizes = _zeros(len(pair_out) if problem.standardizes else 0, 1)
        results = _zeros(count, nodes, 2 * width), _zeros(count, nodes, 2 * LANES), pair_out, inverse_sizes
        powers = np.zeros((len(problem.cuts) - 1, 2, round_up(dim)))
        kernels.forward(
            problem,
            as_array(pair_feat),
            kernels.Weights(*map(as_array, weights)),
            as_tables(tables),
            kernels.Results(*map(as_array, results), powers),  # type: ignore[call-arg]
            _tiles(len(powers), round_up(pair_feat.shape[1]), width, round_up(dim)),
        )
        ctx.problem = problem
        ctx.save_for_backward(pair_feat, *results, *weights, *tables)
        return results[0], pair_out, torch.from_numpy(np.vstack([np.full(dim, len(pair_out)), powers.sum(0)[:, :dim]]))

    @staticmethod
    @first_order
    def backward(ctx: Any, sums_grad: Tensor, out_grad: Tensor, moments_grad: Tensor) -> Any:
        problem, (pair_feat, sums, softmax, pair_out, inverse_sizes, *saved) = ctx.problem, ctx.saved_tensors
        weights: Any = kernels.Weights(*saved[:_WEIGHTS])  # tensors, by the names of the arrays
        tables, table_grads = saved[_WEIGHTS:], zero_gradients(saved[_WEIGHTS:], ctx.needs_input_grad[3 + _WEIGHTS :])
        threads, stored, dim = len(problem.cuts) - 1, pair_feat.shape[1], pair_out.shape[1]
        upstream = (
            sums_grad,
            out_grad,
            _to_whole_vectors(moments_grad[1:].float()),
            _to_whole_vectors(weights.pair_weight.mT),
            weights.out_weight.T,
            _to_whole_vectors(weights.skip.T),
        )
        windows = problem.windows
        window_shape = int((windows[:, 1] - windows[:, 0]).sum()), *weights.nodes.shape[1:]
        node_grads, *grads = _zero_arrays([window_shape, *((threads, *weight.shape) for weight in weights[1:])])
        pair_grad = pair_feat.new_empty(len(pair_feat) if ctx.needs_input_grad[2] else 0, stored)
        shifts = np.cumsum(windows[:, 1] - windows[:, 0]) - windows[:, 1]
        kernels.backward(
            problem,
            as_array(pair_feat),
            kernels.Weights(*map(as_array, weights)),
            as_tables(tables),
            kernels.Results(*map(as_array, (sums, softmax, pair_out, inverse_sizes)), np.zeros((0, 0, 0))),  # type: ignore[call-arg]
            kernels.Upstream(*map(as_array, upstream)),
            kernels.Weights(node_grads, *grads),
            as_tables(table_grads),
            as_array(pair_grad),
            _tiles(threads, round_up(stored), weights.nodes.shape[3], round_up(dim)),
            shifts,
        )
        nodes_grad = np.zeros(weights.nodes.shape, np.float32)
        for (first, end), shift in zip(windows.tolist(), shifts.tolist(), strict=True):
            nodes_grad[first:end] += node_grads[first + shift : end + shift]
        totals = map(torch.from_numpy, (nodes_grad, *(grad.sum(0) for grad in grads)))
        return None, None, pair_grad if len(pair_grad) else None, *totals, *table_grads


def _zero_arrays(shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    """Arrays of whole vectors, in one aligned allocation."""
    ends = list(accumulate(map(math.prod, shapes), initial=0))
    memory = _zeros(ends[-1]).numpy()
    return [memory[start:end].reshape(shape) for (start, end), shape in zip(pairwise(ends), shapes, strict=True)]


def _tiles(threads: int, stored: int, width: int, out: int) -> kernels.Tiles:
    widths = stored, stored, 2 * width, width, 5 * LANES, width, out, stored, width
    places = np.zeros((threads, kernels.TILE), np.int64)
    return kernels.Tiles(places, *_zero_arrays([(threads, kernels.TILE, size) for size in widths]))
