"""Dropout that a kernel can repeat."""

from torch import Tensor, nn

from zoo.ops.dropout import Mask, check_rate, draw_mask


class Dropout(nn.Dropout):
    """``torch.nn.Dropout`` on a matrix, with the masks of the kernels: a seed gives one result, fused or not.

    Args:
        devices: Where a kernel may repeat it. Elsewhere it takes torch's masks, which are quicker to make.
    """

    capturable = True

    def __init__(self, p: float, devices: tuple[str, ...]) -> None:
        super().__init__(check_rate(p))
        self.devices = devices

    def forward(self, feat: Tensor) -> Tensor:
        if feat.device.type not in self.devices:
            return super().forward(feat)
        return mask.apply(feat) if (mask := self.draw(feat)) else feat

    def draw(self, like: Tensor) -> Mask | None:
        return draw_mask(self.p, self.training, like.device)
