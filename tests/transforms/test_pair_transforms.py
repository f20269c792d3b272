import math
from pathlib import Path

import dgl
import numpy as np
import pytest
import torch

from tests.graph_cases import awkward_graphs, dense, graph, random_graph, renumbered
from zoo import RRWPNodeEncoder, RRWPPairEncoder, RRWPTransform, SpectralMetricTransform
from zoo.graph import as_batch
from zoo.transforms.pipeline import Pipeline

GOLDEN = Path(__file__).parents[1] / "golden"
GRAPHS = awkward_graphs() | {f"random {seed}": random_graph(seed) for seed in range(6)}
BOTH = [RRWPTransform(5), SpectralMetricTransform(6, 0.3)]


@pytest.mark.parametrize("name", ["undirected", "directed", "isolated", "selfloop", "path"])
def test_rrwp_and_its_encoders_match_the_official_program(name):
    file = np.load(GOLDEN / "grit_rrwp.npz")
    golden = {key.removeprefix(f"{name}_"): torch.from_numpy(file[key]) for key in file}
    g = dgl.graph((golden["src"], golden["dst"]), num_nodes=int(golden["num_nodes"]))
    g.ndata["feat"], g.edata["feat"] = golden["node_emb"].float(), golden["edge_emb"].float()
    dim, steps = golden["W_node_rrwp"].shape
    g = RRWPTransform(steps)(g)
    nodes, pairs = RRWPNodeEncoder(dim, steps, dim), RRWPPairEncoder(dim, steps, dim)
    for encoder, weight in (nodes, golden["W_node_rrwp"]), (pairs, golden["W_pair_rrwp"]):
        encoder.load_state_dict(
            {"walks.weight": weight, "features.weight": torch.eye(dim), "features.bias": torch.zeros(dim)}
        )
    g.edata["encoded"] = pairs(g).dense()
    found = {"rrwp": dense(g, "rrwp"), "rrwp_node": g.ndata["rrwp"], "log_deg": g.ndata["log_degree"]}
    found |= {"node_enc": nodes(g), "pair_enc": dense(g, "encoded")}
    torch.testing.assert_close(found, {key: golden[key].float() for key in found})


def by_eigendecomposition(g, k):
    """Eq. 4-7, and which pairs a walk of 1 to k steps joins."""
    adjacency = np.zeros((g.num_nodes(),) * 2)
    adjacency[g.edges()[0].numpy(), g.edges()[1].numpy()] = 1
    adjacency = np.maximum(adjacency, adjacency.T)
    np.fill_diagonal(adjacency, 0)
    scale = np.maximum(adjacency.sum(1), 1) ** -0.5
    values, basis = np.linalg.eigh(np.eye(len(adjacency)) - scale[:, None] * adjacency * scale)
    responses = {"low": 1 - values, "high": values - 1}
    metrics = {name: basis * sum(x**t for t in range(1, k + 1)) @ basis.T / k for name, x in responses.items()}
    return metrics, sum(np.linalg.matrix_power(adjacency, t) for t in range(1, k + 1)) > 0


@pytest.mark.parametrize("k", [1, 6, 18])
@pytest.mark.parametrize("name", GRAPHS)
def test_metrics_match_the_eigendecomposition(name, k):
    g = SpectralMetricTransform(k, keep=1)(GRAPHS[name])
    assert g.edata["low_mask"].sum() == g.edata["high_mask"].sum() == g.num_nodes() ** 2
    for branch, metric in by_eigendecomposition(GRAPHS[name], k)[0].items():
        np.testing.assert_allclose(dense(g, branch), metric, atol=1e-7)


@pytest.mark.parametrize("keep", [0.05, 0.3, 0.7])
@pytest.mark.parametrize("name", GRAPHS)
def test_pruner_keeps_the_largest_their_ties_and_the_diagonal(name, keep):
    g = SpectralMetricTransform(5, keep)(GRAPHS[name])
    metrics, joined = by_eigendecomposition(GRAPHS[name], 5)
    for branch, metric in metrics.items():
        cut = np.sort(metric, axis=None)[-math.ceil(keep * metric.size)]
        expected = (metric > cut - 1e-12) & joined | np.eye(len(metric), dtype=bool)
        np.testing.assert_array_equal(dense(g, f"{branch}_mask"), expected)
    assert (g.edata["low_mask"] | g.edata["high_mask"]).all()


