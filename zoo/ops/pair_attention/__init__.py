"""GRIT's attention for several branches, and the update of the pairs, as one op.

It repeats ``GRITAttention.forward`` and ``PairLayer.attend``, which are its reference. The update belongs to the op so
that a kernel reads each pair once and writes it once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from zoo.ops.fusion import kernels_of
from zoo.ops.pair_attention.problem import Attended, PairProblem
from zoo.stack import autocast_dtype

MOST_HEADS_ON_CPU = 16
"""A vector holds a number for each."""
WIDEST_HEAD_ON_GPU, WIDEST_ROW_NORM_ON_GPU = 128, 128
"""A program holds whole heads in its registers, and whole rows to normalise them."""


def size_limit(device: torch.device, heads: int, head_dim: int, row_norm: bool = False) -> str | None:
    if device.type == "cpu":
        return f"more than {MOST_HEADS_ON_CPU} heads" if heads > MOST_HEADS_ON_CPU else None
    if row_norm and heads * head_dim > WIDEST_ROW_NORM_ON_GPU:
        return f"a norm over more than {WIDEST_ROW_NORM_ON_GPU} channels"
    return f"heads of more than {WIDEST_HEAD_ON_GPU} channels" if head_dim > WIDEST_HEAD_ON_GPU else None


_in_bfloat16 = ContextVar("in_bfloat16", default=False)


@contextmanager
def bfloat16_storage() -> Iterator[None]:
    """Store the features that pass from one pair layer to the next in bfloat16, without autocast."""
    token = _in_bfloat16.set(True)
    try:
        yield
    finally:
        _in_bfloat16.reset(token)


def storage_type(weight: Tensor) -> torch.dtype:
    """Under autocast the pair features are stored in bfloat16. Softmax and sums stay in float32."""
    return autocast_dtype(weight.device.type) or weight.dtype


def pair_attention(p: PairProblem, hidden: bool = False) -> Attended:
    """``hidden`` says that no other code will see the type of the pairs' result."""
    stored = torch.bfloat16 if hidden and _in_bfloat16.get() else storage_type(p.branches[0].query)
    given, op = p.tensors(), kernels_of("pair_attention", p.node_feat).pair_attention
    if {tensor.dtype for tensor in given if tensor is not None} == {stored} == {torch.float32}:
        return op(p)
    exact = [tensor if tensor is None else tensor.float() for tensor in given[2:]]
    attended = op(p.with_tensors([p.node_feat.float(), p.pair_feat.to(stored), *exact]))
    return attended._replace(messages=attended.messages.to(p.node_feat.dtype))
