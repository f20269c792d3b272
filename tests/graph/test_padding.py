import copy

import dgl
import numpy as np
import pytest
import torch

from tests.graph_cases import awkward_graphs, graph, random_graph
from tests.ops.cuda.devices import on_both_devices
from tests.padded_cases import labelled_split, small_model
from tests.toys import task
from zoo.graph import as_batch
from zoo.graph.padding import Capacity, pad
from zoo.training import padded_loader
from zoo.training.padded_loader import PaddedLoader
from zoo.transforms.pipeline import Pipeline
from zoo.transforms.rrwp import RRWPTransform
from zoo.transforms.spectral_metrics import SpectralMetricTransform

CPU = torch.device("cpu")


@on_both_devices
@pytest.mark.parametrize("spare", [0, 5])
@pytest.mark.parametrize("pruner", [None, (5, 0.3), (2, (1, 0))], ids=str)
def test_padding_leaves_the_real_pairs_as_they_are(device, spare, pruner):
    pipeline = Pipeline([RRWPTransform(4), *([SpectralMetricTransform(*pruner)] if pruner else [])])
    g = labelled_split([*awkward_graphs().values(), random_graph(0)]).graphs.take(np.arange(10))
    expected = pipeline(g)
    more_nodes = 10 * spare  # than a graph may have
    rows = g.num_graphs + spare, g.num_nodes + more_nodes, g.num_edges + spare, expected.num_edges + spare
    with torch.autocast(device.type, torch.bfloat16):
        found = pipeline(pad(g, Capacity(*rows, int(g.sizes.square().sum()) + spare, g.max_nodes + spare)).to(device))
    found = found.to(CPU)
    nodes, pairs = found.padding.nodes, found.padding.edges
    assert found.num_edges == expected.num_edges + spare and (found.dst.diff() >= 0).all()
    torch.testing.assert_close((found.src[pairs], found.dst[pairs]), (expected.src, expected.dst))
    torch.testing.assert_close({name: values[pairs] for name, values in found.edata.items()}, expected.edata)
    torch.testing.assert_close({name: values[nodes] for name, values in found.ndata.items()}, expected.ndata)
    assert not nodes[found.src[~pairs]].any()
    assert not any(values[~pairs].any() for values in found.edata.values() if values.dtype == torch.bool)


def test_a_batch_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="exceed"):
        pad(as_batch(dgl.graph(([0], [2]))), Capacity(graphs=1, nodes=2, edges=1, pairs=9, cells=9, max_nodes=3))


@on_both_devices
@pytest.mark.parametrize(
    ("recipe", "level", "loss"),
    [
        ("sga_mnist", "graph", "cross_entropy"),
        ("sga_mnist", "node", "weighted_cross_entropy"),
        ("sga_zinc", "graph", "l1"),
        ("grit_mnist", "graph", "weighted_binary"),
    ],
)
def test_a_padded_step_equals_the_plain_one(device, recipe, level, loss):
    model, pipeline = small_model(recipe, level, loss)
    split = labelled_split([*awkward_graphs().values(), *map(random_graph, range(3))], level, loss)
    loader, results = PaddedLoader(split, 8, pipeline, device), []
    for load in loader.load, loader.load_padded:
        batch, labels = next(load([np.array([0, 2, 4, 5, 8, 9])]))
        batch = pipeline(batch.to(device)) if batch.padding else batch
        own = copy.deepcopy(model).to(device)
        value = task(loss, "mae" if loss == "l1" else "accuracy", 3).to(device).loss(own(batch), labels.to(device))
        value.backward()
        grads = {name: weight.grad for name, weight in own.named_parameters() if weight.requires_grad}
        results.append({"loss": value} | grads | dict(own.named_buffers()))
    for name, expected in results[0].items():
        assert (results[1][name] - expected).float().norm() <= 2e-3 * expected.float().norm() + 1e-5, name


def test_padding_stays_finite_where_the_real_rows_have_no_variance():
    model, pipeline = small_model("grit_mnist", overrides=["vars.layers=12"])
    split = labelled_split([graph([], 1), graph([], 1)])
    split.graphs.ndata["feat"].fill_(1)
    batch, _ = next(PaddedLoader(split, 2, pipeline, CPU).load_padded([np.arange(2)]))
    assert model(pipeline(batch)).isfinite().all()


def test_a_few_sizes_hold_every_batch_with_little_to_spare(monkeypatch):
    monkeypatch.setattr(padded_loader, "CELLS_AT_ONCE", 1000)
    pipeline = Pipeline([SpectralMetricTransform(4, 0.3)])
    loader = PaddedLoader(labelled_split([random_graph(seed) for seed in range(128)]), 32, pipeline, CPU)
    batches = [graphs for seed in range(10) for (graphs,) in loader.shuffled(np.random.default_rng(seed))]
    capacities = [loader.capacity(graphs) for graphs in batches]
    kept = np.array([batch.num_edges for batch, _ in loader.load(batches)])
    room = np.array([capacity.pairs for capacity in capacities])
    assert len(set(capacities)) <= 4 and (kept <= room).all() and room.sum() < 1.2 * kept.sum()
    assert [int(pipeline(batch).padding.edges.sum()) for batch, _ in loader.load_padded(batches[:3])] == list(kept[:3])
