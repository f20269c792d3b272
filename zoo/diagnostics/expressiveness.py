"""Colour refinement with a pair metric: the GD-WL test (Zhang et al., arXiv:2301.09505)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from zoo.diagnostics.pair_metrics import distances, spectral_metrics
from zoo.graph import Graph

Metric = Literal["low", "high", "shortest_path"]

# Values this close differ by rounding alone: one float32 step, or a float64 sum that should cancel.
_TIE_RELATIVE, _TIE_ABSOLUTE = 2.5e-7, 1e-14


def tells_apart(first: Graph, second: Graph, metric: Metric = "low", k: int = 6) -> bool:
    """Whether the GD-WL test with this metric proves two graphs different. Features and directions are ignored.

    A graph transformer that sees only this metric can tell no more graphs apart than the test does.

    Example:
        >>> import dgl, networkx
        >>> graphs = [dgl.from_networkx(g) for g in (networkx.dodecahedral_graph(), networkx.desargues_graph())]
        >>> [tells_apart(*graphs, metric, k=6) for metric in ("low", "high", "shortest_path")]
        [True, True, False]
    """
    if metric not in ("low", "high", "shortest_path"):
        raise ValueError(f"metric must be 'low', 'high' or 'shortest_path', got {metric!r}")
    matrices = [distances(g) if metric == "shortest_path" else spectral_metrics(g, k)[metric] for g in (first, second)]
    colours = colour_refinement(matrices)
    return sorted(colours[0]) != sorted(colours[1])


def colour_refinement(metrics: Sequence[ArrayLike]) -> list[np.ndarray]:
    r"""Colour the nodes of several graphs together, from one ``(nodes, nodes)`` matrix each, until nothing changes.

    .. math:: \chi^t(v) = \mathrm{hash} \{\!\{ (M_{vu}, \chi^{t-1}(u)) : u \in V \}\!\}

    Example:
        >>> colour_refinement([[[0, 1, 2], [1, 0, 1], [2, 1, 0]]])
        [array([0, 1, 0])]
    """
    matrices = [np.asarray(metric, dtype=np.float64) for metric in metrics]
    if any(matrix.shape != (len(matrix),) * 2 or np.isnan(matrix).any() for matrix in matrices):
        raise ValueError("each metric must be a square matrix without NaN")
    values = np.unique(np.concatenate([matrix.ravel() for matrix in matrices]))
    # Cut the sorted values at their gaps: rounding to fixed digits would split ties that straddle a digit.
    level_starts = values[1:][~np.isclose(values[1:], values[:-1], _TIE_RELATIVE, _TIE_ABSOLUTE)]
    levels = [level_starts.searchsorted(matrix, side="right") for matrix in matrices]
    colours, count = [np.zeros(len(matrix), np.int64) for matrix in matrices], 1
    while True:
        palette: dict[tuple[int, bytes], int] = {}
        for level, colour in zip(levels, colours, strict=True):
            signatures = zip(colour.tolist(), map(np.ndarray.tobytes, np.sort(level * count + colour)), strict=True)
            colour[:] = [palette.setdefault(signature, len(palette)) for signature in signatures]
        if len(palette) == count:
            return colours
        count = len(palette)
