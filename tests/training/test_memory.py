from dataclasses import replace

import dgl
import numpy as np
import pytest
import torch

from zoo.assembly import build_model
from zoo.config.recipe import load_recipe
from zoo.data.dataset import DataInfo
from zoo.data.store import GraphStore
from zoo.training.loader import cuts
from zoo.training.memory import memory_shares, peak_bytes
from zoo.training.settings import TrainSettings

CPU = torch.device("cpu")


def stars_and_paths():
    """A star's leaves all tie, so the pruner keeps far more of its pairs."""
    graphs = [dgl.graph((torch.arange(n - 1) * path, torch.arange(1, n))) for n in (20, 150, 250) for path in (0, 1)]
    return GraphStore.from_graphs([*map(dgl.to_bidirected, graphs)] * 3)


@pytest.mark.parametrize("keys", [[], ["model.fused=false"], ["model.recompute=true"]], ids=str)
def test_no_part_of_a_cut_batch_takes_more_than_it_may_and_a_batch_that_fits_is_left_alone(keys):
    info = DataInfo("stars", 0, 0, 1, "graph", "mse", "rmse")
    (model, pipeline), store = build_model(load_recipe("sga_graphs", ["vars.layers=2", *keys]), info), stars_and_paths()

    def peak(graphs):
        return peak_bytes(lambda: model(pipeline(store.take(graphs))).sum().backward(), CPU)

    whole, state = peak(np.arange(len(store))), torch.get_rng_state()
    settings, before = TrainSettings(cpu_memory=whole / 3e9), {k: v.clone() for k, v in model.state_dict().items()}
    (shares,) = memory_shares(model, pipeline, [store], settings, CPU)
    assert memory_shares(model, pipeline, [store], replace(settings, cpu_memory=whole * 2.5e-9), CPU) == [None]
    torch.testing.assert_close((model.state_dict(), torch.get_rng_state()), (before, state), rtol=0, atol=0)
    assert max(map(peak, np.split(np.arange(len(store)), cuts(shares)))) <= whole / 3
