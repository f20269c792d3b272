"""The gate in front of every Triton kernel. What fails to compile, to fit or to match the reference is not used."""

import logging
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

from zoo.ops.fusion import back_end

log = logging.getLogger(__name__)


def failed_trial(trial: Callable[..., None], like: torch.Tensor, *variant: Hashable) -> str | None:
    """A kernel's limit. The CPU's kernels need no trial."""
    return None if back_end(like) == "cpu" or passes(trial, like.device, *variant) else "the kernels failed their trial"


@cache
def passes(trial: Callable[..., None], device: torch.device, *variant: Hashable) -> bool:
    """Whether ``trial(device, *variant)`` raises nothing. It runs once in each process."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0):
        return _refuse("they need compute capability 8.0 (Ampere) or later")
    error = _trial(trial, device, *variant)
    if isinstance(error, torch.cuda.OutOfMemoryError):
        raise error
    return error is None or _refuse(f"{type(error).__name__}: {str(error)[-500:]}")


def _trial(*call: Any) -> BaseException | None:
    # A new thread is free of the caller's autocast, grad mode and saved-tensor hooks. It runs its own backward pass,
    # because the caller may be the very thread that autograd would hand that to.
    with ThreadPoolExecutor(1, initializer=torch.autograd.set_multithreading_enabled, initargs=(False,)) as thread:
        return thread.submit(*call).exception()


@cache
def _refuse(reason: str) -> bool:
    log.warning(f"Using plain torch in place of fused GPU kernels, which takes more time and memory: {reason}")
    return False
