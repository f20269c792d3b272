"""The GPU's side of the pair attention seam: which problems go to the Triton kernels."""

from importlib import import_module

import torch
from torch import Tensor

from zoo.ops.cuda.pair_trial import Variant, compare
from zoo.ops.cuda.trial import passes
from zoo.ops.pairs import Attended, Branches, Dropout, PairIndex, PairUpdate
from zoo.stack import allows_tf32

WIDEST_HEAD = 128
"""A program holds whole heads in its registers."""


def supports(pair_feat: Tensor, branches: Branches, update: PairUpdate | None, dropout: Dropout | None) -> bool:
    count, heads, head_dim = branches.score_weight.shape
    rates = dropout and (dropout.attention, dropout.pair)
    skip_dims = update.skip.dim() if update else 0
    variant = Variant(
        count, heads, head_dim, pair_feat.shape[1], skip_dims, rates, pair_feat.dtype, torch.is_grad_enabled()
    )
    precise = pair_feat.dtype == torch.float32 and not allows_tf32()
    return head_dim <= WIDEST_HEAD and passes(_trial, pair_feat.device, variant, 2e-4 if precise else 0.1)


def pair_attention(
    pairs: PairIndex,
    node_feat: Tensor,
    pair_feat: Tensor,
    branches: Branches,
    update: PairUpdate | None,
    dropout: Dropout | None,
) -> Attended:
    kernels = import_module("zoo.ops.cuda.pair_launches")  # Triton may be missing
    return kernels.pair_attention(pairs, node_feat, pair_feat, branches, update, dropout)


def _trial(device: torch.device, variant: Variant, tolerance: float) -> None:
    compare(pair_attention, variant, device, tolerance)
