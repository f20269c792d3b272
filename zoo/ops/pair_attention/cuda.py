"""Pair attention on a GPU: launches the Triton kernels, and joins them to autograd."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional as F
from triton import cdiv, next_power_of_2

from zoo.ops._triton.launch import laid_out, launch
from zoo.ops.fusion import first_order
from zoo.ops.pair_attention import cuda_kernels as kernels
from zoo.ops.pair_attention.problem import Attended, PairProblem
from zoo.ops.sparse import SparsePattern
from zoo.stack import allows_tf32, triton_tile

TILE, UPDATE_LANES = triton_tile(), 64
WARPS = TILE // 16  # the compiler gives each warp 16 rows of a product
ROW_TILE, ROW_LANES = 16, 64


class _Index(NamedTuple):
    """The pairs, and each node's run of them as a receiver and as a sender. Padding is in no run."""

    receiver: Tensor
    sender: Tensor
    real: Tensor
    by_receiver: Tensor
    row_starts: Tensor
    by_sender: Tensor
    column_starts: Tensor


class _Problem(NamedTuple):
    """What gets no gradient."""

    index_: _Index
    mask: Tensor
    seeds: Tensor
    attention_cut: int
    eps: float
    heads: dict[str, int]
    """The constants of every kernel that knows about heads."""
    scoring: dict[str, int]
    """The further constants of the two kernels that score pairs."""
    updating: dict[str, int]
    """The constants of the two kernels that update them."""


_indices: WeakKeyDictionary[SparsePattern, _Index] = WeakKeyDictionary()


