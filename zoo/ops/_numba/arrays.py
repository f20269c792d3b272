"""How tensors reach a kernel."""

import math
import threading
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


def as_array(tensor: Tensor) -> np.ndarray:
    """Share a tensor's memory, or a contiguous copy's. Numba has no bfloat16, so that crosses as uint16."""
    tensor = (tensor.detach() if tensor.requires_grad and torch.is_grad_enabled() else tensor).contiguous()
    return tensor.view(torch.int16).numpy().view(np.uint16) if tensor.dtype == torch.bfloat16 else tensor.numpy()


def scratch(*shapes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Aligned float32 arrays, which the next call of this thread with the same shapes gets again, as they were left."""
    return _scratch(threading.get_ident(), shapes)


@lru_cache(64)
def _scratch(_: int, shapes: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, ...]:
    return tuple(aligned_zeros(shape) for shape in shapes)


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """``np.empty`` asks for huge pages, as torch and ``np.zeros`` do not, but lets a row straddle two cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    torch.from_numpy(raw).zero_()
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
