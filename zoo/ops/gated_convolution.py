"""The part of GatedGCN that works on edges."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.moments import moments

Normalizer = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the moments of the gates' logits to the scale and shift that normalise them."""


def gated_convolution(
    src: Tensor,
    dst: Tensor,
    nodes: Tensor,
    edge_feat: Tensor,
    edge_weight: Tensor,
    normalizer: Normalizer | None,
    dropout: float = 0.0,
    real: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The plain reference for :func:`zoo.ops.cpu.gated_convolution.gated_convolution`, and the route on a GPU.

    Args:
        src: ``(E,)`` senders.
        dst: ``(E,)`` receivers.
        nodes: ``(N, 3, d)``: each node's term in the gate as receiver, its term as sender, and its message.
        edge_feat: ``(E, d)``.
        edge_weight: ``(d, d)``, from the edge features to their term in the gate.
        normalizer: None leaves the edge features as they are.
        dropout: On the edges' update.
        real: The edges that count in the moments; None for all.

    Returns:
        For each node the sum of its gated messages and the sum of its gates, ``(N, 2, d)``; and the new edge features.
    """
    receiver, sender, message = nodes.unbind(1)
    logits = receiver.index_select(0, dst) + sender.index_select(0, src) + edge_feat @ edge_weight.T
    gates = logits.sigmoid()
    sums = [torch.zeros_like(message).index_add(0, dst, term) for term in (gates * message.index_select(0, src), gates)]
    if normalizer:
        scale, shift = normalizer(moments(logits, real))
        edge_feat = edge_feat + F.dropout(torch.addcmul(shift, logits, scale).relu(), dropout)
    return torch.stack(sums, dim=1), edge_feat
