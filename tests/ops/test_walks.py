import dgl
import pytest
import torch

from tests.graph_cases import awkward_graphs, random_graph
from zoo import PageRankTransform, Pipeline, RRWPTransform, SpectralMetricTransform
from zoo.graph import as_batch


@pytest.mark.parametrize("eweight_name", [None, "w"])
@pytest.mark.parametrize(
    ("metric", "arguments", "keep_edges"),
    [
        (None, (), False),
        (SpectralMetricTransform, (1, 0.3), False),
        (SpectralMetricTransform, (7, (0.05, 0.6)), True),
        (SpectralMetricTransform, (18, (0.3, 0)), False),
        (SpectralMetricTransform, (4, (1, 0.5)), False),
        (PageRankTransform, (0.4,), True),
    ],
)
def test_kernels_match_the_dense_products(metric, arguments, keep_edges, eweight_name):
    g = dgl.batch([*awkward_graphs().values(), dgl.graph(([], [])), *map(random_graph, range(12))])
    g.edata["w"] = torch.randint(4, (g.num_edges(),), generator=torch.Generator().manual_seed(0)) / 4
    results = []
    for fused in True, False:
        options = {"eweight_name": eweight_name, "fused": fused}
        metrics = [metric(*arguments, keep_edges=keep_edges, **options)] if metric else []
        results.append(Pipeline([RRWPTransform(7, **options), *metrics])(as_batch(g)))
    torch.testing.assert_close(*((p.edata.pop("rrwp"), p.ndata.pop("rrwp")) for p in results))
    torch.testing.assert_close(*((p.src, p.dst, p.edata, p.ndata) for p in results), rtol=1e-6, atol=1e-12)
