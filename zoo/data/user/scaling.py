"""Bring a user's features to a common scale, the same way in training and in prediction."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.store import GraphStore

LINEAR_WITHIN = 5
"""Beyond this many spreads from the middle, a value counts by its logarithm."""
SAMPLE_CELLS = 1 << 19


def fit_scaling(graphs: GraphStore, version: int, earlier: dict[str, Any]) -> dict[str, Any]:
    """What :func:`scale` needs, as entries of ``DataInfo.inputs``. Those of an ``earlier`` run are kept."""
    features = {"node": graphs.ndata.get("feat"), "edge": graphs.edata.get("feat")}
    if version > 1:
        return {
            f"{kind}_scaling": _fit(feat, earlier.get(f"{kind}_scaling"))
            for kind, feat in features.items()
            if feat is not None and len(feat)
        }
    if features["node"] is None or "feature_scale" in earlier:
        return {key: earlier[key] for key in ("feature_shift", "feature_scale") if key in earlier}
    std, mean = torch.std_mean(feat := features["node"].float(), 0, correction=0)
    sparse = 2 * feat.count_nonzero(0) < len(feat)
    size = torch.where(sparse, feat.abs().amax(0), std)
    return {"feature_shift": mean.where(~sparse, 0).tolist(), "feature_scale": size.where(size > 0, 1).tolist()}


def _fit(feat: Tensor, earlier: dict[str, list[float]] | None = None) -> dict[str, list[float]]:
    """The middle is the median, so zeros stay zeros where they are most. Two thirds of the others are within a spread.

    A constant column gets the factor 0: the model has learned nothing about it.

    Example:
        >>> _fit(torch.tensor([[2020.0, 0, 7], [2022, 0, 7], [2024, 0, 7], [9999, 4, 7]]))
        {'middle': [2022.0, 0.0, 7.0], 'factor': [0.5, 0.25, 0.0], 'reach': [7977.0, 4.0, 0.0]}
    """
    rows = np.random.default_rng(0).choice(len(feat), min(len(feat), max(1000, SAMPLE_CELLS // feat.shape[1])), False)
    sample = np.sort(feat.numpy()[rows].T.astype(np.float64, order="C"))
    middle = sample[:, (len(rows) - 1) // 2]
    distances, ends = np.sort(abs(sample - middle[:, None])), torch.stack([feat.amin(0), feat.amax(0)]).numpy()
    spread = distances[np.arange(len(middle)), -1 - np.count_nonzero(distances, 1) // 3]
    spread = np.where(spread > 0, spread, abs(ends - middle).max(0))
    factor, seen = 1 / np.where(spread > 0, spread, np.inf), np.zeros(len(middle))
    if earlier:
        learned, seen = np.array(earlier["factor"]) > 0, np.array(earlier["reach"])
        middle, factor = np.where(learned, earlier["middle"], middle), np.where(learned, earlier["factor"], factor)
    reach = np.maximum(abs(ends - middle).max(0), seen)
    return {"middle": middle.tolist(), "factor": factor.tolist(), "reach": reach.tolist()}


def scale(feat: Tensor, kind: str, inputs: dict[str, Any]) -> Tensor:
    """Apply the scaling that ``inputs`` holds for nodes or edges, if any."""
    if kind == "node" and "feature_scale" in inputs:
        shift, size = (torch.tensor(inputs[key], device=feat.device) for key in ("feature_shift", "feature_scale"))
        return (feat.reshape(-1, len(size)).float() - shift) / size
    if not (scaling := inputs.get(f"{kind}_scaling")):
        return feat.float() if feat.is_floating_point() else feat
    exact = feat.reshape(-1, len(scaling["middle"])).to(torch.promote_types(feat.dtype, torch.float32))
    exact = exact if feat.is_floating_point() else feat.reshape(exact.shape).double()
    scaled = (exact - exact.new_tensor(scaling["middle"])).mul_(exact.new_tensor(scaling["factor"]))
    far = ((scaled > LINEAR_WITHIN) | (scaled < -LINEAR_WITHIN)).nonzero(as_tuple=True)
    scaled[far] = scaled[far].sign() * (LINEAR_WITHIN + (scaled[far].abs() - LINEAR_WITHIN).log1p())
    return scaled.float()


def scale_features(graphs: GraphStore, inputs: dict[str, Any]) -> GraphStore:
    ndata, edata = (
        data | {"feat": scale(data["feat"], kind, inputs)} if "feat" in data else data
        for kind, data in (("node", graphs.ndata), ("edge", graphs.edata))
    )
    return replace(graphs, ndata=ndata, edata=edata)
