"""Which node pairs stay (SGA-Former, Eq. 9), under any metric.

Only the number of kept pairs is read back from the device, and not even that for a padded batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from zoo.ops.dense_graphs import DenseGraphs, undirected
from zoo.ops.fusion import kernels_of
from zoo.ops.pruner.rule import COUNT_SLACK, TIE_ABSOLUTE, TIE_RELATIVE, Selection


def prune(graphs: DenseGraphs, metrics: Tensor, keep: Sequence[float], keep_edges: bool) -> Tensor:
    """Return the cells that each of the float64 ``metrics``, ``(B, cells)``, keeps. ``graphs`` has no weights."""
    if graphs.fused:
        return kernels_of("pruner", graphs.src).prune(graphs, metrics, keep, keep_edges)

    def masks(metrics: Tensor, adjacency: Tensor, present: Tensor) -> Tensor:
        always = torch.eye(adjacency.shape[1], dtype=torch.bool, device=adjacency.device)
        always = always | (undirected(adjacency) > 0) if keep_edges else always
        related, masks = (metrics != 0).any(0), []
        for metric, share in zip(metrics, keep, strict=True):
            if share in (0, 1):
                masks.append(present if share else torch.zeros_like(present))
                continue
            ranked = metric.masked_fill(~present, -torch.inf).flatten(1).sort(descending=True).values
            count = (share * present.sum((1, 2)).double() - COUNT_SLACK).ceil().long().clamp(min=1)
            cut = ranked.gather(1, count.unsqueeze(1) - 1).unsqueeze(2)
            chosen = (metric >= cut - TIE_RELATIVE * cut.abs() - TIE_ABSOLUTE) & related
            masks.append((chosen | always) & present)
        return torch.stack(masks)

    return graphs.map(masks, metrics.detach(), graphs.adjacency(torch.float32), graphs.present())


def select_pairs(graphs: DenseGraphs, masks: Tensor | None, listed: tuple[Tensor, Tensor]) -> Selection:
    """List the pairs that any of the ``masks`` keeps, or all of them. ``graphs`` has no weights.

    ``listed`` holds the receivers and senders of pairs whose positions the caller wants to know.
    """
    if graphs.fused:
        return kernels_of("pruner", graphs.src).select_pairs(graphs, masks, listed)
    kept = graphs.present() if masks is None else masks.any(0)
    ranks, asked = kept.cumsum(0), graphs.cell(*listed)
    count = int(ranks[-1:].sum()) if graphs.max_pairs is None else graphs.max_pairs
    # Pairs that only fill the list land on the last cell, which belongs to the padding graph and is in no mask.
    cells = torch.searchsorted(ranks, torch.arange(1, count + 1, device=kept.device)).clamp(max=len(ranks) - 1)
    listed_at = (ranks[asked] - 1).masked_fill(~kept[asked], count).clamp(max=count)
    row_sums = graphs.map(lambda rows: rows.sum(2, keepdim=True).expand_as(rows), graphs.adjacency(torch.float32))
    nodes = torch.arange(graphs.num_nodes, device=kept.device)
    return Selection(*graphs.nodes(cells), cells, listed_at, row_sums[graphs.cell(nodes, nodes)])
