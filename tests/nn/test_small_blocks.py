import dgl
import numpy as np
import pytest
import torch
from torch.nn import functional as F

import zoo
from tests.graph_cases import random_graph


def symmetric(g):
    matrix = torch.zeros(g.num_nodes(), g.num_nodes())
    matrix[g.edges()] = 1
    return matrix.maximum(matrix.T)


@pytest.mark.parametrize("seed", range(4))
def test_a_spectral_layer_is_its_equation(seed):
    torch.manual_seed(seed)
    g, layer = random_graph(seed, 12), zoo.SpectralLayer(4, zoo.FourierKANFilter(1, 1, low_pass=True))
    feat, scale = torch.randn(g.num_nodes(), 4), symmetric(g).sum(1).clamp(min=1).rsqrt()
    values, vectors = torch.linalg.eigh(torch.eye(len(feat)) - scale[:, None] * symmetric(g) * scale)
    own = F.layer_norm(feat, (4,))
    filtered = vectors @ (layer.filter.response(values)[:, None] * vectors.T) @ own
    mixed = own @ layer.mix.weight[:, :4].T + filtered @ layer.mix.weight[:, 4:].T + layer.mix.bias
    torch.testing.assert_close(layer(g, feat), feat + F.gelu(mixed), atol=1e-4, rtol=1e-4)


def test_a_low_pass_start_is_near_the_mean_of_the_neighbours():
    values = torch.linspace(0, 2, 21)
    response = zoo.FourierKANFilter(low_pass=True).response(values)
    assert (response - (1 - values)).abs().max() < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_degrees_count_neighbours_however_the_edges_are_listed(seed):
    g, encoder = random_graph(seed, 12), zoo.DegreeEncoder(zoo.FeatureEncoder(0, 1), 1).requires_grad_(False)
    encoder.encoder.weight.zero_()
    encoder.degree.weight.fill_(1)
    expected = symmetric(g).sum(1, keepdim=True).clamp(min=1).log() - 2
    for listed in g, dgl.add_reverse_edges(g):
        torch.testing.assert_close(encoder(listed), 3 * expected)


def test_a_wide_head_pools_after_its_first_map():
    g, feat = dgl.batch([dgl.rand_graph(n, 3) for n in (2, 5, 3)]), torch.randn(10, 4)
    head = zoo.WideHead(4, 2, "graph", pooling="sum", hidden=6, norm="layer")
    wide = (feat @ head.widen.weight.T + head.widen.bias).relu()
    pooled = torch.stack([own.sum(0) for own in wide.split([2, 5, 3])])
    torch.testing.assert_close(head(g, feat), head.network(F.layer_norm(pooled, (6,))))
    assert zoo.WideHead(4, 2, "node", norm=None)(g, feat).shape == (10, 2)


def test_offsets_are_the_senders_place_minus_the_receivers():
    g = dgl.graph(([0, 1], [1, 2]))
    g.ndata["feat"] = torch.tensor([[0.0, 1], [2, 4], [7, 3]])
    pairs = zoo.RRWPTransform(steps=1)(g)
    encoder = zoo.RRWPPairEncoder(0, steps=1, dim=3, offsets=[1, 10]).requires_grad_(False)
    encoder.walks.weight.copy_(torch.eye(3))
    encoder.features.weight.zero_()
    places, (src, dst) = g.ndata["feat"].numpy(), pairs.edges()
    np.testing.assert_allclose(encoder(pairs).dense()[:, 1:], (places[src] - places[dst]) * [1, 10])
