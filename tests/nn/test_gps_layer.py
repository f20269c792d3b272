import copy
from dataclasses import replace
from pathlib import Path

import dgl
import numpy as np
import pytest
import torch
from torch import nn

import zoo
from zoo import GINE, GatedGCN, GPSLayer, SelfAttention
from zoo.graph import as_batch
from zoo.graph.batch import Padding
from zoo.nn.layers.trial import Table

GOLDEN = {k: torch.from_numpy(v) for k, v in np.load(Path(__file__).parents[1] / "golden" / "gps_layer.npz").items()}
LINEARS = {
    "local.receiver": ["gate_receiver"],
    "local.sender": ["gate_sender"],
    "local.edge": ["gate_edge"],
    "local.own": ["self"],
    "local.message": ["message"],
    "attention.qkv": ["query", "key", "value"],
    "attention.out": ["attn_out"],
    "ffn.0": ["ffn1"],
    "ffn.2": ["ffn2"],
}
NORMS = {
    "local.node_norm": "gcn_node",
    "local.edge_norm": "gcn_edge",
    "local_norm": "local",
    "attention_norm": "attn",
    "out_norm": "out",
}


def golden_weights(prefix=""):
    weights = {}
    for kind, letter, word in ("weight", "W", "gamma"), ("bias", "b", "beta"):
        for ours, parts in LINEARS.items():
            weights[f"{ours}.{kind}"] = torch.cat([GOLDEN[f"{prefix}{letter}_{part}"] for part in parts])
        weights |= {f"{ours}.{kind}": GOLDEN[f"{prefix}bn_{name}_{word}"] for ours, name in NORMS.items()}
    return weights


def gps_layer(dim, heads, local=GatedGCN, dropout=0.0):
    return GPSLayer(dim, local(dim, dropout=dropout), SelfAttention(dim, heads, dropout=dropout), dropout=dropout)


def random_batch(*sizes):
    """Graphs with loops, repeated edges and lone nodes, whose edges are shuffled through the whole batch."""
    edges = [torch.randint(max(n, 1), (2, 4 * n)) for n in sizes]
    g = as_batch(dgl.batch([dgl.graph(tuple(pairs), num_nodes=n) for pairs, n in zip(edges, sizes, strict=True)]))
    order = torch.randperm(g.num_edges)
    return replace(g, src=g.src[order], dst=g.dst[order], derived={})


def outputs_and_gradients(layer, g, inputs, upstream, **options):
    dtype = next(layer.parameters()).dtype
    inputs = [feat.to(dtype).requires_grad_() for feat in inputs]
    outputs = layer(g, *inputs, **options)
    loss = sum((out[: len(coef)] * coef).sum() for out, coef in zip(outputs, upstream, strict=False))
    names, weights = zip(*((name, w) for name, w in layer.named_parameters() if w.requires_grad), strict=True)
    grads = torch.autograd.grad(loss, [*inputs, *weights], allow_unused=True)
    results = zip(["node_out", "edge_out", "node_in", "edge_in", *names], [*outputs, *grads], strict=True)
    return {name: value.detach().double() for name, value in results if value is not None}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-4)])
def test_layer_matches_the_official_program(dtype, tolerance):
    g = dgl.graph((GOLDEN["src"], GOLDEN["dst"]), num_nodes=int(GOLDEN["num_nodes"].sum()))
    g.set_batch_num_nodes(GOLDEN["num_nodes"])
    layer = gps_layer(GOLDEN["node_in"].shape[1], int(GOLDEN["num_heads"])).to(dtype)
    layer.load_state_dict(layer.state_dict() | golden_weights())
    inputs, upstream = ([GOLDEN[f.format(kind)] for kind in ("node", "edge")] for f in ("{}_in", "loss_{}_coef"))
    expected = {name: GOLDEN[name] for name in ("node_out", "edge_out")} | golden_weights("grad_")
    expected |= {name: GOLDEN[f"grad_{name}"] for name in ("node_in", "edge_in")}
    found = outputs_and_gradients(layer, g, [feat.clone() for feat in inputs], upstream)
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("dim", "heads"), [(3, 3), (52, 4), (48, 8), (40, 1)])
@pytest.mark.parametrize("mode", ["train", "eval", "last", "edges unused"])
def test_kernels_match_the_float64_reference(dim, heads, mode):
    torch.manual_seed(0)
    g, layer = random_batch(1, 33, 0, 2, 70), gps_layer(dim, heads).train(mode != "eval")
    exact = copy.deepcopy(layer).double()
    inputs, upstream = ([torch.randn(rows, dim) for rows in (g.num_nodes, g.num_edges)] for _ in range(2))
    upstream = upstream[:1] if mode == "edges unused" else upstream
    expected, found = (
        outputs_and_gradients(module, g, inputs, upstream, update_edges=mode != "last") for module in (exact, layer)
    )
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=5e-4)
    torch.testing.assert_close(layer.state_dict(), exact.float().state_dict())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("spread", [1.0, 30.0], ids=["mild", "exp-would-overflow"])
