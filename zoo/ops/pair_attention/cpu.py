"""Pair attention on the CPU: shares the pairs among the threads, and joins the kernels to autograd."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array, in_huge_pages
from zoo.ops._numba.modulation import as_tables, zero_gradients
from zoo.ops._numba.scratch import Scratch, add_runs, scratch
from zoo.ops._numba.threads import even_cuts, thread_count
from zoo.ops._numba.vectors import LANES, round_up
from zoo.ops.batch_norm import moments
from zoo.ops.fusion import first_order
from zoo.ops.linear import cpu as linear
from zoo.ops.linear.rows import Rows
from zoo.ops.pair_attention import cpu_kernels as kernels
from zoo.ops.pair_attention.cpu_layout import Layout, flatten, gather, layout_for, scatter, unflatten
from zoo.ops.pair_attention.problem import Attended, PairProblem
from zoo.ops.sparse import SparsePattern

_indices: WeakKeyDictionary[SparsePattern, dict[int, kernels.Index]] = WeakKeyDictionary()


def pair_attention(p: PairProblem) -> Attended:
    messages, pair_out, pair_moments = _Fused.apply(p, *p.tensors())
    if p.shared.out_weight is None or p.row_norm:
        return Attended(messages, None if p.shared.out_weight is None else pair_out)
    return Attended(messages, pair_out, pair_moments if p.real is None else moments(pair_out, p.real))


def _index(pairs: SparsePattern) -> kernels.Index:
    """All layers use the same."""
    known, nodes = _indices.setdefault(pairs, {}), pairs.shape[0]
    if (threads := thread_count()) not in known:
        row_starts, order, receiver, sender = map(as_array, (pairs.row_starts, pairs.by_row, pairs.row, pairs.col))
        cuts, sender_rows = (
            even_cuts(row_starts) if len(order) > 4 * kernels.TILE else np.array([0, nodes]),
            sender.copy(),
        )
        threads_of = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        foreign = np.flatnonzero(threads_of[receiver] != threads_of[sender])
        spare, rows = np.unique(threads_of[receiver[foreign]] * nodes + sender[foreign], return_inverse=True)
        sender_rows[foreign] = nodes + rows
        unsigned = (ids.astype(np.uint64) for ids in (order, receiver, sender, sender_rows))  # need no sign check
        known[threads] = kernels.Index(cuts, row_starts, *unsigned, spare % nodes)  # type: ignore[call-arg]
    return known[threads]


def _problem(p: PairProblem, layout: Layout) -> kernels.Problem:
    masks, update_mask, norm = p.attention_masks, p.update_mask, p.row_norm
    return kernels.Problem(
        index=_index(p.pairs),
        lanes=layout.lanes,
        keep=as_array(p.keep),
        heads=len(p.branches[0].score),
        attention_seeds=(int(masks[0].seed), int(masks[-1].seed)) if masks else (0, 0),
        attention_rate=float(masks[0].rate if masks else 0),
        pair_seed=int(update_mask.seed) if update_mask else 0,
        pair_rate=float(update_mask.rate if update_mask else 0),
        updates=p.shared.out_weight is not None,
        residual=p.residual,
        standardizes=norm is not None,
        centres=bool(norm and norm.centred),
        eps=float(norm.eps if norm else 0),
    )


def _tables(given: Any) -> Any:
    """Scales, then biases. As many for one branch as for two, so that both are one compiled kernel."""
    return as_tables(given if len(given) == 4 else (given[0], None, given[1], None))


def _tiles(runs: int, w: kernels.Weights) -> Scratch:
    stored, width, out = w.affine.shape[1] - LANES, w.score_weight.shape[1], w.from_sums.shape[2]
    widths = 8, stored + LANES, stored + LANES, stored, 2 * width, 5 * LANES, width, out, stored, width
    return scratch(runs, *((kernels.TILE, size) for size in widths), kind=_as_tiles)


def _as_tiles(arrays: Any) -> kernels.Tiles:
    return kernels.Tiles(next(arrays).view(np.uint64), *arrays)


class _Fused(torch.autograd.Function):
    """Of the pairs it keeps the input and the output. The backward pass projects them again."""

    @staticmethod
    def forward(ctx: Any, p: PairProblem, x: Tensor, feat: Tensor, *rest: Tensor) -> Any:
        count, (size, dim) = len(p.branches), x.shape
        weights, tables = rest[: -2 * count], rest[-2 * count :]
        ctx.shapes = tuple(None if weight is None else weight.shape for weight in weights)
        layout, flat = layout_for(ctx.shapes), flatten(weights)
        ctx.problem = problem = _problem(p, layout)
        nodes = linear.project(Rows(x), *map(torch.from_numpy, gather(flat, layout.of_nodes))).view(size, count, 3, -1)
        w, runs = kernels.Weights._make(gather(flat, layout.weights)), len(problem.index.cuts) - 1
        pair_out, messages = (
            in_huge_pages(feat.new_empty(len(feat) * problem.updates, dim)),
            x.new_empty(count, size, round_up(dim)),
        )
        sums, softmax = x.new_empty(count, size, 2 * nodes.shape[3]), x.new_empty(count, size, 2 * LANES)
        state = feat, nodes, sums, softmax, pair_out, x.new_empty(len(pair_out) * problem.standardizes, 1)
        powers = np.zeros((runs, 16, round_up(dim)))  # three rows, and a gap between the threads
        arrays = kernels.State._make(map(as_array, state))
        kernels.forward(runs, problem, w, _tables(tables), arrays, _tiles(runs, w), messages.numpy(), powers)
        ctx.save_for_backward(torch.from_numpy(flat), x, *state, *tables)
        return messages[:, :, :dim].contiguous().detach(), pair_out, torch.from_numpy(powers[:, :3, :dim].sum(0))

    @staticmethod
    @first_order
    def backward(ctx: Any, messages_grad: Tensor, out_grad: Tensor, moments_grad: Tensor) -> Any:
        problem, layout, (flat, x, *saved) = ctx.problem, layout_for(ctx.shapes), ctx.saved_tensors
        (feat, nodes, sums, *_), tables, flat = saved, saved[len(kernels.State._fields) :], flat.numpy()
        w, runs = kernels.Weights._make(gather(flat, layout.weights)), len(problem.index.cuts) - 1
        *matrices, node_weight = gather(flat, (*layout.transposed, layout.of_nodes[0]))
        grads = scratch(runs, *(weight.shape for weight in w), kind=kernels.Weights._make)
        table_grads = zero_gradients(tables, ctx.needs_input_grad[-len(tables) :])
        feat_grad = feat.new_empty(len(feat) * any(ctx.needs_input_grad[at] for at in (2, 4, 5)), feat.shape[1])
        nodes_grad = x.new_empty(len(x) + len(problem.index.spare_nodes), *nodes.shape[1:])
        nodes_grad.numpy()[len(x) :] = 0  # each thread clears its own rows
        upstream = (
            messages_grad,
            out_grad,
            moments_grad.float(),
            torch.empty_like(sums),
            nodes_grad,
            in_huge_pages(feat_grad),
        )
        kernels.backward(
            runs, problem, w, _tables(tables), kernels.State._make(map(as_array, saved[: -len(tables)])),
            _tiles(runs, w), kernels.Transposed(*matrices), kernels.Gradients._make(map(as_array, upstream)),
            grads, _tables(table_grads),
        )  # fmt: skip
        nodes_grad = nodes_grad.flatten(1)
        kernels.add_spare_rows(nodes_grad.numpy(), problem.index.spare_nodes)
        of_nodes = linear.project_backward(Rows(x), torch.from_numpy(node_weight), None, nodes_grad[: len(x)])
        flat_grad, of_map = np.zeros_like(flat), (of_nodes.weight.numpy(), of_nodes.bias.numpy())
        add_runs(grads.memory)
        scatter(flat_grad, (*layout.of_nodes, *layout.weights), (*of_map, *grads.arrays))
        weight_grads = (part if part is None else torch.from_numpy(part) for part in unflatten(flat_grad, ctx.shapes))
        return None, of_nodes.values, feat_grad if len(feat_grad) else None, *weight_grads, *table_grads
