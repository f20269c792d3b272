"""Modules written for a DGLGraph, in every slot, on the tensors that the Trainer passes."""

import dgl
import pytest
import torch
from torch import nn

import zoo
from tests.graph_cases import graph, random_graph
from tests.nn.test_slots import build, run
from zoo.graph import as_batch


class Encoder(nn.Linear):
    def forward(self, g):
        return super().forward(dgl.ops.copy_e_sum(g, g.edata["feat"]))


class Enhancer(nn.Linear):
    def forward(self, g, scores):
        return dgl.ops.e_add_u(g, scores, super().forward(g.ndata["feat"])) * g.edata["is_edge"].unsqueeze(1)


class Readout(nn.Linear):
    def forward(self, g, feat):
        g.ndata["h"] = feat
        return super().forward(dgl.max_nodes(g, "h"))


SLOTS = [
    ("sga", "node_encoder", lambda: Encoder(2, 12)),
    ("sga", "layers.0.low.enhancer", lambda: Enhancer(3, 2)),
    ("sga", "layers.0.high", lambda: dgl.nn.EGATConv(12, 12, 6, 6, 2)),
    ("sga", "layers.0", lambda: dgl.nn.GatedGCNConv(12, 12, 12)),
    ("sga", "layers.1", lambda: dgl.nn.GraphConv(12, 12)),
    ("sga", "head", lambda: Readout(12, 2)),
    ("gps", "layers.0.local", lambda: dgl.nn.GraphConv(12, 12)),
    ("gps", "layers.0.local", lambda: dgl.nn.GINEConv(nn.Linear(12, 12))),
    ("gps", "layers.0.attention", lambda: dgl.nn.GATConv(12, 6, 2)),
    ("gps", "layers.0.attention.enhancer", lambda: Enhancer(3, 2)),
    ("grok", "layers.0.filter", lambda: dgl.nn.SGConv(8, 8, k=2)),
    ("grok", "layers.0.attention", lambda: dgl.nn.DotGatConv(8, 4, 2)),
]


@pytest.mark.parametrize(("name", "path", "module"), SLOTS, ids=[f"{name}:{path}" for name, path, _ in SLOTS])
def test_it_changes_the_output_and_gets_its_gradient(name, path, module):
    (model, g), (parent, _, slot), module = build(name), path.rpartition("."), module()
    stock, g = run(model, g), as_batch(g)
    setattr(model.get_submodule(parent), slot, zoo.DGLLayer(module))
    out = run(model, g)
    out.square().sum().backward()
    assert out.shape == stock.shape and not out.allclose(stock)
    assert any(weight.grad is not None and weight.grad.any() for weight in module.parameters())
    assert "h" not in g.ndata


def test_an_enhancer_gets_the_pairs_even_if_they_are_as_many_as_the_nodes():
    g = zoo.RRWPTransform(2)(graph([], 1))
    g.ndata["feat"] = torch.ones(1, 3)
    attention = zoo.GRITAttention(4, 2, enhancer=zoo.DGLLayer(Enhancer(3, 2)))
    assert attention.attention_weights(g, torch.ones(1, 4), torch.ones(1, 4)).tolist() == [[1, 1]]


def test_a_local_model_gets_the_input_edges_and_may_have_a_residual():
    g, x = random_graph(0, nodes=9), torch.randn(9, 4)
    pairs, conv = zoo.SpectralMetricTransform(3, 0.1)(g), dgl.nn.GINConv(nn.Linear(4, 4))
    node_out, edge_out = zoo.DGLLayer(conv, undirected=False, residual=True)(pairs, x, pairs.edata["low"])
    torch.testing.assert_close((node_out, edge_out), (x + conv(g, x), pairs.edata["low"]))


class Counter(nn.Module):
    def forward(self, g, feat, edge_feat=None):
        self.edges = g.num_edges()
        return feat


@pytest.mark.parametrize(
    ("name", "path", "options", "gets_pairs"),
    [
        ("sga", "layers.0", {"edge_feat": True}, False),
        ("sga", "layers.0", {"pairs": True}, True),
        ("sga", "layers.0.high", {"edge_feat": True}, True),
        ("gps", "layers.0.attention", {}, True),
        ("gps", "layers.0.local", {"edge_feat": True}, False),
    ],
)
def test_the_slot_decides_between_edges_and_pairs(name, path, options, gets_pairs):
    (model, g), (parent, _, slot), counter = build(name), path.rpartition("."), Counter()
    g = as_batch(g if name == "sga" else zoo.RRWPTransform(2)(g))
    setattr(model.get_submodule(parent), slot, zoo.DGLLayer(counter, **options))
    run(model, g)
    assert g.num_edges != g.origin.num_edges
    assert counter.edges == (g if gets_pairs else g.origin).num_edges
