"""A small problem on which compiled kernels must agree with the reference before they are trusted."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.ops import pair_reference
from zoo.ops.pairs import Attended, Branches, Dropout, PairIndex, PairUpdate

NODES, PAIRS = 9, 150

Inputs = dict[str, Tensor]


class Variant(NamedTuple):
    """All that the kernels are compiled for."""

    branches: int
    heads: int
    head_dim: int
    stored: int
    skip_dims: int
    """0 if the pairs are not updated."""
    rates: tuple[float, float] | None
    dtype: torch.dtype
    backward: bool


def example(variant: Variant) -> Inputs:
    """Unsorted pairs in an empty row, a long one and some short ones, then padding.

    What feeds the square root is exact even in bfloat16, because its slope near 0 would magnify any rounding.
    """
    generator = torch.Generator().manual_seed(0)
    count, heads, head_dim, stored = variant[:4]
    dim, real = heads * head_dim, torch.arange(PAIRS) < PAIRS - 5

    def normal(*shape: int, fan_in: int = 1) -> Tensor:
        return torch.randn(shape, generator=generator) / fan_in**0.5

    def exact(*shape: int, fan_in: int = 1) -> Tensor:
        return (normal(*shape, fan_in=fan_in) * 16).round() / 16

    receiver, sender = torch.randint(NODES, (2, PAIRS), generator=generator)
    inputs = {
        "receiver": torch.where(receiver < 4, 1, receiver),
        "sender": sender,
        "real": real,
        "seed": torch.tensor(2**31 - 5),
        "node_feat": exact(NODES, dim),
        "pair_feat": exact(PAIRS, stored),
        "node_weight": exact(count, 3, dim, dim, fan_in=dim),
        "query_bias": exact(count, dim),
        "pair_weight": exact(count, 2, dim, stored, fan_in=stored),
        "pair_bias": torch.stack([exact(count, dim), normal(count, dim)], dim=1),
        "score_weight": 2 * normal(count, heads, head_dim, fan_in=head_dim),
        "pair_value": normal(count, heads, head_dim, head_dim, fan_in=head_dim),
        "scaler": normal(count, 2, heads),
        "metric": normal(count, PAIRS),
        "mask": (normal(count, PAIRS) < 0.5) & real,
        "share": normal(count).sigmoid(),
    }
    if variant.skip_dims:
        skip = normal(dim) if variant.skip_dims == 1 else normal(dim, stored, fan_in=stored)
        inputs |= {"weight": normal(dim, dim, fan_in=dim), "bias": normal(dim), "skip": skip}
    return inputs


def outputs_and_gradients(
    backend: Callable[..., Attended], inputs: Inputs, variant: Variant, device: torch.device
) -> dict[str, Tensor]:
    given, leaves = {name: tensor.to(device, copy=True) for name, tensor in inputs.items()}, {}
    for name, tensor in given.items():
        if tensor.is_floating_point():
            dtype = variant.dtype if name == "pair_feat" else torch.promote_types(variant.dtype, torch.float32)
            given[name] = tensor.to(dtype)
            if variant.backward and name != "metric":
                leaves[name] = given[name].requires_grad_()
    attended = backend(
        PairIndex(given["receiver"], given["sender"], NODES, given["real"]),
        given["node_feat"],
        given["pair_feat"],
        Branches._make(given[name] for name in Branches._fields),
        PairUpdate._make(given[name] for name in PairUpdate._fields) if variant.skip_dims else None,
        Dropout(*variant.rates, given["seed"]) if variant.rates else None,
    )
    results = {name: tensor for name, tensor in attended._asdict().items() if tensor is not None}
    if leaves:
        generator = torch.Generator().manual_seed(1)
        upstream = [torch.randn(tensor.shape, generator=generator).to(tensor) for tensor in results.values()]
        grads = torch.autograd.grad([*results.values()], [*leaves.values()], upstream, allow_unused=True)
        results |= {f"the gradient of {name}": g for name, g in zip(leaves, grads, strict=True) if g is not None}
    return {name: tensor.detach().cpu().double() for name, tensor in results.items()}


def compare(backend: Callable[..., Attended], variant: Variant, device: torch.device, tolerance: float) -> None:
    """Raise ``ArithmeticError`` if an output or a gradient differs from the reference's in float64."""
    inputs = example(variant)
    found = outputs_and_gradients(backend, inputs, variant, device)
    exact = variant._replace(dtype=torch.float64)
    for name, value in outputs_and_gradients(pair_reference.pair_attention, inputs, exact, torch.device("cpu")).items():
        # The second term is for sums over all pairs that happen to cancel.
        error = (found[name] - value).norm() / (value.norm() + PAIRS**0.5)
        if not error < tolerance:
            raise ArithmeticError(f"{name} is off by {error:.1e}")
