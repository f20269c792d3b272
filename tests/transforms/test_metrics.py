"""Any metric, with the pruner apart from it; and weights on the edges."""

import math

import dgl
import networkx as nx
import numpy as np
import pytest
import torch

import zoo
from tests.graph_cases import awkward_graphs, dense, graph, random_graph, renumbered
from zoo.graph import as_batch
from zoo.stack import dgl_sparse

GRAPHS = awkward_graphs() | {f"random {seed}": random_graph(seed) for seed in range(4)}


class Resolvent(zoo.MetricTransform):
    """It reads n, so padding would change it."""

    names = ("mine",)

    def values(self, adjacency):
        return torch.softmax(adjacency @ adjacency, dim=2) / adjacency.shape[1]


def weighted(seed=0):
    g = dgl.to_simple(random_graph(seed, nodes=12), return_counts=None)
    g.edata["w"] = 0.05 + torch.rand(g.num_edges(), generator=torch.Generator().manual_seed(seed)) / 3
    return g, torch.zeros(12, 12, dtype=torch.float64).index_put_(g.edges(), g.edata["w"].double())


@pytest.mark.parametrize("name", GRAPHS)
def test_pagerank_is_that_of_networkx(name):
    g = nx.Graph(GRAPHS[name].to_networkx())
    g.remove_edges_from(list(nx.selfloop_edges(g)))
    ranks = [nx.pagerank(g, 0.8, {i: 1}, max_iter=1000, tol=1e-12) for i in g]
    found = dense(zoo.PageRankTransform(keep=1, restart=0.2)(GRAPHS[name]), "pagerank")
    np.testing.assert_allclose(found, [[row[j] for j in g] for row in ranks], atol=1e-6)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("kind", [Resolvent, zoo.PageRankTransform])
def test_any_metric_gets_the_pruner_its_tie_rule_and_the_batching(kind, fused):
    transform, (key,) = kind(keep=0.3, fused=fused), kind.names
    for g, kept in zip(GRAPHS.values(), dgl.unbatch(transform(dgl.batch(list(GRAPHS.values())))), strict=True):
        values = dense(kind(keep=1)(g), key).numpy()
        cut = np.sort(values, axis=None)[-math.ceil(0.3 * values.size)]
        expected = (values >= cut * (1 - 1e-6)) & (values != 0) | np.eye(len(values), dtype=bool)
        np.testing.assert_array_equal(dense(kept, f"{key}_mask"), expected)
        shuffled, order = renumbered(g, 1)
        torch.testing.assert_close(dense(transform(shuffled), key), dense(kept, key)[order][:, order])


def test_a_subclass_of_the_spectral_metrics_is_what_runs_and_gets_its_gradient():
    gain = torch.tensor(2.0, requires_grad=True)

    class Scaled(zoo.SpectralMetricTransform):
        def values(self, adjacency):
            return [gain * metric for metric in super().values(adjacency)]

    stock, found = (kind(4, 0.3)(GRAPHS["ring"]).edata["low"] for kind in (zoo.SpectralMetricTransform, Scaled))
    torch.testing.assert_close((found, *torch.autograd.grad(found.sum(), gain)), (2 * stock, stock.sum()))


def test_a_pipeline_keeps_what_any_of_its_metrics_keeps():
    g, metrics = GRAPHS["random 1"], [zoo.SpectralMetricTransform(3, 0.1), zoo.PageRankTransform(0.3)]
    both = zoo.Pipeline([zoo.RRWPTransform(3), *metrics])(g)
    for metric in metrics:
        for key in metric.names:
            assert dense(both, f"{key}_mask").equal(dense(metric(g), f"{key}_mask"))
    assert (both.edata["low_mask"] | both.edata["high_mask"] | both.edata["pagerank_mask"]).all()
    with pytest.raises(ValueError, match="a name of its own"):
        zoo.Pipeline([*metrics, zoo.PageRankTransform(0.5)])


@pytest.mark.parametrize(("values", "message"), [(lambda a: 1 / a, "must be finite"), (lambda a: a.sum(2), "of shape")])
def test_values_that_cannot_be_ranked_are_named(values, message):
    with pytest.raises(ValueError, match=f"Mine.values.*{message}"):
        type("Mine", (zoo.MetricTransform,), {"values": staticmethod(values)})(keep=0.5)(GRAPHS["ring"])


