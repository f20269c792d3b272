"""Hands the weights of GRIT attentions to the op that stands in for their ``forward``."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.graph.pairs import incoming
from zoo.nn.attention.scores import SOFTMAX_PARTS
from zoo.nn.linear import reshaped
from zoo.nn.pair_state import PairState
from zoo.ops._triton.trial import passes
from zoo.ops.checks import check_rows
from zoo.ops.dropout import draw_mask
from zoo.ops.fusion import Kernel
from zoo.ops.pair_attention import pair_attention, size_limit, storage_type
from zoo.ops.pair_attention.problem import Branches, PairProblem, PairUpdate
from zoo.stack import allows_tf32


class Variant(NamedTuple):
    """All that the GPU's kernels are compiled for."""

    branches: int
    heads: int
    head_dim: int
    stored: int | None
    """The width of a pair state whose weight is a matrix."""
    norm: str | None
    """None if the pairs are not updated."""
    rates: tuple[float, float]
    dtype: torch.dtype
    backward: bool


def check_inputs(block: Any, g: GraphBatch, node_feat: Tensor, state: PairState) -> None:
    check_rows("node_feat", node_feat, (g.num_nodes, block.dim), block, g.device)
    stored = block.dim if state.weight is None or state.weight.dim() == 1 else state.weight.shape[1]
    check_rows("pair_feat", state.values, (g.num_edges, stored), block, g.device)


def input_limit(attentions: Sequence[Any], state: PairState, norm: str | None, pair_rate: float) -> str | None:
    """Why the op cannot take these pairs. On a GPU, its kernels must first have passed their trial."""
    first, device = attentions[0], state.values.device
    if not len(state.values):
        return "there are no pairs"
    if (dtype := storage_type(first.score)) not in (torch.float32, torch.bfloat16):
        return f"no kernel for {dtype}"
    if device.type == "cpu":
        return None
    stored = state.weight.shape[1] if state.weight is not None and state.weight.dim() == 2 else None
    rates = first.dropout * first.training, pair_rate
    variant = Variant(len(attentions), *first.score.shape, stored, norm, rates, dtype, torch.is_grad_enabled())  # type: ignore[call-arg]
    tolerance = 2e-4 if dtype == torch.float32 and not allows_tf32() else 0.1
    trial = import_module("zoo.nn.layers.trial").compare  # it builds layers, which need this module
    return None if passes(trial, device, variant, tolerance) else "the kernels failed their trial"


def _limit(attention: Any, like: Tensor, state: PairState | None = None) -> str | None:
    square = attention.dim, attention.dim
    return (
        reshaped(attention, "query gate shift", square)
        or reshaped(attention, "key value", square, bias=False)
        or size_limit(like.device, *attention.score.shape)
        or (None if state is None else input_limit([attention], state, "batch", 0.0))
    )


_LINEARS = dict.fromkeys(("query", "key", "value", "gate", "shift"), nn.Linear.forward)
KERNEL = Kernel(("cpu", "cuda"), SOFTMAX_PARTS | _LINEARS, _limit)


def pair_problem(
    attentions: Sequence[Any], g: GraphBatch, node_feat: Tensor, state: PairState, share: Tensor
) -> PairProblem:
    """Make attentions of the same sizes the branches of one op. Random numbers are drawn in ``forward``'s order."""
    count, dim, like = len(attentions), attentions[0].dim, attentions[0].score
    modulations, masks = zip(
        *((a.modulation(g, like), draw_mask(a.dropout, a.training, like.device)) for a in attentions), strict=True
    )
    on_nodes = [linear.weight for a in attentions for linear in (a.query, a.key, a.value)]
    on_pairs = [linear for a in attentions for linear in (a.gate, a.shift)]
    with torch.autocast(like.device.type, enabled=False):
        weight, bias = state.fold(torch.cat([p.weight for p in on_pairs]), torch.cat([p.bias for p in on_pairs]))
    branches = Branches(
        node_weight=torch.cat(on_nodes).view(count, 3, dim, dim),
        query_bias=torch.stack([a.query.bias for a in attentions]),
        pair_weight=weight.view(count, 2, dim, state.values.shape[1]),
        pair_bias=bias.view(count, 2, dim),
        score_weight=torch.stack([a.score for a in attentions]),
        pair_value=torch.stack([a.pair_value for a in attentions]),
        share=share,
    )
    scales, biases, keeps = zip(*modulations, strict=True)
    keep = torch.stack([_kept(g, *parts) for parts in zip(biases, keeps, strict=True)])
    keep = keep if g.padding is None else keep & g.padding.edges
    drawn = masks if masks[0] else None
    return PairProblem(incoming(g), node_feat, state.values, branches, scales, biases, keep, drawn, real=g.real_edges)


def _kept(g: GraphBatch, bias: Tensor | None, keep: Tensor | None) -> Tensor:
    keep = g.cached("every_pair", lambda: torch.ones_like(g.src, dtype=torch.bool)) if keep is None else keep
    return keep if bias is None else keep & ~bias.isneginf().all(1)  # which prunes a pair as well


def attend_alone(attention: Any, g: GraphBatch, node_feat: Tensor, state: PairState) -> tuple[Tensor, Tensor]:
    """One branch, with an update that returns the hidden features as they are."""
    zeros = attention.score.new_zeros(attention.dim)
    unchanged = PairUpdate(
        torch.diag(zeros + 1), zeros, zeros if state.weight is None else torch.zeros_like(state.weight)
    )
    problem = pair_problem([attention], g, node_feat, state, zeros.new_ones(1))
    messages, hidden, _ = pair_attention(problem._replace(update=unchanged))
    assert hidden is not None
    return messages[0], hidden
