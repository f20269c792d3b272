"""A small problem on which a pair layer's kernels must agree with the layer's own code before they are trusted."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from zoo.graph import GraphBatch, Padding
from zoo.nn.attention.grit import GRITAttention
from zoo.nn.attention.grit_kernel import Variant
from zoo.nn.dropout import Dropout
from zoo.nn.enhancers import Enhancer
from zoo.nn.feed_forward import fused_network
from zoo.nn.layers import node_kernel, pair_kernel
from zoo.nn.layers.sga import SGALayer
from zoo.nn.linear import Linear
from zoo.nn.pair_state import PairState
from zoo.ops.modulation import Modulation


class Table(Enhancer):
    """A modulation whose every number is a weight, and so gets its own gradient."""

    keep: Tensor

    def __init__(self, pairs: int, heads: int) -> None:
        super().__init__()
        self.scale, self.bias = (nn.Parameter(torch.randn(pairs, heads)) for _ in range(2))
        self.register_buffer("keep", torch.rand(pairs) < 0.7)

    def modulate(self, g: GraphBatch) -> Modulation:
        return Modulation(self.scale, self.bias, self.keep)


class Example(NamedTuple):
    layer: SGALayer
    g: GraphBatch
    inputs: dict[str, Tensor]


def example(variant: Variant, nodes: int = 9, pairs: int = 150, padding: int = 5) -> Example:
    """Unsorted pairs with repeats: an empty row, a long one, one that is all pruned and some short ones, then padding.

    What feeds the square root is exact even in bfloat16, because its slope near 0 would magnify any rounding.
    """
    dim, real = variant.heads * variant.head_dim, torch.arange(pairs) < pairs - padding
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        receiver = torch.where(torch.rand(pairs) < 1 / 3, 1, torch.randint(1, nodes - 1, (pairs,)))
        src, dst = (torch.where(real, ends, nodes - 1) for ends in (torch.randint(nodes - 1, (pairs,)), receiver))
        branches: list[Any] = [None, None]
        for b in range(variant.branches):
            enhancer = Table(pairs, variant.heads)
            enhancer.keep &= real & (dst != 2 + b)
            branches[b] = attention = GRITAttention(dim, variant.heads, dropout=variant.rates[0], enhancer=enhancer)
            attention.score.data *= 3  # so that some scores are clamped
            for weight in (*attention.query.parameters(), *attention.gate.parameters(), attention.key.weight):
                weight.data = _on_grid(weight.data)
        layer = SGALayer(*branches, dropout=variant.rates[1], norm=variant.norm or "batch")  # type: ignore[arg-type]
        for weight in layer.pair_norm.parameters():
            nn.init.normal_(weight)
        stored = variant.stored or dim
        signs = torch.randn(dim, stored).div(stored**0.25).round() if variant.stored else torch.randn(dim).sign()
        inputs = {"nodes": _on_grid(torch.randn(nodes, dim)), "values": _on_grid(torch.randn(pairs, stored))}
        inputs |= {"weight": signs, "bias": _on_grid(torch.randn(dim)), "shares": torch.rand(variant.branches)}
    rows = Padding(torch.tensor([True, False]), torch.arange(nodes) < nodes - 1, real) if padding else None
    return Example(layer, GraphBatch(src, dst, torch.tensor([nodes - 1, 1]), nodes, nodes, padding=rows), inputs)


def _on_grid(values: Tensor) -> Tensor:
    return (values * 16).round() / 16


def outputs_and_gradients(case: Example, variant: Variant, device: torch.device, fused: bool) -> dict[str, Tensor]:
    """Run the kernels, or else the layer's own code in float64. Both draw the same dropout masks."""
    dtype, low = torch.float32 if fused else torch.float64, fused and variant.dtype == torch.bfloat16
    layer, g = copy.deepcopy(case.layer).to(device, dtype), case.g.to(device)
    for block in layer, *layer.attentions():
        block.fused = fused  # type: ignore[assignment]
    inputs = {name: tensor.to(device, dtype, copy=True).requires_grad_() for name, tensor in case.inputs.items()}
    state = PairState(inputs["values"], inputs["weight"], inputs["bias"])
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.autocast(device.type, torch.bfloat16, enabled=low),
        torch.set_grad_enabled(variant.backward),
    ):
        attend: Any = pair_kernel.attend if fused else SGALayer.attend
        messages, state = attend(layer, g, inputs["nodes"], state, inputs["shares"], variant.norm is not None)
    results = {"messages": torch.stack(list(messages))}
    if variant.norm:
        results["pairs"] = state.dense() * (1 if g.padding is None else g.padding.edges.unsqueeze(1))
    if variant.backward:
        generator, leaves = torch.Generator().manual_seed(1), inputs | dict(layer.named_parameters())
        upstream = [torch.randn(tensor.shape, generator=generator).to(tensor) for tensor in results.values()]
        grads = torch.autograd.grad([*results.values()], [*leaves.values()], upstream, allow_unused=True)
        for (name, leaf), grad in zip(leaves.items(), grads, strict=True):
            results[f"the gradient of {name}"] = torch.zeros_like(leaf) if grad is None else grad
    return {name: tensor.detach().cpu().double() for name, tensor in results.items()}


