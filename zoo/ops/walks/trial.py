"""A few graphs on which the kernels that walk, prune and list pairs must agree with the reference."""

from dataclasses import replace

import torch

from zoo.ops.dense_graphs import DenseGraphs, degrees, undirected
from zoo.ops.fusion import kernels_of
from zoo.ops.pruner import prune, select_pairs
from zoo.ops.walks import walk_probabilities


def walks_trial(device: torch.device) -> None:
    ends = torch.randint(11, (2, 20), generator=torch.Generator().manual_seed(0)) + 2
    plain = DenseGraphs(ends[0], ends[1], torch.tensor([2, 0, 11]), 13, 11)
    fused = replace(plain, **{name: getattr(plain, name).to(device) for name in ("src", "dst", "sizes")}, fused=True)

    def two_hops(adjacency: torch.Tensor) -> torch.Tensor:
        root = degrees(adjacency := undirected(adjacency)).sqrt()
        step = adjacency / root / root.mT
        return torch.stack([step @ step + step, step @ step - step]) / 2

    results = []
    for graphs in fused, plain:
        if graphs.fused:
            metrics = kernels_of("walks", graphs.src).spectral_metrics(graphs, 2)
        else:
            metrics = graphs.map(two_hops, graphs.adjacency(torch.float64))
        masks = prune(graphs, metrics, (0.3, 0.2), keep_edges=False)
        pairs = select_pairs(graphs, masks, (graphs.dst, graphs.src))
        results.append([metrics, masks, *pairs, *walk_probabilities(graphs, pairs.receiver, pairs.sender, 3)])
    torch.testing.assert_close(*results, check_device=False, check_stride=False)
