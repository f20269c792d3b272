"""Bring a user's node features to a common scale, the same way in training and in prediction."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from zoo.data.dataset import DataInfo
from zoo.data.store import GraphStore


def fit_scaling(feat: Tensor) -> dict[str, list[float]]:
    """Standardise each column. One that is mostly zeros is divided by its largest size instead, and stays sparse.

    Example:
        >>> fit_scaling(torch.tensor([[2020.0, 0], [2020, 0], [2024, 0], [2024, -5]]))
        {'feature_shift': [2022.0, 0.0], 'feature_scale': [2.0, 5.0]}
    """
    std, mean = torch.std_mean(feat, 0, correction=0)
    sparse = 2 * feat.count_nonzero(0) < len(feat)
    scale = torch.where(sparse, feat.amax(0).maximum(-feat.amin(0)), std)
    return {"feature_shift": mean.where(~sparse, 0).tolist(), "feature_scale": scale.where(scale > 0, 1).tolist()}


def scale_features(graphs: GraphStore, info: DataInfo) -> GraphStore:
    """Apply the scaling that ``info.inputs`` holds, if any."""
    if "feature_scale" not in info.inputs:
        return graphs
    shift, scale = (torch.tensor(info.inputs[key]) for key in ("feature_shift", "feature_scale"))
    feat = graphs.ndata["feat"].reshape(-1, len(scale)).float()
    return replace(graphs, ndata=graphs.ndata | {"feat": (feat - shift).div_(scale)})