def pair_attention(p: PairProblem) -> Attended:
    branches, masks = p.branches, p.attention_masks
    count, heads, head_dim = branches.score_weight.shape
    dim, group = heads * head_dim, max(1, min(16 // head_dim, heads, 4))
    if p.pairs not in _indices:
        _indices[p.pairs] = _index(p.pairs, p.real)
    index = _indices[p.pairs]
    seeds = [masks[b].seed if masks else None for b in range(count)] + [p.update_mask.seed if p.update_mask else None]
    problem = _Problem(
        index,
        laid_out(p.keep).view(torch.uint8),
        _stack(seeds, 0) if masks or p.update_mask else index.row_starts,  # which is then never read
        attention_cut=int(masks[0].rate * 2**32) if masks else 0,
        eps=float(p.row_norm.eps if p.row_norm else 0),
        heads={"BRANCHES": count, "HEADS": heads, "HEAD_DIM": head_dim},
        scoring={
            "STORED": p.pair_feat.shape[1],
            "UPDATES": p.update is not None,
            "PAIR_CUT": int(p.update_mask.rate * 2**32) if p.update_mask else 0,
            "PRECISE": p.pair_feat.dtype == torch.float32 and not allows_tf32(),
            "GROUP": group,
            "TILE": TILE,
            "LANES": max(16, next_power_of_2(group * head_dim)),
        },
        updating={
            "DIM": dim,
            "SKIP_IS_MATRIX": p.update is not None and p.update.skip.dim() == 2,
            "STANDARDIZES": p.row_norm is not None,
            "CENTRES": bool(p.row_norm and p.row_norm.centred),
            "TILE": TILE,
            "LANES": max(16, next_power_of_2(dim)) if p.row_norm else UPDATE_LANES,
        },
    )
    node_bias = F.pad(branches.query_bias, (0, 2 * dim)).flatten()
    nodes = F.linear(p.node_feat, branches.node_weight.reshape(-1, dim), node_bias)
    weights = branches.pair_weight, branches.pair_bias, branches.score_weight, branches.share
    inputs = map(laid_out, (p.pair_feat, nodes, *weights, *(p.update or ())))
    value_sums, hidden_sums, *updated = _Fused.apply(problem, _stack(p.scales, 1), _stack(p.biases, 0), *inputs)
    # Eq. 19 as one block-diagonal product: a batched one leaves its gradient, a sum over all nodes, to a few cores.
    blocks = torch.eye(count * heads, device=nodes.device, dtype=nodes.dtype)[:, None, :, None]
    enhancement = (blocks * branches.pair_value.reshape(-1, head_dim, 1, head_dim)).reshape(count * dim, count * dim)
    messages = torch.addmm(value_sums, hidden_sums, enhancement.T)
    return Attended(messages.view(-1, count, dim).transpose(0, 1), *updated)


def _stack(parts: Sequence[Tensor | None], neutral: float) -> Any:
    """Stack the parts, with ``neutral`` for those that are missing. If all are, return None."""
    given = next((part for part in parts if part is not None), None)
    if given is None:
        return None
    return laid_out(torch.stack([torch.full_like(given, neutral) if part is None else part for part in parts]))


def _index(pairs: SparsePattern, real: Tensor | None) -> _Index:
    receiver, sender = laid_out(pairs.row.long()), laid_out(pairs.col.long())
    real = torch.ones_like(receiver, dtype=torch.bool) if real is None else laid_out(real)
    nodes, runs = torch.arange(pairs.shape[0] + 1, dtype=torch.int32, device=receiver.device), []
    for ends in receiver, sender:
        ascending, order = ends.int().masked_fill(~real, pairs.shape[0]).sort(stable=True)
        runs += [order, torch.searchsorted(ascending, nodes)]
    return _Index(receiver, sender, real.view(torch.uint8), *runs)


def _scoring_inputs(p: _Problem, scales: Tensor | None, biases: Tensor | None, unread: Tensor) -> tuple[Any, ...]:
    tables = [unread if table is None else table for table in (scales, biases)]
    given = int(scales is not None), int(biases is not None)
    return p.index_.receiver, p.index_.sender, p.mask, p.seeds, len(p.index_.receiver), *tables, *given


class _Fused(torch.autograd.Function):
    """Only the inputs and outputs are kept for the backward pass, which scores the pairs again."""

    @staticmethod
    def forward(
        ctx: Any,
        p: _Problem,
        scales: Tensor | None,
        biases: Tensor | None,
        feat: Tensor,
        nodes: Tensor,
        *weights: Tensor,
    ) -> Any:
        index, (branches, heads, head_dim), scoring, update = p.index_, weights[2].shape, weights[:4], weights[4:]
        pairs, dim = len(feat), heads * head_dim
        hidden, scores = feat.new_empty(pairs, branches, dim), nodes.new_empty(pairs, branches, heads)
        mixed = feat.new_empty(pairs, dim) if update else hidden
        launch(
            kernels.score_pairs, _scoring_grid(p),
            *_scoring_inputs(p, scales, biases, nodes), feat, nodes, *scoring, hidden, scores, mixed,
            **p.heads, **p.scoring, warps=WARPS,
        )  # fmt: skip
        outputs = [nodes.new_empty(len(nodes), branches * dim) for _ in range(2)]
        softmax = [nodes.new_empty(len(nodes), branches, heads) for _ in range(2)]
        launch(
            kernels.sum_messages, (len(nodes), branches, cdiv(dim, ROW_LANES)),
            index.sender, p.mask, p.seeds, pairs, index.by_receiver, index.row_starts, nodes, hidden, scores,
            *outputs, *softmax,
            **p.heads, ATTENTION_CUT=p.attention_cut, TILE=ROW_TILE, LANES=ROW_LANES,
        )  # fmt: skip
        del hidden
        by_row, statistics = p.updating["STANDARDIZES"], None
        if update:
            pair_out = torch.empty_like(mixed)
            statistics = nodes.new_empty(pairs) if by_row else nodes.new_empty(cdiv(pairs, TILE), 3, dim)
            launch(
                kernels.update_pairs, _updating_grid(p),
                index.real, pairs, feat, mixed, *update, pair_out, statistics, p.eps,
                STORED=feat.shape[1], PRECISE=p.scoring["PRECISE"], **p.updating, warps=WARPS,
            )  # fmt: skip
            outputs += [pair_out] if by_row else [pair_out, statistics.sum(0, dtype=torch.float64)]
        ctx.problem = p
        ctx.save_for_backward(
            scales, biases, feat, nodes, *softmax, statistics if by_row else None, *weights, *outputs[:3]
        )
        return tuple(outputs)

    @staticmethod
    @first_order
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        p, (scales, biases, feat, nodes, peaks, totals, inverse_sizes, *saved) = ctx.problem, ctx.saved_tensors
        index, scoring, updates = p.index_, saved[:4], p.scoring["UPDATES"]
        (branches, heads, head_dim), (pairs, stored) = scoring[2].shape, feat.shape
        dim, sums_grads = heads * head_dim, [laid_out(grad) for grad in upstream[:2]]
        if updates:
            out_weight, _, skip, value_sums, hidden_sums, pair_out = saved[4:]
            statistics = laid_out(upstream[3].float()) if inverse_sizes is None else inverse_sizes
            update_grad, feat_grad, bias_grad, skip_grad = _update_backward(
                p, feat, skip, pair_out, upstream[2], statistics
            )
            out_weight_t, mixed = laid_out(out_weight.T), torch.empty_like(pair_out)
        else:
            value_sums, hidden_sums = saved[4:]
            update_grad, out_weight_t, mixed, feat_grad = feat, nodes, feat, None  # the kernel does not touch these

        # Softmax's gradient needs the attention-weighted mean, over each row, of the gradients of the weights.
        row_means = torch.addcmul(sums_grads[0] * value_sums, sums_grads[1], hidden_sums).view(-1, head_dim).sum(1)
        projected_grad, joint_grad = feat.new_empty(pairs, branches * 2 * dim), feat.new_empty(pairs, branches, dim)
        attention = nodes.new_empty(pairs, branches, heads)
        table_grads = [None if table is None else torch.empty_like(table) for table in (scales, biases)]
        tile_sums = nodes.new_empty(cdiv(pairs, TILE), branches, 4, heads, head_dim)
        launch(
            kernels.score_pairs_backward, _scoring_grid(p),
            *_scoring_inputs(p, scales, biases, nodes), feat, nodes, *scoring,
            out_weight_t, peaks, totals, *sums_grads, row_means, update_grad,
            projected_grad, joint_grad, attention, mixed, *(nodes if g is None else g for g in table_grads), tile_sums,
            **p.heads, **p.scoring, ATTENTION_CUT=p.attention_cut, warps=WARPS,
        )  # fmt: skip
        nodes_grad = torch.empty_like(nodes)
        launch(
            kernels.sum_node_gradients, (len(nodes), branches, cdiv(dim, ROW_LANES)),
            index.receiver, p.mask, pairs, index.by_receiver, index.row_starts, index.by_sender, index.column_starts,
            joint_grad, attention, sums_grads[0], nodes_grad,
            **p.heads, TILE=ROW_TILE, LANES=ROW_LANES,
        )  # fmt: skip
        del joint_grad

        sums = tile_sums.sum(0)
        with torch.autocast(feat.device.type, enabled=False):  # in case the backward pass was started under it
            grads = [(projected_grad.T @ feat).view_as(scoring[0]), sums[:, :2].flatten(2), sums[:, 2]]
            grads += [sums[:, 3].sum((1, 2))]
            if updates:
                grads += [update_grad.T @ mixed, bias_grad, update_grad.T @ feat if skip.dim() == 2 else skip_grad]
            if not ctx.needs_input_grad[3]:
                return None, *table_grads, None, nodes_grad, *grads
            if updates and skip.dim() == 2:
                feat_grad = update_grad @ skip.to(feat.dtype)
            weight = scoring[0].view(-1, stored).to(feat.dtype)
            feat_grad = projected_grad @ weight if feat_grad is None else feat_grad.addmm_(projected_grad, weight)
        return None, *table_grads, feat_grad, nodes_grad, *grads


def _update_backward(
    p: _Problem, feat: Tensor, skip: Tensor, pair_out: Tensor, out_grad: Tensor, statistics: Tensor
) -> tuple[Tensor, ...]:
    """The gradient before the norm, and those of the features, the bias and the skip if that only scales."""
    pairs, dim = pair_out.shape
    update_grad, tile_sums = torch.empty_like(pair_out), skip.new_empty(cdiv(pairs, TILE), 2, dim)
    feat_grad = torch.empty_like(feat) if skip.dim() == 1 else update_grad
    launch(
        kernels.update_pairs_backward, _updating_grid(p),
        p.index_.real, pairs, feat, skip, pair_out, laid_out(out_grad), statistics, update_grad, feat_grad, tile_sums,
        **p.updating,
    )  # fmt: skip
    return update_grad, feat_grad, *tile_sums.sum(0)


def _scoring_grid(p: _Problem) -> tuple[int]:
    return (cdiv(len(p.index_.receiver), TILE) * cdiv(p.heads["HEADS"], p.scoring["GROUP"]),)


def _updating_grid(p: _Problem) -> tuple[int]:
    return (cdiv(len(p.index_.receiver), TILE) * cdiv(p.updating["DIM"], p.updating["LANES"]),)
