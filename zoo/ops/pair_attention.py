"""Pair attention: one op, with a reference and a fused kernel for each device."""

from importlib import import_module

import torch
from torch import Tensor

from zoo.ops import pair_reference
from zoo.ops.checks import check_rows
from zoo.ops.pairs import Attended, Branches, Dropout, PairIndex, PairUpdate
from zoo.stack import autocast_dtype


def pair_attention(
    pairs: PairIndex,
    node_feat: Tensor,
    pair_feat: Tensor,
    branches: Branches,
    update: PairUpdate | None = None,
    dropout: Dropout | None = None,
    *,
    fused: bool = True,
) -> Attended:
    """Run GRIT's attention (Eq. 16-19) with the SGA enhancer (Eq. 9-11) for each branch, and update the pairs.

    The pair update and its moments belong to the op, so that a kernel reads each pair once and writes it once.
    Under autocast the pair features are stored in the low precision; softmax and sums stay in float32.

    Args:
        pairs: Who attends to whom.
        node_feat: ``(N, d)``.
        pair_feat: ``(P, m)``.
        branches: The weights, metrics and masks.
        update: None if nothing will read the pair features again.
        dropout: None in evaluation.
        fused: Use the device's kernel if it has one for these types and sizes.
    """
    _check(pairs, node_feat, pair_feat, branches)
    device = node_feat.device.type
    stored = branches.node_weight.dtype
    if stored == torch.float32:
        stored = autocast_dtype(device) or stored
    computed = torch.promote_types(stored, torch.float32)
    branches = Branches._make(part.to(computed) if part.is_floating_point() else part for part in branches)
    update = update and PairUpdate._make(part.to(computed) for part in update)
    backend = pair_reference
    if fused and stored in (torch.float32, torch.bfloat16) and device in ("cpu", "cuda") and len(pair_feat):
        kernels = import_module(f"zoo.ops.{device}.pair_attention")
        pair_feat = pair_feat.to(stored)
        backend = kernels if kernels.supports(pair_feat, branches, update, dropout) else backend
    pair_feat = pair_feat.to(computed if backend is pair_reference else stored)
    with torch.autocast(device, enabled=False):
        messages, pair_out, moments = backend.pair_attention(
            pairs, node_feat.to(computed), pair_feat, branches, update, dropout
        )
    return Attended(messages.to(node_feat.dtype), None if pair_out is None else pair_out.to(stored), moments)


def _check(pairs: PairIndex, node_feat: Tensor, pair_feat: Tensor, branches: Branches) -> None:
    device = pairs.sender.device
    check_rows("node_feat", node_feat, pairs.num_nodes, branches.node_weight, device)
    check_rows("pair_feat", pair_feat, len(pairs.receiver), branches.pair_weight, device)
    for name, values in ("metric", branches.metric), ("mask", branches.mask):
        if values.shape[1:] != pairs.receiver.shape or values.device != device:
            raise ValueError(
                f"the {name} must be one value for each of {len(pair_feat)} pairs on {device}, "
                f"got shape {tuple(values.shape[1:])} on {values.device}"
            )
