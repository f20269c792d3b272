"""Images on a grid graph, and what a known filter makes of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import scipy.io
import torch
from torch import Tensor

from zoo.cache import cached_tensors
from zoo.data.dataset import DataInfo, Dataset, Split, Splits
from zoo.data.files import Remote, fetch, reading
from zoo.data.node_splits import one_graph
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

_FILE = Remote(
    "2Dgrid.mat",
    "https://github.com/ivam-he/BernNet/raw/main/LearningFilters/data/2Dgrid/raw/2Dgrid.mat",
    "sha256:0df971bd4392136887f4147112dc8aff13608bab545b66b07b1d35d41eeb566f",
)


class GridImages(Dataset):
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

    def load(self, seed: int) -> Splits:
        path = fetch("grid2d", [_FILE])[_FILE.name]
        grid = cached_tensors("GridImages", [path], lambda: _read(path))
        src, dst, (nodes, images) = grid["src"], grid["dst"], grid["images"].shape
        image = grid["images"][:, [seed % images]]
        target = chebyshev(
            Adjacency.from_edges(src, dst, nodes), interpolate(RESPONSES[self.response], TERMS), image, fused=True
        )
        split = Split(one_graph(src, dst, image), target.where(grid["inner"], torch.nan), "node")
        note = f"Image {seed % images} of {images}. Every split is its inner pixels."
        return Splits(self.describe(), split, split, split, [note])


def _read(path: Path) -> dict[str, Tensor]:
    with reading(path) as file:
        data = scipy.io.loadmat(file)
        src, dst = data["A"].nonzero()
        arrays = {
            "src": src,
            "dst": dst,
            "images": data["F"].astype(np.float32),
            "inner": data["mask"].reshape(-1, 1) > 0,
        }
    return {name: torch.tensor(array) for name, array in arrays.items()}
