"""What a user writes is what runs, in every slot and in every part of every block."""

import copy
from functools import partial

import dgl
import pytest
import torch
from torch import nn

import zoo
from tests.graph_cases import random_graph
from zoo.assembly import build_model
from zoo.config.recipe import load_recipe
from zoo.data.dataset import DataInfo
from zoo.nn.pair_state import dense
from zoo.ops.fusion import unfused_blocks

SMALL = ["vars.dim=12", "vars.heads=2", "vars.layers=2", "vars.attention_dropout=0"]
BIAS = "{_block_: BiasEnhancer, features: 2, heads: 2, key: feat}"
HEAD = ["model.head.dim=8", "model.head.outputs=2", "model.head.level=graph", "model.head.hidden=8"]
RECIPES = {
    "sga": ("sga_mnist", [*SMALL, "vars.walk_steps=4", "vars.k=3"]),
    "grit": ("grit_zinc", [*SMALL, "vars.walk_steps=4", "model.layers.norm=layer"]),
    "gps": ("gps_mnist", [*SMALL, "vars.encoding_dim=4", f"model.layers.attention.enhancer={BIAS}"]),
    "gine": ("gps_zinc", [*SMALL, "vars.encoding_dim=4", "vars.walk_steps=4"]),
    "grok": (
        "grokformer_generated",
        ["vars.dim=8", "vars.dropout=0", "vars.feature_dropout=0", "vars.filter_dropout=0"],
    ),
    "spectral": (
        "grokformer_custom",
        ["vars.dim=8", "vars.layers=2", "vars.dropout=0", "model.head._block_=WideHead", *HEAD],
    ),
}


def build(name, *overrides):
    torch.manual_seed(0)
    recipe, sizes = RECIPES[name]
    info = DataInfo("random", 3, 2, 2, "graph", "l1", "mae")
    model, pipeline = build_model(load_recipe(recipe, [*sizes, *overrides]), info)
    g = dgl.batch([random_graph(seed, nodes=9) for seed in range(3)])
    g.ndata["feat"], g.edata["feat"] = torch.randn(g.num_nodes(), 3), torch.randn(g.num_edges(), 2)
    return model, pipeline(g)


def run(model, g):
    torch.manual_seed(0)
    return model(g)


def parts(name):
    """Every module that the model calls, except in the last layer, whose edge update nothing reads."""
    modules = build(name)[0].named_modules()
    return [
        pytest.param(name, path, id=f"{name}:{path}")
        for path, module in modules
        if path and not isinstance(module, nn.ModuleList) and not path.startswith("layers.1")
    ]


def bend(output, gain):
    """A change that no norm or softmax cancels."""
    if isinstance(output, tuple):
        return bend(output[0], gain), *output[1:]
    output = dense(output)
    return output + gain * torch.arange(output.numel()).view(output.shape).cos()


class Foreign(nn.Module):
    def __init__(self, inner, gain):
        super().__init__()
        self.inner, self.gain = inner, gain

    def forward(self, *inputs):
        return bend(self.inner(*inputs), self.gain)


def override(model, path, gain):
    module = model.get_submodule(path)

    class Variant(type(module)):
        def forward(self, *inputs):
            return bend(super().forward(*inputs), gain)

    module.__class__ = Variant


def hook(model, path, gain):
    model.get_submodule(path).register_forward_hook(lambda _, inputs, output: bend(output, gain))


def replace(model, path, gain):
    parent, _, name = path.rpartition(".")
    setattr(model.get_submodule(parent), name, Foreign(model.get_submodule(path), gain))


@pytest.mark.parametrize(("name", "path"), [case for name in RECIPES for case in parts(name)])
def test_an_override_a_hook_and_a_foreign_module_each_run_and_get_their_gradient(name, path):
    stock, g = build(name)
    unchanged, outcomes = run(stock, g), []
    for change, fused in (override, True), (hook, True), (replace, True), (hook, False):
        model, gain = copy.deepcopy(stock), nn.Parameter(torch.tensor(0.3))
        model.fused = fused
        change(model, path, gain)
        out = run(model, g)
        outcomes.append((out, *torch.autograd.grad(out.square().sum(), gain)))
        assert (out - unchanged).abs().max() > 1e-5 and outcomes[-1][1] != 0, change.__name__
    torch.testing.assert_close(outcomes[:3], outcomes[3:] * 3, rtol=2e-2, atol=2e-4)


def kernels_in(output):
    """The names of the zoo's own backward passes that would run."""
    found, stack, seen = set(), [output.grad_fn], set()
    while stack:
        if (node := stack.pop()) is not None and node not in seen:
            seen.add(node)
            stack += [parent for parent, _ in node.next_functions]
            found.add(getattr(getattr(node, "_forward_cls", None), "__module__", ""))
    return {module.split(".")[2] for module in found if module.startswith("zoo.ops") and module.endswith(".cpu")}


