"""What a block can show of itself in a report."""

from typing import NamedTuple

from torch import Tensor


class Curve(NamedTuple):
    """A learned function. The diagnostics draw the one that a module's ``learned_curve()`` returns."""

    quantity: str
    x: Tensor
    """``(points,)``."""
    y: Tensor
    """``(points, lines)``."""
