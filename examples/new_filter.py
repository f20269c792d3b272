import torch
from torch import Tensor, nn

import zoo


class HeatFilter(zoo.SpectralFilter):
    """Diffusion for a learned time."""

    def __init__(self) -> None:
        super().__init__()
        self.log_time = nn.Parameter(torch.zeros(()))

    def response(self, eigenvalues: Tensor) -> Tensor:
        return torch.exp(-self.log_time.exp() * eigenvalues)