@pytest.mark.parametrize("name", RECIPES)
def test_the_stock_model_is_fused_and_agrees_with_its_open_path_dropout_included(name):
    rates = ["vars.dropout=0.2"] + ["vars.attention_dropout=0.3"] * (name not in ("grok", "spectral"))
    (fused, g), (plain, _) = build(name, *rates), build(name, *rates, "model.fused=false")
    assert not dict(unfused_blocks(fused, torch.empty(0), "model"))
    outputs = run(fused, g), run(plain, g)
    assert not kernels_in(outputs[1]) and (kernels_in(outputs[0]) or name in ("grok", "spectral"))
    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)
    found, expected = (
        torch.cat([grad.flatten() for grad in torch.autograd.grad(out.square().sum(), list(model.parameters()))])
        for out, model in zip(outputs, (fused, plain), strict=True)
    )
    assert (found - expected).norm() < 2e-3 * expected.norm()


class DistanceBias(zoo.Enhancer):
    def __init__(self, steps, heads):
        super().__init__()
        self.linear = nn.Linear(steps, heads)

    def modulate(self, g):
        return zoo.Modulation(bias=self.linear(g.edata["rrwp"]))


class SquaredFactor(zoo.SGAEnhancer):
    def factor(self, values):
        return super().factor(values).square()


@pytest.mark.parametrize(
    "enhancer", [partial(DistanceBias, 4, 2), partial(SquaredFactor, "low", 2)], ids=["bias", "factor"]
)
def test_an_enhancer_that_keeps_forward_stays_fused(enhancer):
    model, g = build("sga")
    stock = run(model, g)
    model.layers[0].low.enhancer = enhancer = enhancer()
    assert not dict(unfused_blocks(model, torch.empty(0), "model"))
    results = []
    for model.fused in True, False:
        out = run(model, g)
        results.append((out, torch.autograd.grad(out.square().sum(), next(enhancer.parameters()))))
    assert not results[0][0].allclose(stock) and results[0][1][0].any()
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)


def test_other_ways_to_change_a_part_are_seen(monkeypatch):
    model, g = build("sga")
    stock, attention, calls = run(model, g), model.layers[0].low, []
    changes = {
        "its own forward": lambda a: setattr(a.gate, "forward", lambda e: e),
        "a pre-hook": lambda a: a.shift.register_forward_pre_hook(lambda _, inputs: (2 * inputs[0],)),
        "a bias": lambda a: setattr(a, "key", nn.Linear(12, 12)),
        "one gate for all channels": lambda a: setattr(a, "gate", nn.Linear(12, 1)),
        "a parametrisation": lambda a: nn.utils.parametrize.register_parametrization(a.query, "weight", nn.Tanh()),
        "a weight norm": lambda a: nn.utils.parametrizations.spectral_norm(a.value).eval(),
    }
    for what, change in changes.items():
        changed = copy.deepcopy(model)
        change(changed.layers[0].low)
        out, changed.fused = run(changed, g), False
        assert not out.allclose(stock), what
        torch.testing.assert_close(out, run(changed, g), rtol=1e-4, atol=1e-4)
    with attention.gate.register_full_backward_hook(lambda *_: calls.append("backward")):
        run(model, g).sum().backward()
    with nn.modules.module.register_module_forward_hook(lambda part, *_: calls.append(part)):
        run(model, g)
    assert calls[0] == "backward" and attention.query in calls and model.layers[1].pair_norm in calls
    forward = zoo.GRITAttention.forward
    monkeypatch.setattr(zoo.GRITAttention, "forward", lambda *inputs: bend(forward(*inputs), 0.3))
    assert not run(model, g).allclose(stock)


def test_a_hook_may_treat_a_pair_state_as_a_tensor():
    model, g = build("sga")
    outputs = []
    for change in lambda state: 2 * state.dense().relu(), lambda state: torch.relu(state * 2):
        with model.edge_encoder.register_forward_hook(lambda _, inputs, state, change=change: change(state)):
            outputs.append(run(model, g))
    torch.testing.assert_close(*outputs)
    with pytest.raises(AttributeError, match=r"dense\(\)"):
        model.edge_encoder(g).mul_(2)


