"""Apply ordinary DGL transforms to every graph of a dataset, once."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import dgl
import joblib
import numpy as np
import torch
from tqdm.auto import tqdm

from zoo.cache import cached_tensors, source_of
from zoo.data.dataset import PARTS, Splits
from zoo.data.store import GraphStore
from zoo.errors import ZooError

Transforms = Sequence[Callable[[dgl.DGLGraph], dgl.DGLGraph]]


def transform_store(store: GraphStore, transforms: Transforms) -> GraphStore:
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
    with _own_random_state():
        indices = tqdm(range(len(store)), "Transforming", unit="graph", leave=False, disable=None, delay=1)
        return GraphStore.from_graphs(map(apply, indices))


def transform_splits(splits: Splits, transforms: Transforms) -> Splits:
    """Transform every split, through the cache. Splits that share a store still do afterwards."""
    if not transforms:
        return splits
    stores = {store: _cached(store, transforms) for store in {getattr(splits, part).graphs for part in PARTS}}
    if splits.info.level == "node" and not all(old.node_counts.equal(new.node_counts) for old, new in stores.items()):
        raise ZooError("A transform adds or removes nodes, so the labels of this node-level task no longer fit.")
    parts = {part: getattr(splits, part) for part in PARTS}
    return replace(splits, **{part: replace(split, graphs=stores[split.graphs]) for part, split in parts.items()})


def _cached(store: GraphStore, transforms: Transforms) -> GraphStore:
    store = replace(store, ndata={name: values.to_dense() for name, values in store.ndata.items()})  # as DGL needs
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
def _own_random_state() -> Iterator[None]:
    """A random transform gives the same graphs on a cold cache as on a warm one, and leaves the run's draws alone."""
    state = np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
