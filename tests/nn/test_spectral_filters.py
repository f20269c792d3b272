import dgl
import numpy as np
import pytest
import torch

from zoo import BernsteinFilter, ChebyshevFilter, FourierKANFilter, MonomialFilter, SpecformerFilter
from zoo.errors import ZooError
from zoo.graph import as_batch, laplacian
from zoo.stack import dgl_sparse

ROUTES = ["chebyshev", "eigenbasis"]


def awkward_graph(nodes=40, seed=0):
    """Directed and unsorted, with repeats, self-loops, a hub, twins, a lone edge (eigenvalue 2) and a lone node."""
    src, dst = np.random.default_rng(seed).integers(nodes - 5, size=(2, 2 * nodes))
    src = np.r_[src, src[:5], 3, 3, [0] * 10, nodes - 5, nodes - 4, nodes - 3]
    dst = np.r_[dst, dst[:5], 3, 3, 10:20, 0, 0, nodes - 2]
    return dgl.graph((src, dst), num_nodes=nodes)


def spectrum(g):
    src, dst = (ids.long() for ids in g.edges())
    dense = torch.zeros(g.num_nodes(), g.num_nodes(), dtype=torch.float64)
    dense[src, dst] = dense[dst, src] = 1
    scale = dense.sum(1).clamp(min=1).rsqrt()
    return torch.linalg.eigh(torch.eye(len(dense)) - scale[:, None] * dense * scale)


def fourier_series(f, lam):
    """The paper's double sum, term by term."""
    total = 0
    for k in range(len(f.alpha)):
        waves = sum(f.cos[k, m].double() * torch.cos(m * lam ** (k + 1)) for m in range(f.cos.shape[1]))
        waves += sum(f.sin[k, m].double() * torch.sin((m + 1) * lam ** (k + 1)) for m in range(f.sin.shape[1]))
        total = total + f.alpha[k].double() * (f.bias[k].double() + waves)
    return total


def randomised(module):
    torch.manual_seed(0)
    for weight in module.parameters():
        torch.nn.init.normal_(weight)
    return module


def assert_matches_dense(spectral, g, feat, response, tolerance=1e-4):
    values, vectors = spectrum(g)
    out, expected = spectral(g, feat), vectors @ (response(values)[:, None] * (vectors.T @ feat.double()))
    inputs, upstream = [feat, *spectral.parameters()], torch.randn_like(out)
    got = [out, *torch.autograd.grad(out, inputs, upstream)]
    for ours, dense in zip(got, [expected, *torch.autograd.grad(expected, inputs, upstream.double())], strict=True):
        assert (ours - dense).norm() <= tolerance * dense.norm()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("orders", "frequencies", "width"), [(1, 8, 1), (2, 8, 7), (3, 8, 35), (6, 16, 3), (10, 8, 2)])
def test_fourier_filter_and_its_gradients_match_the_dense_product(route, orders, frequencies, width):
    spectral = randomised(FourierKANFilter(orders, frequencies, route=route))
    feat = torch.randn(40, width, requires_grad=True)
    assert_matches_dense(spectral, awkward_graph(), feat, lambda lam: fourier_series(spectral, lam))


@pytest.mark.parametrize("route", ROUTES)
def test_float64_is_exact(route):
    spectral = randomised(FourierKANFilter(2, 4, route=route)).double()
    feat = torch.randn(40, 3, dtype=torch.float64, requires_grad=True)
    assert_matches_dense(spectral, awkward_graph(), feat, lambda lam: fourier_series(spectral, lam), 1e-10)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("kind", "functions"),
    [
        (MonomialFilter, lambda x: [x**0, 1 - x, (1 - x) ** 2]),
        (ChebyshevFilter, lambda x: [x**0, x - 1, 2 * (x - 1) ** 2 - 1]),
        (BernsteinFilter, lambda x: [(2 - x) ** 2 / 4, x * (2 - x) / 2, x**2 / 4]),
        (SpecformerFilter, lambda x: [x, x.sin(), (2 * x).sin(), x.cos(), (2 * x).cos()]),
    ],
)
def test_special_cases_follow_their_equations(route, kind, functions):
    spectral, feat = randomised(kind(2, route=route)), torch.randn(40, 3, requires_grad=True)
    response = lambda lam: torch.stack(functions(lam), 1) @ spectral.coefficients.double()  # noqa: E731
    assert_matches_dense(spectral, awkward_graph(), feat, response)


