from pathlib import Path

import dgl
import numpy as np
import pytest
import torch

from tests.graph_cases import random_graph
from zoo import GRITAttention, GRITLayer, SGAEnhancer, SGALayer, SpectralMetricTransform
from zoo.benchmark import baseline

GOLDEN = Path(__file__).parents[1] / "golden"
LINEARS = {f"attention.{name}": name for name in ("query", "key", "value", "gate", "shift")}
LINEARS |= {"node_outs.0": "node_out", "pair_out": "pair_out", "ffn.0": "ffn1", "ffn.2": "ffn2"}
NORMS = {"attention_norm": "bn_node1", "ffn_norm": "bn_node2", "pair_norm": "bn_pair"}
NAMES = {"attention.score": "w_score", "attention.pair_value": "W_pair_value", "degree_scalers.0.theta": "theta"}
NAMES |= {
    f"{ours}.{a}": f"{b}_{theirs}" for ours, theirs in LINEARS.items() for a, b in [("weight", "W"), ("bias", "b")]
}
NAMES |= {
    f"{ours}.{a}": f"{theirs}_{b}" for ours, theirs in NORMS.items() for a, b in [("weight", "gamma"), ("bias", "beta")]
}


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-4)], ids=["reference", "kernel"]
)
@pytest.mark.parametrize("file", ["grit_layer", "grit_layer_zero_gate"])
def test_grit_matches_the_official_program(file, dtype, tolerance):
    golden = {key: torch.from_numpy(value) for key, value in np.load(GOLDEN / f"{file}.npz").items()}
    for prefix in ("", "grad_"):
        golden[f"{prefix}theta"] = torch.stack([golden[f"{prefix}deg_theta1"], golden[f"{prefix}deg_theta2"]])
    g = dgl.graph((golden["pair_sender"], golden["pair_receiver"]))
    g.ndata["log_degree"] = golden["log_deg"]
    x, e = (golden[name].to(dtype).requires_grad_() for name in ("node_in", "pair_in"))
    layer = GRITLayer(GRITAttention(x.shape[1], int(golden["num_heads"]))).to(dtype)
    for name, weight in layer.named_parameters():
        weight.data.copy_(golden[NAMES[name]])

    found = dict(zip(("node_message", "pair_hidden"), layer.attention(g, x, e), strict=True))
    found["attention"] = layer.attention.attention_weights(g, x, e)
    found["node_out"], found["pair_out"] = layer(g, x, e)
    (
        (found["node_out"] * golden["loss_node_coef"]).sum() + (found["pair_out"] * golden["loss_pair_coef"]).sum()
    ).backward()
    found |= {"grad_node_in": x.grad, "grad_pair_in": e.grad}
    found |= {f"grad_{NAMES[name]}": weight.grad for name, weight in layer.named_parameters()}
    found |= {f"{NORMS[name.split('.')[0]]}_{name.split('.')[1]}": value for name, value in layer.named_buffers()}
    found["node_out_eval"], found["pair_out_eval"] = layer.eval()(g, x, e)
    for name, value in found.items():
        scale = max(1, golden[name].abs().max())
        torch.testing.assert_close(value.double(), golden[name], rtol=0, atol=tolerance * scale, msg=name)


def sga_layer(dim=12, heads=3):
    return SGALayer(*(GRITAttention(dim, heads, enhancer=SGAEnhancer(metric, heads)) for metric in ("low", "high")))


def test_sga_layer_matches_the_plain_implementation():
    torch.manual_seed(0)
    case = baseline.PairCase(baseline.knn_graph, (20, 21), 1, 12, 3, 4, hops=5, keep=0.3)
    nodes, src, dst = edges = case.graph(np.random.default_rng(0), 20)
    batch, plain, layer = baseline.collate([baseline.encode(edges, case)], "cpu"), baseline.PairLayer(case), sga_layer()
    with torch.no_grad():
        for weight in layer.parameters():
            weight += 0.1 * torch.randn_like(weight)
        plain.balance, plain.pair_out, plain.ffn = layer.balance, layer.pair_out, layer.ffn
        for theirs, ours in zip(plain.norms, (layer.attention_norm, layer.ffn_norm, layer.pair_norm), strict=True):
            theirs.weight, theirs.bias = ours.weight, ours.bias
        for b, (theirs, ours) in enumerate(zip(plain.branches, (layer.low, layer.high), strict=True)):
            theirs.query, theirs.key, theirs.value, theirs.out = ours.query, ours.key, ours.value, layer.node_outs[b]
            theirs.score, theirs.scaler, theirs.degree = ours.score, ours.enhancer.scaler, layer.degree_scalers[b].theta
            theirs.pair_value.copy_(ours.pair_value.mT)
            for name, both in theirs.pair.named_parameters():  # theirs alternate by head
                both.copy_(torch.cat([getattr(m, name).view(3, -1) for m in (ours.gate, ours.shift)], 1).view_as(both))
    g = SpectralMetricTransform(5, 0.3)(dgl.graph((src, dst), num_nodes=nodes))
    x, e = torch.randn(nodes, 12), torch.randn(g.num_edges(), 12)
    torch.testing.assert_close(
        layer(g, x, e), plain.eval().requires_grad_(False).apply(training_norms)(x, e, batch), rtol=1e-4, atol=1e-4
    )