def compare(device: torch.device, variant: Variant, tolerance: float, case: Example | None = None) -> None:
    """Raise ``ArithmeticError`` if an output or a gradient of the kernels differs from that of the layer's code."""
    case = case or example(variant)
    found, expected = (outputs_and_gradients(case, variant, device, fused) for fused in (True, False))
    for name, value in expected.items():
        _require_close(name, found[name], value, case.g.num_edges, tolerance)


def compare_merges(device: torch.device, dim: int, branches: int, rate: float, nodes: int = 70) -> None:
    """The same for the kernels of ``merge``."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layer = SGALayer(nn.Identity(), nn.Identity() if branches == 2 else None, dropout=rate, dim=dim)
        given = torch.randn(nodes, dim), torch.randn(nodes, branches, dim).transpose(0, 1), torch.rand(branches)
        no_edges, degrees = torch.zeros(0).long(), {"log_degree": torch.rand(nodes)}
    g = GraphBatch(no_edges, no_edges, torch.tensor([nodes]), nodes, nodes, degrees).to(device)
    _compare_nodes(
        device,
        layer,
        given,
        lambda own, *rest: node_kernel.merge(own, g, *rest),
        lambda own, *rest: own.merge(g, *rest),
    )


def compare_networks(device: torch.device, dim: int, hidden: int, rate: float, nodes: int = 70) -> None:
    """The same for those of ``add_network``. No ReLU is near its kink."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = nn.Sequential(
            first := Linear(dim, hidden, relu=True), Dropout(rate, (device.type,)), Linear(hidden, dim)
        )
        first.weight.data, first.bias.data = _on_grid(first.weight.data * 4), _on_grid(first.bias.data) + 1 / 512
        given = (_on_grid(torch.randn(nodes, dim)),)
    _compare_nodes(device, network, given, lambda own, x: fused_network(x, own, x), lambda own, x: x + own(x))


def _compare_nodes(device: torch.device, block: nn.Module, given: tuple[Tensor, ...], fused: Any, plain: Any) -> None:
    results, upstream = [], torch.randn(given[0].shape, generator=torch.Generator().manual_seed(1))
    for dtype, function in (torch.float32, fused), (torch.float64, plain):
        own = copy.deepcopy(block).to(device, dtype)
        inputs = [tensor.to(device, dtype, copy=True).requires_grad_() for tensor in given]
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            out = function(own, *inputs)
        grads = torch.autograd.grad(out, [*inputs, *own.parameters()], upstream.to(out), allow_unused=True)
        results.append([out, *(grad for grad in grads if grad is not None)])
    for place, (found, value) in enumerate(zip(*results, strict=True)):
        _require_close(f"result {place} of the nodes", found, value, len(upstream), 2e-5)


def _require_close(name: str, found: Tensor, value: Tensor, rows: int, tolerance: float) -> None:
    error = (found - value).norm() / (value.norm() + rows**0.5)  # the second term is for sums that happen to cancel
    if not error < tolerance:
        raise ArithmeticError(f"{name} is off by {error:.1e}")
