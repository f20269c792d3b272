"""Kernels trust their sizes, so a mismatch must stop before them."""

import torch
from torch import Tensor, nn

from zoo.stack import autocast_dtype


def check_rows(
    name: str,
    feat: Tensor,
    shape: tuple[int, int],
    block: nn.Module,
    graph_device: torch.device,
    any_type: bool = False,
) -> None:
    """``feat`` must have this shape, and the type and the device of the block's weights."""
    if feat.shape != shape:
        raise ValueError(f"{name} must have shape {shape} for this graph and block, got {tuple(feat.shape)}")
    weight = next(block.parameters(), feat)
    for what, device in (name, feat.device), ("the graph", graph_device):
        if device != weight.device:
            raise ValueError(f"{what} is on {device}, but the weights are on {weight.device}")
    if feat.dtype != weight.dtype and not (
        (any_type or autocast_dtype(weight.device.type)) and feat.is_floating_point()
    ):
        raise TypeError(f"{name} is {feat.dtype}, but the weights are {weight.dtype}")