def training_norms(module):
    module.training = isinstance(module, torch.nn.BatchNorm1d)


@pytest.mark.parametrize(("prune", "scale"), [(True, True), (True, False), (False, True), (False, False)])
def test_the_enhancer_alone_gives_the_numbers_of_the_kernel(prune, scale):
    torch.manual_seed(0)
    g = SpectralMetricTransform(4, (0.6, 0.2))(random_graph(1, nodes=15))
    enhancer = SGAEnhancer("high", 2, prune=prune, scale=scale)
    attention, plain = GRITAttention(8, 2, enhancer=enhancer), GRITAttention(8, 2)
    torch.nn.init.zeros_(attention.pair_value)
    plain.load_state_dict(attention.state_dict(), strict=False)
    x, e = torch.randn(15, 8), torch.randn(g.num_edges(), 8)
    scores = enhancer(g, (plain(g, x, e)[1].view(-1, 2, 4) * plain.score).sum(2).clamp(-5, 5))
    assert scores.isinf().any() == prune
    weights = dgl.ops.edge_softmax(g, scores).unsqueeze(2)
    expected = dgl.ops.u_mul_e_sum(g, plain.value(x).view(-1, 2, 4), weights).flatten(1)
    torch.testing.assert_close(attention(g, x, e)[0], expected)


@pytest.mark.parametrize("fused", [True, False])
def test_attention_takes_any_edge_order_and_id_type(fused):
    torch.manual_seed(0)
    g, attention = random_graph(2, nodes=30), GRITAttention(13, 1, fused=fused)
    x, e, order = torch.randn(30, 13), torch.randn(g.num_edges(), 13), torch.randperm(g.num_edges())
    shuffled = dgl.graph(tuple(ends[order].int() for ends in g.edges()), num_nodes=30)
    messages, hidden = attention(g, x, e)
    torch.testing.assert_close(attention(shuffled, x, e[order]), (messages, hidden[order]))
    assert (g.in_degrees() == 0).any() and messages.any(1).equal(g.in_degrees() > 0)
    assert not attention(dgl.graph(([], []), num_nodes=30), x, e[:0])[0].any()


def test_layer_passes_gradcheck():
    torch.manual_seed(0)
    g, layer = SpectralMetricTransform(3, 0.5)(random_graph(0, nodes=4)), sga_layer(4, 2).double()
    inputs = [torch.randn(rows, 4, dtype=torch.float64, requires_grad=True) for rows in (4, g.num_edges())]
    assert torch.autograd.gradcheck(lambda x, e: layer(g, x, e), inputs, fast_mode=True)


def test_dropout_follows_the_torch_seed_and_stops_in_evaluation():
    g, attention = random_graph(0, nodes=20), GRITAttention(8, 2, dropout=0.5)
    x, e = torch.randn(20, 8), torch.randn(g.num_edges(), 8)

    def messages(seed):
        torch.manual_seed(seed)
        return attention(g, x, e)[0]

    assert messages(0).equal(messages(0)) and not messages(0).equal(messages(1))
    attention.eval()
    assert messages(0).equal(messages(1))


def test_mistakes_are_python_errors_that_name_both_sides():
    g, attention = dgl.graph(([0, 1], [1, 2])), GRITAttention(8, 2)
    x, e = torch.ones(3, 8), torch.ones(2, 8)
    with pytest.raises(ValueError, match=r"pair_feat must have shape \(2, 8\).*\(3, 8\)"):
        attention(g, x, x)
    with pytest.raises(ValueError, match=r"node_feat is on meta, but the weights are on cpu"):
        attention(g, x.to("meta"), e)
    with pytest.raises(ValueError, match=r"pair_feat is on meta, but the weights are on cpu"):
        attention(g, x, e.to("meta"))
    with pytest.raises(TypeError, match=r"float64, but the weights are torch.float32"):
        attention(g, x, e.double())
    with pytest.raises(ValueError, match="apply SpectralMetricTransform first"):
        sga_layer(8, 2)(g, x, e)
    with pytest.raises(ValueError, match="heads must divide dim"):
        GRITAttention(10, 4)


def test_a_transformed_graph_works_after_saving_and_under_another_default_type(tmp_path):
    g, layer = SpectralMetricTransform(4, 0.3)(random_graph(0, nodes=12)), sga_layer()
    x, e, scores = torch.randn(12, 12), torch.randn(g.num_edges(), 12), torch.randn(g.num_edges(), 3)
    dgl.save_graphs(str(tmp_path / "g.bin"), [g])
    (loaded,), _ = dgl.load_graphs(str(tmp_path / "g.bin"))
    expected = layer(g, x, e), layer.low.enhancer(g, scores)
    torch.set_default_dtype(torch.float64)
    try:
        found = layer(loaded, x, e), layer.low.enhancer(loaded, scores)
        found[0][1].sum().backward()
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(found, expected)
