"""How every spectral filter is evaluated."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, get_args

import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.graph import GraphBatch
from zoo.graph.blocks import from_blocks, to_blocks
from zoo.graph.laplacian import adjacency, as_structure, eigenbasis
from zoo.nn.curves import Curve
from zoo.ops.chebyshev import MAX_DEGREE, chebyshev, expand, interpolate
from zoo.ops.eigenbasis import apply_gains
from zoo.ops.fusion import Kernel, alteration, fusable

Route = Literal["auto", "chebyshev", "eigenbasis"]

TOLERANCE = {torch.float32: 2e-6, torch.float64: 1e-12}
"""A series ends where every later coefficient of every basis function is smaller than this."""

MAX_EIGENBASIS_ENTRIES = 12_000**2
"""The decomposition takes 32 bytes for each."""


class SpectralFilter(nn.Module):
    r"""Filter node features by a learned function of the normalised Laplacian.

    .. math:: X' = U h(\Lambda) U^T X, \qquad I - D^{-1/2} A D^{-1/2} = U \Lambda U^T, \qquad
        h(\lambda) = \sum_j w_j f_j(\lambda)

    :math:`A_{ij}` is 1 if an edge joins the two nodes, in either direction and however often. Self-loops stay and none
    are added. An isolated node has eigenvalue 1. After a pair transform, the edges are still the input graph's.

    A subclass gives :math:`h` as :meth:`response`, or else the :math:`f_j` as :meth:`basis` and the :math:`w_j` as
    :meth:`weights`.

    Args:
        route: ``"chebyshev"`` runs a series of sparse products, and ``"eigenbasis"`` decomposes the graph once.
            They agree to a relative error of 1e-4. ``"auto"`` takes the cheaper, judged from sizes alone.
        eweight_name: The edge data that holds the weights :math:`A_{ij}`. For a ``SparseMatrix``, any name stands
            for its values.
        fused: False runs the routes in sparse and dense products, with no kernel.
    """

    _kernel = Kernel(("cpu",))
    fixed_basis: ClassVar[tuple[Callable[..., Tensor], ...]] = ()
    """A class whose :meth:`basis` depends on its ``sizes`` alone names its methods here. It is evaluated only once."""

    def __init__(
        self, route: Route = "auto", *, eweight_name: str | None = None, fused: bool = True, **sizes: int
    ) -> None:
        super().__init__()
        if route not in get_args(Route):
            raise ValueError(f"route must be one of {get_args(Route)}, got {route!r}")
        for name, size in sizes.items():
            if not 1 <= size <= 256:
                raise ValueError(f"{name} must be from 1 to 256, got {size}")
        self.route, self.eweight_name, self.fused, self.sizes = route, eweight_name, fused, sizes
        self._expansions: dict[tuple[torch.dtype, torch.device], Tensor | None] = {}

    def basis(self, eigenvalues: Tensor) -> Tensor:
        """Map float64 ``(..., 1)`` to ``(..., functions)``."""
        raise NotImplementedError(f"{type(self).__name__} needs a response method, or basis and weights")

    def weights(self) -> Tensor:
        """The weight of each basis function."""
        raise NotImplementedError(f"{type(self).__name__} needs a response method, or basis and weights")

    def response(self, eigenvalues: Tensor) -> Tensor:
        r"""Return :math:`h(\lambda)` for eigenvalues of any shape. The filter asks in float64."""
        weights = self.weights()
        return (self.basis(eigenvalues.double().unsqueeze(-1)) @ weights.double()).to(weights.dtype)

    @fusable
    def forward(self, graph: Any, feat: Tensor) -> Tensor:
        """Filter ``feat`` of shape ``(nodes, ...)`` on a graph, a batch of graphs or a ``dgl.sparse.SparseMatrix``."""
        if feat.device != (device := next(self.parameters(), feat).device):
            raise ValueError(f"feat is on {feat.device}, but the filter's weights are on {device}")
        g = as_structure(graph, self.eweight_name, device)
        if feat.shape[:1] != (g.num_nodes,) or not feat.is_floating_point():
            raise ValueError(f"feat must be floats for {g.num_nodes} nodes, got {feat.dtype} of {tuple(feat.shape)}")
        if feat.numel() == 0:
            return feat
        x = feat.reshape(g.num_nodes, -1).to(torch.promote_types(feat.dtype, torch.float32))
        with torch.autocast(device.type, enabled=False):
            terms, fused = self._terms(x), self._kernel.runs(self, x)
            if self._route(g, x, terms) == "chebyshev":
                out = chebyshev(adjacency(g), self._coefficients(x, terms), x, fused)
            else:
                values, vectors = eigenbasis(g, x.dtype)
                gains, level = self._gains(g, values, x.dtype)
                out = level * x + from_blocks(g, apply_gains(vectors, gains, to_blocks(g, x), fused))
        return out.reshape(feat.shape).to(feat.dtype)

    def pick_route(self, g: GraphBatch, x: Tensor) -> Route:
        """The route that :meth:`forward` takes for ``x`` of shape ``(nodes, width)``."""
        return self._route(g, x, self._terms(x))

    def learned_curve(self) -> Curve:
        eigenvalues = torch.linspace(0, 2, 1001)
        return Curve("response", eigenvalues, self.response(eigenvalues.double()).unsqueeze(1))

    def _route(self, g: GraphBatch, x: Tensor, terms: int) -> Route:
        entries = g.num_graphs * g.max_nodes**2
        if adjacency(g).is_learned and not terms:
            raise ZooError(f"{self} needs its eigenbasis, which passes no gradient to the edge weights. Detach them.")
        can_decompose = self.route != "chebyshev" and entries <= MAX_EIGENBASIS_ENTRIES and not adjacency(g).is_learned
        if not terms and not can_decompose:
            raise ZooError(
                f"{self} cannot be evaluated exactly on {g.max_nodes:,} nodes. A series may have {MAX_DEGREE:,} terms, "
                f"and an eigenbasis {MAX_EIGENBASIS_ENTRIES**0.5:,.0f} nodes. Use route 'auto' with fewer orders."
            )
        if not terms or not can_decompose:
            return "chebyshev" if terms else "eigenbasis"
        # Rough nanoseconds for a call. One graph is seen again in every epoch; a batch is seen once.
        width, calls = x.shape[1], 1000 if g.num_graphs == 1 else 2
        term = (len(adjacency(g).neighbours) + 3 * g.num_nodes) * (0.3 + 0.03 * width) if x.is_cpu else 30_000
        dense = entries * ((0.06 + 0.025 * width) + (100 + 0.1 * g.max_nodes) / calls) / (1 if x.is_cpu else 30)
        return "chebyshev" if terms * term < dense else "eigenbasis"

    @property
    def _on_one_graph(self) -> str | bool:
        """What a filter of a fixed basis declares as ``capturable``. Edge weights are checked on the host."""
        return self._is_fixed and self.eweight_name is None and "unpadded"

    @property
    def _is_fixed(self) -> bool:
        return bool(self.fixed_basis) and not alteration(self, *self.fixed_basis, _RESPONSE)

    def _terms(self, x: Tensor) -> int:
        """The length of the series, or 0 if there is none."""
        if self.route == "eigenbasis":
            return 0
        if self._is_fixed:
            series = self._expansion(x)
        else:
            series = expand(lambda points: self._probe(points.to(x.device)).cpu(), TOLERANCE[x.dtype], smooth=False)
        return 0 if series is None else len(series)

    def _probe(self, eigenvalues: Tensor) -> Tensor:
        # With hooks of its own, these gradients do not set off the recomputation of a layer around the filter.
        with torch.inference_mode(False), torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved):
            return self._response_and_change(eigenvalues)

    def _response_and_change(self, eigenvalues: Tensor) -> Tensor:
        """The change is along one direction of the weights: the series must also fit the gradient."""
        curves = [response := self.response(eigenvalues.clone()).double()]
        if response.requires_grad:
            handle = torch.zeros_like(response, requires_grad=True)
            weights = [weight for weight in self.parameters() if weight.requires_grad]
            grads = (
                torch.autograd.grad(response, weights, handle, create_graph=True, allow_unused=True) if weights else ()
            )
            if flat := [grad.flatten() for grad in grads if grad is not None and grad.requires_grad]:
                joined = torch.cat(flat)
                curves += torch.autograd.grad(joined, handle, torch.arange(len(joined)).cos().to(joined))
        stacked = torch.stack(curves, dim=1).detach()
        return stacked / stacked.abs().amax(0).clamp(min=1e-300)

    def _coefficients(self, x: Tensor, terms: int) -> Tensor:
        if self._is_fixed:
            return self._expansion(x) @ self.weights().double()
        return interpolate(lambda eigenvalues: self.response(eigenvalues.to(x.device)).double(), max(terms, 2))

    def _expansion(self, x: Tensor) -> Tensor | None:
        """The fixed map from :meth:`weights` to Chebyshev coefficients."""
        if (key := (x.dtype, x.device)) not in self._expansions:
            with torch.inference_mode(False):
                found = expand(lambda eigenvalues: self.basis(eigenvalues.unsqueeze(-1)), TOLERANCE[x.dtype])
                self._expansions[key] = None if found is None else found.to(x.device)
        return self._expansions[key]

    def _gains(self, g: GraphBatch, values: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """``h(values) - h(1)`` and ``h(1)``, for an eigenbasis that leaves the eigenvalue 1 out."""

        def points() -> Tensor:
            return torch.cat([values.flatten(), values.new_ones(1)]).clamp(0, 2)

        if self._is_fixed:
            key = type(self), *self.sizes.values(), dtype
            response = g.cached(key, lambda: self.basis(points().unsqueeze(-1))) @ self.weights().double()
        else:
            response = self.response(points())
        return (response[:-1] - response[-1]).view_as(values).to(dtype), response[-1].to(dtype)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in (self.sizes | {"route": self.route}).items())


_RESPONSE = SpectralFilter.response
