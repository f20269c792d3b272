"""Batch norms' statistics, measured afresh for the weights that are about to be scored.

The running averages of training trail the weights by tens of steps and are taken with dropout on. On a small dataset
or at a high learning rate, a model that has learned its graphs then gets them wrong in evaluation mode.
"""

from collections.abc import Iterable

import torch
from torch import nn

from zoo.graph import GraphBatch
from zoo.nn.norms import BatchNorm

_NORMS = (BatchNorm, nn.BatchNorm1d, nn.SyncBatchNorm)


def batch_norms(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, _NORMS)]


@torch.no_grad()
def measure_statistics(model: nn.Module, batches: Iterable[tuple[GraphBatch, int]]) -> None:
    """Set each norm's statistics to their mean over these batches, each weighted by the count that comes with it."""
    momenta = {norm: norm.momentum for norm in batch_norms(model)}
    model.eval()
    seen = 0
    try:
        for batch, count in batches:
            seen += count
            for norm in momenta:
                norm.train().momentum = count / seen  # type: ignore[assignment]
            model(batch)
    finally:
        for norm, momentum in momenta.items():
            norm.eval().momentum = momentum
