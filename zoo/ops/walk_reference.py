"""Spectral metrics, the pruner and walk probabilities as batched dense products. A GPU runs these as they are."""

import torch
from torch import Tensor

from zoo.ops.walks import COUNT_SLACK, TIE_ABSOLUTE, TIE_RELATIVE, Edges, Pruning, Selection


def select_pairs(edges: Edges, listed: tuple[Tensor, Tensor], pruning: Pruning | None) -> Selection:
    graph, local = _locate(edges)
    adjacency = _adjacency(edges, graph, local)
    present = torch.arange(edges.max_nodes, device=graph.device) < edges.sizes.unsqueeze(1)
    kept = present.unsqueeze(2) & present.unsqueeze(1)
    metrics, masks = adjacency.new_zeros(0, *kept.shape), kept.new_zeros(0, *kept.shape)
    if pruning:
        metrics, masks = _prune(adjacency, kept, edges.sizes, pruning)
        kept = masks.any(0)
    graphs, rows, columns = kept.nonzero().unbind(1)
    starts = (edges.sizes.cumsum(0) - edges.sizes)[graphs]
    position = torch.where(kept, kept.flatten().cumsum(0).view_as(kept) - 1, len(graphs))
    return Selection(
        receiver=starts + rows,
        sender=starts + columns,
        metrics=metrics[:, graphs, rows, columns].float(),
        masks=masks[:, graphs, rows, columns],
        listed_at=position[graph[listed[1]], local[listed[1]], local[listed[0]]],
        out_degree=adjacency.sum(2)[graph, local].float(),
    )


def walk_probabilities(edges: Edges, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    graph, local = _locate(edges)
    adjacency = _adjacency(edges, graph, local)
    step = adjacency / adjacency.sum(2, keepdim=True).clamp(min=1)
    powers = [torch.eye(edges.max_nodes, dtype=step.dtype, device=step.device).expand_as(step)]
    for _ in range(steps - 1):
        powers.append(step @ powers[-1])
    walks = torch.stack(powers, dim=3).float()  # Eq. 15
    return walks[graph[receiver], local[receiver], local[sender]], walks[graph, local, local]


def _locate(edges: Edges) -> tuple[Tensor, Tensor]:
    """Each node's graph, and its number within that graph."""
    graph = torch.repeat_interleave(edges.sizes, output_size=edges.num_nodes)
    return graph, torch.arange(edges.num_nodes, device=graph.device) - (edges.sizes.cumsum(0) - edges.sizes)[graph]


def _adjacency(edges: Edges, graph: Tensor, local: Tensor) -> Tensor:
    adjacency = graph.new_zeros(len(edges.sizes), edges.max_nodes, edges.max_nodes, dtype=torch.float64)
    return adjacency.index_put_((graph[edges.src], local[edges.src], local[edges.dst]), adjacency.new_ones(()))


def _prune(adjacency: Tensor, present: Tensor, sizes: Tensor, pruning: Pruning) -> tuple[Tensor, Tensor]:
    diagonal = torch.eye(adjacency.shape[1], dtype=torch.bool, device=adjacency.device)
    joined = torch.maximum(adjacency, adjacency.mT) * ~diagonal
    scale = joined.sum(2).clamp(min=1).rsqrt()
    step = scale.unsqueeze(2) * joined * scale.unsqueeze(1)
    power, sums = step, [torch.zeros_like(step), step]
    for hops in range(2, pruning.k + 1):
        power = step @ power
        sums[hops % 2] = sums[hops % 2] + power
    even, odd = sums
    metrics = torch.stack([even + odd, even - odd]) / pruning.k  # Eq. 6-7
    always = diagonal | (joined > 0) if pruning.keep_edges else diagonal
    masks = []
    for metric, keep in zip(metrics, pruning.keep, strict=True):  # Eq. 9
        ranked = metric.masked_fill(~present, -torch.inf).flatten(1).sort(descending=True).values
        count = (keep * sizes.double() ** 2 - COUNT_SLACK).ceil().long().clamp(min=1)
        cut = ranked.gather(1, count.unsqueeze(1) - 1).unsqueeze(2)
        chosen = (metric >= cut - TIE_RELATIVE * cut.abs() - TIE_ABSOLUTE) & (metrics[0] > 0)
        masks.append((chosen | always | (keep == 1)) & present & (keep > 0))
    return metrics, torch.stack(masks)
