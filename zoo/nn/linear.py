"""A linear map of the rows of a batch of graphs."""

from torch import Tensor, nn

from zoo.ops.fusion import fusable
from zoo.ops.linear import linear


class Linear(nn.Linear):
    """``torch.nn.Linear`` through :func:`zoo.ops.linear.linear`, with its ReLU if ``relu`` is set."""

    capturable = True

    def __init__(self, inputs: int, outputs: int, *, relu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.relu = relu

    @fusable
    def forward(self, feat: Tensor) -> Tensor:
        return linear(feat, self.weight, self.bias, relu=self.relu)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}" + ", relu=True" * self.relu


def reshaped(block: nn.Module, names: str, shape: tuple[int, int] | None, *, bias: bool = True) -> str | None:
    """Name a linear map, among those that a kernel reads, that is no longer of the form that the block gave it."""
    for name in names.split():
        part = getattr(block, name)
        if (shape and part.weight.shape != shape) or (part.bias is not None) != bias or vars(part).get("relu"):
            return f"{name} has another shape, bias or activation"
    return None