def test_walks_on_a_weighted_triangle():
    g = graph([(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1), (2, 1)], 3)
    g.edata["w"] = torch.tensor([1, 1, 1, 1, 2, 0.5, 1.5])  # the repeated edge adds up to 2
    returns = (
        zoo.RandomWalkTransform(2, eweight_name="w")(g).ndata["rwse"],
        zoo.RRWPTransform(3, eweight_name="w")(g).ndata["rrwp"],
    )
    for steps in returns:
        torch.testing.assert_close(steps[:, -1], torch.tensor([1 / 3, 11 / 18, 11 / 18]))


def test_weighted_encodings_and_metrics_follow_their_equations():
    g, adjacency = weighted()
    walk = (adjacency / adjacency.sum(1, keepdim=True)).nan_to_num()
    joined = torch.maximum(adjacency, adjacency.T).fill_diagonal_(0)
    step = (joined / joined.sum(1).sqrt().outer(joined.sum(1).sqrt())).nan_to_num()
    pairs = zoo.Pipeline([zoo.RRWPTransform(3, eweight_name="w"), zoo.SpectralMetricTransform(2, 1, eweight_name="w")])(
        g
    )
    found = dense(pairs, "rrwp")[..., 2], dense(pairs, "low"), dense(pairs, "high")
    torch.testing.assert_close(
        found, tuple(m.float() for m in (walk @ walk, (step @ step + step) / 2, (step @ step - step) / 2))
    )
    values = zoo.LaplacianTransform(12, skip_first=False, eweight_name="w")(g).ndata["eigenvalues"][0]
    torch.testing.assert_close(values, torch.linalg.eigvalsh(torch.diag(joined.any(1).double()) - step).float())


def filtered_densely(spectral, adjacency, feat):
    joined = torch.maximum(adjacency, adjacency.T)
    scale = (joined.sum(1) + (joined.sum(1) == 0)).rsqrt()
    step = scale[:, None] * joined * scale
    return sum(w * step.matrix_power(k) @ feat.double() for k, w in enumerate(spectral.coefficients)).float()


@pytest.mark.parametrize("options", [{"route": "chebyshev"}, {"route": "eigenbasis"}, {"fused": False}], ids=str)
def test_a_filter_reads_the_weights_as_they_are_now(options):
    (g, adjacency), feat = weighted(), torch.randn(12, 3)
    spectral = zoo.MonomialFilter(3, eweight_name="w", **options)
    for _ in range(2):
        torch.testing.assert_close(spectral(g, feat), filtered_densely(spectral, adjacency, feat))
        if dgl_sparse():
            torch.testing.assert_close(spectral(dgl_sparse().val_like(g.adj(), g.edata["w"]), feat), spectral(g, feat))
        g.edata["w"].numpy()[:5] = adjacency[tuple(ends[:5] for ends in g.edges())] = 3


def test_learned_weights_get_their_gradient_or_an_error():
    (g, _), feat, spectral = weighted(), torch.randn(12, 3), zoo.MonomialFilter(3, eweight_name="w")
    g.edata["w"] = weights = g.edata["w"].requires_grad_()
    adjacency = torch.zeros(12, 12).index_put(g.edges(), weights)
    walk = adjacency / adjacency.sum(1, keepdim=True).clamp(min=1e-9)
    for outputs in (
        (spectral(as_batch(g), feat), filtered_densely(spectral, adjacency.double(), feat)),
        (dense(zoo.RRWPTransform(3, eweight_name="w")(g), "rrwp")[..., 2], walk @ walk),
    ):
        torch.testing.assert_close(
            *(torch.autograd.grad(out.sin().sum(), weights, retain_graph=True) for out in outputs)
        )
    with pytest.raises(ValueError, match="detach"):
        zoo.RandomWalkTransform(2, eweight_name="w")(g)


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [("v", [1.0, 1], "has only"), ("w", [1.0, -1], "not negative"), ("w", [[1.0, 1]] * 2, "one weight for each edge")],
)
def test_bad_weights_are_named(name, weights, message):
    g = graph([(0, 1), (1, 0)], 2)
    g.edata["w"] = torch.tensor(weights)
    with pytest.raises(ValueError, match=message):
        zoo.RRWPTransform(2, eweight_name=name)(g)
