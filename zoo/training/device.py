"""Choosing the device, and setting it up."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import dgl
import numpy as np
import torch
from torch import nn

from zoo.errors import ZooError
from zoo.stack import drives, torch_for

log = logging.getLogger(__name__)


def choose_device(name: str | None = None, model: nn.Module | None = None) -> torch.device:
    """The named device, by default the GPU if there is one. Under ``torchrun``, ``cuda`` is the process's own."""
    kind, _, index = (name or ("cuda" if torch.cuda.is_available() else "cpu")).lower().partition(":")
    if kind not in ("cpu", "cuda") or not (index.isdecimal() or index == ""):
        raise ZooError(f"--device {name}: expected cpu, cuda or cuda:N")
    if kind == "cpu":
        return torch.device("cpu")
    number, count = int(index or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if number >= count:
        seen = f"{count} GPUs, numbered from 0, and GPU {number} is needed" if count else "no GPU on this machine"
        raise ZooError(f"--device {name or kind}: torch sees {seen}. Use --device cpu.")
    device = torch.device("cuda", number)
    if not drives(capability := torch.cuda.get_device_capability(device), torch.cuda.get_arch_list()):
        fault = (
            f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(device)} (compute capability "
            f"{capability[0]}.{capability[1]}). This installs one that has: pip install {torch_for(capability)}"
        )
        if name:
            raise ZooError(f"--device {name}: {fault}")
        log.warning(f"Running on the CPU: {fault}")
        return torch.device("cpu")
    if model is not None and (layer := _dgl_layer(model)) and not _dgl_reaches(device):
        log.warning(f"Running on the CPU: {layer} is a layer of dgl.nn, and this build of DGL has no GPU support.")
        return torch.device("cpu")
    torch.cuda.set_device(device)
    return device


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Weight decay makes denormal numbers, on which a CPU is slow."""
    for kind in (np.float32, np.float64):
        np.finfo(kind)  # NumPy warns if it first looks these up while they are flushed
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _dgl_layer(model: nn.Module) -> str | None:
    classes = (base for module in model.modules() for base in type(module).__mro__)
    return next((base.__name__ for base in classes if base.__module__.startswith("dgl.nn.")), None)


def _dgl_reaches(device: torch.device) -> bool:
    try:
        dgl.graph(([0], [0])).to(device)
    except dgl.DGLError:
        return False
    return True
