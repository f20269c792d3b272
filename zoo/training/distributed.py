"""Several processes, as ``torchrun`` starts them. In a single process all of this does nothing."""

import atexit
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from zoo.errors import ZooError, explain
from zoo.nn.norms import BatchNorm

T = TypeVar("T")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def join_processes(device: torch.device) -> None:
    """Join the processes that ``torchrun`` started, if it did, until this one ends."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or distributed.is_initialized():
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    if device.type == "cuda":  # gloo needs no closing, and can deadlock if it is closed just after a collective
        atexit.register(distributed.destroy_process_group)


def replicate(model: nn.Module) -> nn.Module:
    """Share gradients and batch statistics between the processes."""
    if world_size() == 1:
        return model
    for module in model.modules():
        if isinstance(module, BatchNorm):
            module.synchronize = True
    warnings.filterwarnings("ignore", "Grad strides do not match")  # they differ along axes of length 1 only
    # A user's block may hold weights that a batch does not use.
    return DistributedDataParallel(model, broadcast_buffers=False, find_unused_parameters=True)


def share(tensors: Iterable[torch.Tensor]) -> None:
    """Give every process the first one's values."""
    for tensor in tensors if world_size() > 1 else ():
        distributed.broadcast(tensor, 0)


def gather(value: T) -> list[T]:
    """Collect a value from each process, on all of them."""
    values = [value] * world_size()
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values


def on_first(function: Callable[[], T]) -> T:
    """Call ``function`` in the first process only. All get its result, or stop with its error."""
    if world_size() == 1:
        return function()
    outcome: Any = (None, None)
    if rank() == 0:
        try:
            outcome = function(), None
        except (ZooError, OSError) as error:
            outcome = None, explain(error)
    result, failure = gather(outcome)[0]
    if failure is not None:
        raise ZooError(failure)
    return result
