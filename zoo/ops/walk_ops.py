"""The two ops behind the pair transforms."""

from types import ModuleType

from torch import Tensor

from zoo.ops import walk_reference
from zoo.ops.cpu import walks as cpu_walks
from zoo.ops.walks import Edges, Pruning, Selection


def select_pairs(edges: Edges, listed: tuple[Tensor, Tensor], pruning: Pruning | None) -> Selection:
    """List the pairs of each graph that the pruner keeps (Eq. 6, 7 and 9), or all of them without ``pruning``.

    ``listed`` holds the senders and receivers of pairs whose positions the caller wants to know.
    """
    return _backend(edges).select_pairs(edges, listed, pruning)


def walk_probabilities(edges: Edges, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Eq. 15 for pairs sorted by receiver, ``(P, steps)``, and for each node with itself, ``(N, steps)``."""
    return _backend(edges).walk_probabilities(edges, receiver, sender, steps)


def _backend(edges: Edges) -> ModuleType:
    return cpu_walks if edges.src.is_cpu and edges.max_pairs is None else walk_reference
