"""Pair attention on a GPU: launches the Triton kernels, and joins them to autograd."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from zoo.ops._triton.launch import Tiling, laid_out, launch, total
from zoo.ops.fusion import first_order
from zoo.ops.linear import cuda as linear
from zoo.ops.linear.rows import Rows
from zoo.ops.pair_attention import cuda_kernels as kernels
from zoo.ops.pair_attention.problem import Attended, Branch, PairProblem, Shared
from zoo.ops.sparse import SparsePattern

FORWARD, BACKWARD = Tiling(), Tiling()
ROW_TILE, ROW_LANES, ROW_WARPS = 8, 64, 1


class _Index:
    """The pairs, and each node's run of them as a receiver and as a sender. Padding is in no run."""

    def __init__(self, pairs: SparsePattern, real: Tensor | None) -> None:
        self.receiver, self.sender, self.nodes = laid_out(pairs.row.int()), laid_out(pairs.col.int()), pairs.shape[0]
        self.real = torch.ones_like(self.receiver, dtype=torch.bool) if real is None else laid_out(real)
        self.by_receiver, self.row_starts = self._runs(self.receiver, pairs.is_sorted)

    @cached_property
    def sender_runs(self) -> tuple[Any, Tensor]:
        return self._runs(self.sender, is_sorted=False)

    def _runs(self, ends: Tensor, is_sorted: bool) -> tuple[Any, Tensor]:
        ascending, order = ends.where(self.real, self.nodes), None
        if not is_sorted:  # each byte of a key costs a pass
            ascending, order = ascending.to(torch.int16 if self.nodes < 2**15 - 1 else torch.int32).sort(stable=True)
        nodes = torch.arange(self.nodes + 1, dtype=ascending.dtype, device=ends.device)
        return order, torch.searchsorted(ascending, nodes, out_int32=True)


_indices: WeakKeyDictionary[SparsePattern, _Index] = WeakKeyDictionary()


def pair_attention(p: PairProblem) -> Attended:
    messages, *updated = _Fused.apply(p, *p.tensors())
    return Attended(messages.unflatten(1, (len(p.branches), -1)).transpose(0, 1), *updated)


@cache
def _zeros(size: int, device: torch.device) -> Tensor:
    return torch.zeros(size, device=device)


def _stack_weights(p: PairProblem) -> list[Tensor]:
    """One copy lays out the weights of the nodes, of the pairs and of the heads, and the affine map of the pairs."""
    count, (heads, head_dim), stored = len(p.branches), p.branches[0].score.shape, p.pair_feat.shape[1]
    dim = heads * head_dim
    query, key, value, query_bias, gate, shift, gate_bias, shift_bias, score, by_head = zip(*p.branches, strict=True)
    groups: list[Sequence[Any]] = [
        query + key + value,
        gate + shift,
        (*query_bias, _zeros(2 * count * dim, p.node_feat.device)),
        gate_bias + shift_bias,
        score,
        [] if p.shared.scale is None else [p.shared.scale, p.shared.offset],
        by_head,
    ]
    flat = torch.cat([weight.flatten() for group in groups for weight in group])
    on_nodes, on_pairs, *vectors, pair_value = flat.split([sum(map(Tensor.numel, group)) for group in groups])
    return [
        *map(laid_out, (on_nodes.view(-1, dim), on_pairs.view(-1, stored), *vectors, pair_value.view(-1, head_dim)))
    ]


def _stack(parts: Sequence[Tensor | None], neutral: float) -> Any:
    """Stack the parts, with ``neutral`` for those that are missing. If all are, return None."""
    given = next((part for part in parts if part is not None), None)
    if given is None or len(parts) == 1:
        return None if given is None else laid_out(given[None])
    return laid_out(torch.stack([torch.full_like(given, neutral) if part is None else part for part in parts]))


