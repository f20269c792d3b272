"""Hands a pair layer's weights to the op that stands in for its ``merge``."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from zoo.graph import GraphBatch
from zoo.nn.dropout import Dropout
from zoo.nn.feed_forward import WIDEST, is_stock
from zoo.nn.layers.degree_scaler import DegreeScaler, log_degree
from zoo.ops._triton.trial import failed_trial
from zoo.ops.fusion import Kernel, alteration
from zoo.ops.linear.residual import Merge

_SCALER = DegreeScaler.forward


def _limit(layer: Any, like: Tensor, messages: Any, shares: Tensor) -> str | None:
    dim, dropout, count = layer.dim, layer.dropout, len(layer.node_outs)
    if not isinstance(messages, Tensor) or (messages.shape, like.shape[1:], shares.shape) != (
        (count, *like.shape),
        (dim,),
        (count,),
    ):
        return "the messages have another form"
    for scaler, out in zip(layer.degree_scalers, layer.node_outs, strict=True):
        if alteration(scaler, _SCALER) or not is_stock(out):
            return "a degree scaler or an output map has been changed"
        if (scaler.theta.shape, out.weight.shape, out.weight.dtype) != ((2, dim), (dim, dim), torch.float32):
            return "no kernel for these weights"
    if dim > WIDEST or not len(like) or like.device.type not in dropout.devices:
        return "no kernel for this size"
    return failed_trial(_trial, like, dim, count, dropout.p * dropout.training)


def _trial(*arguments: Any) -> None:
    import_module("zoo.nn.layers.trial").compare_merges(*arguments)  # it builds layers, which need this module


KERNEL = Kernel(("cpu", "cuda"), {"dropout": Dropout.forward}, _limit)


def merge(layer: Any, g: GraphBatch, node_feat: Tensor, messages: Any, shares: Tensor) -> Tensor:
    branches = list(zip(layer.degree_scalers, layer.node_outs, strict=True))
    masks = [layer.dropout.draw(node_feat) for _ in branches]
    own = (weight for scaler, out in branches for weight in (scaler.theta, out.weight, out.bias))
    return Merge.apply(masks, log_degree(g).float(), node_feat.float(), messages.float(), shares.float(), *own)
