"""Enhancers: what changes attention scores between their product and their softmax."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.nn.curves import Curve
from zoo.ops.decay import decay
from zoo.ops.fusion import alteration, fusable
from zoo.ops.modulation import Modulation


class Enhancer(nn.Module, ABC):
    r"""The base of the enhancers that run inside the kernels: a subclass gives :meth:`modulate`.

    .. math:: s'_{ij} = s_{ij} \, \mathrm{scale}_{ij} + \mathrm{bias}_{ij}, \quad\text{or } -\infty \text{ if pruned}

    It works on anyone's scores. Any other module with ``forward(g, scores)`` is an enhancer too, without the kernels.

    Example:
        >>> import dgl
        >>> class NoSelfAttention(Enhancer):
        ...     def modulate(self, g):
        ...         return Modulation(keep=g.src != g.dst)
        >>> NoSelfAttention()(dgl.graph(([0, 1], [0, 0])), torch.ones(2, 1)).flatten()
        tensor([-inf, 1.])
    """

    @abstractmethod
    def modulate(self, g: GraphBatch) -> Modulation:
        """Return the scale, the bias and the mask of ``g``'s edges, which are the pairs."""

    @fusable
    def forward(self, g: Graph, scores: Tensor) -> Tensor:
        """Map ``(pairs, heads)`` to ``(pairs, heads)``, ready for ``dgl.ops.edge_softmax``."""
        g = as_batch(g)
        if scores.dim() != 2 or len(scores) != g.num_edges:
            raise ValueError(f"scores must be (pairs, heads) with {g.num_edges} pairs, got {tuple(scores.shape)}")
        return self.modulate(g).apply(scores).to(scores.dtype)


class SGAEnhancer(Enhancer):
    r"""Scale and prune attention scores by a pair metric (SGA-Former, Eq. 8-11).

    .. math:: s'_{ij} = s_{ij} \exp(-\mathrm{ReLU}(a M_{ij} + b)), \quad\text{or } -\infty \text{ if pruned}

    Args:
        metric: The ``edata`` key of :math:`M`, such as ``"low"``, ``"high"`` or ``"pagerank"``. The mask's key is
            that with ``"_mask"``.
        heads: :math:`a` and :math:`b` are learned for each head. They start at -1 and 0.5, where ReLU has a gradient.
        prune: Apply the mask.
        scale: Apply the factor.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0, 1], [0, 0]))
        >>> g.edata["low"], g.edata["low_mask"] = torch.tensor([0.25, 0.0]), torch.tensor([True, False])
        >>> SGAEnhancer("low", heads=1)(g, torch.ones(2, 1)).detach().flatten()
        tensor([0.7788,   -inf])
    """

    capturable = True
    scaler: Tensor

    def __init__(self, metric: str, heads: int, *, prune: bool = True, scale: bool = True) -> None:
        super().__init__()
        if heads < 1:
            raise ValueError(f"heads must be at least 1, got {heads}")
        self.metric, self.heads, self.prune, self.scale = metric, heads, prune, scale
        if scale:
            self.scaler = nn.Parameter(torch.tensor([[-1.0], [0.5]]).repeat(1, heads))

    def modulate(self, g: GraphBatch) -> Modulation:
        scale = self.factor(_pair_data(g, self.metric).flatten().to(self.scaler.dtype)) if self.scale else None
        return Modulation(scale=scale, keep=_pair_data(g, self.mask).flatten() if self.mask else None)

    @property
    def mask(self) -> str | None:
        return f"{self.metric}_mask" if self.prune else None

    def factor(self, values: Tensor) -> Tensor:
        """Eq. 11: map metric values ``(n,)`` to each head's factor ``(n, heads)``."""
        return decay(values, self.scaler)

    def learned_curve(self) -> Curve | None:
        values = torch.linspace(-1, 1, 81)
        return Curve("scaler", values, self.factor(values)) if self.scale else None

    def extra_repr(self) -> str:
        return f"metric={self.metric!r}, heads={self.heads}, prune={self.prune}, scale={self.scale}"


class BiasEnhancer(Enhancer):
    r"""Add a learned linear map of each pair's data to its scores, as Graphormer does (arXiv:2106.05234).

    .. math:: s'_{ij} = s_{ij} + W p_{ij}

    Args:
        features: The number of columns in :math:`p`.
        heads: :math:`W` has a row for each.
        key: The ``edata`` key of :math:`p`.
        mask: The ``edata`` key of the pairs to keep, such as ``"low_mask"``. With None all are kept.

    Example:
        >>> import dgl
        >>> from zoo import RRWPTransform
        >>> g = RRWPTransform(steps=4)(dgl.graph(([0], [1])))
        >>> BiasEnhancer(features=4, heads=2)(g, torch.zeros(4, 2)).shape
        torch.Size([4, 2])
    """

    capturable = True

    def __init__(self, features: int, heads: int, *, key: str = "rrwp", mask: str | None = None) -> None:
        super().__init__()
        self.heads, self.key, self.mask = heads, key, mask
        self.linear = nn.Linear(features, heads, bias=False)  # softmax would cancel a constant

    def modulate(self, g: GraphBatch) -> Modulation:
        data = _pair_data(g, self.key).to(next(self.parameters()).dtype)
        keep = _pair_data(g, self.mask).flatten() if self.mask else None
        return Modulation(bias=self.linear(data.unsqueeze(1) if data.dim() == 1 else data), keep=keep)

    def extra_repr(self) -> str:
        return f"key={self.key!r}, mask={self.mask!r}"


_FORWARD, _STOCK = Enhancer.forward, (SGAEnhancer.modulate, BiasEnhancer.modulate)


def known_mask(enhancer: Any, g: GraphBatch) -> Tensor | None:
    """The mask that an enhancer will apply, if that is certain without running it."""
    if all(alteration(enhancer, _FORWARD, modulate) for modulate in _STOCK) or not enhancer.mask:
        return None
    return _pair_data(g, enhancer.mask)


def _pair_data(g: GraphBatch, key: str) -> Tensor:
    if key not in g.edata:
        raise ValueError(
            f"the graph has no edata[{key!r}], only {sorted(g.edata)}: "
            "apply SpectralMetricTransform first, or whichever transform makes it"
        )
    return g.edata[key]