@pytest.mark.parametrize("route", ROUTES)
def test_a_batch_is_filtered_as_its_separate_graphs(route):
    graphs = [awkward_graph(30), dgl.graph(([], []), num_nodes=1), dgl.graph(([0], [1])), awkward_graph(40, seed=1)]
    spectral, feat = randomised(FourierKANFilter(route=route)), torch.randn(73, 3, requires_grad=True)
    assert_matches_dense(spectral, dgl.batch(graphs), feat, lambda lam: fourier_series(spectral, lam))


@pytest.mark.parametrize("route", ROUTES)
def test_a_graph_without_edges_is_scaled_by_the_response_at_one(route):
    spectral, feat = randomised(FourierKANFilter(route=route)), torch.randn(3, 2, 2)
    expected = spectral.response(torch.ones(())) * feat
    torch.testing.assert_close(spectral(dgl.graph(([], []), num_nodes=3), feat), expected, rtol=1e-4, atol=0)


def test_direction_repeats_id_type_and_container_do_not_matter():
    g, spectral, feat = awkward_graph(), randomised(FourierKANFilter(route="chebyshev")), torch.randn(40, 3)
    others = [g.reverse(), dgl.to_bidirected(g), g.int(), as_batch(g), *([g.adj()] if dgl_sparse() else [])]
    for other in others:
        assert spectral(other, feat).equal(spectral(g, feat))


def test_an_edited_graph_is_not_filtered_with_its_old_operator():
    g, spectral, feat = awkward_graph(), randomised(FourierKANFilter()), torch.randn(40, 3, requires_grad=True)
    spectral(g, feat)
    g.add_edges(39, 1)
    assert_matches_dense(spectral, g, feat, lambda lam: fourier_series(spectral, lam))


@pytest.mark.parametrize("route", ROUTES)
def test_training_works_after_a_first_call_in_inference_mode(route):
    g, spectral, feat = awkward_graph(), randomised(FourierKANFilter(route=route)), torch.randn(40, 20)
    with torch.inference_mode():
        spectral(g, feat)
    assert_matches_dense(spectral, g, feat.requires_grad_(), lambda lam: fourier_series(spectral, lam))


def test_the_route_follows_the_cost():
    small, large = (as_batch(dgl.rand_graph(nodes, 10 * nodes)) for nodes in (3000, 20_000))
    assert FourierKANFilter(2, 8).pick_route(small, torch.ones(3000, 4)) == "chebyshev"
    assert FourierKANFilter(6, 16).pick_route(small, torch.ones(3000, 4)) == "eigenbasis"
    assert FourierKANFilter(6, 16).pick_route(large, torch.ones(20_000, 4)) == "chebyshev"


def test_a_filter_that_no_route_can_evaluate_is_refused_and_not_truncated():
    spectral = FourierKANFilter(orders=16, frequencies=1)
    assert spectral(awkward_graph(), torch.ones(40, 1)).isfinite().all()
    with pytest.raises(ZooError, match=r"20,000 nodes.*fewer orders"):
        spectral(dgl.rand_graph(20_000, 10), torch.ones(20_000, 1))


def test_the_backward_pass_keeps_no_term_of_the_series():
    def kept_rows(orders):
        shapes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda kept: shapes.append(kept.shape), lambda _: None):
            FourierKANFilter(orders, route="chebyshev")(awkward_graph(), torch.ones(40, 3))
        return shapes.count((40, 3))

    assert kept_rows(1) == kept_rows(3) == 1


def test_an_eigenbasis_is_cached_until_an_edge_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    monkeypatch.setattr(laplacian, "ON_DISK_FROM", 10)
    spectral, feat = FourierKANFilter(route="eigenbasis"), torch.randn(40, 3)
    assert spectral(awkward_graph(), feat).equal(spectral(awkward_graph(), feat))
    assert len(list(tmp_path.rglob("*.safetensors"))) == 1
    spectral(dgl.add_edges(awkward_graph(), 39, 1), feat)
    assert len(list(tmp_path.rglob("*.safetensors"))) == 2


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"40 nodes.*\(39, 3\)"):
        FourierKANFilter()(awkward_graph(), torch.ones(39, 3))
    with pytest.raises(ValueError, match=r"meta.*cpu"):
        FourierKANFilter()(awkward_graph(), torch.ones(40, 3, device="meta"))
    with pytest.raises(ValueError, match="orders"):
        FourierKANFilter(orders=0)
    with pytest.raises(ValueError, match="route"):
        FourierKANFilter(route="dense")
