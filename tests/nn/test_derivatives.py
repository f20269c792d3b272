"""No gradient is dropped, and a second derivative is right or an error."""

import copy

import dgl
import pytest
import torch

import zoo
from tests.graph_cases import random_graph
from zoo.nn.linear import Linear


def pair_graph():
    return zoo.Pipeline([zoo.RRWPTransform(3), zoo.SpectralMetricTransform(3, 0.5)])(random_graph(0, nodes=5))


def enhancer():
    return zoo.SGAEnhancer("low", 2)


ON_PAIRS = {
    "GRITAttention": lambda **options: zoo.GRITAttention(4, 2, enhancer=enhancer(), **options),
    "SGALayer": lambda **options: zoo.SGALayer(ON_PAIRS["GRITAttention"](), zoo.GRITAttention(4, 2), **options),
    "GatedGCN": lambda **options: zoo.GatedGCN(4, **options),
    "GPSLayer": lambda **options: zoo.GPSLayer(4, zoo.GatedGCN(4), zoo.SelfAttention(4, 2), **options),
}
ON_NODES = {
    "SelfAttention": lambda **options: zoo.SelfAttention(4, 2, **options),
    "enhanced SelfAttention": lambda **options: zoo.SelfAttention(4, 2, enhancer=enhancer(), **options),
    "LinearAttention": lambda **options: zoo.LinearAttention(4, **options),
    "series": lambda **options: zoo.FourierKANFilter(route="chebyshev", **options),
    "eigenbasis": lambda **options: zoo.FourierKANFilter(route="eigenbasis", **options),
}


def penalty(block, g, inputs):
    """A loss on the gradient of the output with respect to the input."""
    dtype = next(block.parameters()).dtype
    inputs = [feat.to(dtype, copy=True).requires_grad_() for feat in inputs]
    out = block(g, *inputs) if g else block(*inputs)
    out = out[0] if isinstance(out, tuple) else out
    return torch.autograd.grad(out.sin().sum(), inputs[0], create_graph=True)[0].square().sum()


def assert_second_derivative_is_the_finite_difference(block, g, inputs):
    weights = list(block.parameters())
    directions = [torch.randn_like(weight) for weight in weights]
    grads = torch.autograd.grad(penalty(block, g, inputs), weights, materialize_grads=True, allow_unused=True)
    sides = []
    for step in 1e-7, -1e-7:
        moved = copy.deepcopy(block).double()
        for weight, direction in zip(moved.parameters(), directions, strict=True):
            weight.data += step * direction.double()
        sides.append(penalty(moved, g, inputs).item())
    found = sum((grad * direction).sum() for grad, direction in zip(grads, directions, strict=True))
    assert found.item() == pytest.approx((sides[0] - sides[1]) / 2e-7, rel=5e-3)


@pytest.mark.parametrize("name", ON_PAIRS | ON_NODES)
@pytest.mark.parametrize("fused", [False, True])
def test_second_derivatives(name, fused):
    torch.manual_seed(0)
    g, block = pair_graph(), (ON_PAIRS | ON_NODES)[name](fused=fused)
    for weight in block.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    inputs = [torch.randn(rows, 4) for rows in (5, g.num_edges())][: 1 + (name in ON_PAIRS)]
    if fused and name not in ("LinearAttention", "series", "eigenbasis"):
        with pytest.raises(RuntimeError, match="fused=False"):
            penalty(block, g, inputs)
    else:
        assert_second_derivative_is_the_finite_difference(block, g, inputs)


def test_the_linear_kernel_has_second_derivatives():
    torch.manual_seed(0)
    assert_second_derivative_is_the_finite_difference(Linear(4, 3, relu=True), None, [torch.randn(300, 4)])


