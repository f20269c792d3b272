"""The Triton kernels of pair attention.

Two kinds take turns. A pair kernel holds ``TILE`` pairs by one chunk of channels, made of ``GROUP`` whole heads, so
ragged rows waste nothing and every head width fits. It goes between channels and heads by products with a matrix of
ones. A node kernel then adds up one node's pairs.
"""

import triton
import triton.language as tl

from zoo.ops._triton.tiles import add_product, column_sums, drop, load, offset, relu, store
from zoo.ops.linear.cuda import read_rows
from zoo.ops.pair_attention.problem import SCORE_LIMIT

_LIMIT = tl.constexpr(SCORE_LIMIT)
_LOWEST = tl.constexpr(-3.4028234663852886e38)
"""Where the search for a peak starts. From ``-inf``, a row of such scores would give NaN."""


@triton.jit
def _place(
    program: tl.tensor, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> tuple:  # fmt: skip
    """A program's tile, its pairs, and the channels and the heads of its chunk. Those that are not there come last."""
    chunks: tl.constexpr = (HEADS + GROUP - 1) // GROUP
    tile, first = offset(program // chunks, LONG), program % chunks * GROUP
    lane, slot = tl.arange(0, LANES)[None, :], tl.arange(0, 16)[None, :]
    channel, head = first * HEAD_DIM + lane, first + slot
    in_chunk = (lane < GROUP * HEAD_DIM) & (channel < HEADS * HEAD_DIM)
    return tile, tile * TILE + tl.arange(0, TILE)[:, None], channel, in_chunk, head, (slot < GROUP) & (head < HEADS)


@triton.jit
def _node(ends: tl.tensor, there: tl.tensor, LONG: tl.constexpr) -> tl.tensor:
    return offset(tl.load(ends, there, other=0), LONG)


@triton.jit
def _head_sums(values: tl.tensor, HEAD_DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr) -> tl.tensor:
    ones = tl.where(tl.arange(0, LANES)[:, None] // HEAD_DIM == tl.arange(0, 16)[None, :], 1.0, 0.0)
    return add_product(tl.zeros((TILE, 16), tl.float32), values, ones, 2)


@triton.jit
def _spread(values: tl.tensor, HEAD_DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr) -> tl.tensor:
    """Repeat each head's value in its channels."""
    ones = tl.where(tl.arange(0, LANES)[None, :] // HEAD_DIM == tl.arange(0, 16)[:, None], 1.0, 0.0)
    return add_product(tl.zeros((TILE, LANES), tl.float32), values, ones, 2)


@triton.jit
def _hidden(
    feat: tl.tensor, affine: tl.tensor, weight: tl.tensor, bias: tl.tensor, joint: tl.tensor,
    pair: tl.tensor, kept: tl.tensor, channel: tl.tensor, in_chunk: tl.tensor,
    DIM: tl.constexpr, STORED: tl.constexpr, KIND: tl.constexpr, TERMS: tl.constexpr, DEPTH: tl.constexpr,
) -> tuple:  # fmt: skip
    """Eq. 17 for one branch, from query plus key: the gate, the unsigned root and the hidden features."""
    gate, shift = tl.zeros_like(joint), tl.zeros_like(joint)
    for start in range(0, STORED, DEPTH):
        column = start + tl.arange(0, DEPTH)
        left = read_rows(feat, affine, affine, affine, pair, kept, column[None, :], STORED, STORED, KIND, 0)
        weights, in_weight = weight + channel * STORED + column[:, None], in_chunk & (column[:, None] < STORED)
        gate = add_product(gate, left, load(weights, in_weight), TERMS)
        shift = add_product(shift, left, load(weights + DIM * STORED, in_weight), TERMS)
    gate += load(bias + channel, in_chunk)
    shift += load(bias + DIM + channel, in_chunk)
    z = joint * gate
    root = tl.sqrt(tl.abs(z))
    return gate, root, tl.where(kept, relu(tl.where(z < 0, -root, root) + shift), 0.0)


@triton.jit
def _seed(low: tl.tensor, high: tl.tensor, branch: tl.tensor) -> tl.tensor:
    return tl.where(branch == 0, low, high)


@triton.jit
def _clamp(score: tl.tensor) -> tl.tensor:
    return tl.where(score > _LIMIT, _LIMIT, tl.where(score < -_LIMIT, -_LIMIT, score))


@triton.jit(do_not_specialize=["count", "scaled", "biased"])
def score_pairs(
    receiver: tl.tensor, sender: tl.tensor, keep: tl.tensor, count: tl.tensor,
    feat: tl.tensor, affine: tl.tensor, nodes: tl.tensor, pair_weight: tl.tensor, pair_bias: tl.tensor,
    score_weight: tl.tensor, share: tl.tensor,
    scales: tl.tensor, biases: tl.tensor, scaled: tl.tensor, biased: tl.tensor,
    hidden_out: tl.tensor, raw_out: tl.tensor, scores: tl.tensor, mixed_out: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, STORED: tl.constexpr, KIND: tl.constexpr,
    UPDATES: tl.constexpr, TERMS: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, DEPTH: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """Write the kept pairs' hidden features, their scores before and after the enhancer, and the branches' mix."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    _, pair, channel, in_chunk, head, in_group = _place(tl.program_id(0), HEADS, HEAD_DIM, GROUP, TILE, LANES, LONG)
    i, j = _node(receiver + pair, pair < count, LONG), _node(sender + pair, pair < count, LONG)
    mixed = tl.zeros((TILE, LANES), tl.float32)
    for b in range(BRANCHES):
        kept = tl.load(keep + b * count + pair, pair < count, other=0) != 0
        live, slot = kept & in_chunk, pair * BRANCHES + b
        joint = load(nodes + (i * 3 * BRANCHES + b) * DIM + channel, live)
        joint += load(nodes + ((j * 3 + 1) * BRANCHES + b) * DIM + channel, live)
        _gate, _root, hidden = _hidden(
            feat, affine, pair_weight + b * DIM * STORED, pair_bias + b * DIM, joint,
            pair, kept, channel, in_chunk, BRANCHES * DIM, STORED, KIND, TERMS, DEPTH,
        )  # fmt: skip
        store(hidden_out + slot * DIM + channel, hidden, live)
        mixed += tl.load(share + b) * hidden

        raw = _head_sums(hidden * load(score_weight + b * DIM + channel, in_chunk), HEAD_DIM, TILE, LANES)
        cell, scored = (b * count + pair) * HEADS + head, kept & in_group
        scale = tl.load(scales + cell, scored & (scaled != 0), other=1.0)
        tl.store(raw_out + slot * HEADS + head, raw, scored)
        tl.store(
            scores + slot * HEADS + head, _clamp(raw) * scale + load(biases + cell, scored & (biased != 0)), scored
        )
    if UPDATES:
        store(mixed_out + pair * DIM + channel, mixed, (pair < count) & in_chunk)


@triton.jit
def _next_pairs(
    order: tl.tensor, start: tl.tensor, end: tl.tensor, keep: tl.tensor,
    SORTED: tl.constexpr, TILE: tl.constexpr, LONG: tl.constexpr,
) -> tuple:  # fmt: skip
    pair = start + tl.arange(0, TILE)[:, None]
    in_run = pair < end
    if not SORTED:
        pair = tl.load(order + pair, in_run, other=0).to(tl.int32)
    return offset(pair, LONG), in_run, tl.load(keep + pair, in_run, other=0) != 0


@triton.jit(do_not_specialize=["count"])
def sum_messages(
    receiver: tl.tensor, sender: tl.tensor, keep: tl.tensor, count: tl.tensor, by_receiver: tl.tensor,
    row_starts: tl.tensor, low_seed: tl.tensor, high_seed: tl.tensor,
    nodes: tl.tensor, hidden: tl.tensor, scores: tl.tensor,
    value_sums: tl.tensor, hidden_sums: tl.tensor, peaks: tl.tensor, totals: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, CUT: tl.constexpr,
    SORTED: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """For one receiver and branch: softmax's peaks and totals, and the weighted sums of values and hidden features."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    node, b = offset(tl.program_id(0), LONG), tl.program_id(1)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)[None, :]
    head, in_chunk, end = channel // HEAD_DIM, channel < DIM, tl.load(row_starts + node + 1)
    highest, total = tl.zeros((TILE, LANES), tl.float32) + _LOWEST, tl.zeros((TILE, LANES), tl.float32)
    value_sum, hidden_sum = tl.zeros_like(total), tl.zeros_like(total)
    for start in range(tl.load(row_starts + node), end, TILE):  # each row of the tile keeps a running peak of its own
        pair, in_run, kept = _next_pairs(by_receiver, start, end, keep + b * count, SORTED, TILE, LONG)
        j, live, slot = _node(sender + pair, in_run, LONG), kept & in_chunk, pair * BRANCHES + b
        score = tl.load(scores + slot * HEADS + head, live, other=float("-inf"))
        smaller, rises = tl.exp(-tl.abs(score - highest)), score > highest
        weight, shrink = tl.where(rises, 1.0, smaller), tl.where(rises, smaller, 1.0)
        highest, total = tl.where(rises, score, highest), total * shrink + weight
        weight = drop(weight, _seed(low_seed, high_seed, b), pair, head, CUT)
        value_sum = value_sum * shrink + weight * load(nodes + ((j * 3 + 2) * BRANCHES + b) * DIM + channel, live)
        hidden_sum = hidden_sum * shrink + weight * load(hidden + slot * DIM + channel, live)
    row, peak = node * BRANCHES + b, tl.max(highest, 0)[None, :]
    last_shrink = tl.exp(highest - peak)
    denominator, first_lane = column_sums(total * last_shrink), in_chunk & (channel % HEAD_DIM == 0)
    denominator = tl.where(denominator == 0, 1.0, denominator)
    tl.store(value_sums + row * DIM + channel, column_sums(value_sum * last_shrink) / denominator, in_chunk)
    tl.store(hidden_sums + row * DIM + channel, column_sums(hidden_sum * last_shrink) / denominator, in_chunk)
    tl.store(peaks + row * HEADS + head, peak, first_lane)
    tl.store(totals + row * HEADS + head, denominator, first_lane)


@triton.jit(do_not_specialize=["count"])
def mean_gradients(
    value_sums: tl.tensor, hidden_sums: tl.tensor, value_sums_grad: tl.tensor, hidden_sums_grad: tl.tensor,
    row_means: tl.tensor, count: tl.tensor,
    HEAD_DIM: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """Softmax's gradient needs the attention-weighted mean, over each row, of the gradients of the weights."""
    row, lane = offset(tl.program_id(0), LONG) * TILE + tl.arange(0, TILE), tl.arange(0, LANES)[None, :]
    cell, live = row[:, None] * HEAD_DIM + lane, (row[:, None] < count) & (lane < HEAD_DIM)
    products = load(value_sums + cell, live) * load(value_sums_grad + cell, live)
    products += load(hidden_sums + cell, live) * load(hidden_sums_grad + cell, live)
    tl.store(row_means + row, tl.sum(products, 1), row < count)


@triton.jit(do_not_specialize=["count", "scaled", "biased"])
def score_pairs_backward(
    receiver: tl.tensor, sender: tl.tensor, keep: tl.tensor, count: tl.tensor,
    feat: tl.tensor, affine: tl.tensor, nodes: tl.tensor, pair_weight: tl.tensor, pair_bias: tl.tensor,
    score_weight: tl.tensor, share: tl.tensor, scales: tl.tensor,
    scales_grad: tl.tensor, biases_grad: tl.tensor, scaled: tl.tensor, biased: tl.tensor,
    low_seed: tl.tensor, high_seed: tl.tensor,
    raws: tl.tensor, scores: tl.tensor, peaks: tl.tensor, totals: tl.tensor, row_means: tl.tensor,
    value_sums_grad: tl.tensor, hidden_sums_grad: tl.tensor, mixed_grad: tl.tensor,
    projected_grad: tl.tensor, joint_grad: tl.tensor, attention_out: tl.tensor, tile_sums: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, STORED: tl.constexpr, KIND: tl.constexpr,
    UPDATES: tl.constexpr, TERMS: tl.constexpr, CUT: tl.constexpr,
    GROUP: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, DEPTH: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """For one branch, write the gradients of the pairs' gates, shifts, query plus key, scales and biases.

    A tile's sums are for the score weights, and then for each chunk's part in the shares.
    """
    DIM: tl.constexpr = HEADS * HEAD_DIM
    program, b = tl.program_id(0) // BRANCHES, tl.program_id(0) % BRANCHES
    tile, pair, channel, in_chunk, head, in_group = _place(program, HEADS, HEAD_DIM, GROUP, TILE, LANES, LONG)
    chunks: tl.constexpr = (HEADS + GROUP - 1) // GROUP
    in_tile, sums = pair < count, tile_sums + tile * BRANCHES * (DIM + chunks)
    i, j = _node(receiver + pair, in_tile, LONG), _node(sender + pair, in_tile, LONG)
    kept = tl.load(keep + b * count + pair, in_tile, other=0) != 0
    live, scored, slot, row = kept & in_chunk, kept & in_group, pair * BRANCHES + b, i * BRANCHES + b
    keys = nodes + ((j * 3 + 1) * BRANCHES + b) * DIM + channel
    joint = load(nodes + (i * 3 * BRANCHES + b) * DIM + channel, live) + load(keys, live)
    gate, root, hidden = _hidden(
        feat, affine, pair_weight + b * DIM * STORED, pair_bias + b * DIM, joint,
        pair, kept, channel, in_chunk, BRANCHES * DIM, STORED, KIND, TERMS, DEPTH,
    )  # fmt: skip

    below = load(scores + slot * HEADS + head, scored) - load(peaks + row * HEADS + head, scored)
    attention = tl.where(scored, tl.exp(below) / tl.load(totals + row * HEADS + head, scored, other=1.0), 0.0)
    dropped, sum_grad = (
        drop(attention, _seed(low_seed, high_seed, b), pair, head, CUT),
        load(hidden_sums_grad + row * DIM + channel, live),
    )
    tl.store(attention_out + slot * HEADS + head, dropped, scored)
    products = sum_grad * hidden + load(value_sums_grad + row * DIM + channel, live) * load(keys + BRANCHES * DIM, live)
    score_grad = dropped * _head_sums(products, HEAD_DIM, TILE, LANES)
    score_grad -= attention * load(row_means + row * HEADS + head, scored)
    raw, cell = load(raws + slot * HEADS + head, scored), (b * count + pair) * HEADS + head
    tl.store(scales_grad + cell, score_grad * _clamp(raw), in_tile & in_group & (scaled != 0))
    tl.store(biases_grad + cell, score_grad, in_tile & in_group & (biased != 0))
    score_grad = tl.where(
        tl.abs(raw) > _LIMIT, 0.0, score_grad * tl.load(scales + cell, scored & (scaled != 0), other=1.0)
    )

    raw_grad = _spread(score_grad, HEAD_DIM, TILE, LANES)
    tl.store(sums + b * DIM + channel, column_sums(raw_grad * hidden), in_chunk)
    grad = _spread(dropped, HEAD_DIM, TILE, LANES) * sum_grad + raw_grad * load(
        score_weight + b * DIM + channel, in_chunk
    )
    share_grad = 0.0
    if UPDATES:
        from_mix = load(mixed_grad + pair * DIM + channel, live)
        share_grad = tl.sum(tl.sum(from_mix * hidden, 1), 0)
        grad += tl.load(share + b) * from_mix
    tl.store(sums + BRANCHES * (DIM + program % chunks) + b, share_grad)
    shift_grad = tl.where(hidden > 0, grad, 0.0)
    z_grad = tl.where(root > 0, shift_grad / (2 * root), 0.0)
    store(joint_grad + slot * DIM + channel, z_grad * gate, live)
    store(projected_grad + (pair * 2 * BRANCHES + b) * DIM + channel, z_grad * joint, in_tile & in_chunk)
    store(projected_grad + ((pair * 2 + 1) * BRANCHES + b) * DIM + channel, shift_grad, in_tile & in_chunk)


@triton.jit(do_not_specialize=["count"])
def sum_node_gradients(
    receiver: tl.tensor, sender: tl.tensor, keep: tl.tensor, count: tl.tensor, by_receiver: tl.tensor,
    row_starts: tl.tensor, by_sender: tl.tensor, column_starts: tl.tensor,
    joint_grad: tl.tensor, attention: tl.tensor, value_sums_grad: tl.tensor, nodes_grad: tl.tensor,
    BRANCHES: tl.constexpr, HEADS: tl.constexpr, HEAD_DIM: tl.constexpr,
    SORTED: tl.constexpr, TILE: tl.constexpr, LANES: tl.constexpr, LONG: tl.constexpr,
) -> None:  # fmt: skip
    """For one node and branch: the query's gradient from what it receives, the key's and value's from what it sends."""
    DIM: tl.constexpr = HEADS * HEAD_DIM
    node, b = offset(tl.program_id(0), LONG), tl.program_id(1)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)[None, :]
    in_chunk, out = channel < DIM, nodes_grad + (node * 3 * BRANCHES + b) * DIM + channel
    query_grad, end = tl.zeros((TILE, LANES), tl.float32), tl.load(row_starts + node + 1)
    for start in range(tl.load(row_starts + node), end, TILE):
        pair, _, kept = _next_pairs(by_receiver, start, end, keep + b * count, SORTED, TILE, LONG)
        query_grad += load(joint_grad + (pair * BRANCHES + b) * DIM + channel, kept & in_chunk)
    tl.store(out, column_sums(query_grad), in_chunk)

    key_grad, value_grad = tl.zeros_like(query_grad), tl.zeros_like(query_grad)
    end = tl.load(column_starts + node + 1)
    for start in range(tl.load(column_starts + node), end, TILE):
        pair, in_run, kept = _next_pairs(by_sender, start, end, keep + b * count, False, TILE, LONG)
        i, live, slot = _node(receiver + pair, in_run, LONG), kept & in_chunk, pair * BRANCHES + b
        key_grad += load(joint_grad + slot * DIM + channel, live)
        weight = load(attention + slot * HEADS + channel // HEAD_DIM, live)
        value_grad += weight * load(value_sums_grad + (i * BRANCHES + b) * DIM + channel, live)
    tl.store(out + BRANCHES * DIM, column_sums(key_grad), in_chunk)
    tl.store(out + 2 * BRANCHES * DIM, column_sums(value_grad), in_chunk)
