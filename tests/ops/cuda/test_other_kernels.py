"""The GPU's kernels for the nodes, the norms, the scaler and the pair transforms, against their references."""

import dgl
import numpy as np
import pytest
import torch

from tests.graph_cases import awkward_graphs, random_graph
from tests.ops.cuda.devices import on_triton_devices
from tests.padded_cases import labelled_split
from zoo import BatchNorm, MetricTransform, PageRankTransform, RRWPTransform, SpectralMetricTransform
from zoo.graph import as_batch
from zoo.graph.padding import Capacity, pad
from zoo.nn.layers.trial import compare_merges, compare_networks
from zoo.ops import batch_norm, decay
from zoo.ops.walks.trial import walks_trial
from zoo.transforms.pipeline import Pipeline


class SignedTwoHops(MetricTransform):
    capturable = True

    def values(self, adjacency):
        return adjacency @ adjacency - 3 * adjacency


@on_triton_devices
@pytest.mark.parametrize("kind", [(8, 1, 0.0), (52, 2, 0.3), (96, 2, 0.0)], ids=str)
def test_the_nodes_match_the_layer(device, kind):
    compare_merges(device, *kind)
    compare_networks(device, kind[0], kind[0] * kind[1], kind[2])


@on_triton_devices
@pytest.mark.parametrize("rows", [0, 1, 2, 5, 9000])
def test_the_norm_matches_the_reference(device, rows):
    batch_norm.trial(device, rows, dim=20)


@on_triton_devices
def test_a_large_mean_does_not_drown_the_variance(device):
    feat = 3000 + torch.randn(600, 3, generator=torch.Generator().manual_seed(0))
    found = BatchNorm(3).to(device)(feat.to(device), torch.ones(600, dtype=torch.bool, device=device))
    expected = torch.nn.functional.batch_norm(feat.double(), None, None, training=True)
    torch.testing.assert_close(found.cpu().double(), expected, rtol=0, atol=2e-3)


@on_triton_devices
@pytest.mark.parametrize("heads", [1, 3, 8])
def test_the_scaler_matches_the_reference(device, heads):
    decay.trial(device, heads)


@on_triton_devices
def test_the_transforms_pass_their_trial(device):
    walks_trial(device)


@on_triton_devices
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    "metrics",
    [
        lambda fused: [],
        lambda fused: [SpectralMetricTransform(3, 0.3, fused=fused)],
        lambda fused: [SpectralMetricTransform(2, (1, 0), fused=fused)],
        lambda fused: [SpectralMetricTransform(2, 0.01, keep_edges=True, eweight_name="weight", fused=fused)],
        lambda fused: [SignedTwoHops(0.9, fused=fused), PageRankTransform(0.1, fused=fused)],
    ],
    ids=["all", "spectral", "whole", "weighted", "own"],
)
def test_the_transforms_give_the_references_pairs(device, padded, metrics):
    g = labelled_split([*awkward_graphs().values(), random_graph(0)]).graphs.take(np.arange(10))
    g = g.with_data(edata={"weight": torch.rand(g.num_edges)})
    fused, plain = (Pipeline([RRWPTransform(3, eweight_name="weight", fused=on), *metrics(on)]) for on in (True, False))
    expected = plain(g)
    room = Capacity(12, g.num_nodes + 40, g.num_edges + 3, expected.num_edges + 3, int(g.sizes.square().sum()) + 3, 50)
    found = fused((pad(g, room) if padded else g).to(device)).to("cpu")
    nodes, pairs = (found.padding.nodes, found.padding.edges) if padded else (slice(None),) * 2
    torch.testing.assert_close((found.src[pairs], found.dst[pairs]), (expected.src, expected.dst))
    torch.testing.assert_close({name: values[pairs] for name, values in found.edata.items()}, expected.edata)
    torch.testing.assert_close({name: values[nodes] for name, values in found.ndata.items()}, expected.ndata)
    assert all(values.isfinite().all() for values in (*found.ndata.values(), *found.edata.values()))


@pytest.mark.gpu
def test_large_graphs_and_hubs_get_the_cpus_pairs():
    graphs = [dgl.rand_graph(n, 3 * n) for n in (300, 70, 129, 700)] + [dgl.graph(([0] * 200, range(1, 201)))]
    g, pipeline = as_batch(dgl.batch(graphs)), Pipeline([RRWPTransform(9), SpectralMetricTransform(8, 0.3)])
    found, expected = pipeline(g.to("cuda")).to("cpu"), pipeline(g)
    torch.testing.assert_close(*((each.src, each.dst, each.ndata, each.edata) for each in (found, expected)))
