"""What the kernels of a linear map take and give, on every back end.

Each has ``project(rows, weight, bias, *, relu, share, residual)``, which gives ``residual + share * (rows @ weight.T +
bias)`` or the ReLU of the product, and ``project_backward(rows, weight, bias, out_grad, *, rectified, share, extra)``.
There ``rectified`` is the result of a ReLU, and ``extra`` is a gradient that the rows have from elsewhere.
"""

from typing import NamedTuple

from torch import Tensor

from zoo.ops.dropout import Mask


class Rows(NamedTuple):
    """``drop(values) * affine[0] + affine[1]``, or with a level ``drop(values) * (affine[0] + affine[1] * level)``."""

    values: Tensor
    """``(rows, inputs)``. Rows may have gaps between them."""
    affine: Tensor | None = None
    """``(2, inputs)``."""
    level: Tensor | None = None
    """``(rows,)``."""
    mask: Mask | None = None


class Gradients(NamedTuple):
    values: Tensor
    weight: Tensor
    bias: Tensor
    affine: Tensor
    """Meaningless if there was none, as the next is."""
    share: Tensor
    """In parts, which add up to it."""
