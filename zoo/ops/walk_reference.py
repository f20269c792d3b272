"""Spectral metrics, the pruner and walk probabilities as batched dense products. A GPU runs these as they are.

Only the number of kept pairs is read back from the device, and not even that for a padded batch.
"""

import torch
from torch import Tensor

from zoo.ops.walks import COUNT_SLACK, TIE_ABSOLUTE, TIE_RELATIVE, Edges, Pruning, Selection


def select_pairs(edges: Edges, listed: tuple[Tensor, Tensor], pruning: Pruning | None) -> Selection:
    width, sizes, (row, local) = edges.max_nodes, edges.sizes, _locate(edges)
    adjacency, starts = _adjacency(edges, row, local, torch.float64), sizes.cumsum(0) - sizes
    if edges.max_pairs is not None:
        sizes = torch.cat([sizes[:-1], sizes.new_zeros(1)])
    present = torch.arange(width, device=row.device) < sizes.unsqueeze(1)
    kept = present.unsqueeze(2) & present.unsqueeze(1)
    metrics, masks = adjacency.new_zeros(0, *kept.shape), kept.new_zeros(0, *kept.shape)
    if pruning:
        metrics, masks = _prune(adjacency, kept, sizes, pruning)
        kept = masks.any(0)
    kept = kept.flatten()
    ranks = kept.cumsum(0)
    count = int(ranks[-1:].sum()) if edges.max_pairs is None else edges.max_pairs
    # Pairs that only fill the list land on the last cell, which belongs to the padding graph and is in no mask.
    cells = torch.searchsorted(ranks, torch.arange(1, count + 1, device=row.device)).clamp(max=len(ranks) - 1)
    first, asked = starts[cells // width**2], row[listed[1]] * width + local[listed[0]]
    return Selection(
        receiver=(first + cells // width % width).clamp(max=edges.num_nodes - 1),
        sender=(first + cells % width).clamp(max=edges.num_nodes - 1),
        metrics=metrics.flatten(1)[:, cells].float(),
        masks=masks.flatten(1)[:, cells],
        listed_at=(ranks[asked] - 1).masked_fill(~kept[asked], count).clamp(max=count),
        out_degree=adjacency.sum(2).flatten()[row].float(),
    )


def walk_probabilities(edges: Edges, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    row, local = _locate(edges)
    adjacency = _adjacency(edges, row, local, torch.float32)
    step = adjacency / adjacency.sum(2, keepdim=True).clamp(min=1)
    cells = torch.cat([row[receiver], row]) * edges.max_nodes + torch.cat([local[sender], local])
    power = torch.eye(edges.max_nodes, dtype=step.dtype, device=step.device).expand_as(step)
    columns = [power.flatten()[cells]]
    with torch.autocast("cuda" if step.is_cuda else "cpu", enabled=False):
        for _ in range(steps - 1):  # Eq. 15, holding one power at a time
            power = step @ power
            columns.append(power.flatten()[cells])
    walks = torch.stack(columns, dim=1)
    return walks[: len(receiver)], walks[len(receiver) :]


def _locate(edges: Edges) -> tuple[Tensor, Tensor]:
    """Each node's row among those of all the matrices, and its column. Padding nodes that do not fit share the last."""
    graph = torch.repeat_interleave(edges.sizes, output_size=edges.num_nodes)
    local = torch.arange(edges.num_nodes, device=graph.device) - (edges.sizes.cumsum(0) - edges.sizes)[graph]
    local = local.clamp(max=edges.max_nodes - 1)
    return graph * edges.max_nodes + local, local


def _adjacency(edges: Edges, row: Tensor, local: Tensor, dtype: torch.dtype) -> Tensor:
    adjacency = row.new_zeros(len(edges.sizes), edges.max_nodes, edges.max_nodes, dtype=dtype)
    adjacency.view(-1).index_fill_(0, row[edges.src] * edges.max_nodes + local[edges.dst], 1)
    return adjacency


def _prune(adjacency: Tensor, present: Tensor, sizes: Tensor, pruning: Pruning) -> tuple[Tensor, Tensor]:
    diagonal = torch.eye(adjacency.shape[1], dtype=torch.bool, device=adjacency.device)
    joined = torch.maximum(adjacency, adjacency.mT).masked_fill(diagonal, 0)
    metrics = _metrics(joined, pruning.k)
    always = diagonal | (joined > 0) if pruning.keep_edges else diagonal
    masks = []
    for metric, keep in zip(metrics, pruning.keep, strict=True):  # Eq. 9
        if keep in (0, 1):
            masks.append(present if keep else torch.zeros_like(present))
            continue
        ranked = metric.masked_fill(~present, -torch.inf).flatten(1).sort(descending=True).values
        count = (keep * sizes.double() ** 2 - COUNT_SLACK).ceil().long().clamp(min=1)
        cut = ranked.gather(1, count.unsqueeze(1) - 1).unsqueeze(2)
        chosen = (metric >= cut - TIE_RELATIVE * cut.abs() - TIE_ABSOLUTE) & (metrics[0] > 0)
        masks.append((chosen | always) & present)
    return metrics, torch.stack(masks)


def _metrics(joined: Tensor, k: int) -> Tensor:
    """Eq. 6-7. Horner's rule on the square of the step halves the number of products."""
    scale = joined.sum(2).clamp(min=1).rsqrt()
    step = scale.unsqueeze(2) * joined * scale.unsqueeze(1)
    square, even = step @ step, torch.zeros_like(step)
    for _ in range((k - 1) // 2):
        even = torch.baddbmm(square, square, even)
    odd = torch.baddbmm(step, step, even)
    if k % 2 == 0:
        even = torch.baddbmm(square, square, even)
    return torch.stack([even + odd, even - odd]).div_(k)
