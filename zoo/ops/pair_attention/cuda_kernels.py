"""The Triton kernels of pair attention.

Two kinds take turns. A pair kernel holds ``TILE`` pairs by one chunk of channels, made of ``GROUP`` whole heads, so
ragged rows waste nothing and every head width fits. What belongs to a head is repeated in each of its lanes. A node
kernel then adds up one node's pairs. No sum uses atomics: a sum over all pairs is written for each tile, and torch
adds those up.

``pair`` is always a column of indices, and ``channel`` a row.
"""

import triton
import triton.language as tl

from zoo.ops._triton.tiles import DEPTH, add_linear, add_product, drop, load, relu, store
from zoo.ops.pair_attention.problem import SCORE_LIMIT

_LIMIT = tl.constexpr(SCORE_LIMIT)
_LOWEST = tl.constexpr(-3.4028234663852886e38)
"""Where the search for a peak starts. From ``-inf``, a row of such scores would give NaN."""


@triton.jit
def _place(count: tl.tensor, DIM: tl.constexpr, CHUNK: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr) -> tuple:
    """This program's tile and chunk. The chunks of a tile run side by side, so they share its features in the cache."""
    chunks: tl.constexpr = (DIM + CHUNK - 1) // CHUNK
    tile, lane = (tl.program_id(0) // chunks).to(tl.int64), tl.arange(0, LANES)[None, :]
    pair, channel = tile * TILE + tl.arange(0, TILE)[:, None], tl.program_id(0) % chunks * CHUNK + lane
    return tile, pair, pair < count, channel, (lane < CHUNK) & (channel < DIM)


@triton.jit
def _head_sums(values: tl.tensor, HEAD_DIM: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr) -> tl.tensor:
    head, sums = tl.arange(0, LANES)[None, :] // HEAD_DIM, tl.zeros_like(values)
    for h in tl.static_range(GROUP):
        sums = tl.where(head == h, tl.sum(tl.where(head == h, values, 0.0), 1)[:, None], sums)
    return sums


@triton.jit
def _store_column_sums(pointers: tl.tensor, values: tl.tensor, in_chunk: tl.tensor) -> None:
    tl.store(pointers, tl.sum(values, 0)[None, :], in_chunk)


@triton.jit
def _hidden(
    feat: tl.tensor, weight: tl.tensor, bias: tl.tensor, joint: tl.tensor,
    pair: tl.tensor, kept: tl.tensor, channel: tl.tensor, in_chunk: tl.tensor,
    DIM: tl.constexpr, STORED: tl.constexpr, PRECISE: tl.constexpr,
) -> tuple:  # fmt: skip
    """Eq. 17 for one branch, from query plus key: the gate, the unsigned root and the hidden features."""
    gate, shift = tl.zeros_like(joint), tl.zeros_like(joint)
    for start in range(0, STORED, DEPTH):
        column = start + tl.arange(0, DEPTH)
        left = load(feat + pair * STORED + column[None, :], kept & (column[None, :] < STORED))
        weights, in_weight = weight + channel * STORED + column[:, None], in_chunk & (column[:, None] < STORED)
        gate = add_product(gate, left, load(weights, in_weight), PRECISE)
        shift = add_product(shift, left, load(weights + DIM * STORED, in_weight), PRECISE)
    gate += load(bias + channel, in_chunk)
    shift += load(bias + DIM + channel, in_chunk)
    z = joint * gate
    root = tl.sqrt(tl.abs(z))
    return gate, root, tl.where(kept, relu(tl.where(z < 0, -root, root) + shift), 0.0)


@triton.jit
def _clamp(score: tl.tensor) -> tl.tensor:
    return tl.where(score > _LIMIT, _LIMIT, tl.where(score < -_LIMIT, -_LIMIT, score))


@triton.jit
def _modulation(
    scales: tl.tensor, biases: tl.tensor, scaled: tl.tensor, biased: tl.tensor, cell: tl.tensor, live: tl.tensor
) -> tuple:
    """The flags are no constants, so every enhancer gets the one compiled kernel."""
    return tl.load(scales + cell, live & (scaled != 0), other=1.0), load(biases + cell, live & (biased != 0))


@triton.jit(do_not_specialize=["count", "scaled", "biased"])
def score_pairs(
    receiver: tl.tensor, sender: tl.tensor, mask: tl.tensor, seeds: tl.tensor, count: tl.tensor,
    scales: tl.tensor, biases: tl.tensor, scaled: tl.tensor, biased: tl.tensor,
    feat: tl.tensor, nodes: tl.tensor, pair_weight: tl.tensor, pair_bias: tl.tensor, score_weight: tl.tensor,
    share: tl.tensor, hidden_out: tl.tensor, scores: tl.tensor, mixed_out: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, STORED: tl.constexpr, UPDATES: tl.constexpr,
    PAIR_CUT: tl.constexpr, PRECISE: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Write the kept pairs' hidden features and scores. ``seeds`` has each branch's, then the update's."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    _, pair, in_tile, channel, in_chunk = _place(count, DIM, GROUP * HEAD_DIM, TILE, LANES)
    i, j = tl.load(receiver + pair, in_tile, other=0), tl.load(sender + pair, in_tile, other=0)
    head, mixed = channel // HEAD_DIM, tl.zeros((TILE, LANES), tl.float32)
    for b in range(BRANCHES):
        kept = tl.load(mask + b * count + pair, in_tile, other=0) != 0
        live, slot = kept & in_chunk, pair * BRANCHES + b
        joint = load(nodes + (i * BRANCHES + b) * 3 * DIM + channel, live)
        joint += load(nodes + ((j * BRANCHES + b) * 3 + 1) * DIM + channel, live)
        weight, bias = pair_weight + b * 2 * DIM * STORED, pair_bias + b * 2 * DIM
        _gate, _root, hidden = _hidden(feat, weight, bias, joint, pair, kept, channel, in_chunk, DIM, STORED, PRECISE)
        store(hidden_out + slot * DIM + channel, hidden, live)
        mixed += tl.load(share + b) * hidden

        score = _head_sums(hidden * load(score_weight + b * DIM + channel, in_chunk), HEAD_DIM, GROUP, LANES)
        cell, first_lane = (b * count + pair) * HEADS + head, live & (channel % HEAD_DIM == 0)
        scale, bias_term = _modulation(scales, biases, scaled, biased, cell, first_lane)
        tl.store(scores + slot * HEADS + head, _clamp(score) * scale + bias_term, first_lane)
    if UPDATES:
        mixed = drop(mixed, seeds + BRANCHES, pair, channel, PAIR_CUT)
        store(mixed_out + pair * DIM + channel, mixed, in_tile & in_chunk)


@triton.jit
def _next_pairs(order: tl.tensor, start: tl.tensor, end: tl.tensor, mask: tl.tensor, TILE: tl.constexpr) -> tuple:
    place = start + tl.arange(0, TILE)[:, None]
    pair = tl.load(order + place, place < end, other=0)
    return pair, tl.load(mask + pair, place < end, other=0) != 0


@triton.jit(do_not_specialize=["count"])
def sum_messages(
    sender: tl.tensor, mask: tl.tensor, seeds: tl.tensor, count: tl.tensor, by_receiver: tl.tensor,
    row_starts: tl.tensor, nodes: tl.tensor, hidden: tl.tensor, scores: tl.tensor,
    value_sums: tl.tensor, hidden_sums: tl.tensor, peaks: tl.tensor, totals: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, ATTENTION_CUT: tl.constexpr,
    TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """For one receiver and branch: softmax's peaks and totals, and the weighted sums of values and hidden features."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    node, b = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)[None, :]
    head, in_chunk = channel // HEAD_DIM, channel < DIM
    first, end = tl.load(row_starts + node), tl.load(row_starts + node + 1)
    highest = tl.zeros((TILE, LANES), tl.float32) + _LOWEST
    for start in range(first, end, TILE):
        pair, kept = _next_pairs(by_receiver, start, end, mask + b * count, TILE)
        score = tl.load(scores + (pair * BRANCHES + b) * HEADS + head, kept & in_chunk, other=_LOWEST)
        highest = tl.where(score > highest, score, highest)
    peak, total = tl.max(highest, 0)[None, :], tl.zeros((TILE, LANES), tl.float32)
    value_sum, hidden_sum = tl.zeros_like(total), tl.zeros_like(total)
    for start in range(first, end, TILE):
        pair, kept = _next_pairs(by_receiver, start, end, mask + b * count, TILE)
        j, live, slot = tl.load(sender + pair, kept, other=0), kept & in_chunk, pair * BRANCHES + b
        weight = tl.where(live, tl.exp(load(scores + slot * HEADS + head, live) - peak), 0.0)
        total += weight
        weight = drop(weight, seeds + b, pair, head, ATTENTION_CUT)
        value_sum += weight * load(nodes + ((j * BRANCHES + b) * 3 + 2) * DIM + channel, live)
        hidden_sum += weight * load(hidden + slot * DIM + channel, live)
    row, denominator = node * BRANCHES + b, tl.sum(total, 0)[None, :]
    denominator, first_lane = tl.where(denominator == 0, 1.0, denominator), in_chunk & (channel % HEAD_DIM == 0)
    tl.store(value_sums + row * DIM + channel, tl.sum(value_sum, 0)[None, :] / denominator, in_chunk)
    tl.store(hidden_sums + row * DIM + channel, tl.sum(hidden_sum, 0)[None, :] / denominator, in_chunk)
    tl.store(peaks + row * HEADS + head, peak, first_lane)
    tl.store(totals + row * HEADS + head, denominator, first_lane)


@triton.jit(do_not_specialize=["count"])
def update_pairs(
    real: tl.tensor, count: tl.tensor, feat: tl.tensor, mixed: tl.tensor,
    weight: tl.tensor, bias: tl.tensor, skip: tl.tensor, pair_out: tl.tensor, statistics: tl.tensor, eps: tl.tensor,
    DIM: tl.constexpr, STORED: tl.constexpr, SKIP_IS_MATRIX: tl.constexpr, PRECISE: tl.constexpr,
    STANDARDIZES: tl.constexpr, CENTRES: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Write the new pair features. ``statistics`` gets what a row norm multiplied by, or else the tile's moments."""
    tile, pair, in_tile, channel, in_chunk = _place(count, DIM, LANES, TILE, LANES)
    out = add_linear(tl.zeros((TILE, LANES), tl.float32), mixed, weight, pair, in_tile, channel, in_chunk, DIM, PRECISE)
    if SKIP_IS_MATRIX:
        out = add_linear(out, feat, skip, pair, in_tile, channel, in_chunk, STORED, PRECISE)
    else:
        out += load(feat + pair * DIM + channel, in_tile & in_chunk) * load(skip + channel, in_chunk)
    out += load(bias + channel, in_chunk)
    if STANDARDIZES:  # then the chunk is the whole row
        if CENTRES:
            out = tl.where(in_chunk, out - tl.sum(out, 1)[:, None] / DIM, 0.0)
        inverse_size = 1 / tl.sqrt(tl.sum(out * out, 1)[:, None] / DIM + eps)
        tl.store(statistics + pair, inverse_size, in_tile)
        out *= inverse_size
    stored = out.to(pair_out.dtype.element_ty)
    tl.store(pair_out + pair * DIM + channel, stored, in_tile & in_chunk)
    if not STANDARDIZES:
        counted = (tl.load(real + pair, in_tile, other=0) != 0) & in_chunk
        out, sums = tl.where(counted, stored.to(tl.float32), 0.0), statistics + tile * 3 * DIM + channel
        _store_column_sums(sums, tl.where(counted, 1.0, 0.0), in_chunk)
        _store_column_sums(sums + DIM, out, in_chunk)
        _store_column_sums(sums + 2 * DIM, out * out, in_chunk)


@triton.jit(do_not_specialize=["count"])
def update_pairs_backward(
    real: tl.tensor, count: tl.tensor, feat: tl.tensor, skip: tl.tensor, pair_out: tl.tensor,
    out_grad: tl.tensor, statistics: tl.tensor, update_grad: tl.tensor, feat_grad: tl.tensor, tile_sums: tl.tensor,
    DIM: tl.constexpr, SKIP_IS_MATRIX: tl.constexpr, STANDARDIZES: tl.constexpr, CENTRES: tl.constexpr,
    TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Carry the gradient through the norm. ``statistics`` is what a row norm multiplied by, or the moments' gradient.

    The tile's sums are for the bias, and for a skip that only scales.
    """
    tile, pair, in_tile, channel, in_chunk = _place(count, DIM, LANES, TILE, LANES)
    live, cell, sums = in_tile & in_chunk, pair * DIM + channel, tile_sums + tile * 2 * DIM + channel
    out, grad = load(pair_out + cell, live), load(out_grad + cell, live)
    if STANDARDIZES:
        rest = grad - out * (tl.sum(grad * out, 1)[:, None] / DIM)
        if CENTRES:
            rest -= tl.sum(grad, 1)[:, None] / DIM
        grad = rest * load(statistics + pair, in_tile)
    else:
        through = 2 * load(statistics + 2 * DIM + channel, in_chunk) * out + load(statistics + DIM + channel, in_chunk)
        grad += tl.where(tl.load(real + pair, in_tile, other=0) != 0, through, 0.0)
    store(update_grad + cell, grad, live)
    _store_column_sums(sums, grad, in_chunk)
    if SKIP_IS_MATRIX:
        _store_column_sums(sums + DIM, tl.zeros_like(grad), in_chunk)
    else:
        _store_column_sums(sums + DIM, grad * load(feat + cell, live), in_chunk)
        store(feat_grad + cell, grad * load(skip + channel, in_chunk), live)


@triton.jit(do_not_specialize=["count", "scaled", "biased"])
def score_pairs_backward(
    receiver: tl.tensor, sender: tl.tensor, mask: tl.tensor, seeds: tl.tensor, count: tl.tensor,
    scales: tl.tensor, biases: tl.tensor, scaled: tl.tensor, biased: tl.tensor,
    feat: tl.tensor, nodes: tl.tensor, pair_weight: tl.tensor, pair_bias: tl.tensor, score_weight: tl.tensor,
    share: tl.tensor, out_weight_t: tl.tensor, peaks: tl.tensor, totals: tl.tensor,
    value_sums_grad: tl.tensor, hidden_sums_grad: tl.tensor, row_means: tl.tensor, update_grad: tl.tensor,
    projected_grad: tl.tensor, joint_grad: tl.tensor, attention_out: tl.tensor, mixed_out: tl.tensor,
    scales_grad: tl.tensor, biases_grad: tl.tensor, tile_sums: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, STORED: tl.constexpr, UPDATES: tl.constexpr,
    ATTENTION_CUT: tl.constexpr, PAIR_CUT: tl.constexpr, PRECISE: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Score the pairs again, and write the gradients of their gates, shifts, query plus key, scales and biases.

    The tile's four sums for each branch are for the two biases of the projections, the score weight and the share.
    """
    DIM: tl.constexpr = HEADS * HEAD_DIM
    tile, pair, in_tile, channel, in_chunk = _place(count, DIM, GROUP * HEAD_DIM, TILE, LANES)
    i, j = tl.load(receiver + pair, in_tile, other=0), tl.load(sender + pair, in_tile, other=0)
    head, mixed = channel // HEAD_DIM, tl.zeros((TILE, LANES), tl.float32)
    mixed_grad = tl.zeros_like(mixed)
    if UPDATES:
        mixed_grad = add_linear(mixed_grad, update_grad, out_weight_t, pair, in_tile, channel, in_chunk, DIM, PRECISE)
        mixed_grad = drop(mixed_grad, seeds + BRANCHES, pair, channel, PAIR_CUT)
    for b in range(BRANCHES):
        kept = tl.load(mask + b * count + pair, in_tile, other=0) != 0
        live, slot, row = kept & in_chunk, pair * BRANCHES + b, i * BRANCHES + b
        keys, sums = nodes + ((j * BRANCHES + b) * 3 + 1) * DIM + channel, (tile * BRANCHES + b) * 4 * DIM + channel
        joint = load(nodes + row * 3 * DIM + channel, live) + load(keys, live)
        weight, bias = pair_weight + b * 2 * DIM * STORED, pair_bias + b * 2 * DIM
        gate, root, hidden = _hidden(feat, weight, bias, joint, pair, kept, channel, in_chunk, DIM, STORED, PRECISE)
        mixed += tl.load(share + b) * hidden
        _store_column_sums(tile_sums + sums + 3 * DIM, mixed_grad * hidden, in_chunk)

        scoring = load(score_weight + b * DIM + channel, in_chunk)
        score = _head_sums(hidden * scoring, HEAD_DIM, GROUP, LANES)
        cell, first_lane = (b * count + pair) * HEADS + head, in_tile & in_chunk & (channel % HEAD_DIM == 0)
        scale, bias_term = _modulation(scales, biases, scaled, biased, cell, live)
        # Rounding may put a score a little above the peak that the forward pass found.
        below = -relu(load(peaks + row * HEADS + head, live) - (_clamp(score) * scale + bias_term))
        attention = tl.where(live, tl.exp(below) / tl.load(totals + row * HEADS + head, live, other=1.0), 0.0)
        dropped = drop(attention, seeds + b, pair, head, ATTENTION_CUT)
        tl.store(attention_out + slot * HEADS + head, dropped, first_lane & kept)

        sum_grad = load(hidden_sums_grad + row * DIM + channel, live)
        products = sum_grad * hidden + load(value_sums_grad + row * DIM + channel, live) * load(keys + DIM, live)
        score_grad = dropped * _head_sums(products, HEAD_DIM, GROUP, LANES)
        score_grad -= attention * load(row_means + row * HEADS + head, live)
        tl.store(scales_grad + cell, score_grad * _clamp(score), first_lane & (scaled != 0))
        tl.store(biases_grad + cell, score_grad, first_lane & (biased != 0))
        score_grad = tl.where(tl.abs(score) > _LIMIT, 0.0, score_grad * scale)
        _store_column_sums(tile_sums + sums + 2 * DIM, score_grad * hidden, in_chunk)

        hidden_grad = dropped * sum_grad + score_grad * scoring + tl.load(share + b) * mixed_grad
        shift_grad = tl.where(hidden > 0, hidden_grad, 0.0)
        z_grad = tl.where(root > 0, shift_grad, 0.0) / tl.where(root > 0, 2 * root, 1.0)
        store(joint_grad + slot * DIM + channel, z_grad * gate, live)
        store(projected_grad + slot * 2 * DIM + channel, z_grad * joint, in_tile & in_chunk)
        store(projected_grad + (slot * 2 + 1) * DIM + channel, shift_grad, in_tile & in_chunk)
        _store_column_sums(tile_sums + sums, z_grad * joint, in_chunk)
        _store_column_sums(tile_sums + sums + DIM, shift_grad, in_chunk)
    if UPDATES:
        mixed = drop(mixed, seeds + BRANCHES, pair, channel, PAIR_CUT)
        store(mixed_out + pair * DIM + channel, mixed, in_tile & in_chunk)


@triton.jit(do_not_specialize=["count"])
def sum_node_gradients(
    receiver: tl.tensor, mask: tl.tensor, count: tl.tensor, by_receiver: tl.tensor, row_starts: tl.tensor,
    by_sender: tl.tensor, column_starts: tl.tensor,
    joint_grad: tl.tensor, attention: tl.tensor, value_sums_grad: tl.tensor, nodes_grad: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """For one node and branch: the query's gradient from what it receives, the key's and value's from what it sends."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    node, b = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)[None, :]
    in_chunk, out = channel < DIM, nodes_grad + (node * BRANCHES + b) * 3 * DIM + channel
    query_grad, end = tl.zeros((TILE, LANES), tl.float32), tl.load(row_starts + node + 1)
    for start in range(tl.load(row_starts + node), end, TILE):
        pair, kept = _next_pairs(by_receiver, start, end, mask + b * count, TILE)
        query_grad += load(joint_grad + (pair * BRANCHES + b) * DIM + channel, kept & in_chunk)
    _store_column_sums(out, query_grad, in_chunk)

    key_grad, value_grad = tl.zeros_like(query_grad), tl.zeros_like(query_grad)
    end = tl.load(column_starts + node + 1)
    for start in range(tl.load(column_starts + node), end, TILE):
        pair, kept = _next_pairs(by_sender, start, end, mask + b * count, TILE)
        i, live, slot = tl.load(receiver + pair, kept, other=0), kept & in_chunk, pair * BRANCHES + b
        key_grad += load(joint_grad + slot * DIM + channel, live)
        weight = load(attention + slot * HEADS + channel // HEAD_DIM, live)
        value_grad += weight * load(value_sums_grad + (i * BRANCHES + b) * DIM + channel, live)
    _store_column_sums(out + DIM, key_grad, in_chunk)
    _store_column_sums(out + 2 * DIM, value_grad, in_chunk)
