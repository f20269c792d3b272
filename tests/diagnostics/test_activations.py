import dgl
import numpy as np
import pytest
import torch
from torch import nn

import zoo
from zoo.diagnostics import activation_spectra, effective_rank
from zoo.diagnostics.learned import learned_curves


def test_spectra_are_those_of_the_maps_and_outputs_and_the_model_is_left_alone():
    torch.manual_seed(0)
    model, x = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2), torch.randn(3, 5, 8)
    model.layers[1].eval()
    modes, stream = [module.training for module in model.modules()], torch.get_rng_state()
    spectra = activation_spectra(model, x)
    assert [module.training for module in model.modules()] == modes
    assert torch.get_rng_state().equal(stream)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
    first = model.eval().layers[0]
    maps, rows = first.self_attn(x, x, x, average_attn_weights=False)[1].detach(), first(x).detach().flatten(0, 1)
    expected = torch.linalg.svdvals(maps.flatten(0, 1)), torch.linalg.svdvals(rows - rows.mean(0))[None]
    np.testing.assert_allclose(spectra.attention["layers.0.self_attn"], expected[0], atol=1e-5)
    np.testing.assert_allclose(spectra.outputs["layers.0"], expected[1], atol=1e-5)


def test_pair_attention_gives_a_map_for_each_branch_graph_and_head():
    g = zoo.SpectralMetricTransform(k=3, keep=0.5)(dgl.batch([dgl.rand_graph(4, 8), dgl.rand_graph(6, 14)]))
    layer = zoo.SGALayer(*(zoo.GRITAttention(8, 2, enhancer=zoo.SGAEnhancer(name, 2)) for name in ("low", "high")))
    inputs = g, torch.randn(10, 8), torch.randn(g.num_edges(), 8)
    spectra, whole = activation_spectra(layer, *inputs).attention, torch.zeros(10, 10, 2)
    assert {name: rows.shape for name, rows in spectra.items()} == {"low": (4, 6), "high": (4, 6)}
    whole[g.edges()[::-1]] = layer.high.attention_weights(*inputs).detach()
    np.testing.assert_allclose(spectra["high"][3], torch.linalg.svdvals(whole[4:, 4:, 1]), atol=1e-5)
    assert not spectra["high"][:2, 4:].any()


def test_a_block_of_your_own_is_asked_for_its_maps_and_its_curve():
    class Uniform(nn.Module):
        def forward(self, g, feat):
            return feat

        def attention_maps(self, g, feat):
            return [torch.full((2, 4, 4), 0.25)]

        def learned_curve(self):
            return zoo.Curve("mine", torch.zeros(3), torch.ones(3, 1))

    layer = zoo.GPSLayer(4, attention=Uniform())
    spectra = activation_spectra(layer, dgl.rand_graph(4, 4), torch.randn(4, 4))
    np.testing.assert_allclose(spectra.attention["attention"], [[1, 0, 0, 0]] * 2, atol=1e-6)
    assert [curve[:2] for curve in learned_curves(layer)] == [("mine", "attention")]


def test_outputs_that_are_not_finite_give_no_number():
    spectra = activation_spectra(nn.Sequential(nn.Identity()), torch.full((4, 3), torch.inf))
    assert np.isnan(effective_rank(spectra.outputs["0"]))


def test_effective_rank_of_uniform_attention_and_of_nothing():
    assert effective_rank(np.array([[1.0, 0, 0]])) == pytest.approx(1)
    assert effective_rank(np.zeros((1, 3))) == 0
