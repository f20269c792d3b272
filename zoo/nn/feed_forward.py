"""A two-layer network and its residual, as one op where that computes the same thing."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from zoo.nn.dropout import Dropout
from zoo.nn.linear import Linear
from zoo.ops._triton.trial import failed_trial
from zoo.ops.fusion import Kernel, alteration
from zoo.ops.linear.residual import FeedForward

WIDEST = 256
"""Beyond this, the time is in the products, which torch does well."""
_SEQUENTIAL, _LINEAR, _DROPOUT, _TORCH_DROPOUT = (kind.forward for kind in (nn.Sequential, Linear, Dropout, nn.Dropout))


def is_stock(part: Any, relu: bool = False) -> bool:
    return (
        not alteration(part, _LINEAR) and part.relu == relu and getattr(part.bias, "shape", 0) == part.weight.shape[:1]
    )


def is_idle(part: Any) -> bool:
    return not alteration(part, _TORCH_DROPOUT) and not (part.training and part.p)


def _limit(_: None, like: Tensor, base: Tensor, network: Any, after: tuple[nn.Module, ...]) -> str | None:
    if like.dim() != 2 or base.shape != like.shape:
        return "no kernel for this shape"
    parts = [] if alteration(network, _SEQUENTIAL) else [part for part in (*network, *after) if not is_idle(part)]
    if len(parts) not in (2, 3) or not (is_stock(parts[0], relu=True) and is_stock(parts[-1])):
        return "the network has been changed"
    if len(parts) == 3 and (alteration(parts[1], _DROPOUT) or like.device.type not in parts[1].devices):
        return "its dropout is not the kernel's"
    first, second, (rows, dim) = parts[0].weight, parts[-1].weight, like.shape
    if (
        not rows
        or dim > WIDEST
        or first.dtype != torch.float32
        or not first.shape[::-1] == second.shape == (dim, len(first))
    ):
        return "no kernel for this size"
    return failed_trial(_trial, like, dim, len(first), parts[1].p * parts[1].training if len(parts) == 3 else 0.0)


def _trial(*arguments: Any) -> None:
    import_module("zoo.nn.layers.trial").compare_networks(*arguments)  # it builds layers, which need this module


_KERNEL = Kernel(("cpu", "cuda"), limit=_limit)


def add_network(base: Tensor, network: nn.Module, feat: Tensor, *after: nn.Module) -> Tensor:
    """Return ``base + network(feat)``. The network's result first goes through the modules ``after``."""
    if _KERNEL.runs(None, feat, base, network, after):
        return fused_network(base, network, feat)
    out = network(feat)
    for module in after:
        out = module(out)
    return base + out


def fused_network(base: Tensor, network: Any, feat: Tensor) -> Tensor:
    first, *dropouts, second = (part for part in network if isinstance(part, Linear | Dropout))
    mask, weights = dropouts[0].draw(feat) if dropouts else None, (first.weight, first.bias, second.weight, second.bias)
    return FeedForward.apply(mask, None if base is feat else base.float(), feat.float(), *weights)
