"""Blocks as a DGL user calls them, on a ``DGLGraph`` and plain tensors, beside the baseline's."""

from collections.abc import Callable, Iterator

import dgl
import torch
from torch import Tensor

from zoo import GRITAttention, RRWPTransform, SGAEnhancer, SGALayer, SpectralMetricTransform
from zoo.benchmark import Options, baseline
from zoo.benchmark.step import case_edges, pair_case
from zoo.benchmark.timing import side_by_side

# Besides the papers' sizes: a head count that fills no vector, one large graph, one small graph, and a wide model.
CASES = {
    "sga_mnist": (baseline.PAIR_CASES["sga_mnist"], 16),
    "sga_zinc": (baseline.PAIR_CASES["sga_zinc"], 16),
    "5 heads of 7": (baseline.PairCase(baseline.knn_graph, (30, 60), 1, 35, 5, 8, 8, 0.5), 16),
    "one graph of 600": (baseline.PairCase(baseline.knn_graph, (600, 601), 1, 64, 4, 8, 8, 0.2), 1),
    "one graph of 20": (baseline.PairCase(baseline.chain_graph, (20, 21), 1, 64, 4, 8, 8, 0.5), 1),
    "width 256": (baseline.PairCase(baseline.chain_graph, (20, 60), 1, 256, 8, 8, 8, 0.5), 16),
}


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for name, (case, count) in ({name: (pair_case(name), 16) for name in cases} or CASES).items():
        yield {"case": name} | _compare(case, options.batch_size or count, options.repeats)


def _compare(case: baseline.PairCase, count: int, repeats: int) -> dict[str, object]:
    case, dim, heads = case._replace(hops=case.hops or 1), case.width, case.heads
    edges = case_edges(case, count)
    batch = baseline.collate([baseline.encode(graph, case) for graph in edges], "cpu")
    transform = dgl.transforms.Compose([RRWPTransform(1), SpectralMetricTransform(case.hops, case.keep)])
    g = transform(dgl.batch([dgl.graph((src, dst), num_nodes=nodes) for nodes, src, dst in edges]))
    x, e = (torch.randn(rows, dim, requires_grad=True) for rows in (g.num_nodes(), g.num_edges()))
    indices = batch["receiver"], batch["sender"], batch["metric"], batch["log_degree"]
    plain_attention, plain_layer = baseline.Attention(dim, heads, scaled=False), baseline.PairLayer(case)
    attention = GRITAttention(dim, heads, dropout=0.2)
    layer = SGALayer(*(GRITAttention(dim, heads, dropout=0.2, enhancer=SGAEnhancer(m, heads)) for m in ("low", "high")))

    def both_passes(forward: Callable[[], tuple[Tensor, Tensor]]) -> Callable[[], None]:
        return lambda: torch.autograd.backward(forward(), [x.detach(), e.detach()])

    forwards = {
        "plain attention": lambda: plain_attention(x, e, *indices),
        "attention": lambda: attention(g, x, e),
        "plain layer": lambda: plain_layer(x, e, batch),
        "layer": lambda: layer(g, x, e),
    }
    ms = side_by_side({name: both_passes(forward) for name, forward in forwards.items()}, repeats)
    return {
        "pairs": g.num_edges(),
        "GRITAttention ms": ms["attention"],
        "GRITAttention speed-up": ms["plain attention"] / ms["attention"],
        "SGALayer ms": ms["layer"],
        "SGALayer speed-up": ms["plain layer"] / ms["layer"],
    }
