"""How tensors reach a kernel."""

import ctypes
import math
import mmap

import numpy as np
import torch
from torch import Tensor


def as_array(tensor: Tensor) -> np.ndarray:
    """Share a tensor's memory, or a contiguous copy's. Numba has no bfloat16, so that crosses as uint16."""
    tensor = (tensor.detach() if tensor.requires_grad and torch.is_grad_enabled() else tensor).contiguous()
    return tensor.view(torch.int16).numpy().view(np.uint16) if tensor.dtype == torch.bfloat16 else tensor.numpy()


def in_huge_pages(fresh: Tensor) -> Tensor:
    """The heap does not keep a block this large, so each step would take a page fault for every 4 kB of it."""
    if fresh.nbytes >= 2**25 and hasattr(mmap, "MADV_HUGEPAGE"):
        start = ctypes.c_void_p(fresh.data_ptr() & -mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(fresh.nbytes), mmap.MADV_HUGEPAGE)
    return fresh


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """``np.empty`` asks for huge pages, as torch and ``np.zeros`` do not, but lets a row straddle two cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    torch.from_numpy(raw).zero_()
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
