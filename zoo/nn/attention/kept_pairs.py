"""A pruned pair costs nothing on the open path either, where that can be known before its score."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch, incoming
from zoo.nn.attention.scores import SOFTMAX_PARTS
from zoo.nn.enhancers import known_mask
from zoo.ops.fusion import alteration
from zoo.ops.sparse import SparsePattern

_SEE_EVERY_PAIR = {"gate": nn.Linear.forward, "shift": nn.Linear.forward, "softmax": SOFTMAX_PARTS["softmax"]}


class KeptPairs(NamedTuple):
    """The pairs that may get a weight."""

    pattern: SparsePattern
    rows: Tensor | None
    """Their places among all pairs. None stands for all."""
    total: int

    def select(self, values: Tensor) -> Tensor:
        return values if self.rows is None else values.index_select(0, self.rows)

    def expand(self, values: Tensor) -> Tensor:
        """Undo :meth:`select`, with zeros for the other pairs."""
        if self.rows is None:
            return values
        return values.new_zeros(self.total, *values.shape[1:]).index_copy_(0, self.rows, values)


def kept_pairs(attention: Any, g: GraphBatch) -> KeptPairs:
    """Leave pairs out only where no code of the user's could tell. A padded step cannot wait for their number."""
    changed = alteration(attention, SOFTMAX_PARTS[""]) or any(
        alteration(getattr(attention, name), method) for name, method in _SEE_EVERY_PAIR.items()
    )
    mask, every = None if changed or g.padding else known_mask(attention.enhancer, g), incoming(g)
    if mask is None or mask.shape != (g.num_edges,):
        return KeptPairs(every, None, g.num_edges)
    known = g.derived.get(("kept", attention.enhancer.mask))
    if known is None or not torch.equal(known[0], mask):
        with torch.inference_mode(False):
            rows = mask.nonzero().squeeze(1)
            pattern = SparsePattern(every.row[rows], every.col[rows], every.shape, every.is_sorted)
            known = g.derived["kept", attention.enhancer.mask] = mask.clone(), KeptPairs(pattern, rows, g.num_edges)
    return known[1]
