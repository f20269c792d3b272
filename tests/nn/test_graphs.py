"""The graph that a block sees: ordinary DGL graphs, and the input's edges after a pair transform."""

import dgl
import pytest
import torch
from torch import nn

import zoo
from tests.graph_cases import random_graph
from tests.nn.test_slots import RECIPES, build, run
from zoo.graph import as_batch

PRUNER = "{_block_: SpectralMetricTransform, k: 2, keep: 0.05}"


def everything():
    """A function of a graph of 12 nodes that goes through each kind of block."""
    torch.manual_seed(0)
    gps = zoo.GPSLayer(4, zoo.GatedGCN(4), zoo.SelfAttention(4, 2))
    grok = zoo.GrokFormerLayer(4, filter=zoo.FourierKANFilter(), attention=zoo.LinearAttention(4))
    attention, head, conv = zoo.GRITAttention(4, 2), zoo.MLPHead(4, 2, "graph"), zoo.DGLLayer(dgl.nn.GraphConv(4, 4))

    def outputs(g):
        x, e = torch.arange(48.0).view(12, 4).sin(), torch.arange(4.0 * g.num_edges()).view(-1, 4).cos()
        encoded = zoo.RRWPTransform(3)(g).ndata["rrwp"], zoo.RandomWalkTransform(3)(g).ndata["rwse"]
        return gps(g, x, e), grok(g, x), attention(g, x, e), head(g, x), conv(g, x), encoded

    return outputs


def three_graphs():
    return dgl.batch([random_graph(seed, nodes=4) for seed in range(3)])


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_any_sparse_format(form):
    g, outputs = random_graph(0, nodes=12), everything()
    torch.testing.assert_close(outputs(g.formats(form)), outputs(g))


def test_named_types_work_and_keep_their_names():
    g, outputs = random_graph(0, nodes=12), everything()
    named = dgl.heterograph({("atom", "bond", "atom"): g.edges()}, {"atom": 12})
    torch.testing.assert_close(outputs(named), outputs(g))
    for transform in zoo.RRWPTransform(2), zoo.PageRankTransform(0.5), zoo.LaplacianTransform(2):
        assert transform(named).canonical_etypes == [("atom", "bond", "atom")]


def test_a_batch_may_be_grouped_anew_after_a_call():
    g, fresh, outputs = three_graphs(), three_graphs(), everything()
    outputs(g)
    for each in g, fresh:
        each.set_batch_num_nodes(torch.tensor([8, 4]))
    torch.testing.assert_close(outputs(g), outputs(fresh), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["gps", "gine", "grok"])
@pytest.mark.parametrize("as_tensors", [False, True])
def test_a_pair_transform_does_not_change_a_model_on_the_edges(name, as_tensors):
    model, g = build(name, *["model.layers.attention.enhancer=null"] * (name == "gps"))
    pairs = zoo.SpectralMetricTransform(2, 0.05)(as_batch(g) if as_tensors else g)
    assert pairs.edata["is_edge"].sum() < g.num_edges() / 2
    torch.testing.assert_close(run(model, pairs), run(model, g))


@pytest.mark.parametrize("block", [zoo.GatedGCN(4), zoo.GINE(4), zoo.GPSLayer(4, zoo.GatedGCN(4))], ids=type)
def test_a_local_model_takes_a_row_for_each_edge_or_for_each_pair(block):
    graphs = [dgl.to_simple(random_graph(seed, nodes=7), return_counts=None) for seed in range(2)]
    for each in graphs:
        each.edata["e"] = torch.randn(each.num_edges(), 4)
    g, pairs, x = dgl.batch(graphs), dgl.batch([zoo.RRWPTransform(2)(each) for each in graphs]), torch.randn(14, 4)
    node_out, g.edata["out"] = block(g, x, g.edata["e"])
    torch.testing.assert_close(block(zoo.RRWPTransform(2)(g), x, g.edata["e"]), (node_out, g.edata["out"]))
    torch.testing.assert_close(block(pairs, x, pairs.edata["e"]), (node_out, zoo.RRWPTransform(2)(g).edata["out"]))


def test_edges_that_are_gone_for_good_are_an_error():
    pairs = dgl.batch([zoo.SpectralMetricTransform(2, 0.05)(random_graph(seed, nodes=9)) for seed in range(2)])
    with pytest.raises(ValueError, match="keep_edges=True"):
        zoo.FourierKANFilter()(pairs, torch.ones(18, 2))