class _Launcher:
    """Knows the sizes, and what the kernels of both passes begin with."""

    def __init__(self, p: PairProblem) -> None:
        if p.pairs not in _indices:
            _indices[p.pairs] = _Index(p.pairs, p.real)
        self.index, self.keep, masks = _indices[p.pairs], laid_out(p.keep).view(torch.uint8), p.attention_masks
        self.real, self.seeds = (
            self.index.real.view(torch.uint8),
            (masks[0].seed, masks[-1].seed) if masks else (None, None),
        )
        count, (heads, head_dim), (self.pairs, stored) = len(p.branches), p.branches[0].score.shape, p.pair_feat.shape
        self.heads, self.cut = {"BRANCHES": count, "HEADS": heads, "HEAD_DIM": head_dim}, masks[0].cut if masks else 0
        self.scoring = self.heads | {
            "STORED": stored,
            "KIND": linear.PLAIN if p.shared.scale is None else linear.SHIFTED,
            "UPDATES": p.shared.out_weight is not None,
            "TERMS": linear.terms_for(p.pair_feat),
        }
        self.norm = linear.MOMENTS if p.row_norm is None else linear.CENTRED if p.row_norm.centred else linear.RMS

    def chunks(self, tiling: Tiling) -> int:
        return cdiv(self.heads["HEADS"], max(1, min(tiling.lanes // self.heads["HEAD_DIM"], 16)))

    def on_pairs(self, kernel: Any, tiling: Tiling, copies: int, *arguments: Any, **constants: int) -> None:
        ends = self.index.receiver, self.index.sender, self.keep, self.pairs
        (_, heads, head_dim), chunks = self.heads.values(), self.chunks(tiling)
        group, grid = cdiv(heads, chunks), (cdiv(self.pairs, tiling.rows) * chunks * copies,)
        constants |= self.scoring | tiling.constants(self.scoring["STORED"])
        launch(
            kernel, grid, *ends, *arguments, **constants, GROUP=group, LANES=max(16, next_power_of_2(group * head_dim))
        )

    def on_nodes(self, kernel: Any, *arguments: Any, **constants: int) -> None:
        index, dim = self.index, self.heads["HEADS"] * self.heads["HEAD_DIM"]
        launch(
            kernel, (index.nodes, self.heads["BRANCHES"], cdiv(dim, ROW_LANES)),
            index.receiver, index.sender, self.keep, self.pairs, index.by_receiver, index.row_starts, *arguments,
            **self.heads, **constants, SORTED=index.by_receiver is None,
            TILE=ROW_TILE, LANES=ROW_LANES, warps=ROW_WARPS,
        )  # fmt: skip


def _pair_rows(feat: Tensor, affine: Tensor) -> Rows:
    return Rows(feat, affine.view(2, -1) if len(affine) else None)


class _Fused(torch.autograd.Function):
    """Of the pairs' wide tensors it keeps the input, the mix and the output. The backward pass projects them again."""

    @staticmethod
    def forward(ctx: Any, p: PairProblem, *_: Tensor) -> Any:
        run, x, feat, shared = _Launcher(p), laid_out(p.node_feat), laid_out(p.pair_feat), p.shared
        node_weight, pair_weight, node_bias, pair_bias, score, affine, by_head = _stack_weights(p)
        count, heads, dim, rows = len(p.branches), run.heads["HEADS"], x.shape[1], _pair_rows(feat, affine)
        nodes, tables = linear.project(Rows(x), node_weight, node_bias), (_stack(p.scales, 1), _stack(p.biases, 0))
        hidden, raw, scores = (
            feat.new_empty(len(feat), count, dim),
            *(x.new_empty(len(feat), count, heads) for _ in "rs"),
        )
        mixed = None if shared.out_weight is None else feat.new_empty(len(feat), dim)
        scoring = feat, affine, nodes, pair_weight, pair_bias, score, laid_out(shared.shares)
        run.on_pairs(kernels.score_pairs, FORWARD, 1, *scoring, *_tables(x, *tables), hidden, raw, scores, mixed)
        sums = [x.new_empty(len(x), count * size) for size in (dim, dim, heads, heads)]
        run.on_nodes(kernels.sum_messages, *run.seeds, nodes, hidden, scores, *sums, CUT=run.cut)
        del hidden
        outputs, statistics = [linear.project(Rows(sums[1]), by_head, None, residual=Rows(sums[0]))], None
        if mixed is not None and shared.out_weight is not None:
            residual = Rows(linear.project(rows, shared.skip, None)) if shared.skip is not None else None
            pair_out, statistics = linear.project_and_norm(
                Rows(mixed, mask=p.update_mask), shared.out_weight, shared.out_bias,
                residual=rows if p.residual else residual, norm=run.norm, real=run.real,
                eps=float(p.row_norm.eps if p.row_norm else 0),
            )  # fmt: skip
            outputs += [pair_out] if p.row_norm else [pair_out, statistics]
        ctx.problem, ctx.run, ctx.has_biases = p.without_tensors(), run, tables[1] is not None
        update = shared.out_weight, shared.skip, mixed, outputs[1] if mixed is not None else None, statistics
        ctx.save_for_backward(*scoring, x, node_weight, by_head, tables[0], raw, scores, *sums, *update)
        return tuple(outputs)

    @staticmethod
    @first_order
    def backward(ctx: Any, messages_grad: Tensor, *upstream: Tensor) -> Any:
        p, run, saved, messages_grad = ctx.problem, ctx.run, ctx.saved_tensors, laid_out(messages_grad)
        scoring, (x, node_weight, by_head, scales, raw, scores, *sums) = saved[:7], saved[7:-5]
        (feat, affine, nodes, pair_weight, *_), (out_weight, skip, mixed, pair_out, statistics) = scoring, saved[-5:]
        count, heads, head_dim = run.heads.values()
        dim, rows, of_update, of_skip, extra = heads * head_dim, _pair_rows(feat, affine), None, None, None
        spared = None if ctx.needs_input_grad[2] or len(affine) else feat[:0]
        if mixed is not None:
            through = statistics if p.row_norm else upstream[1]
            before = linear.norm_backward(pair_out, upstream[0], run.norm, run.real, through)
            of_update = linear.project_backward(Rows(mixed, mask=p.update_mask), out_weight, None, before)
            if skip is not None:
                of_skip = linear.project_backward(rows, skip, None, before, into=spared)
            extra = before if p.residual else of_skip.values if of_skip and spared is None else None
            del before

        of_heads, row_means = (
            linear.project_backward(Rows(sums[1]), by_head, None, messages_grad),
            torch.empty_like(sums[2]),
        )
        launch(
            kernels.mean_gradients, (cdiv(row_means.numel(), 64),),
            *sums[:2], messages_grad, of_heads.values, row_means, row_means.numel(),
            HEAD_DIM=head_dim, TILE=64, LANES=next_power_of_2(head_dim),
        )  # fmt: skip
        joint_grad, attention = feat.new_empty(len(feat), count, dim), torch.empty_like(raw)
        table_grads = [
            x.new_empty(count, len(feat), heads) if given else None for given in (scales is not None, ctx.has_biases)
        ]
        projected_grad = feat.new_empty(len(feat), count * 2 * dim)
        tile_sums = x.new_empty(cdiv(len(feat), BACKWARD.rows), count * (dim + run.chunks(BACKWARD)))
        run.on_pairs(
            kernels.score_pairs_backward, BACKWARD, count, *scoring, x if scales is None else scales,
            *_tables(x, *table_grads), *run.seeds, raw, scores, *sums[2:], row_means,
            messages_grad, of_heads.values, of_update and of_update.values,
            projected_grad, joint_grad, attention, tile_sums, CUT=run.cut,
        )  # fmt: skip
        of_pairs = linear.project_backward(rows, pair_weight, None, projected_grad, extra=extra, into=spared)
        score_grad, shares_grad = total(tile_sums).tensor_split([count * dim])
        nodes_grad = torch.empty_like(nodes)
        run.on_nodes(
            kernels.sum_node_gradients, *run.index.sender_runs, joint_grad, attention, messages_grad, nodes_grad
        )
        of_nodes = linear.project_backward(Rows(x), node_weight, None, nodes_grad)

        by_branch = (
            *of_nodes.weight.view(3, count, dim, dim),
            of_nodes.bias.view(3, count, dim)[0],
            *of_pairs.weight.view(2, count, dim, -1),
            *of_pairs.bias.view(2, count, dim),
            score_grad.view(count, heads, head_dim),
            of_heads.weight.view(count, heads, head_dim, head_dim),
        )
        scale, offset = of_pairs.affine if len(affine) else (None, None)
        updates = (of_update.weight, of_update.bias, of_skip and of_skip.weight) if of_update else ()
        grads = p._replace(
            node_feat=of_nodes.values,
            pair_feat=of_pairs.values,
            shared=Shared(total(shares_grad.view(-1, count)), scale, offset, *updates),
            branches=[*map(Branch._make, zip(*by_branch, strict=True))],
            scales=[None] * count if table_grads[0] is None else table_grads[0],
            biases=[None] * count if table_grads[1] is None else table_grads[1],
        )
        return None, *(
            grad if need else None for grad, need in zip(grads.tensors(), ctx.needs_input_grad[1:], strict=True)
        )


def _tables(unread: Tensor, *tables: Tensor | None) -> tuple[Any, ...]:
    """The flags are no constants, so every enhancer gets the one compiled kernel."""
    return *(unread if table is None else table for table in tables), *(int(table is not None) for table in tables)
