"""What runs a model's encoders, layers and head."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import replace
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zoo.graph import Graph, GraphBatch, as_batch
from zoo.graph.pairs import input_graph
from zoo.nn.pair_state import dense
from zoo.ops.fusion import fusable


class Container(nn.Module, ABC):
    """Encoders, layers and a head. It asks each layer what it supports, and changes none of them.

    A layer may have:

    - ``takes_pair_state``, to get a :class:`PairState` in place of a tensor;
    - ``reads_input_edges``: if all layers do, they and the encoders get the input graph after a pair transform;
    - ``edge_only_parts()``: if the last layer names any, it is called with ``update_edges=False``.
    """

    layers: nn.ModuleList
    head: nn.Module | None

    def __init__(
        self,
        encoders: dict[str, nn.Module | None],
        layers: Sequence[nn.Module],
        head: nn.Module | None,
        passes: int,
        recompute: bool,
        fused: bool,
    ) -> None:
        super().__init__()
        if passes < 1:
            raise ValueError(f"passes must be at least 1, got {passes}")
        for name, part in (encoders | {"layers": nn.ModuleList(layers), "head": head}).items():
            self.add_module(name, part)
        self.passes, self.recompute, self.fused = passes, recompute, fused

    @abstractmethod
    def encode(self, g: GraphBatch) -> tuple[Tensor, Any]:
        """The first node features, and the first edge features or None."""

    @property
    def _keeps_activations(self) -> bool:
        return not self.recompute

    @fusable
    def forward(self, g: Graph) -> Tensor:
        """Return ``(graphs, outputs)`` or ``(nodes, outputs)``, as the head decides."""
        g, layers = replace(as_batch(g), slot="layer"), [*self.layers] * self.passes
        if layers and all(getattr(layer, "reads_input_edges", False) for layer in layers):
            g = input_graph(g)
        node_feat, edge_feat = self.encode(g)
        for layer in layers[:-1]:
            node_feat, edge_feat = self._call(layer, g, node_feat, edge_feat)
        if layers:
            # Nothing reads the last edge features.
            spared: list[nn.Module] = getattr(layers[-1], "edge_only_parts", list)()
            node_feat, _ = self._call(layers[-1], g, node_feat, edge_feat, **{"update_edges": False} if spared else {})
            if weights := [weight for part in spared for weight in part.parameters() if weight.requires_grad]:
                node_feat = _ZeroGradients.apply(node_feat, *weights)
        return node_feat if self.head is None else self.head(g, node_feat)

    def _call(self, layer: nn.Module, g: GraphBatch, node_feat: Tensor, edge_feat: Any, **options: bool) -> Any:
        edge_feat = edge_feat if getattr(layer, "takes_pair_state", False) else dense(edge_feat)
        inputs = (g, node_feat) if edge_feat is None else (g, node_feat, edge_feat)
        if self.recompute and torch.is_grad_enabled():
            result = checkpoint(_repeatable(layer), *inputs, use_reentrant=False, **options)
        else:
            result = layer(*inputs, **options)
        return (result, edge_feat) if isinstance(result, Tensor) else result


class _ZeroGradients(torch.autograd.Function):
    """``DistributedDataParallel`` would wait for a weight that gets no gradient at all."""

    @staticmethod
    def forward(ctx: Any, feat: Tensor, *weights: Tensor) -> Tensor:
        ctx.weights = weights
        return feat.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        return grad, *map(torch.zeros_like, ctx.weights)


def _repeatable(layer: nn.Module) -> Callable[..., Any]:
    """A call whose repeats keep ``fused=False``, and do not count the batch again in the running statistics."""
    context, calls = copy_context(), count()

    def call(*inputs: Any, **options: bool) -> Any:
        saved = [(buffer, buffer.clone()) for buffer in layer.buffers()] if next(calls) else []
        try:
            return context.copy().run(layer, *inputs, **options)
        finally:
            for buffer, value in saved:
                buffer.data.copy_(value)

    return call
