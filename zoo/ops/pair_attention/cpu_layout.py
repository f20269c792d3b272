"""How the weights are laid out for the CPU's kernels.

The kernels want channel t of head h in lane ``t * period + h``, where ``period`` is the head count rounded up to a
power of two. Then every head width fills its vectors, and a head's sum is a few shuffles. Only the weights are
rearranged: the projections deliver the features in that order. The layout is worked out once, on the weights' places,
so that a call needs a single gather.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor

from zoo.ops._numba.compiling import compiled
from zoo.ops._numba.scratch import scratch
from zoo.ops._numba.vectors import LANES, round_up
from zoo.ops.pair_attention.cpu_kernels import Lanes, Transposed, Weights
from zoo.ops.pair_attention.problem import Branch, Shared

ZERO, ONE = 0, 1
_CONSTANTS = torch.tensor([ZERO, ONE], dtype=torch.float32, device="cpu")
"""Each is at the place that equals its value, so padding and an identity matrix serve as places too."""


class Layout(NamedTuple):
    """Where the entries of the kernels' arrays are in :func:`flatten`'s result."""

    lanes: Lanes
    of_nodes: tuple[np.ndarray, np.ndarray]  # the weight and the bias that give queries, keys and values
    weights: Weights
    transposed: Transposed


def flatten(weights: Sequence[Tensor | None]) -> np.ndarray:
    return torch.cat([_CONSTANTS, *(weight.flatten() for weight in weights if weight is not None)]).numpy()


def unflatten(flat: np.ndarray, shapes: Sequence[tuple[int, ...] | None]) -> list[Any]:
    end, parts = len(_CONSTANTS), []
    for shape in shapes:
        start, end = end, end + (math.prod(shape) if shape else 0)
        parts.append(shape and flat[start:end].reshape(shape))
    return parts


def gather(flat: np.ndarray, layout: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The result is scratch space."""
    gathered = scratch(1, *(places.shape for places in layout)).arrays
    for places, out in zip(layout, gathered, strict=True):
        _gather(flat, places.ravel(), out.ravel())
    return gathered


def scatter(flat: np.ndarray, layout: Sequence[np.ndarray], grads: Sequence[np.ndarray]) -> None:
    """Add to ``flat`` the gradients of what was gathered."""
    for places, grad in zip(layout, grads, strict=True):
        _scatter(flat, places.ravel(), grad.ravel())


@compiled(_nrt=False)
def _gather(flat: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(places)):
        out[at] = flat[places[at]]


@compiled(_nrt=False)
def _scatter(flat: np.ndarray, places: np.ndarray, grad: np.ndarray) -> None:
    for at in range(len(places)):
        if places[at] > ONE:
            flat[places[at]] += grad[at]


@cache
def layout_for(shapes: tuple[tuple[int, ...] | None, ...]) -> Layout:
    """``shapes`` are those of the shared weights, then of each branch's."""
    every = unflatten(np.arange(len(_CONSTANTS) + sum(math.prod(shape or [0]) for shape in shapes)), shapes)
    first, each = len(Shared._fields), len(Branch._fields)
    s: Any = Shared(*every[:first])
    b: Any = Branch._make(np.stack(every[first + field :: each]) for field in range(each))
    (count, heads, head_dim), stored = b.score.shape, b.gate.shape[2]
    period, dim = 1 << (heads - 1).bit_length(), heads * head_dim
    lane_of = (np.arange(head_dim) * period + np.arange(heads)[:, None]).ravel()

    def to_lanes(places: np.ndarray) -> np.ndarray:
        """Interleave the heads along the last axis. Spare lanes are zero."""
        lanes = np.zeros((*places.shape[:-1], round_up(head_dim * period)), int)
        lanes[..., lane_of] = places
        return lanes

    def side_by_side(*parts: np.ndarray) -> np.ndarray:
        return np.concatenate([*map(to_lanes, parts)], -1)

    node_weight = to_lanes(_swapped(np.stack([b.query, b.key, b.value], 1)))
    node_bias = side_by_side(b.query_bias, *[ZERO * b.query_bias] * 2)
    pair_weight, nothing = side_by_side(_swapped(b.gate), _swapped(b.shift)), np.zeros((0, 0), int)
    # Eq. 18 and 19 as one product: the sums of the values as they are, and those of the hidden features by head.
    by_head = np.stack([block_diag(*blocks) for blocks in b.pair_value])
    from_sums = side_by_side(np.broadcast_to(ONE * np.eye(dim, dtype=int), by_head.shape), by_head)
    out_weight, skip = (
        nothing if s.out_weight is None else to_lanes(s.out_weight),
        nothing if s.skip is None else s.skip,
    )
    affine = np.zeros((2, round_up(stored) + LANES), int)
    affine[:, :stored], affine[1, stored] = [[ONE], [ZERO]] if s.scale is None else [s.scale, s.offset], ONE
    weights = (
        affine,
        np.concatenate([pair_weight, side_by_side(b.gate_bias, b.shift_bias)[:, None]], 1),
        to_lanes(b.score.reshape(count, dim)),
        s.shares[:, None].repeat(LANES, 1),
        _swapped(from_sums),
        out_weight.T,
        nothing.ravel() if s.out_bias is None else s.out_bias,
        skip.T,
    )
    lane_heads, inside = (np.arange(LANES) % period).clip(max=heads - 1), _whole_vectors(np.ones(dim))
    return Layout(
        Lanes(
            period, lane_heads.astype(np.uint32), to_lanes(np.arange(dim)).astype(np.uint32), inside.astype(np.float32)
        ),
        (np.ascontiguousarray(_swapped(node_weight).reshape(-1, dim), np.uint32), node_bias.ravel().astype(np.uint32)),
        Weights._make(map(_whole_vectors, weights)),
        Transposed._make(map(_whole_vectors, (_swapped(pair_weight), from_sums, out_weight, skip))),
    )


def _swapped(places: np.ndarray) -> np.ndarray:
    return places.swapaxes(-1, -2)


def _whole_vectors(places: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(
        np.pad(places, [(0, 0)] * (places.ndim - 1) + [(0, -places.shape[-1] % LANES)]), np.uint32
    )
