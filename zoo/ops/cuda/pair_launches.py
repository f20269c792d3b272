"""Pair attention on a GPU: allocates for the kernels, and joins them to autograd. Nothing waits for the device."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from triton import cdiv, next_power_of_2

from zoo.ops.cuda import pair_kernels as kernels
from zoo.ops.cuda.launch import laid_out, launch
from zoo.ops.pairs import Attended, Branches, Dropout, PairIndex, PairUpdate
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
    metric: Tensor
    mask: Tensor
    seed: Tensor
    heads: dict[str, int]
    """The constants of every kernel that knows about heads."""
    scoring: dict[str, int]
    """The further constants of the two kernels that score pairs."""


_indices: WeakKeyDictionary[PairIndex, _Index] = WeakKeyDictionary()


def pair_attention(
    pairs: PairIndex,
    node_feat: Tensor,
    pair_feat: Tensor,
    branches: Branches,
    update: PairUpdate | None,
    dropout: Dropout | None,
) -> Attended:
    count, heads, head_dim = branches.score_weight.shape
    dim, group = heads * head_dim, max(1, min(16 // head_dim, heads, 4))
    if pairs not in _indices:
        _indices[pairs] = _index(pairs)
    index = _indices[pairs]
    problem = _Problem(
        index,
        laid_out(branches.metric.detach()),
        laid_out(branches.mask.bool()).view(torch.uint8),
        laid_out(dropout.seed) if dropout else index.row_starts,  # which is then never read
        heads={"BRANCHES": count, "HEADS": heads, "HEAD_DIM": head_dim},
        scoring={
            "STORED": pair_feat.shape[1],
            "UPDATES": update is not None,
            "ATTENTION_CUT": int(dropout.attention * 2**32) if dropout else 0,
            "PAIR_CUT": int(dropout.pair * 2**32) if dropout else 0,
            "PRECISE": pair_feat.dtype == torch.float32 and not allows_tf32(),
            "GROUP": group,
            "TILE": TILE,
            "LANES": max(16, next_power_of_2(group * head_dim)),
        },
    )
    nodes = F.linear(
        node_feat, branches.node_weight.reshape(-1, dim), F.pad(branches.query_bias, (0, 2 * dim)).flatten()
    )
    weights = branches.pair_weight, branches.pair_bias, branches.score_weight, branches.scaler, branches.share
    inputs = map(laid_out, (pair_feat, nodes, *weights, *(update or ())))
    value_sums, hidden_sums, *updated = _Fused.apply(problem, *inputs)
    # Eq. 19 as one block-diagonal product: a batched one leaves its gradient, a sum over all nodes, to a few cores.
    blocks = torch.eye(count * heads, device=nodes.device, dtype=nodes.dtype)[:, None, :, None]
    enhancement = (blocks * branches.pair_value.reshape(-1, head_dim, 1, head_dim)).reshape(count * dim, count * dim)
    messages = torch.addmm(value_sums, hidden_sums, enhancement.T)
    return Attended(messages.view(-1, count, dim).transpose(0, 1), *updated)


def _index(pairs: PairIndex) -> _Index:
    receiver, sender = laid_out(pairs.receiver.long()), laid_out(pairs.sender.long())
    real = torch.ones_like(receiver, dtype=torch.bool) if pairs.real is None else laid_out(pairs.real)
    nodes, runs = torch.arange(pairs.num_nodes + 1, dtype=torch.int32, device=receiver.device), []
    for ends in receiver, sender:
        ascending, order = ends.int().masked_fill(~real, pairs.num_nodes).sort(stable=True)
        runs += [order, torch.searchsorted(ascending, nodes)]
    return _Index(receiver, sender, real.view(torch.uint8), *runs)


class _Fused(torch.autograd.Function):
    """Only the inputs and outputs are kept for the backward pass, which scores the pairs again."""

    @staticmethod
    def forward(ctx: Any, p: _Problem, feat: Tensor, nodes: Tensor, *weights: Tensor) -> Any:
        index, (branches, heads, head_dim), scoring, update = p.index_, weights[2].shape, weights[:5], weights[5:]
        pairs, dim = len(feat), heads * head_dim
        hidden, numerators = feat.new_empty(pairs, branches, dim), nodes.new_empty(pairs, branches, heads)
        mixed = feat.new_empty(pairs, dim) if update else hidden
        launch(
            kernels.score_pairs, _scoring_grid(p),
            index.receiver, index.sender, p.metric, p.mask, p.seed, pairs, feat, nodes, *scoring,
            hidden, numerators, mixed,
            **p.heads, **p.scoring, warps=WARPS,
        )  # fmt: skip
        outputs = [nodes.new_empty(len(nodes), branches * dim) for _ in range(2)]
        totals = nodes.new_empty(len(nodes), branches, heads)
        launch(
            kernels.sum_messages, (len(nodes), branches, cdiv(dim, ROW_LANES)),
            index.sender, p.mask, pairs, index.by_receiver, index.row_starts, nodes, hidden, numerators,
            *outputs, totals,
            **p.heads, ATTENTION_CUT=p.scoring["ATTENTION_CUT"], TILE=ROW_TILE, LANES=ROW_LANES,
        )  # fmt: skip
        del hidden
        if update:
            pair_out, moments = torch.empty_like(mixed), nodes.new_empty(cdiv(pairs, TILE), 3, dim)
            launch(
                kernels.update_pairs, (len(moments) * cdiv(dim, UPDATE_LANES),),
                index.real, pairs, feat, mixed, *update, pair_out, moments,
                DIM=dim, STORED=feat.shape[1], SKIP_IS_MATRIX=update[2].dim() == 2, PRECISE=p.scoring["PRECISE"],
                TILE=TILE, LANES=UPDATE_LANES, warps=WARPS,
            )  # fmt: skip
            outputs += [pair_out, moments.sum(0, dtype=torch.float64)]
        ctx.problem = p
        ctx.save_for_backward(feat, nodes, totals, *weights, *outputs[:3])
        return tuple(outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        p, (feat, nodes, totals, *saved) = ctx.problem, ctx.saved_tensors
        index, scoring, updates = p.index_, saved[:5], p.scoring["UPDATES"]
        (branches, heads, head_dim), (pairs, stored) = scoring[2].shape, feat.shape
        dim, sums_grads = heads * head_dim, [laid_out(grad) for grad in upstream[:2]]
        if updates:
            out_weight, _, skip, value_sums, hidden_sums, pair_out = saved[5:]
            update_grad, feat_grad, bias_grad, skip_grad = _update_backward(index, feat, skip, pair_out, *upstream[2:])
            out_weight_t, mixed = laid_out(out_weight.T), torch.empty_like(pair_out)
        else:
            value_sums, hidden_sums = saved[5:]
            update_grad, out_weight_t, mixed, feat_grad = feat, nodes, feat, None  # the kernel does not touch these

        # Softmax's gradient needs the attention-weighted mean, over each row, of the gradients of the weights.
        row_means = torch.addcmul(sums_grads[0] * value_sums, sums_grads[1], hidden_sums).view(-1, head_dim).sum(1)
        projected_grad, joint_grad = feat.new_empty(pairs, branches * 2 * dim), feat.new_empty(pairs, branches, dim)
        attention = nodes.new_empty(pairs, branches, heads)
        tile_sums = nodes.new_empty(cdiv(pairs, TILE), branches, 6, heads, head_dim)
        launch(
            kernels.score_pairs_backward, _scoring_grid(p),
            index.receiver, index.sender, p.metric, p.mask, p.seed, pairs, feat, nodes, *scoring,
            out_weight_t, totals, *sums_grads, row_means, update_grad,
            projected_grad, joint_grad, attention, mixed, tile_sums,
            **p.heads, **p.scoring, warps=WARPS,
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
            grads = [
                (projected_grad.T @ feat).view_as(scoring[0]),
                sums[:, :2].flatten(2),
                sums[:, 2],
                sums[:, 3:5, :, 0],  # every lane of a head holds the same sum
                sums[:, 5].sum((1, 2)),
            ]
            if updates:
                grads += [update_grad.T @ mixed, bias_grad, update_grad.T @ feat if skip.dim() == 2 else skip_grad]
            if not ctx.needs_input_grad[1]:
                return None, None, nodes_grad, *grads
            if updates and skip.dim() == 2:
                feat_grad = update_grad @ skip.to(feat.dtype)
            weight = scoring[0].view(-1, stored).to(feat.dtype)
            feat_grad = projected_grad @ weight if feat_grad is None else feat_grad.addmm_(projected_grad, weight)
        return None, feat_grad, nodes_grad, *grads


def _update_backward(
    index: _Index, feat: Tensor, skip: Tensor, pair_out: Tensor, out_grad: Tensor, moments_grad: Tensor
) -> tuple[Tensor, ...]:
    """The whole gradient of ``pair_out``, and those of the features, the bias and the skip if that only scales."""
    pairs, dim = pair_out.shape
    update_grad, tile_sums = torch.empty_like(pair_out), skip.new_empty(cdiv(pairs, TILE), 2, dim)
    feat_grad = torch.empty_like(feat) if skip.dim() == 1 else update_grad
    launch(
        kernels.update_pairs_backward, (len(tile_sums) * cdiv(dim, UPDATE_LANES),),
        index.real, pairs, feat, skip, pair_out, laid_out(out_grad), laid_out(moments_grad.float()),
        update_grad, feat_grad, tile_sums,
        DIM=dim, SKIP_IS_MATRIX=skip.dim() == 2, TILE=TILE, LANES=UPDATE_LANES,
    )  # fmt: skip
    return update_grad, feat_grad, *tile_sums.sum(0)


def _scoring_grid(p: _Problem) -> tuple[int]:
    return (cdiv(len(p.index_.receiver), TILE) * cdiv(p.heads["HEADS"], p.scoring["GROUP"]),)
