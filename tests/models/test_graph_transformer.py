import dgl
import pytest
import torch

from tests.graph_cases import awkward_graphs, random_graph, renumbered
from zoo import RRWPTransform, SpectralMetricTransform
from zoo.assembly import build_model
from zoo.config.recipe import load_recipe
from zoo.data.dataset import DataInfo
from zoo.graph import as_batch


def small_model(recipe="sga_mnist", *overrides):
    torch.manual_seed(0)
    recipe = load_recipe(recipe, ["vars.dim=12", "vars.heads=2", "vars.layers=3", "vars.walk_steps=5", *overrides])
    model, pipeline = build_model(recipe, DataInfo("random", 3, [4], 2, "graph", "l1", "mae"))
    return model, lambda *graphs: model(pipeline(as_batch(dgl.batch(graphs))))


def with_features(g):
    g.ndata["feat"], g.edata["feat"] = torch.randn(g.num_nodes(), 3), torch.randint(4, (g.num_edges(), 1))
    return g


@pytest.mark.parametrize("recipe", ["sga_mnist", "grit_mnist"])
def test_a_prediction_depends_on_the_graph_alone(recipe):
    model, predict = small_model(recipe)
    graphs = [with_features(g) for g in (*awkward_graphs().values(), *map(random_graph, range(8)))]
    predict(*graphs)  # moves the running statistics
    model.eval()
    together = predict(*graphs)
    assert together.std(0).min() > 1e-3
    alone = torch.cat([predict(renumbered(g, seed)[0]) for seed, g in enumerate(graphs)])
    torch.testing.assert_close(alone, together, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("keep", [0.05, 0.3, 1])
def test_awkward_graphs_give_finite_outputs_and_gradients(keep):
    model, predict = small_model("sga_mnist", f"vars.keep={keep}")
    for name, g in awkward_graphs().items():
        outputs = predict(with_features(g))
        grads = torch.autograd.grad(outputs.square().sum(), [p for p in model.parameters() if p.requires_grad])
        assert all(tensor.isfinite().all() for tensor in (outputs, *grads, *model.buffers())), name


def test_every_parameter_that_matters_gets_a_gradient():
    model, predict = small_model()
    predict(*(with_features(random_graph(seed)) for seed in range(4))).square().sum().backward()
    without = {name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()}
    assert without == {f"layers.2.pair_{part}.{kind}" for part in ("out", "norm") for kind in ("weight", "bias")}
    assert all(layer.low.enhancer.scaler.grad.all() and layer.high.enhancer.scaler.grad.all() for layer in model.layers)


def test_folding_the_encoder_and_norms_into_the_next_layer_changes_nothing():
    model, _ = small_model("sga_mnist", "vars.attention_dropout=0")
    transform = dgl.transforms.Compose([RRWPTransform(5), SpectralMetricTransform(4, 0.3)])
    g = transform(dgl.batch([with_features(random_graph(seed)) for seed in range(3)]))
    x, e = model.node_encoder(g), model.edge_encoder(g).dense()
    for layer in model.layers:
        x, e = layer(g, x, e)
    outputs, weights = (model(g), model.head(g, x)), list(model.parameters())
    grads = [torch.autograd.grad(out.sum(), weights, allow_unused=True, materialize_grads=True) for out in outputs]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*grads, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("fused", ["true", "false"])
def test_recomputing_layers_gives_the_same_gradients_and_statistics(fused):
    states = []
    for recompute in ("false", "true"):
        model, predict = small_model(
            "sga_mnist", f"model.recompute={recompute}", "vars.dropout=0.1", f"model.fused={fused}"
        )
        predict(*(with_features(random_graph(seed)) for seed in range(3))).square().sum().backward()
        states.append(([p.grad for p in model.parameters() if p.requires_grad], list(model.buffers())))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_a_layer_that_knows_no_pair_state_gets_a_tensor():
    class Plain(torch.nn.Module):
        def forward(self, g, node_feat, edge_feat):
            return node_feat, edge_feat * 1

    model, predict = small_model()
    g = with_features(random_graph(0))
    model.eval()
    expected = predict(g)
    model.layers.insert(1, Plain())
    torch.testing.assert_close(predict(g), expected)
