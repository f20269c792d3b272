"""Counter-based dropout: a mask is a function of (seed, row, column), so a backward pass recomputes it."""

from typing import Any

import torch
from torch import Tensor

COLUMN_STRIDE = 0x9E3779B9
FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0x21F0AAAD, 0x735A2D97
_WORD = 0xFFFFFFFF


def draw_seed(device: torch.device) -> Tensor:
    """Take a seed from torch's generator, without waiting for the device."""
    return torch.randint(2**31, (), device=device)


def dropout_scale(seed: Tensor, rows: Tensor, columns: Tensor, rate: float) -> Tensor:
    """Return ``(rows, columns)`` factors: 0 with probability ``rate``, otherwise ``1 / (1 - rate)``."""
    bits = _scramble((_scramble(rows ^ seed).unsqueeze(1) + columns * COLUMN_STRIDE) & _WORD)
    return (bits >= int(rate * 2**32)).double() / (1 - rate)


def _scramble(word: Any) -> Any:
    word = (word ^ (word >> 16)) * FIRST_MULTIPLIER & _WORD
    word = (word ^ (word >> 15)) * SECOND_MULTIPLIER & _WORD
    return word ^ (word >> 15)
