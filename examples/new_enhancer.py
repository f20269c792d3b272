from torch import nn

import zoo
from zoo.graph import GraphBatch


class DistanceBias(zoo.Enhancer):
    """Add a learned function of each pair's walk probabilities to its scores."""

    capturable = True

    def __init__(self, steps: int, heads: int, mask: str) -> None:
        super().__init__()
        self.linear, self.mask = nn.Linear(steps, heads), mask

    def modulate(self, g: GraphBatch) -> zoo.Modulation:
        return zoo.Modulation(bias=self.linear(g.edata["rrwp"]), keep=g.edata[self.mask])
