"""A linear map of the rows of a batch of graphs."""

from torch import Tensor, nn

from zoo.ops.linear import linear


class Linear(nn.Linear):
    """``torch.nn.Linear`` through :func:`zoo.ops.linear.linear`, with its ReLU if ``relu`` is set."""

    def __init__(self, inputs: int, outputs: int, *, relu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.relu = relu

    def forward(self, feat: Tensor) -> Tensor:
        return linear(feat, self.weight, self.bias, relu=self.relu)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}" + ", relu=True" * self.relu
