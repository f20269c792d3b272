"""Images to superpixel graphs, by the method of Knyazev et al. 2019 and Dwivedi et al. 2020 (arXiv:2003.00982)."""

import zlib
from functools import cache

import numpy as np

from zoo.data.arrays import GraphArrays

NEIGHBOURS = 8


def segment(image: np.ndarray, *, request: int, cap: int, compactness: float) -> np.ndarray:
    """Run SLIC on a ``(side, side, channels)`` image, asking for fewer segments until at most ``cap`` come."""
    from skimage.segmentation import slic

    for count in _distinct_requests(len(image), request):
        segments = slic(image, count, compactness, start_label=0)
        if segments.max() < cap:
            break
    return segments


@cache
def _distinct_requests(side: int, highest: int) -> list[int]:
    """SLIC sees the request only through its grid of seeds, so of a run of requests with one grid, one is enough."""
    from skimage.util import regular_grid

    grids = {repr(regular_grid((1, side, side), count)): count for count in range(1, highest + 1)}
    return sorted(grids.values(), reverse=True)


def image_graph(pixels: np.ndarray, *, request: int, cap: int, compactness: float) -> GraphArrays:
    """Turn ``uint8`` pixels of shape ``(side, side, channels)`` into a graph, which depends on nothing else."""
    image, side = pixels / 255, len(pixels)
    segments = segment(image, request=request, cap=cap, compactness=compactness).ravel()
    columns = [*image.reshape(side * side, -1).T, *np.divmod(np.arange(side * side), side)]
    means = np.stack([np.bincount(segments, column) for column in columns], 1) / np.bincount(segments)[:, None]
    means = np.random.default_rng(zlib.crc32(pixels.tobytes())).permutation(means)
    return superpixel_graph((means[:, :-2], means[:, -2:]), side=side)


def superpixel_graph(superpixels: tuple[np.ndarray, ...], *, side: int) -> GraphArrays:
    """Join superpixels, given as their mean colours and their centres in pixels, each to 8 near ones.

    The weight of a pair is the mean of :math:`e^{-(d/\\sigma_i)^2}` and :math:`e^{-(d/\\sigma_j)^2}`, where
    :math:`\\sigma_i` is the mean distance from :math:`i` to its 8 nearest nodes.
    """
    centres = superpixels[1].reshape(-1, 2) / side
    n = len(centres)
    rows, columns = centres.astype(np.float64).T
    distance = np.sqrt(np.square(rows[:, None] - rows) + np.square(columns[:, None] - columns))
    sigma = np.ones((n, 1))
    if n > NEIGHBOURS:
        sigma = (
            np.partition(_unvectorised(distance), NEIGHBOURS).real[:, : NEIGHBOURS + 1].sum(1, keepdims=True)
            / NEIGHBOURS
        )
    weight = np.exp(-np.square(distance / (sigma + 1e-8)))
    weight = (weight + weight.T) / 2
    np.fill_diagonal(weight, 0)
    if n > NEIGHBOURS + 1:
        # The benchmark takes the 9 highest weights in no particular order and drops the last. Published scores
        # are for these graphs, so this is not corrected to a true top 8.
        dst = np.argpartition(_unvectorised(weight), n - NEIGHBOURS - 2)[:, -NEIGHBOURS - 1 : -1].ravel()
        src = np.arange(n).repeat(NEIGHBOURS)
    else:
        src, dst = np.nonzero(~np.eye(n, dtype=bool))
    nodes = np.concatenate([superpixels[0].reshape(n, -1), centres], axis=1)
    ndata, edata = ({"feat": feat.astype(np.float16).astype(np.float32)} for feat in (nodes, weight[src, dst, None]))
    return GraphArrays(n, src.astype(np.int16), dst.astype(np.int16), ndata, edata)


def _unvectorised(values: np.ndarray) -> np.ndarray:
    """NumPy 2 partitions floats in another order than the benchmark's NumPy did, but not complex numbers."""
    return values.astype(np.complex128)
