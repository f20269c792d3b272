"""Hands the weights of GRIT attentions to the op that stands in for their ``forward``."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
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
from zoo.ops.pair_attention.problem import Branch, PairProblem, Shared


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
    stored = state.weight.shape[1] if state.weight is not None and state.is_projected else block.dim
    check_rows("pair_feat", state.values, (g.num_edges, stored), block, g.device, any_type=state.weight is not None)


def input_limit(attentions: Sequence[Any], state: PairState, norm: str | None, pair_rate: float) -> str | None:
    """Why the op cannot take these pairs. On a GPU, its kernels must first have passed their trial."""
    first, device = attentions[0], state.values.device
    if not len(state.values):
        return "there are no pairs"
    if (dtype := storage_type(first.score)) not in (torch.float32, torch.bfloat16):
        return f"no kernel for {dtype}"
    if device.type == "cpu":
        return None
    stored = state.values.shape[1] if state.is_projected else None
    rates = first.dropout * first.training, pair_rate
    variant = Variant(len(attentions), *first.score.shape, stored, norm, rates, dtype, torch.is_grad_enabled())  # type: ignore[call-arg]
    tolerance = 2e-4 if dtype == torch.float32 else 0.02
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
    attentions: Sequence[Any], g: GraphBatch, node_feat: Tensor, state: PairState, shares: Tensor
) -> PairProblem:
    """Make attentions of the same sizes the branches of one op. Random numbers are drawn in ``forward``'s order."""
    like, on_pairs = attentions[0].score, [linear for a in attentions for linear in (a.gate, a.shift)]
    modulations, masks = zip(
        *((a.modulation(g, like), draw_mask(a.dropout, a.training, like.device)) for a in attentions), strict=True
    )
    weights: Sequence[Tensor] = [linear.weight for linear in on_pairs]
    offsets: Sequence[Tensor] = [linear.bias for linear in on_pairs]
    shared = Shared(shares, state.weight, state.bias)
    if state.is_projected:
        with torch.autocast(like.device.type, enabled=False):
            folded = state.fold(torch.cat([*weights]), torch.cat([*offsets]))
        (weights, offsets), shared = (part.chunk(len(on_pairs)) for part in folded), Shared(shares)
    branches = [
        Branch(
            a.query.weight,
            a.key.weight,
            a.value.weight,
            a.query.bias,
            *weights[at : at + 2],
            *offsets[at : at + 2],
            a.score,
            a.pair_value,
        )  # type: ignore[call-arg]
        for at, a in zip((0, 2), attentions, strict=False)
    ]
    scales, biases, keeps = zip(*modulations, strict=True)
    keep, drawn = _kept(g, biases, keeps), masks if masks[0] else None
    return PairProblem(
        incoming(g), node_feat, state.values, branches, shared, scales, biases, keep, drawn, g.real_edges
    )


def _kept(g: GraphBatch, biases: Sequence[Tensor | None], keeps: Sequence[Tensor | None]) -> Tensor:
    rows = []
    for bias, keep in zip(biases, keeps, strict=True):
        keep = g.cached("every_pair", lambda: torch.ones_like(g.src, dtype=torch.bool)) if keep is None else keep
        rows.append(keep if bias is None else keep & ~bias.isneginf().all(1))  # which prunes a pair as well
    if g.padding is None:
        return torch.stack(rows)
    # A padded batch lives for one step, whose layers mostly read the same masks.
    key = "kept", *((id(row), row.is_inference() or row._version) for row in rows)
    return g.cached(key, lambda: (torch.stack(rows).logical_and_(g.padding.edges), rows))[0]  # type: ignore[union-attr]


@cache
@torch.inference_mode(False)
def _unchanged(dim: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    ones = torch.ones(dim, dtype=torch.float32, device=device)
    return ones[:1], ones.diag(), ones * 0


def attend_alone(attention: Any, g: GraphBatch, node_feat: Tensor, state: PairState) -> tuple[Tensor, Tensor]:
    """One branch, with an update that returns the hidden features as they are."""
    share, weight, bias = _unchanged(attention.dim, node_feat.device)
    problem = pair_problem([attention], g, node_feat, state, share)
    messages, hidden, _ = pair_attention(
        problem._replace(shared=problem.shared._replace(out_weight=weight, out_bias=bias))
    )
    assert hidden is not None
    return messages[0], hidden