def test_keep_is_set_for_each_branch_and_can_spare_the_edges():
    g = random_graph(3, nodes=30)
    only_high = SpectralMetricTransform(4, (0, 0.2))(g)
    assert not only_high.edata["low_mask"].any()
    assert dense(only_high, "high_mask").equal(dense(SpectralMetricTransform(4, 0.2)(g), "high_mask"))
    edges = dense(RRWPTransform(1)(g), "is_edge")
    assert not dense(SpectralMetricTransform(4, 0.05)(g), "is_edge").equal(edges)
    assert dense(SpectralMetricTransform(4, 0.05, keep_edges=True)(g), "is_edge").equal(edges)


@pytest.mark.parametrize("name", GRAPHS)
def test_numbering_and_edge_order_do_not_matter(name):
    g = GRAPHS[name].clone()
    g.edata["feat"] = torch.randn(g.num_edges(), 2, generator=torch.Generator().manual_seed(0))
    shuffled, order = renumbered(g, 1)
    expected, found = map(dgl.transforms.Compose(BOTH), (g, shuffled))
    for key in expected.edata:
        torch.testing.assert_close(dense(found, key), dense(expected, key)[order][:, order])


def test_data_is_carried_and_the_input_is_left_alone():
    g = graph([(0, 1), (1, 0), (0, 1)], 3).int()
    g.ndata["x"], g.edata["w"] = torch.arange(3), torch.tensor([-3.0, 2.0, -1.0])
    pairs = RRWPTransform(2)(g)
    assert dense(pairs, "w").tolist() == [[0, 2, 0], [-1, 0, 0], [0, 0, 0]]
    assert dense(pairs, "is_edge").equal(dense(pairs, "w") != 0)
    assert pairs.idtype == torch.int32 and pairs.ndata["x"].tolist() == [0, 1, 2]
    assert pairs.ndata["log_degree"].expm1().round().tolist() == [1, 1, 0]
    assert (list(g.ndata), list(g.edata), g.num_edges()) == (["x"], ["w"], 3)


def test_a_batch_is_its_separate_graphs_in_every_form():
    graphs, transform = list(GRAPHS.values()), dgl.transforms.Compose(BOTH)
    expected = dgl.batch([transform(g) for g in graphs])
    for found in transform(dgl.batch(graphs)), Pipeline(BOTH)(as_batch(dgl.batch(graphs))).to_dgl():
        torch.testing.assert_close(
            *[(g.edges(), g.batch_num_edges(), dict(g.ndata), dict(g.edata)) for g in (found, expected)], rtol=0, atol=0
        )


def test_transforms_run_in_the_workers_of_a_data_loader():
    class Transformed(list):
        def __getitem__(self, index):
            return dgl.transforms.Compose(BOTH)(super().__getitem__(index))

    graphs = Transformed(GRAPHS.values())
    expected = [graphs[index].num_edges() for index in range(len(graphs))]
    (batch,) = dgl.dataloading.GraphDataLoader(graphs, batch_size=len(graphs), num_workers=1)
    assert batch.batch_num_edges().tolist() == expected


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="after RRWPTransform"):
        BOTH[0](dgl.batch([BOTH[1](GRAPHS["ring"])] * 2))
    with pytest.raises(ValueError, match=r"pruned already.*Pipeline"):
        BOTH[1](BOTH[1](GRAPHS["ring"]))
    with pytest.raises(ValueError, match="keep must be"):
        SpectralMetricTransform(4, 30)
    with pytest.raises(ValueError, match="at most 5,000"):
        RRWPTransform(2)(graph([], 100_000))
    with pytest.raises(ValueError, match="AddSelfLoop must come before"):
        Pipeline([BOTH[0], dgl.transforms.AddSelfLoop()])
