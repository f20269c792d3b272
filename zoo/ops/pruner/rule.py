"""What the pruner takes and gives, on every back end."""

from typing import NamedTuple

from torch import Tensor

TIE_RELATIVE, TIE_ABSOLUTE = 1e-9, 1e-15
"""A metric value this close to the cut is tied with it. The second covers sums that cancel to zero."""

COUNT_SLACK = 1e-9
"""Taken off ``keep * n * n`` before it is rounded up, because 0.07 * 100 is a little over 7 in floating point."""


class Selection(NamedTuple):
    """Node pairs, sorted by receiver and then sender."""

    receiver: Tensor
    sender: Tensor
    cells: Tensor
    listed_at: Tensor
    """For each of the pairs asked about, its position here, or P if it was pruned."""
    out_degree: Tensor
    """``(N,)`` float32, with repeated edges counted once."""