def test_a_layer_takes_any_attention_and_branches_of_different_heads():
    class Mean(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(8, 8)

        def forward(self, g, node_feat, pair_feat):
            return torch.zeros_like(node_feat).index_add(0, g.dst, self.linear(pair_feat)), pair_feat

    g = zoo.RRWPTransform(2)(random_graph(0, nodes=6))
    for layer in zoo.GRITLayer(Mean()), zoo.SGALayer(zoo.GRITAttention(8, 2), zoo.GRITAttention(8, 4, dropout=0.1)):
        outputs = layer(g, torch.randn(6, 8), torch.randn(36, 8))
        sum(out.sin().sum() for out in outputs).backward()
        assert all(weight.grad is not None for weight in layer.parameters())
    with pytest.raises(ValueError, match="dim is needed"):
        zoo.GRITLayer(nn.Identity())


@pytest.mark.parametrize("norm", ["layer", "rms", nn.LayerNorm(8)], ids=str)
def test_each_norm_normalises_nodes_and_pairs(norm):
    g, layer = zoo.RRWPTransform(2)(random_graph(0, nodes=6)), zoo.GRITLayer(zoo.GRITAttention(8, 2), norm=norm)
    outputs = layer(g, torch.randn(6, 8), 3 + torch.randn(36, 8))
    assert kernels_in(outputs[1]) == {"pair_attention"} and layer.pair_norm is not layer.ffn_norm
    for out in outputs:
        torch.testing.assert_close(out.square().mean(1), torch.ones(len(out)), atol=1e-3, rtol=0)
    assert outputs[1].mean(1).abs().max() < 1e-5 or norm == "rms"


def test_more_heads_than_the_kernel_has_lanes_take_the_open_path():
    g, attention = dgl.rand_graph(5, 12), zoo.GRITAttention(40, 20)
    x, e = torch.randn(5, 40), torch.randn(12, 40)
    assert dict(unfused_blocks(attention, x, "attention")) == {"attention": "more than 16 heads"}
    found = attention(g, x, e)
    torch.testing.assert_close(
        found, attention.double()(g, x.double(), e.double()), check_dtype=False, rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize(
    "wrong",
    [{"bias": torch.ones(4)}, {"scale": torch.ones(3, 2)}, {"keep": torch.ones(4, 2)}],
    ids=lambda wrong: str(*wrong),
)
@pytest.mark.parametrize("fused", [True, False])
def test_a_modulation_of_the_wrong_shape_is_named(wrong, fused):
    enhancer = type("Wrong", (zoo.Enhancer,), {"modulate": lambda self, g: zoo.Modulation(**wrong)})()
    with pytest.raises(ValueError, match=f"modulation's {next(iter(wrong))} must have shape"):
        zoo.GRITAttention(8, 2, enhancer=enhancer, fused=fused)(
            dgl.rand_graph(3, 4), torch.ones(3, 8), torch.ones(4, 8)
        )


def test_the_pair_encoders_result_can_be_edited_and_watched_by_hooks():
    (model, g), seen = build("sga"), []
    stock = run(model, g)

    def edit(module, inputs, out):
        out[out > 0] = 0
        out.register_hook(lambda grad: seen.append("tensor"))

    with model.edge_encoder.register_forward_hook(edit):
        out = run(model, g)
    assert not out.allclose(stock)
    out.sum().backward()
    with model.edge_encoder.register_full_backward_hook(lambda *_: seen.append("module")):
        run(model, g).sum().backward()
    assert seen == ["tensor", "module"]
    with pytest.raises(AttributeError, match="dense"):
        model.edge_encoder(g).register_hook(print)


def test_a_filter_whose_powers_are_overridden_shares_no_basis():
    class Shifted(zoo.MonomialFilter):
        def powers(self, eigenvalues):
            return super().powers(eigenvalues) + getattr(self, "shift", 0)

    g, x, spectral = random_graph(0, nodes=9), torch.randn(9, 2), Shifted(2, route="eigenbasis")
    first, spectral.shift = spectral(g, x), 1
    assert not spectral(g, x).allclose(first)


@pytest.mark.parametrize("attention", [zoo.GRITAttention, zoo.SelfAttention])
def test_the_lowest_finite_bias_is_no_mask(attention):
    class Lowest(zoo.Enhancer):
        def modulate(self, g):
            return zoo.Modulation(bias=torch.full((g.num_edges, 2), torch.finfo().min))

    g, block = zoo.RRWPTransform(2)(random_graph(0, nodes=5)), attention(4, 2, enhancer=Lowest())
    inputs = [torch.randn(5, 4), torch.randn(25, 4)][: 2 if attention is zoo.GRITAttention else 1]
    fused, block.fused = block(g, *inputs), False
    torch.testing.assert_close(fused, block(g, *inputs))


@pytest.mark.parametrize("change", ["channels first", "one column", "one bias", "a random weight"])
def test_the_node_kernels_follow_what_a_subclass_hands_them(change):
    forms = {"channels first": lambda m: m.mT.contiguous().mT, "one column": lambda m: m.mean(2, keepdim=True)}

    class Variant(zoo.SGALayer):
        def merge(self, g, node_feat, messages, shares):
            return super().merge(g, node_feat, forms.get(change, torch.clone)(torch.stack([*messages])), shares)

    (model, g), results = build("sga", "model.layers.norm=rms"), []
    model.layers[1].__class__, ffn = Variant, model.layers[1].ffn
    if change == "one bias":
        ffn[2].bias = nn.Parameter(torch.ones(1))
    if change == "a random weight":
        nn.utils.parametrize.register_parametrization(ffn[0], "weight", nn.Dropout(0.3))
    for model.fused in True, False:
        out = run(model, g)
        results.append([out, *torch.autograd.grad(out.square().sum(), model.layers[1].low.value.weight)])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)
