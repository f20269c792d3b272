"""Images on a grid graph, and what a known filter makes of them."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import scipy.io
import torch
from torch import Tensor

from zoo.data.dataset import DataInfo, Split, Splits
from zoo.data.io.downloads import Remote
from zoo.data.io.files import reading
from zoo.data.published.base import Published, published
from zoo.data.store import GraphStore
from zoo.ops.adjacency import Adjacency
from zoo.ops.chebyshev import chebyshev, interpolate

Response = Literal["low_pass", "high_pass", "band_pass", "band_reject", "comb"]

RESPONSES: dict[str, Callable[[Tensor], Tensor]] = {
    "low_pass": lambda lam: torch.exp(-10 * lam**2),
    "high_pass": lambda lam: 1 - torch.exp(-10 * lam**2),
    "band_pass": lambda lam: torch.exp(-10 * (lam - 1) ** 2),
    "band_reject": lambda lam: 1 - torch.exp(-10 * (lam - 1) ** 2),
    "comb": lambda lam: torch.sin(math.pi * lam).abs(),
}
TERMS = 4097
"""The comb has a kink, where a series this long is within 5e-4 of it. The other responses are met to rounding."""

URL = "https://github.com/ivam-he/BernNet/raw/main/LearningFilters/data/2Dgrid/raw/2Dgrid.mat"


class GridImages(Published):
    """Filter fitting: one of 50 images on a 100 x 100 grid, and its filtered copy as the target.

    The task measures how closely a filter can be fitted, not how it generalises: all three splits are the same inner
    pixels. The run's seed picks the image.

    Args:
        response: The filter that makes the target.
        limit: Has no effect on a single graph.
    """

    def __init__(self, *, response: Response = "low_pass", limit: int | None = None) -> None:
        super().__init__(limit=limit)
        if response not in RESPONSES:
            raise ValueError(f"response must be one of {', '.join(RESPONSES)}, got {response!r}")
        self.response = response

    def describe(self) -> DataInfo:
        return DataInfo(f"GridImages ({self.response})", 1, 0, 1, "node", "mse", "rmse", targets=["filtered"])

    def files(self) -> list[Path]:
        return published("grid2d", [Remote("2Dgrid.mat", URL)])

    def build(self, files: list[Path]) -> list[Split]:
        with reading(*files) as file:
            data = scipy.io.loadmat(file)
            (src, dst), images = map(torch.tensor, data["A"].nonzero()), torch.tensor(data["F"]).float()
            return [
                Split(GraphStore.of_one(src, dst, feat=images), torch.tensor(data["mask"].reshape(-1, 1) > 0), "node")
            ]

    def load(self, seed: int) -> Splits:
        grid, inner = self.built[0].graphs, self.built[0].labels
        (nodes, images), series = grid.ndata["feat"].shape, interpolate(RESPONSES[self.response], TERMS)
        image = grid.ndata["feat"][:, [seed % images]]
        target = chebyshev(Adjacency.from_edges(grid.src, grid.dst, nodes), series, image, fused=True)
        split = Split(GraphStore.of_one(grid.src, grid.dst, feat=image), target.where(inner, torch.nan), "node")
        note = f"Image {seed % images} of {images}. Every split is its inner pixels."
        return Splits(self.describe(), split, split, split, [note])