def test_a_model_leaves_its_layers_as_they_were():
    model, g = build("sga")
    layer, x, e = model.layers[-1], torch.randn(g.num_nodes(), 12), torch.randn(g.num_edges(), 12)
    run(model, g).sum().backward()
    assert all(weight.requires_grad and weight.grad is not None for weight in layer.parameters())
    assert not layer(g, x, e)[1].allclose(e)


@pytest.mark.parametrize("name", RECIPES)
def test_torch_compile_gives_the_eager_result(name):
    class Holder(nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, g):
            features = [part for part in self.model.encode(g) if part is not None]
            out = self.model.layers[0](g, *features)
            return self.model.head(g, out[0] if isinstance(out, tuple) else out).tanh() + self.model(g)

    model, g = build(name)
    holder, results = Holder(model.eval()), []
    torch.compiler.reset()
    for each in holder, torch.compile(holder, backend="aot_eager"):
        out = each(as_batch(g))
        results.append((out, torch.autograd.grad(out.sum(), list(holder.parameters()))))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def weighted(seed=0):
    g = random_graph(seed, nodes=9)
    g = dgl.add_edges(g, *(ends[:2] for ends in g.edges()))
    g.edata["w"] = torch.linspace(0.5, 2, g.num_edges())
    return g


@pytest.mark.parametrize("name", ["w", "new"])
def test_edge_data_that_is_set_after_a_pair_transform_counts_and_gets_its_gradient(name):
    g, x = dgl.to_simple(weighted(), return_counts=None, copy_edata=True), torch.randn(9, 2)
    power, pairs = torch.tensor(2.0, requires_grad=True), zoo.RRWPTransform(2)(g)
    spectral, results = zoo.MonomialFilter(3, eweight_name=name), []
    for each in g, pairs:
        each.edata[name] = (each.edata["w"] + 1) ** power
        out = spectral(each, x)
        results.append((out, torch.autograd.grad(out.square().sum(), power)))
    torch.testing.assert_close(*results)


def test_repeated_edges_keep_their_own_weights_or_are_an_error():
    g, x, spectral = weighted(), torch.randn(9, 2), zoo.MonomialFilter(3, eweight_name="w")
    for transform in zoo.RRWPTransform(2), zoo.SpectralMetricTransform(2, 0.1):
        torch.testing.assert_close(spectral(transform(g), x), spectral(g, x))
    with pytest.raises(ValueError, match="pruned or merged"):
        spectral(dgl.batch([zoo.RRWPTransform(2)(g)]), x)


def test_rows_that_may_be_edges_or_pairs_are_questioned_outside_a_model():
    g = dgl.graph(([1, 1, 0, 0], [0, 1, 1, 0]))
    g.ndata["feat"], pairs = torch.randn(2, 3), zoo.RRWPTransform(2)
    with pytest.raises(ValueError, match="as many pairs as input edges"):
        zoo.GatedGCN(4)(pairs(g), torch.ones(2, 4), torch.ones(4, 4))
    layers = [zoo.GPSLayer(4, zoo.GatedGCN(4)), zoo.GRITLayer(zoo.GRITAttention(4, 2))]
    model = zoo.GraphTransformer(
        zoo.FeatureEncoder(3, 4), zoo.RRWPPairEncoder(0, 2, 4), layers, zoo.MLPHead(4, 1, "node")
    )
    assert model(pairs(g)).isfinite().all()


def test_a_pruned_edge_keeps_its_features_in_a_local_model():
    g = weighted()
    g.ndata["feat"], g.edata["feat"] = torch.randn(9, 3), torch.randn(g.num_edges(), 2, requires_grad=True)
    parts = zoo.FeatureEncoder(3, 4), zoo.RRWPPairEncoder(2, 2, 4), [zoo.GPSLayer(4, zoo.GINE(4))]
    pairs = zoo.Pipeline([zoo.RRWPTransform(2), zoo.SpectralMetricTransform(2, 0.1)])(g)
    assert zoo.graph.input_graph(as_batch(pairs)).edata["is_edge"].all()
    zoo.GraphTransformer(*parts, zoo.MLPHead(4, 1, "node"))(pairs).square().sum().backward()
    assert g.edata["feat"].grad.any(1).sum() > pairs.edata["is_edge"].sum()


def test_a_batch_may_be_trained_on_after_inference():
    g, head = as_batch(three_graphs()), zoo.MLPHead(4, 1, "graph")
    with torch.inference_mode():
        head(g, torch.ones(12, 4))
    head(g, feat := torch.ones(12, 4, requires_grad=True)).sum().backward()
    assert feat.grad.any()
