"""How every spectral filter is evaluated."""

from abc import ABC, abstractmethod
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.graph import GraphBatch
from zoo.graph.blocks import from_blocks, to_blocks
from zoo.graph.laplacian import adjacency, as_structure, eigenbasis
from zoo.ops.chebyshev import MAX_DEGREE, chebyshev, expand
from zoo.ops.eigenbasis import apply_gains

Route = Literal["auto", "chebyshev", "eigenbasis"]

TOLERANCE = {torch.float32: 2e-6, torch.float64: 1e-12}
"""A series ends where every later coefficient of every basis function is smaller than this."""

MAX_EIGENBASIS_ENTRIES = 12_000**2
"""The decomposition takes 32 bytes for each."""


class SpectralFilter(nn.Module, ABC):
    r"""Filter node features by a learned function of the normalised Laplacian.

    .. math:: X' = U h(\Lambda) U^T X, \qquad I - D^{-1/2} A D^{-1/2} = U \Lambda U^T, \qquad
        h(\lambda) = \sum_j w_j f_j(\lambda)

    :math:`A_{ij}` is 1 if an edge joins the two nodes, in either direction and however often; edge weights are not
    read. Self-loops stay and none are added. An isolated node has eigenvalue 1.

    A subclass gives the fixed functions :math:`f_j` as :meth:`basis` and the learned :math:`w_j` as :meth:`weights`.

    Args:
        route: ``"chebyshev"`` runs a series of sparse products, and ``"eigenbasis"`` decomposes the graph once.
            They agree to a relative error of 1e-4. ``"auto"`` takes the cheaper, judged from sizes alone.
    """

    def __init__(self, route: Route = "auto", **sizes: int) -> None:
        super().__init__()
        if route not in get_args(Route):
            raise ValueError(f"route must be one of {get_args(Route)}, got {route!r}")
        for name, size in sizes.items():
            if not 1 <= size <= 256:
                raise ValueError(f"{name} must be from 1 to 256, got {size}")
        self.route, self.sizes = route, sizes
        self._expansions: dict[tuple[torch.dtype, torch.device], Tensor | None] = {}

    @abstractmethod
    def basis(self, eigenvalues: Tensor) -> Tensor:
        """Map float64 ``(..., 1)`` to ``(..., functions)``. It may depend on the constructor's sizes alone."""

    @abstractmethod
    def weights(self) -> Tensor:
        """The weight of each basis function."""

    def response(self, eigenvalues: Tensor) -> Tensor:
        r"""Return :math:`h(\lambda)` for eigenvalues of any shape."""
        weights = self.weights()
        return (self.basis(eigenvalues.double().unsqueeze(-1)) @ weights.double()).to(weights.dtype)

    def forward(self, graph: Any, feat: Tensor) -> Tensor:
        """Filter ``feat`` of shape ``(nodes, ...)`` on a graph, a batch of graphs or a ``dgl.sparse.SparseMatrix``."""
        g, weights = as_structure(graph), self.weights().double()
        if feat.shape[:1] != (g.num_nodes,) or not feat.is_floating_point():
            raise ValueError(f"feat must be floats for {g.num_nodes} nodes, got {feat.dtype} of {tuple(feat.shape)}")
        if feat.device != weights.device:
            raise ValueError(f"feat is on {feat.device}, but the filter's weights are on {weights.device}")
        if feat.numel() == 0:
            return feat
        g = g if g.device == feat.device else g.cached(("on", feat.device), lambda: g.to(feat.device))
        x = feat.reshape(g.num_nodes, -1).to(torch.promote_types(feat.dtype, torch.float32))
        with torch.autocast(x.device.type, enabled=False):
            expansion = self._expansion(x) if self.pick_route(g, x) == "chebyshev" else None
            out = (
                self._by_eigenbasis(g, weights, x)
                if expansion is None
                else chebyshev(adjacency(g), expansion @ weights, x)
            )
        return out.reshape(feat.shape).to(feat.dtype)

    def pick_route(self, g: GraphBatch, x: Tensor) -> Route:
        """The route that :meth:`forward` takes for ``x`` of shape ``(nodes, width)``."""
        entries = g.num_graphs * g.max_nodes**2
        expansion = None if self.route == "eigenbasis" else self._expansion(x)
        can_decompose = self.route != "chebyshev" and entries <= MAX_EIGENBASIS_ENTRIES
        if expansion is None and not can_decompose:
            raise ZooError(
                f"{self} cannot be evaluated exactly on {g.max_nodes:,} nodes. A series may have {MAX_DEGREE:,} terms, "
                f"and an eigenbasis {MAX_EIGENBASIS_ENTRIES**0.5:,.0f} nodes. Use route 'auto' with fewer orders."
            )
        if expansion is None or not can_decompose:
            return "eigenbasis" if expansion is None else "chebyshev"
        # Rough nanoseconds for a call. One graph is seen again in every epoch; a batch is seen once.
        width, calls = x.shape[1], 1000 if g.num_graphs == 1 else 2
        term = (len(adjacency(g).neighbours) + 3 * g.num_nodes) * (0.3 + 0.03 * width) if x.is_cpu else 30_000
        dense = entries * ((0.06 + 0.025 * width) + (100 + 0.1 * g.max_nodes) / calls) / (1 if x.is_cpu else 30)
        return "chebyshev" if len(expansion) * term < dense else "eigenbasis"

    def _expansion(self, x: Tensor) -> Tensor | None:
        """The fixed map from :meth:`weights` to Chebyshev coefficients."""
        if (key := (x.dtype, x.device)) not in self._expansions:
            with torch.inference_mode(False):
                found = expand(lambda eigenvalues: self.basis(eigenvalues.unsqueeze(-1)), TOLERANCE[x.dtype])
                self._expansions[key] = None if found is None else found.to(x.device)
        return self._expansions[key]

    def _by_eigenbasis(self, g: GraphBatch, weights: Tensor, x: Tensor) -> Tensor:
        with torch.inference_mode(False):  # what is kept must also serve a later backward pass
            values, vectors = eigenbasis(g, x.dtype)
            key = (type(self), *self.sizes.values(), x.dtype, g.num_graphs)
            basis, middle = g.cached(key, lambda: (self.basis(values.unsqueeze(-1)), self.basis(values.new_ones(1))))
        level = middle @ weights
        gains = (basis @ weights - level).to(x.dtype)
        return level.to(x.dtype) * x + from_blocks(g, apply_gains(vectors, gains, to_blocks(g, x)))

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in (self.sizes | {"route": self.route}).items())
