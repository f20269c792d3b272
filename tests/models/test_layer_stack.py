from pathlib import Path

import dgl
import numpy as np
import pytest
import torch
from torch import nn

from tests.data import small_files
from zoo import DGLLayer, FourierKANFilter, GrokFormerLayer, LayerStack, LinearAttention, MLPHead, SparseFeatureEncoder
from zoo.runs import train

GOLDEN = {
    name: torch.tensor(array) for name, array in np.load(Path(__file__).parents[1] / "golden/grokformer.npz").items()
}


def official_model(route):
    gold = GOLDEN
    (hidden, features), classes = gold["W_enc1"].shape, len(gold["b_enc2"])
    attention = LinearAttention(classes, heads=int(gold["num_heads"]), average=False)
    layer = GrokFormerLayer(
        classes, filter=FourierKANFilter(*gold["filter_sin"].shape, route=route), attention=attention
    )
    encoder = SparseFeatureEncoder(features, classes, hidden=hidden, normalize=True)
    model = LayerStack([layer], encoder=encoder, passes=int(gold["num_layers"])).double().eval()
    linears = {"enc2": encoder.rest[0], "attn_out": attention.out, "ffn1": layer.ffn[1], "ffn2": layer.ffn[3]}
    for name, linear in (linears | {name: getattr(attention, name) for name in ("query", "key", "value")}).items():
        linear.load_state_dict({"weight": gold[f"W_{name}"], "bias": gold[f"b_{name}"]})
    for name, norm in {"attn": layer.attention_norm, "ffn": layer.ffn[0]}.items():
        norm.load_state_dict({"weight": gold[f"ln_{name}_gamma"], "bias": gold[f"ln_{name}_beta"]})
    encoder.weight.data, encoder.bias.data = gold["W_enc1"].T.clone(), gold["b_enc1"].clone()
    cos = torch.column_stack([gold["filter_const"], gold["filter_cos"]])
    layer.filter.load_state_dict({"cos": cos} | {name: gold[f"filter_{name}"] for name in ("sin", "bias", "alpha")})
    return model


@pytest.mark.parametrize("route", ["chebyshev", "eigenbasis"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_the_blocks_compute_what_the_official_program_does(route, dtype, tolerance):
    model, signal = official_model(route).to(dtype), GOLDEN["signal"].to(dtype)
    g = dgl.graph((GOLDEN["src"], GOLDEN["dst"]), num_nodes=int(GOLDEN["num_nodes"]))
    g.ndata["feat"] = GOLDEN["features_raw"].to(dtype)
    layer = model.layers[0]
    ours = {
        "grid_response": layer.filter.response(GOLDEN["grid"]),
        "signal": model.encoder(g),
        "filtered_signal": layer.filter(g, signal),
        "attention_out": layer.attention(g, layer.attention_norm(signal)),
        "logits": model(g),
    }
    for name, values in ours.items():
        assert (values - GOLDEN[name]).norm() < tolerance * GOLDEN[name].norm(), name
    assert sum(weight.numel() for weight in model.parameters()) == 10 * 10 + 11 * 4 + 3 * 11 + 10 * 16 + 13 * 4


def test_attention_is_the_product_of_queries_keys_and_values_within_each_graph():
    torch.manual_seed(0)
    attention, feat = LinearAttention(5, heads=2).double(), torch.randn(12, 5, dtype=torch.float64, requires_grad=True)
    g = dgl.batch([dgl.graph(([], []), num_nodes=nodes) for nodes in (3, 1, 8)])
    plain = [attention.query(x) @ attention.key(x).T @ attention.value(x) / len(x) for x in feat.split([3, 1, 8])]
    out, expected, upstream = attention(g, feat), attention.out(torch.cat(plain)), torch.randn_like(feat)
    torch.testing.assert_close(out, expected)
    inputs = [feat, *attention.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(result, inputs, upstream) for result in (out, expected)))


def test_the_norm_of_many_narrow_rows_is_layer_norm():
    norm, feat = GrokFormerLayer(3).ffn[0], torch.randn(3000, 3, dtype=torch.float64)
    nn.init.normal_(norm.double().weight), nn.init.normal_(norm.bias)
    torch.testing.assert_close(norm(feat), nn.functional.layer_norm(feat, [3], norm.weight, norm.bias))


@pytest.mark.parametrize("autocast", [False, True])
def test_it_learns_graph_labels_and_no_graph_sees_another(autocast):
    torch.manual_seed(0)
    graphs = [dgl.rand_graph(nodes, 2 * nodes) for nodes in (3, 8, 20)]
    for g in graphs:
        g.ndata["feat"] = torch.randn(g.num_nodes(), 8)
    layers = [GrokFormerLayer(8, filter=FourierKANFilter(), attention=LinearAttention(8)) for _ in range(2)]
    model, batch = LayerStack(layers, head=MLPHead(8, 3, "graph")), dgl.batch(graphs)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(30):
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=autocast):
            loss = nn.functional.cross_entropy(model(batch), torch.arange(3))
        loss.backward()
        optimizer.step()
    assert loss < 0.05
    torch.testing.assert_close(model(batch), torch.cat([model(g) for g in graphs]), atol=1e-3, rtol=1e-4)


def test_categories_are_encoded_as_their_one_hot_columns():
    g, encoder = dgl.graph(([0], [1])), SparseFeatureEncoder([5, 3], dim=4)
    g.ndata["feat"] = torch.tensor([[0, 2], [4, 1]])
    torch.testing.assert_close(encoder(g), encoder.weight[[0, 4]] + encoder.weight[[7, 6]])


@pytest.mark.parametrize("recipe", ["grokformer_cora", "grokformer_generated"])
def test_the_recipes_train_on_small_graphs_by_a_change_of_data_alone(recipe, tmp_path):
    small_files.graph_folder(tmp_path / "graphs")
    data = ["data._block_=GraphCSV", f"data.path={tmp_path / 'graphs'}", "data.task=regression"]
    result = train(recipe, [*data, "train.epochs=2", "train.batch_size=4"], out=tmp_path / "run", device="cpu")
    assert result["metric"] == "rmse"
    assert np.isfinite(result["test"])


def test_a_dgl_convolution_gets_the_graph_that_a_gcn_expects():
    g, feat = dgl.graph(([0, 0, 1, 2], [1, 1, 2, 2]), num_nodes=4), torch.randn(4, 3)
    dense = torch.tensor([[1.0, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
    scale, conv = dense.sum(1).rsqrt(), dgl.nn.GraphConv(3, 2)
    torch.testing.assert_close(DGLLayer(conv)(g, feat), scale[:, None] * dense * scale @ feat @ conv.weight)
