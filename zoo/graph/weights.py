"""Weights on a graph's edges."""

import torch
from torch import Tensor

from zoo.graph.batch import GraphBatch


def edge_weights(g: GraphBatch, name: str | None) -> Tensor | None:
    """Return ``edata[name]`` as one float for each edge, or None without a name."""
    if name is None:
        return None
    if name not in g.edata:
        raise ValueError(f"eweight_name is {name!r}, but the graph's edata has only {sorted((g.pairs or g).edata)}")
    weights = g.edata[name]
    if weights.shape not in ((g.num_edges,), (g.num_edges, 1)):
        raise ValueError(f"edata[{name!r}] must hold one weight for each edge, got shape {tuple(weights.shape)}")
    weights = weights.flatten().to(torch.promote_types(weights.dtype, torch.float32))
    # A padded step must not wait for the device. Its graphs were checked when their pairs were counted.
    if not g.padding and (wrong := ~(weights.isfinite() & (weights >= 0))).any():
        raise ValueError(f"edge weights must be finite and not negative, but edata[{name!r}] has {weights[wrong][0]}")
    return weights
