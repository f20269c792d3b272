"""Hands a pair layer's weights to the ops that stand in for its ``merge`` and its ``feed_forward``."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch
from zoo.nn.dropout import Dropout
from zoo.nn.layers.degree_scaler import DegreeScaler, log_degree
from zoo.nn.linear import Linear
from zoo.ops._triton.trial import failed_trial
from zoo.ops.fusion import Kernel, alteration
from zoo.ops.linear.residual import FeedForward, Merge

WIDEST = 256
"""Beyond this, the time is in the products, which torch does well."""
_SCALER, _LINEAR, _DROPOUT = DegreeScaler.forward, Linear.forward, Dropout.forward


def _is_stock(part: Any, shape: tuple[int, int], relu: bool = False) -> bool:
    stock = not alteration(part, _LINEAR) and part.bias is not None
    return stock and (part.weight.shape, part.relu, part.weight.dtype) == (shape, relu, torch.float32)


def _size_limit(layer: Any, like: Tensor, dropout: Dropout) -> str | None:
    if layer.dim > WIDEST or not len(like) or like.device.type not in dropout.devices:
        return "no kernel for this size"
    return failed_trial(_trial, like, layer.dim, len(layer.node_outs), dropout.p * dropout.training)


def _trial(*arguments: Any) -> None:
    import_module("zoo.nn.layers.trial").compare_nodes(*arguments)  # it builds layers, which need this module


def _merge_limit(layer: Any, like: Tensor) -> str | None:
    for scaler, out in zip(layer.degree_scalers, layer.node_outs, strict=True):
        if alteration(scaler, _SCALER) or scaler.theta.shape != (2, layer.dim) or not _is_stock(out, (layer.dim,) * 2):
            return "a degree scaler or an output map has been changed"
    return _size_limit(layer, like, layer.dropout)


def _feed_forward_limit(layer: Any, like: Tensor) -> str | None:
    parts, dim = list(layer.ffn), layer.dim
    if len(parts) != 3 or alteration(parts[1], _DROPOUT) or not _is_stock(parts[0], (2 * dim, dim), relu=True):
        return "ffn has been changed"
    return _size_limit(layer, like, parts[1]) if _is_stock(parts[2], (dim, 2 * dim)) else "ffn has been changed"


MERGE = Kernel(("cpu", "cuda"), {"dropout": _DROPOUT}, _merge_limit)
FEED_FORWARD = Kernel(("cpu", "cuda"), {"ffn": nn.Sequential.forward}, _feed_forward_limit)


def merge(layer: Any, g: GraphBatch, node_feat: Tensor, messages: Tensor, shares: Tensor) -> Tensor:
    branches = list(zip(layer.degree_scalers, layer.node_outs, strict=True))
    masks = [layer.dropout.draw(node_feat) for _ in branches]
    own = (weight for scaler, out in branches for weight in (scaler.theta, out.weight, out.bias))
    return Merge.apply(masks, log_degree(g).float(), node_feat.float(), messages.float(), shares.float(), *own)


def feed_forward(layer: Any, node_feat: Tensor) -> Tensor:
    first, dropout, second = layer.ffn
    weights = first.weight, first.bias, second.weight, second.bias
    return FeedForward.apply(dropout.draw(node_feat), node_feat.float(), *weights)
