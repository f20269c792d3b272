"""Counter-based dropout: a mask is a function of (seed, row, column), so a backward pass recomputes it."""

from typing import NamedTuple

import torch
from torch import Tensor

COLUMN_STRIDE = 0x9E3779B9
FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0x21F0AAAD, 0x735A2D97


class Mask(NamedTuple):
    """One draw of a dropout mask, which is the same on every back end."""

    rate: float
    seed: Tensor

    @property
    def cut(self) -> int:
        """An entry stays if its unsigned hash is at least this."""
        return int(self.rate * 2**32)

    def apply(self, values: Tensor, rows: Tensor | None = None, columns: Tensor | None = None) -> Tensor:
        """Drop entries of a matrix. ``rows`` and ``columns`` broadcast to it, and by default count from 0."""
        rows = torch.arange(len(values), device=values.device).unsqueeze(1) if rows is None else rows
        columns = torch.arange(values.shape[1], device=values.device) if columns is None else columns
        bits = _scramble(_scramble((rows ^ self.seed).int()) + (columns * COLUMN_STRIDE).int())
        # The words are unsigned, and with the top bit flipped they compare as signed ones.
        kept = bits.bitwise_xor_(-(2**31)) >= self.cut - 2**31
        return (values * kept).mul_(1 / (1 - self.rate))


def draw_mask(rate: float, training: bool, device: torch.device) -> Mask | None:
    """Take a seed from torch's generator, without waiting for the device. None stands for no dropout."""
    return Mask(rate, torch.randint(2**31, (), device=device)) if training and rate else None


def check_rate(rate: float) -> float:
    if not 0 <= rate < 1:
        raise ValueError(f"dropout must be at least 0 and below 1, got {rate}")
    return rate


def _scramble(words: Tensor) -> Tensor:
    words = _fold(words, 16).mul_(FIRST_MULTIPLIER)
    words = _fold(words, 15).mul_(SECOND_MULTIPLIER)
    return _fold(words, 15)


def _fold(words: Tensor, shift: int) -> Tensor:
    return (words >> shift).bitwise_and_(2 ** (32 - shift) - 1).bitwise_xor_(words)
