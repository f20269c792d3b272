from torch import Tensor

import zoo


class Jaccard(zoo.MetricTransform):
    """The share of two nodes' neighbours that they have in common."""

    names = ("jaccard",)

    def values(self, adjacency: Tensor) -> Tensor:
        shared, degree = adjacency @ adjacency, adjacency.sum(2, keepdim=True)
        return shared / (degree + degree.mT - shared).clamp(min=1)
