import numpy as np
import pytest
import torch

from tests.toys import paths
from zoo.errors import ZooError
from zoo.training.loader import Loader


def loaders(split, batch_size, world_size=1, max_pairs=None, **options):
    options["shares"] = max_pairs and split.graphs.node_counts.numpy() ** 2 / max_pairs
    return [
        Loader(split, batch_size, lambda batch: batch, torch.device("cpu"), rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_every_graph_is_used_once_however_batches_are_cut(seed):
    rng = np.random.default_rng(seed)
    world, parts = rng.integers(1, 5, 2)
    count, batch_size = rng.integers(world, 40), rng.integers(world, 12)
    team = loaders(paths(count), batch_size, world, parts=parts, max_pairs=[None, 1, 90][seed % 3])
    plan = team[0].shuffled(rng)
    shares = [loader.share(part) for update in plan for part in update for loader in team]
    assert all(len(share) for share in shares)
    assert sorted(np.concatenate(shares)) == list(range(count))
    assert all(sum(map(len, update)) == batch_size for update in plan[:-1])
    assert np.concatenate([batch for loader in team for batch in loader.in_order()]).tolist() == list(range(count))


def test_only_a_single_graph_may_exceed_the_pair_cap():
    (loader,) = loaders(paths(50), 16, max_pairs=60)
    parts = [part for update in loader.shuffled(np.random.default_rng(0)) for part in update] + loader.in_order()
    sizes = [batch.sizes for batch, _ in loader.load(parts)]
    assert all(size.square().sum() <= 60 or len(size) == 1 for size in sizes)
    assert max(map(len, sizes)) > 2


def test_a_single_graph_is_prepared_once():
    (loader,) = loaders(paths(1), 8)
    assert next(loader.load(loader.in_order())) is next(loader.load(loader.in_order()))


def test_more_processes_than_graphs_in_a_batch_are_refused():
    with pytest.raises(ZooError, match="3 processes need a graph each"):
        loaders(paths(9), 2, 3)[0].shuffled(np.random.default_rng(0))