def test_attention_is_pytorchs_on_each_graph(dtype, spread):
    torch.manual_seed(0)
    g, ours, theirs = random_batch(5, 1, 40), SelfAttention(12, 2).to(dtype), nn.MultiheadAttention(12, 2).to(dtype)
    theirs.load_state_dict(dict(zip(theirs.state_dict(), ours.state_dict().values(), strict=True)))
    feat = spread * torch.randn(g.num_nodes, 12, dtype=dtype)
    outputs, maps = zip(*(theirs(x, x, x, average_attn_weights=False) for x in feat.split([5, 1, 40])), strict=True)
    torch.testing.assert_close(ours(g, feat), torch.cat(outputs), rtol=1e-4, atol=1e-4 * spread)
    torch.testing.assert_close(ours.attention_maps(g, feat), list(maps), rtol=1e-3, atol=1e-4)


def test_gine_is_dgls_with_a_residual():
    g, ours = dgl.rand_graph(9, 20), GINE(6)
    node_feat, edge_feat = torch.randn(9, 6), torch.randn(20, 6)
    expected = node_feat + dgl.nn.GINEConv(ours.mlp)(g, node_feat, edge_feat)
    torch.testing.assert_close(ours(g, node_feat, edge_feat), (expected, edge_feat))


@pytest.mark.parametrize("local", [GatedGCN, GINE])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_padding_changes_nothing(local, dtype):
    torch.manual_seed(0)
    g, layer = random_batch(4, 6), gps_layer(8, 2, local).to(dtype)
    filler = torch.full((5,), 12)
    masks = (torch.arange(rows + extra) < rows for rows, extra in ((2, 2), (10, 9), (g.num_edges, 5)))
    src, dst, sizes = torch.cat([g.src, filler]), torch.cat([g.dst, filler]), torch.tensor([4, 6, 0, 9])
    padded = replace(g, src=src, dst=dst, sizes=sizes, num_nodes=19, padding=Padding(*masks), derived={})
    node_feat, edge_feat = torch.randn(19, 8, dtype=dtype), torch.randn(len(src), 8, dtype=dtype)
    node_out, edge_out = layer(padded, node_feat, edge_feat)
    expected = layer(g, node_feat[:10], edge_feat[:-5])
    torch.testing.assert_close((node_out[:10], edge_out[:-5]), expected, rtol=1e-4, atol=1e-4)
    assert node_out.isfinite().all()


def tiny_model(recompute=False):
    torch.manual_seed(0)
    encoders = zoo.LaplacianEncoder(0, 16, 4), zoo.FeatureEncoder(0, 16, on="edges")
    layers = [gps_layer(16, 2, dropout=0.2) for _ in range(2)]
    return zoo.GraphTransformer(*encoders, layers, zoo.MLPHead(16, 3, "graph"), recompute=recompute)


@pytest.mark.parametrize("sizes", [(1, 2, 12), (1,)])
@pytest.mark.parametrize("bf16", [False, True])
def test_graphs_with_fewer_nodes_than_eigenvectors_train(sizes, bf16):
    g = zoo.LaplacianTransform(k=8)(dgl.batch([dgl.rand_graph(n, 2 * n - 2) for n in sizes]))
    model = tiny_model()
    with torch.autocast("cpu", enabled=bf16):
        loss = model(g).float().square().sum()
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)


def test_recomputing_layers_repeats_their_dropout():
    g = zoo.LaplacianTransform(k=3)(dgl.rand_graph(20, 60))
    grads = []
    for recompute in (False, True):
        model = tiny_model(recompute)
        model(g).square().sum().backward()
        grads.append([weight.grad for weight in model.parameters()])
    torch.testing.assert_close(*grads)


