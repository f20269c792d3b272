"""GRIT's attention for several branches, and the update of the pairs, as one op.

It repeats ``GRITAttention.forward`` and ``PairLayer.attend``, which are its reference. The update belongs to the op so
that a kernel reads each pair once and writes it once.
"""

from importlib import import_module

import torch
from torch import Tensor

from zoo.ops._numba.vectors import LANES
from zoo.ops.pair_attention.problem import Attended, Branches, PairProblem, PairUpdate
from zoo.stack import autocast_dtype

MOST_HEADS_ON_CPU = LANES
WIDEST_HEAD_ON_GPU, WIDEST_ROW_NORM_ON_GPU = 128, 128
"""A program holds whole heads in its registers, and whole rows to normalise them."""


def size_limit(device: torch.device, heads: int, head_dim: int, row_norm: bool = False) -> str | None:
    if device.type == "cpu":
        return f"more than {MOST_HEADS_ON_CPU} heads" if heads > MOST_HEADS_ON_CPU else None
    if row_norm and heads * head_dim > WIDEST_ROW_NORM_ON_GPU:
        return f"a norm over more than {WIDEST_ROW_NORM_ON_GPU} channels"
    return f"heads of more than {WIDEST_HEAD_ON_GPU} channels" if head_dim > WIDEST_HEAD_ON_GPU else None


def storage_type(weight: Tensor) -> torch.dtype:
    """Under autocast the pair features are stored in bfloat16. Softmax and sums stay in float32."""
    return autocast_dtype(weight.device.type) or weight.dtype


def pair_attention(p: PairProblem) -> Attended:
    device, stored = p.node_feat.device.type, storage_type(p.branches.node_weight)
    exact = p._replace(
        node_feat=p.node_feat.float(),
        pair_feat=p.pair_feat.to(stored),
        branches=Branches._make(map(Tensor.float, p.branches)),
        update=p.update and PairUpdate._make(map(Tensor.float, p.update)),
    )
    with torch.autocast(device, enabled=False):
        attended = import_module(f"{__name__}.{device}").pair_attention(exact)  # Triton may be missing
    return attended._replace(messages=attended.messages.to(p.node_feat.dtype))
