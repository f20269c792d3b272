"""The Triton kernels of pair attention.

Two kinds take turns. A pair kernel holds ``TILE`` pairs by one chunk of channels, made of ``GROUP`` whole heads, so
ragged rows waste nothing and every head width fits. What belongs to a head is repeated in each of its lanes. A node
kernel then adds up one node's pairs. Scores are clamped, so softmax needs no maximum. No sum uses atomics: a sum over
all pairs is written for each tile, and torch adds those up.

``pair`` is always a column of indices, and ``channel`` a row.
"""

import triton
import triton.language as tl

from zoo.ops import pairs
from zoo.ops.cuda.tiles import DEPTH, add_linear, add_product, drop, load, relu, store

_LIMIT = tl.constexpr(pairs.SCORE_LIMIT)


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


@triton.jit(do_not_specialize=["count"])
def score_pairs(
    receiver: tl.tensor, sender: tl.tensor, metric: tl.tensor, mask: tl.tensor, seed: tl.tensor, count: tl.tensor,
    feat: tl.tensor, nodes: tl.tensor, pair_weight: tl.tensor, pair_bias: tl.tensor, score_weight: tl.tensor,
    scaler: tl.tensor, share: tl.tensor,
    hidden_out: tl.tensor, numerators: tl.tensor, mixed_out: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, STORED: tl.constexpr, UPDATES: tl.constexpr,
    ATTENTION_CUT: tl.constexpr, PAIR_CUT: tl.constexpr, PRECISE: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Write the kept pairs' hidden features and softmax numerators, which are negative where dropout strikes."""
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
        slopes = scaler + b * 2 * HEADS + head
        exponent = load(slopes, in_chunk) * load(metric + b * count + pair, kept) + load(slopes + HEADS, in_chunk)
        numerator = tl.exp(_clamp(score) * tl.exp(-relu(exponent)))
        survives = drop(numerator, seed, pair, b * HEADS + head, ATTENTION_CUT) != 0
        first_lane = live & (channel % HEAD_DIM == 0)
        tl.store(numerators + slot * HEADS + head, tl.where(survives, numerator, -numerator), first_lane)
    if UPDATES:
        mixed = drop(mixed, seed, pair, BRANCHES * HEADS + channel, PAIR_CUT)
        store(mixed_out + pair * DIM + channel, mixed, in_tile & in_chunk)


@triton.jit
def _next_pairs(order: tl.tensor, start: tl.tensor, end: tl.tensor, mask: tl.tensor, TILE: tl.constexpr) -> tuple:
    place = start + tl.arange(0, TILE)[:, None]
    pair = tl.load(order + place, place < end, other=0)
    return pair, tl.load(mask + pair, place < end, other=0) != 0


@triton.jit(do_not_specialize=["count"])
def sum_messages(
    sender: tl.tensor, mask: tl.tensor, count: tl.tensor, by_receiver: tl.tensor, row_starts: tl.tensor,
    nodes: tl.tensor, hidden: tl.tensor, numerators: tl.tensor,
    value_sums: tl.tensor, hidden_sums: tl.tensor, totals: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, ATTENTION_CUT: tl.constexpr,
    TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """For one receiver and branch: softmax's denominators, and the attention-weighted values and hidden features."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    node, b = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)[None, :]
    head, in_chunk, end = channel // HEAD_DIM, channel < DIM, tl.load(row_starts + node + 1)
    total = tl.zeros((TILE, LANES), tl.float32)
    value_sum, hidden_sum = tl.zeros_like(total), tl.zeros_like(total)
    for start in range(tl.load(row_starts + node), end, TILE):
        pair, kept = _next_pairs(by_receiver, start, end, mask + b * count, TILE)
        j, live, slot = tl.load(sender + pair, kept, other=0), kept & in_chunk, pair * BRANCHES + b
        numerator = load(numerators + slot * HEADS + head, live)
        total += tl.abs(numerator)
        value_sum += relu(numerator) * load(nodes + ((j * BRANCHES + b) * 3 + 2) * DIM + channel, live)
        hidden_sum += relu(numerator) * load(hidden + slot * DIM + channel, live)
    row, denominator = node * BRANCHES + b, tl.sum(total, 0)[None, :]
    scale = 4294967296.0 / (4294967296.0 - ATTENTION_CUT) / tl.where(denominator == 0, 1.0, denominator)
    tl.store(value_sums + row * DIM + channel, tl.sum(value_sum, 0)[None, :] * scale, in_chunk)
    tl.store(hidden_sums + row * DIM + channel, tl.sum(hidden_sum, 0)[None, :] * scale, in_chunk)
    tl.store(totals + row * HEADS + head, denominator, in_chunk & (channel % HEAD_DIM == 0))


@triton.jit(do_not_specialize=["count"])
def update_pairs(
    real: tl.tensor, count: tl.tensor, feat: tl.tensor, mixed: tl.tensor,
    weight: tl.tensor, bias: tl.tensor, skip: tl.tensor, pair_out: tl.tensor, moments: tl.tensor,
    DIM: tl.constexpr, STORED: tl.constexpr, SKIP_IS_MATRIX: tl.constexpr, PRECISE: tl.constexpr,
    TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Write the new pair features, and the tile's moments of them as they are stored."""
    tile, pair, in_tile, channel, in_chunk = _place(count, DIM, LANES, TILE, LANES)
    out = add_linear(tl.zeros((TILE, LANES), tl.float32), mixed, weight, pair, in_tile, channel, in_chunk, DIM, PRECISE)
    if SKIP_IS_MATRIX:
        out = add_linear(out, feat, skip, pair, in_tile, channel, in_chunk, STORED, PRECISE)
    else:
        out += load(feat + pair * DIM + channel, in_tile & in_chunk) * load(skip + channel, in_chunk)
    stored = (out + load(bias + channel, in_chunk)).to(pair_out.dtype.element_ty)
    tl.store(pair_out + pair * DIM + channel, stored, in_tile & in_chunk)
    counted = (tl.load(real + pair, in_tile, other=0) != 0) & in_chunk
    out, sums = tl.where(counted, stored.to(tl.float32), 0.0), moments + tile * 3 * DIM + channel
    _store_column_sums(sums, tl.where(counted, 1.0, 0.0), in_chunk)
    _store_column_sums(sums + DIM, out, in_chunk)
    _store_column_sums(sums + 2 * DIM, out * out, in_chunk)


@triton.jit(do_not_specialize=["count"])
def update_pairs_backward(
    real: tl.tensor, count: tl.tensor, feat: tl.tensor, skip: tl.tensor, pair_out: tl.tensor,
    out_grad: tl.tensor, moments_grad: tl.tensor, update_grad: tl.tensor, feat_grad: tl.tensor, tile_sums: tl.tensor,
    DIM: tl.constexpr, SKIP_IS_MATRIX: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Add the moments' gradient to the output's. The tile's sums are for the bias, and for a skip that only scales."""
    tile, pair, in_tile, channel, in_chunk = _place(count, DIM, LANES, TILE, LANES)
    live, cell, sums = in_tile & in_chunk, pair * DIM + channel, tile_sums + tile * 2 * DIM + channel
    through_moments = 2 * load(moments_grad + 2 * DIM + channel, in_chunk) * load(pair_out + cell, live)
    through_moments += load(moments_grad + DIM + channel, in_chunk)
    grad = load(out_grad + cell, live) + tl.where(tl.load(real + pair, in_tile, other=0) != 0, through_moments, 0.0)
    store(update_grad + cell, grad, live)
    _store_column_sums(sums, grad, in_chunk)
    if SKIP_IS_MATRIX:
        _store_column_sums(sums + DIM, tl.zeros_like(grad), in_chunk)
    else:
        _store_column_sums(sums + DIM, grad * load(feat + cell, live), in_chunk)
        store(feat_grad + cell, grad * load(skip + channel, in_chunk), live)


@triton.jit(do_not_specialize=["count"])
def score_pairs_backward(
    receiver: tl.tensor, sender: tl.tensor, metric: tl.tensor, mask: tl.tensor, seed: tl.tensor, count: tl.tensor,
    feat: tl.tensor, nodes: tl.tensor, pair_weight: tl.tensor, pair_bias: tl.tensor, score_weight: tl.tensor,
    scaler: tl.tensor, share: tl.tensor, out_weight_t: tl.tensor, totals: tl.tensor,
    value_sums_grad: tl.tensor, hidden_sums_grad: tl.tensor, row_means: tl.tensor, update_grad: tl.tensor,
    projected_grad: tl.tensor, joint_grad: tl.tensor, attention_out: tl.tensor, mixed_out: tl.tensor,
    tile_sums: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, STORED: tl.constexpr, UPDATES: tl.constexpr,
    ATTENTION_CUT: tl.constexpr, PAIR_CUT: tl.constexpr, PRECISE: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Score the pairs again, and write the gradients of their gates, shifts and query plus key.

    The tile's six sums for each branch are for the two biases, the score weight, a and b of the scaler, and the share.
    """
    DIM: tl.constexpr = HEADS * HEAD_DIM
    tile, pair, in_tile, channel, in_chunk = _place(count, DIM, GROUP * HEAD_DIM, TILE, LANES)
    i, j = tl.load(receiver + pair, in_tile, other=0), tl.load(sender + pair, in_tile, other=0)
    head, mixed = channel // HEAD_DIM, tl.zeros((TILE, LANES), tl.float32)
    mixed_grad = tl.zeros_like(mixed)
    if UPDATES:
        mixed_grad = add_linear(mixed_grad, update_grad, out_weight_t, pair, in_tile, channel, in_chunk, DIM, PRECISE)
        mixed_grad = drop(mixed_grad, seed, pair, BRANCHES * HEADS + channel, PAIR_CUT)
    for b in range(BRANCHES):
        kept = tl.load(mask + b * count + pair, in_tile, other=0) != 0
        live, slot, row = kept & in_chunk, pair * BRANCHES + b, i * BRANCHES + b
        keys, sums = nodes + ((j * BRANCHES + b) * 3 + 1) * DIM + channel, (tile * BRANCHES + b) * 6 * DIM + channel
        joint = load(nodes + row * 3 * DIM + channel, live) + load(keys, live)
        weight, bias = pair_weight + b * 2 * DIM * STORED, pair_bias + b * 2 * DIM
        gate, root, hidden = _hidden(feat, weight, bias, joint, pair, kept, channel, in_chunk, DIM, STORED, PRECISE)
        mixed += tl.load(share + b) * hidden
        _store_column_sums(tile_sums + sums + 5 * DIM, mixed_grad * hidden, in_chunk)

        scoring = load(score_weight + b * DIM + channel, in_chunk)
        score = _head_sums(hidden * scoring, HEAD_DIM, GROUP, LANES)
        slopes, guide = scaler + b * 2 * HEADS + head, load(metric + b * count + pair, kept)
        exponent = load(slopes, in_chunk) * guide + load(slopes + HEADS, in_chunk)
        factor = tl.exp(-relu(exponent))
        total = tl.load(totals + row * HEADS + head, live, other=1.0)
        attention = tl.where(live, tl.exp(_clamp(score) * factor) / total, 0.0)
        dropped = drop(attention, seed, pair, b * HEADS + head, ATTENTION_CUT)
        tl.store(attention_out + slot * HEADS + head, dropped, live & (channel % HEAD_DIM == 0))

        sum_grad = load(hidden_sums_grad + row * DIM + channel, live)
        products = sum_grad * hidden + load(value_sums_grad + row * DIM + channel, live) * load(keys + DIM, live)
        score_grad = dropped * _head_sums(products, HEAD_DIM, GROUP, LANES)
        score_grad = (score_grad - attention * load(row_means + row * HEADS + head, live)) * factor
        exponent_grad = tl.where(exponent > 0, -score_grad * _clamp(score), 0.0)
        _store_column_sums(tile_sums + sums + 3 * DIM, exponent_grad * guide, in_chunk)
        _store_column_sums(tile_sums + sums + 4 * DIM, exponent_grad, in_chunk)
        score_grad = tl.where(tl.abs(score) > _LIMIT, 0.0, score_grad)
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
        mixed = drop(mixed, seed, pair, BRANCHES * HEADS + channel, PAIR_CUT)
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
