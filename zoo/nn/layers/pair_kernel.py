"""Hands a pair layer's weights to the op that stands in for its ``attend``."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.nn.attention.grit import GRITAttention
from zoo.nn.attention.grit_kernel import input_limit, pair_problem
from zoo.nn.dropout import Dropout
from zoo.nn.linear import reshaped
from zoo.nn.norms import NORMS, normalize
from zoo.nn.pair_state import PairState
from zoo.ops.fusion import Kernel, alteration
from zoo.ops.pair_attention import pair_attention, size_limit
from zoo.ops.pair_attention.problem import RowNorm

_ATTENTION, _NORMS = GRITAttention.forward, {name: norm.forward for name, norm in NORMS.items()}


def _limit(layer: Any, like: Tensor, state: PairState | None = None, update_edges: bool = True) -> str | None:
    attentions = layer.attentions()
    for attention in attentions:
        if reason := alteration(attention, _ATTENTION) or attention._kernel.obstacle(attention, like):
            name = next((name for name, child in layer.named_children() if child is attention), "an attention")
            return f"{name}: {reason}"
    sizes = {(a.dim, *a.score.shape, a.dropout * a.training) for a in attentions}
    if len(attentions) > 2 or len(sizes) > 1 or attentions[0].dim != layer.dim:
        return "the kernel takes one or two attentions, of the same sizes and dropout"
    norm, dropout = _folded_norm(layer) or "batch", layer.pair_dropout
    return (
        reshaped(layer, "pair_out", (layer.dim, layer.dim))
        or size_limit(like.device, attentions[0].heads, layer.dim // attentions[0].heads, row_norm=norm != "batch")
        or (
            None
            if state is None
            else input_limit(attentions, state, norm if update_edges else None, dropout.p * dropout.training)
        )
    )


KERNEL = Kernel(("cpu", "cuda"), {"pair_dropout": Dropout.forward, "pair_out": nn.Linear.forward}, _limit)


def _folded_norm(layer: Any) -> str | None:
    """The kind of the pair norm, if the kernel may do its work. Any other norm is called on the kernel's result."""
    return next((name for name, forward in _NORMS.items() if not alteration(layer.pair_norm, forward)), None)


def attend(
    layer: Any, g: GraphBatch, node_feat: Tensor, state: PairState, shares: Tensor, update_edges: bool
) -> tuple[Tensor, PairState]:
    problem = pair_problem(layer.attentions(), g, node_feat, state, shares)
    if not update_edges:
        return pair_attention(problem, hidden=True).messages, state
    out, norm, kind = layer.pair_out, layer.pair_norm, _folded_norm(layer)
    shared = problem.shared._replace(out_weight=out.weight, out_bias=out.bias)
    if state.is_projected:
        shared = shared._replace(out_bias=out.bias + state.bias, skip=state.weight)
    row_norm = RowNorm(kind == "layer", norm.eps) if kind in ("layer", "rms") else None
    mask = layer.pair_dropout.draw(node_feat)
    messages, values, moments = pair_attention(
        problem._replace(shared=shared, residual=not state.is_projected, update_mask=mask, row_norm=row_norm),
        hidden=kind is not None,
    )
    assert values is not None
    if kind is None:
        return messages, PairState(normalize(norm, values, g.real_edges))
    if kind == "batch":
        return messages, PairState(values, *norm.as_affine(moments))
    return messages, PairState(values, norm.weight, norm.bias if kind == "layer" else torch.zeros_like(norm.weight))
