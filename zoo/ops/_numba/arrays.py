"""How tensors reach a kernel."""

import numpy as np
import torch
from torch import Tensor


def as_array(tensor: Tensor) -> np.ndarray:
    """Share a tensor's memory, or a contiguous copy's. Numba has no bfloat16, so that crosses as uint16."""
    tensor = (tensor.detach() if tensor.requires_grad else tensor).contiguous()
    return tensor.view(torch.int16).numpy().view(np.uint16) if tensor.dtype == torch.bfloat16 else tensor.numpy()
