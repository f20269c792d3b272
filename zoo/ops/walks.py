"""What the walk ops take and give, on every back end."""

from typing import NamedTuple

from torch import Tensor

TIE_RELATIVE, TIE_ABSOLUTE = 1e-9, 1e-15
"""A metric value this close to the cut is tied with it. The second covers sums that cancel to zero."""

COUNT_SLACK = 1e-9
"""Taken off ``keep * n * n`` before it is rounded up, because 0.07 * 100 is a little over 7 in floating point."""


class Edges(NamedTuple):
    """A batch of graphs, with nodes numbered graph by graph and edges in any order."""

    src: Tensor
    dst: Tensor
    sizes: Tensor
    num_nodes: int
    max_nodes: int
    max_pairs: int | None = None
    """If given, the last graph is padding, of any size. It keeps no pair, but fills the selection to this length."""


class Pruning(NamedTuple):
    k: int
    keep: tuple[float, float]
    """For the low and the high branch. 0 leaves that branch no pair at all."""
    keep_edges: bool


class Selection(NamedTuple):
    """Node pairs, sorted by receiver and then sender."""

    receiver: Tensor
    sender: Tensor
    metrics: Tensor
    """``(2, P)`` float32: low and high. Without pruning there are no rows."""
    masks: Tensor
    """``(2, P)`` bool, likewise."""
    listed_at: Tensor
    """For each of the pairs asked about, its position here, or P if it was pruned."""
    out_degree: Tensor
    """``(N,)`` float32, with repeated edges counted once."""