@pytest.mark.parametrize("name", ["GRITAttention", "SGALayer", "enhanced SelfAttention"])
def test_a_learned_metric_gets_its_gradient(name):
    torch.manual_seed(0)
    g, block = pair_graph(), (ON_PAIRS | ON_NODES)[name]()
    base, inputs = g.edata["low"], [torch.randn(rows, 4) for rows in (5, g.num_edges())][: 1 + (name in ON_PAIRS)]

    def loss(t):
        g.edata["low"] = base * t.expand(1)
        out = block.to(t.dtype)(g, *(feat.to(t.dtype) for feat in inputs))
        return (out[0] if isinstance(out, tuple) else out).sin().sum()

    t = torch.tensor(0.7, requires_grad=True)
    found, (above, below) = torch.autograd.grad(loss(t), t)[0], (loss(t.double() + step) for step in (1e-6, -1e-6))
    assert found.item() == pytest.approx((above - below).item() / 2e-6, rel=1e-3) != 0


class Heat(zoo.SpectralFilter):
    def __init__(self, **options):
        super().__init__(**options)
        self.time, self.wave = torch.nn.Parameter(torch.tensor(1.5)), torch.nn.Parameter(torch.tensor(0.0))

    def response(self, eigenvalues):
        return torch.exp(-self.time * eigenvalues) + self.wave * torch.sin(60 * eigenvalues)


class LearnedBasis(zoo.MonomialFilter):
    def __init__(self, **options):
        super().__init__(3, **options)
        self.time = torch.nn.Parameter(torch.tensor(1.5))

    def basis(self, eigenvalues):
        return super().basis(eigenvalues) * torch.exp(-getattr(self, "time", 0) * eigenvalues)


class Squashed(zoo.FourierKANFilter):
    def response(self, eigenvalues):
        return torch.tanh(3000 * super().response(eigenvalues))


@pytest.mark.parametrize("kind", [Heat, LearnedBasis, Squashed])
@pytest.mark.parametrize("route", ["chebyshev", "eigenbasis"])
def test_a_filter_of_your_own_is_what_runs_as_its_weights_move(kind, route):
    torch.manual_seed(0)
    g, spectral, feat = dgl.to_bidirected(dgl.rand_graph(30, 60)), kind(route=route), torch.randn(30, 3)
    adjacency = torch.zeros(30, 30, dtype=torch.float64).index_put_(g.edges(), torch.tensor(1.0).double())
    scale = adjacency.sum(1).clamp(min=1).rsqrt()
    values, vectors = torch.linalg.eigh(torch.eye(30) - scale[:, None] * adjacency * scale)
    for _ in range(2):
        expected = (vectors * spectral.response(values) @ vectors.T).float() @ feat
        found, weights = spectral(g, feat), list(spectral.parameters())
        for ours, dense in zip(
            *((out, *torch.autograd.grad(out, weights, feat)) for out in (found, expected)), strict=True
        ):
            assert (ours - dense).norm() <= 2e-4 * dense.norm()
        with torch.inference_mode():
            torch.testing.assert_close(spectral(g, feat), found)
        for weight in weights:
            weight.data *= 1.3


class Heat(zoo.SpectralFilter):
    def __init__(self):
        super().__init__()
        self.kernel = torch.nn.Parameter(torch.ones(()))

    def response(self, eigenvalues):
        return torch.exp(-self.kernel * eigenvalues)


def test_recomputing_a_users_filter_keeps_its_first_and_second_derivatives():
    g, results = random_graph(0, nodes=7), []
    g.ndata["feat"] = torch.randn(7, 4, requires_grad=True)
    layer = zoo.GrokFormerLayer(4, filter=Heat(), attention=zoo.LinearAttention(4))
    for recompute in False, True:
        out = zoo.LayerStack([layer], recompute=recompute, fused=False)(g)
        (slope,) = torch.autograd.grad(out.sin().sum(), g.ndata["feat"], create_graph=True)
        results.append((slope, torch.autograd.grad(slope.square().sum(), layer.filter.kernel)))
    torch.testing.assert_close(*results)


def test_a_norm_that_is_applied_twice_has_torchs_second_derivatives():
    torch.manual_seed(0)
    x, upstream, results = torch.randn(9, 4, requires_grad=True), torch.randn(9, 4), []
    for norm in zoo.BatchNorm(4), torch.nn.BatchNorm1d(4):
        first = torch.autograd.grad(norm(norm(x).tanh()), [x, norm.weight, norm.bias], upstream, create_graph=True)
        results.append([*first, *torch.autograd.grad(first[0].square().sum(), [x, norm.weight])])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