def test_eigenvectors_that_a_graph_lacks_add_nothing():
    g, encoder = dgl.rand_graph(3, 4), zoo.LaplacianEncoder(0, 8, 4).eval()
    torch.testing.assert_close(*(encoder(zoo.LaplacianTransform(k)(g)) for k in (2, 8)))


@pytest.mark.parametrize("local", [GatedGCN, GINE])
def test_features_that_do_not_fit_are_named(local):
    g, layer = dgl.rand_graph(4, 6), gps_layer(8, 2, local)
    with pytest.raises(ValueError, match=r"edge_feat must have shape \(6, 8\).*\(5, 8\)"):
        layer(g, torch.ones(4, 8), torch.ones(5, 8))
    with pytest.raises(ValueError, match="node_feat is on meta, but the weights are on cpu"):
        layer(g, torch.ones(4, 8, device="meta"), torch.ones(6, 8))
    with pytest.raises(TypeError, match=r"float64, but the weights are torch\.float32"):
        layer(g, torch.ones(4, 8).double(), torch.ones(6, 8))


@pytest.mark.parametrize("extreme", [False, True], ids=["mild", "biases of 100, scales up to 50"])
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_enhanced_attention_agrees_fused_open_and_written_out(extreme, dropout):
    torch.manual_seed(0)
    g = zoo.RRWPTransform(1)(random_batch(40, 1, 7))
    table, feat = Table(g.num_edges, 3), torch.randn(48, 15)
    table.keep[g.dst == 2] = False
    if extreme:
        table.scale.data.uniform_(-50, 50), table.bias.data.sign_().mul_(100)
    attention, results = SelfAttention(15, 3, dropout=dropout, enhancer=table), []
    for block in attention, copy.deepcopy(attention).double():
        torch.manual_seed(0)
        out = block(g, feat.to(block.qkv.weight.dtype))
        results.append([out, *torch.autograd.grad(out.sin().sum(), list(block.parameters()))])
    for found, expected in zip(*results, strict=True):
        assert (found - expected).norm() <= 1e-4 * expected.norm()
    query, key, value = attention.qkv(feat).view(48, 3, 3, 5).unbind(1)
    scores = ((query[g.dst] * key[g.src]).sum(2) / 5**0.5 * table.scale + table.bias)[table.keep]
    weights = torch.full((48, 48, 3), -torch.inf).index_put((g.dst[table.keep], g.src[table.keep]), scores).softmax(1)
    written_out = attention.out(torch.einsum("ijh,jhc->ihc", weights.nan_to_num(), value).flatten(1))
    torch.testing.assert_close(attention.eval()(g, feat), written_out, rtol=1e-3, atol=1e-3)


def test_an_enhancer_on_a_plain_graph_gets_all_pairs_with_the_edge_data():
    g, feat, attention = dgl.rand_graph(6, 9), torch.randn(6, 4), SelfAttention(4, 2)
    g.edata["w"], plain = torch.ones(9), attention(g, feat)
    attention.enhancer = zoo.BiasEnhancer(1, 2, key="w")
    torch.testing.assert_close(attention(g, feat), attention(zoo.RRWPTransform(1)(g), feat))
    assert not attention(g, feat).allclose(plain)
    nn.init.zeros_(attention.enhancer.linear.weight)
    torch.testing.assert_close(attention(g, feat), plain)


def test_either_half_may_be_left_out():
    g, x, e, local, attention = dgl.rand_graph(6, 9), torch.randn(6, 4), torch.randn(9, 4), GINE(4), SelfAttention(4, 2)
    for halves, mixed in ((local, None), local(g, x, e)[0]), ((None, attention), x + attention(g, x)):
        layer = GPSLayer(4, *halves, norm="layer")
        mixed = nn.functional.layer_norm(mixed, [4])
        torch.testing.assert_close(layer(g, x, e), (nn.functional.layer_norm(mixed + layer.ffn(mixed), [4]), e))
    model = zoo.GraphTransformer(zoo.FeatureEncoder(0, 4), None, [layer, layer], zoo.MLPHead(4, 2, "node"))
    assert model(g).shape == (6, 2)


def test_max_pooling_is_dgls():
    g, head = dgl.batch([dgl.rand_graph(n, n) for n in (3, 1, 5)]), zoo.Head(nn.Identity(), "graph", "max")
    g.ndata["h"] = feat = torch.randn(9, 4).sub(3).requires_grad_()
    torch.testing.assert_close(
        *((out, torch.autograd.grad(out.sum(), feat)) for out in (head(g, feat), dgl.max_nodes(g, "h")))
    )
