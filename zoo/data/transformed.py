"""Apply ordinary DGL transforms to every graph of a dataset: once, or anew in each epoch."""

import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dgl
import joblib
import numpy as np
import torch
from tqdm.auto import tqdm

from zoo.cache import cached_tensors, source_of
from zoo.data.dataset import PARTS, Split, Splits
from zoo.data.store import GraphStore
from zoo.errors import ZooError
from zoo.transforms.warp import RandomWarp

Transforms = Sequence[Callable[[dgl.DGLGraph], dgl.DGLGraph]]
_LABELS = "_labels"


def transform_store(store: GraphStore, transforms: Transforms, seed: int = 0) -> GraphStore:
    """Transform each graph, without the cache.

    Example:
        >>> store = GraphStore.from_graphs([dgl.graph(([0], [1]))])
        >>> transform_store(store, [dgl.AddReverse()]).src.tolist()
        [0, 1]
    """

    def apply(index: int) -> dgl.DGLGraph:
        g = store.select([index]).take([0]).to_dgl()
        for transform in transforms:
            try:
                g = transform(g)
            except (dgl.DGLError, AssertionError, KeyError, ValueError) as error:
                name = type(transform).__name__
                raise ZooError(f"{name} fails on a graph of {g.num_nodes()} nodes: {error!r}") from error
        return g

    if not transforms:
        return store
    with _own_random_state(seed):
        indices = tqdm(range(len(store)), "Transforming", unit="graph", leave=False, disable=None, delay=1)
        return GraphStore.from_graphs(map(apply, indices))


def augment_split(split: Split, augment: Transforms, then: Transforms, seed: int) -> Split:
    """Draw a split anew. The labels of nodes travel with them, so a transform may drop or reorder nodes."""
    graphs = _dense(split.graphs)
    graphs = replace(graphs, ndata=graphs.ndata | ({_LABELS: split.labels} if split.level == "node" else {}))
    for place, transform in enumerate(augment, start=1):
        if getattr(transform, "keeps_edges", False):  # all graphs in one call
            with _own_random_state(seed + place):
                whole: Any = transform(graphs.take(np.arange(len(graphs))))
            graphs = replace(graphs, ndata=whole.ndata, edata=whole.edata)
        else:
            graphs = transform_store(graphs, [transform], seed + place)
    graphs = transform_store(graphs, then)
    return replace(split, graphs=graphs, labels=graphs.ndata.pop(_LABELS, split.labels))


def refuse_random(store: GraphStore, transforms: Transforms) -> None:
    """One draw would serve all epochs and seeds, and would reach the test graphs."""
    suspects = {
        each: [type(part).__name__ for part in getattr(each, "per_batch", [each]) if _may_be_random(part)]
        for each in transforms
    }
    if not any(suspects.values()):
        return
    sample = _dense(store).select(range(min(len(store), 32)))
    for transform in transforms:
        first, second = (transform_store(sample, [transform], seed) for seed in (0, 1))
        pairs = zip(first.tensors().values(), second.tensors().values(), strict=False)
        same = all(a.shape == b.shape and a.double().allclose(b.double(), 1e-4, 1e-6, True) for a, b in pairs)
        # LapPE and SVDPE draw only signs, which mean nothing.
        if suspects[transform] and not same and not isinstance(transform, dgl.LapPE | dgl.SVDPE):
            raise ZooError(f"transforms: {' or '.join(suspects[transform])} is random. Put it in train.augment.")
        sample = first


def transform_splits(splits: Splits, transforms: Transforms) -> Splits:
    """Transform every split, through the cache. Splits that share a store still do afterwards."""
    if not transforms:
        return splits
    stores = {store: _cached(store, transforms) for store in {getattr(splits, part).graphs for part in PARTS}}
    if splits.info.level == "node" and not all(old.node_counts.equal(new.node_counts) for old, new in stores.items()):
        raise ZooError("A transform adds or removes nodes, so the labels of this node-level task no longer fit.")
    parts = {part: getattr(splits, part) for part in PARTS}
    return replace(splits, **{part: replace(split, graphs=stores[split.graphs]) for part, split in parts.items()})


def _may_be_random(transform: object) -> bool:
    return isinstance(transform, RandomWarp) or type(transform).__module__.split(".")[0] != "zoo"


def _dense(store: GraphStore) -> GraphStore:
    """As DGL needs."""
    return replace(store, ndata={name: values.to_dense() for name, values in store.ndata.items()})


def _cached(store: GraphStore, transforms: Transforms) -> GraphStore:
    store = _dense(store)
    try:
        settings = joblib.hash(list(transforms))
    except (pickle.PicklingError, AttributeError, TypeError):  # no way to tell whether it has changed
        return transform_store(store, transforms)
    graphs = {name: values.numpy() for name, values in store.tensors().items()}
    key = [graphs, settings, [source_of(transform) for transform in transforms]]
    return GraphStore.from_tensors(
        cached_tensors("transformed", key, lambda: transform_store(store, transforms).tensors())
    )


@contextmanager
def _own_random_state(seed: int) -> Iterator[None]:
    """The same seed gives the same graphs, and the run's own draws are left alone."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        for reseed in random.seed, np.random.seed, torch.default_generator.manual_seed:
            reseed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
