"""A dataset and a model small enough to train in a blink, which recipes name by import path."""

import os
from pathlib import Path

import numpy as np
import torch
from torch import nn

from zoo.data.dataset import DataInfo, Dataset, Split, Splits
from zoo.data.store import GraphStore
from zoo.graph import as_batch
from zoo.nn.norms import BatchNorm
from zoo.training.callbacks import Callback
from zoo.training.tasks import task_of

RECIPE = str(Path(__file__).with_name("toy.yaml"))


class Paths(Dataset):
    """Paths with two features on each node. The label is whether the first has a positive mean."""

    def __init__(self, *, graphs: int = 31, test_graphs: int = 31, limit: int | None = None):
        super().__init__(limit=limit)
        self.counts = graphs, 31, test_graphs

    def describe(self):
        return DataInfo("Paths", 2, 0, outputs=2, level="graph", loss="cross_entropy", metric="accuracy")

    def load(self, seed):
        return Splits(self.describe(), *(paths(count, 3 * seed + i) for i, count in enumerate(self.counts)))


def paths(count, seed=0):
    rng = np.random.default_rng(seed)
    sizes = torch.from_numpy(rng.integers(2, 9, count))
    src = torch.cat([torch.arange(size - 1) for size in sizes])
    feat = torch.from_numpy(rng.normal(size=(int(sizes.sum()), 2))).float()
    labels = torch.stack([part[:, 0].mean() > 0 for part in feat.split(sizes.tolist())]).long()
    return Split(GraphStore(sizes, sizes - 1, src, src + 1, {"feat": feat}), labels, "graph")


def task(loss="cross_entropy", metric="accuracy", outputs=2, mean=None, std=None, block=None):
    return task_of(DataInfo("toy", 0, 0, outputs, "graph", loss, metric, target_mean=mean, target_std=std), block)


class Pool(nn.Module):
    def __init__(self, features: int, outputs: int, *, dim: int = 8, dropout: float = 0.0, norm: bool = True):
        super().__init__()
        norm_layer = BatchNorm(dim) if norm else nn.Identity()
        self.encode = nn.Sequential(nn.Linear(features, dim, bias=False), norm_layer, nn.Dropout(dropout), nn.Tanh())
        self.head = nn.Linear(dim, outputs)
        self.frozen = nn.Parameter(torch.ones(3), requires_grad=False)

    def forward(self, g):
        g = as_batch(g)
        x = self.encode(g.ndata["feat"])
        return self.head(x.new_zeros(g.num_graphs, x.shape[1]).index_add(0, g.graph_ids, x) / g.sizes[:, None])


class Crash(nn.Module):
    """Ends its process, as a fault in a kernel would."""

    def __init__(self):
        os._exit(3)


class Shrink(Callback):
    """A callback with a state, which changes the model's buffers."""

    calls = 0

    def __call__(self, figures, model):
        self.calls += 1
        next(buffer for buffer in model.buffers() if buffer.is_floating_point()).div_(self.calls)

    def state_dict(self):
        return {"calls": self.calls}

    def load_state_dict(self, state):
        self.calls = state["calls"]
