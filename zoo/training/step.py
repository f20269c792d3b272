"""One update of a model's weights."""

import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from zoo.graph import Graph
from zoo.ops.pair_attention import bfloat16_storage
from zoo.training import distributed
from zoo.training.heap import keep_freed_memory
from zoo.training.optimizers import MakeOptimizer, make_optimizer
from zoo.training.settings import TrainSettings
from zoo.training.tasks import Task

log = logging.getLogger(__name__)


def autocast(device: torch.device, precision: str) -> AbstractContextManager[None]:
    """On the CPU, torch's bfloat16 products lose to the float32 kernels, so there it only saves memory."""
    if precision != "bf16" or (device.type == "cuda" and not _has_bfloat16(device)):
        return nullcontext()
    if device.type == "cpu":
        return bfloat16_storage()
    # Without the cache of cast weights, which a CUDA graph cannot hold.
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


@cache
def _has_bfloat16(device: torch.device) -> bool:
    if not (has := torch.cuda.get_device_capability(device) >= (8, 0)):
        log.warning(
            f"Computing in fp32: the {torch.cuda.get_device_name(device)} has no bfloat16, which came with Ampere."
        )
    return has


class TrainStep:
    """Forward, loss, backward, clip and update. Nothing in it waits for the device.

    Attributes:
        loss_sum: The sum of the losses since it was last zeroed. It is NaN once any gradient was not finite.

    Example:
        >>> from zoo.training.tasks import DataInfo, task_of
        >>> task = task_of(DataInfo("", 2, 0, 1, "node", "l1", "mae"))
        >>> step = TrainStep(nn.Linear(2, 1), task, TrainSettings(lr=0.01))
        >>> losses = [step(torch.ones(4, 2), torch.full((4, 1), 5.0)) for _ in range(2)]
        >>> losses[0] - losses[1]
        tensor(0.0300)
    """

    def __init__(
        self, model: nn.Module, task: Task, settings: TrainSettings, optimizer: MakeOptimizer | None = None
    ) -> None:
        keep_freed_memory()
        self.optimizer = make_optimizer(model, settings, optimizer)
        self.device = self.optimizer.flat.device
        self.task, self.precision = task.to(self.device), settings.precision
        self.model = distributed.replicate(model)
        self.loss_sum = torch.zeros((), device=self.device)

    def __call__(self, batch: Graph, labels: Tensor) -> Tensor:
        loss = self.backward(batch, labels)
        self.update()
        return loss

    def backward(self, batch: Graph, labels: Tensor, whole: Tensor | None = None, *, last: bool = True) -> Tensor:
        """Add the gradient of one part of a batch whose labels are ``whole``, and return the part's loss."""
        shared = isinstance(self.model, DistributedDataParallel)
        with self.model.no_sync() if shared and not last else nullcontext():
            with autocast(self.device, self.precision):
                outputs = self.model(batch)
            loss = self.task.loss(outputs, labels, whole)
            # The processes' gradients are averaged, and the parts' must be added.
            (loss * distributed.world_size() if shared else loss).backward()
        self.loss_sum += loss.detach()
        return loss.detach()

    def update(self) -> None:
        self.loss_sum.add_(self.optimizer.step(), alpha=0)
