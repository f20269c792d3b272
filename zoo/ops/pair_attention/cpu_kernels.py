"""The fused forward and backward passes of pair attention.

A thread takes a run of receivers and walks their pairs a tile at a time, so the projections of the pairs never leave
the cache. The backward pass computes them again. A row may span tiles, so softmax keeps a running peak. Channels
are interleaved by head (see ``cpu.py``): lane ``l`` of every vector belongs to head ``l % period``, and one vector
holds a number for each head.
"""

from math import copysign
from typing import Any, NamedTuple

import numba
import numpy as np

from zoo.ops._numba.compiling import kernel
from zoo.ops._numba.dropout import dropout_scale
from zoo.ops._numba.matmul import add_outer_products, matmul
from zoo.ops._numba.modulation import Tables, table
from zoo.ops._numba.threads import threaded
from zoo.ops._numba.vectors import (
    LANES,
    LOWEST,
    load_part,
    magnitude,
    relu,
    softmax_weight,
    splat,
    sqrt,
    store_part,
    sum_every,
    vectors,
    where,
)
from zoo.ops.pair_attention.problem import SCORE_LIMIT

TILE = 96
QUERY, KEY, VALUE = 0, 1, 2
SCALE, BIAS, RAW_SCORE, SCORE, DROPPED = 0, 1, 2, 3, 4
PEAK, TOTAL = 0, 1


class Problem(NamedTuple):
    """The inputs. D is the interleaved width; W and M are d and m rounded up to whole vectors."""

    cuts: np.ndarray  # thread t takes the receivers cuts[t]:cuts[t + 1]
    windows: np.ndarray  # and touches the nodes windows[t, 0]:windows[t, 1]
    row_starts: np.ndarray
    by_receiver: np.ndarray
    receiver: np.ndarray
    sender: np.ndarray
    keep: np.ndarray
    heads: int
    period: int
    attention_seeds: np.ndarray
    attention_rate: float
    pair_seed: int
    pair_rate: float
    lane_heads: np.ndarray  # (16,)
    lane_channels: np.ndarray  # (D,)
    inside: np.ndarray  # (W,): 1 in the first d lanes
    updates: bool
    skip_is_matrix: bool
    standardizes: bool
    centres: bool
    eps: float


class Weights(NamedTuple):
    """What gets a gradient, besides the pair features, scales and biases. The gradients have the same form."""

    nodes: np.ndarray  # (N, B, 3, D)
    pair_weight: np.ndarray  # (B, m, 2 D)
    pair_bias: np.ndarray  # (B, 2 D)
    score_weight: np.ndarray  # (B, D)
    share: np.ndarray  # (B, 16)
    out_weight: np.ndarray  # (D, W)
    out_bias: np.ndarray  # (W,)
    skip: np.ndarray  # (m, W), or (1, W) to scale each channel


class Results(NamedTuple):
    sums: np.ndarray  # (B, N, 2 D): the attention-weighted values, then hidden features
    softmax: np.ndarray  # (B, N, 2 vectors): each row's PEAK and TOTAL
    pair_out: np.ndarray  # (P, d)
    inverse_sizes: np.ndarray  # (P, 1): what a row norm has multiplied by
    moments: np.ndarray  # (threads, 2, W), float64


class Upstream(NamedTuple):
    """The gradients of the results, and the transposed matrices that carry them back."""

    sums: np.ndarray
    pair_out: np.ndarray
    moments: np.ndarray  # (2, W)
    pair_weight: np.ndarray  # (B, 2 D, M)
    out_weight: np.ndarray  # (W, D)
    skip: np.ndarray  # (W, M)


class Tiles(NamedTuple):
    """Scratch space, ``(threads, TILE, width)`` each. A slot is a pair of the tile that the branch at hand keeps."""

    places: np.ndarray  # (threads, TILE): each slot's place in the tile
    feat: np.ndarray  # M
    slot_feat: np.ndarray  # M
    projected: np.ndarray  # 2 D: gate and hidden, then their gradients
    root: np.ndarray  # D
    heads: np.ndarray  # 5 vectors: SCALE, BIAS, RAW_SCORE, SCORE, DROPPED
    mixed: np.ndarray  # D
    out: np.ndarray  # W
    feat_grad: np.ndarray  # M
    mixed_grad: np.ndarray  # D


@kernel
def _load_tile(pair_feat: np.ndarray, tiles: Tiles, thread: int, pairs: np.ndarray) -> None:
    feat, mixed = vectors(tiles.feat[thread]), vectors(tiles.mixed[thread])
    for place in range(len(pairs)):
        for v in range(feat.shape[1]):
            feat[place, v] = load_part(pair_feat, pairs[place], v)
        for v in range(mixed.shape[1]):
            mixed[place, v] = splat(0)


@kernel
def _clamp(score: Any) -> Any:
    return where(magnitude(score) > SCORE_LIMIT, copysign(SCORE_LIMIT, score), score)


@kernel
def _score_tile(p: Problem, w: Weights, tables: Tables, tiles: Tiles, thread: int, pairs: np.ndarray, b: int) -> int:
    """Fill a slot with the hidden features and the scores of each pair that branch ``b`` keeps."""
    places, feat, slot_feat = tiles.places[thread], vectors(tiles.feat[thread]), vectors(tiles.slot_feat[thread])
    slots = 0
    for place in range(len(pairs)):
        places[slots] = place
        slots += p.keep[b, pairs[place]]
    for slot in range(slots if slots < len(pairs) else 0):  # a branch that keeps the whole tile needs no copy
        for v in range(feat.shape[1]):
            slot_feat[slot, v] = feat[places[slot], v]
    kept_feat = tiles.slot_feat[thread] if slots < len(pairs) else tiles.feat[thread]
    matmul(tiles.projected[thread], kept_feat, w.pair_weight[b], slots, False)

    projected, root, heads = vectors(tiles.projected[thread]), vectors(tiles.root[thread]), vectors(tiles.heads[thread])
    nodes, bias, score_weight = vectors(w.nodes), vectors(w.pair_bias[b]), vectors(w.score_weight[b])
    mixed, share = vectors(tiles.mixed[thread]), vectors(w.share)[b, 0]
    width = root.shape[1]
    for slot in range(slots):
        place = places[slot]
        query, key = nodes[p.receiver[pairs[place]], b, QUERY], nodes[p.sender[pairs[place]], b, KEY]
        score = splat(0)
        for v in range(width):
            gate = projected[slot, v] + bias[v]
            z = (query[v] + key[v]) * gate
            size = sqrt(magnitude(z))
            hidden = relu(copysign(size, z) + projected[slot, width + v] + bias[width + v])
            score += hidden * score_weight[v]
            projected[slot, v], projected[slot, width + v], root[slot, v] = gate, hidden, size
            if p.updates:
                mixed[place, v] += share * hidden
        heads[slot, RAW_SCORE] = sum_every(score, p.period)

    for kind in (SCALE, BIAS):  # branch b's are the tables 2 b and 2 b + 1
        cells, pair_step, head_step = table(tables, 2 * b + kind)
        for slot in range(slots):
            heads[slot, kind] = splat(kind == SCALE and not len(cells))
        if len(cells):
            for slot in range(slots):
                first, lanes = pairs[places[slot]] * pair_step, tiles.heads[thread, slot, kind * LANES :]
                for head in range(p.heads):
                    lanes[head] = cells[np.uint64(first + head * head_step)]
            for slot in range(slots):
                heads[slot, kind] = sum_every(heads[slot, kind], p.period)  # into the head's other lanes
    # A loop of its own: with no long chain in it, the processor overlaps many pairs.
    columns, seed, rate = vectors(p.lane_heads)[0], p.attention_seeds[b], p.attention_rate
    for slot in range(slots):
        heads[slot, SCORE] = _clamp(heads[slot, RAW_SCORE]) * heads[slot, SCALE] + heads[slot, BIAS]
        heads[slot, DROPPED] = dropout_scale(seed, pairs[places[slot]], columns, rate) if rate else splat(1)
    return slots


@kernel
def _drop_channels(p: Problem, tile: np.ndarray, pairs: np.ndarray) -> None:
    if p.pair_rate > 0:
        rows, columns = vectors(tile), vectors(p.lane_channels)
        for place in range(len(pairs)):
            for v in range(len(columns)):
                rows[place, v] *= dropout_scale(p.pair_seed, pairs[place], columns[v], p.pair_rate)


@kernel
def _standardize(p: Problem, tile: np.ndarray, pairs: np.ndarray, r: Results) -> None:
    rows, inside, share = vectors(tile), vectors(p.inside), 1 / r.pair_out.shape[1]
    for place in range(len(pairs)):
        total, squares = splat(0), splat(0)
        for v in range(len(inside)):
            total += rows[place, v]
        mean = sum_every(total, 1) * (share * p.centres)
        for v in range(len(inside)):
            rows[place, v] = centred = (rows[place, v] - mean) * inside[v]
            squares += centred * centred
        inverse = 1 / sqrt(sum_every(squares, 1) * share + p.eps)
        store_part(r.inverse_sizes, pairs[place], 0, inverse)
        for v in range(len(inside)):
            rows[place, v] *= inverse


@kernel
def _standardize_backward(p: Problem, tile: np.ndarray, pairs: np.ndarray, r: Results) -> None:
    grads, inside, share = vectors(tile), vectors(p.inside), 1 / r.pair_out.shape[1]
    for place in range(len(pairs)):
        pair, total, along = pairs[place], splat(0), splat(0)
        for v in range(len(inside)):
            total += grads[place, v]
            along += grads[place, v] * load_part(r.pair_out, pair, v)
        mean, along = sum_every(total, 1) * (share * p.centres), sum_every(along, 1) * share
        for v in range(len(inside)):
            rest = grads[place, v] - mean * inside[v] - along * load_part(r.pair_out, pair, v)
            grads[place, v] = rest * r.inverse_sizes[pair, 0]


@kernel
def _update_tile(p: Problem, w: Weights, r: Results, tiles: Tiles, thread: int, pairs: np.ndarray) -> None:
    _drop_channels(p, tiles.mixed[thread], pairs)
    matmul(tiles.out[thread], tiles.mixed[thread], w.out_weight, len(pairs), False)
    if p.skip_is_matrix:
        matmul(tiles.out[thread], tiles.feat[thread], w.skip, len(pairs), True)
    out, feat = vectors(tiles.out[thread]), vectors(tiles.feat[thread])
    for v in range(out.shape[1]):
        bias, skip = vectors(w.out_bias)[v], vectors(w.skip)[0, v]
        total, squares = splat(0), splat(0)
        for place in range(len(pairs)):
            value = out[place, v] + bias
            if not p.skip_is_matrix:
                value += skip * feat[place, v]
            out[place, v] = value
            total += value
            squares += value * value
        vectors(tiles.heads[thread])[0, 0], vectors(tiles.heads[thread])[1, 0] = total, squares
        for power in range(2):
            for lane in range(LANES):
                r.moments[thread, power, v * LANES + lane] += tiles.heads[thread, power, lane]
    if p.standardizes:
        _standardize(p, tiles.out[thread], pairs, r)
    for place in range(len(pairs)):
        for v in range(out.shape[1]):
            store_part(r.pair_out, pairs[place], v, out[place, v])


@kernel
def _sum_tile(
    p: Problem, w: Weights, r: Results, tiles: Tiles, thread: int, pairs: np.ndarray, b: int, slots: int
) -> None:
    """Add the slots' values and hidden features to their rows, with weights that are not yet divided by their total."""
    places, nodes, sums, softmax = tiles.places[thread], vectors(w.nodes), vectors(r.sums[b]), vectors(r.softmax[b])
    projected, heads, width = vectors(tiles.projected[thread]), vectors(tiles.heads[thread]), nodes.shape[3]
    first = p.receiver[pairs[places[0]]]  # only this row can have begun in an earlier tile
    earlier_peak = softmax[first, PEAK]
    for slot in range(slots):
        i = p.receiver[pairs[places[slot]]]
        softmax[i, PEAK] = where(heads[slot, SCORE] > softmax[i, PEAK], heads[slot, SCORE], softmax[i, PEAK])
    shrink = softmax_weight(earlier_peak, softmax[first, PEAK])
    softmax[first, TOTAL] *= shrink
    for v in range(2 * width):
        sums[first, v] *= shrink
    for slot in range(slots):
        heads[slot, SCORE] = softmax_weight(heads[slot, SCORE], softmax[p.receiver[pairs[places[slot]]], PEAK])
    for slot in range(slots):
        pair = pairs[places[slot]]
        row, value = sums[p.receiver[pair]], nodes[p.sender[pair], b, VALUE]
        softmax[p.receiver[pair], TOTAL] += heads[slot, SCORE]
        weight = heads[slot, SCORE] * heads[slot, DROPPED]
        for v in range(width):
            row[v] += weight * value[v]
            row[width + v] += weight * projected[slot, width + v]


@kernel
def _forward_run(
    p: Problem, pair_feat: np.ndarray, w: Weights, tables: Tables, r: Results, tiles: Tiles, thread: int
) -> None:
    sums, softmax, end = vectors(r.sums), vectors(r.softmax), p.row_starts[p.cuts[thread + 1]]
    for b in range(len(sums)):
        for node in range(p.cuts[thread], p.cuts[thread + 1]):
            softmax[b, node, PEAK] = splat(LOWEST)
    for start in range(p.row_starts[p.cuts[thread]], end, TILE):
        pairs = p.by_receiver[start : min(start + TILE, end)]
        _load_tile(pair_feat, tiles, thread, pairs)
        for b in range(len(sums)):
            slots = _score_tile(p, w, tables, tiles, thread, pairs, b)
            if slots:
                _sum_tile(p, w, r, tiles, thread, pairs, b, slots)
        if p.updates:
            _update_tile(p, w, r, tiles, thread, pairs)
    for b in range(len(sums)):
        for node in range(p.cuts[thread], p.cuts[thread + 1]):
            softmax[b, node, TOTAL] = total = where(
                softmax[b, node, TOTAL] < 0.5, 1, softmax[b, node, TOTAL]
            )  # if empty
            inverse = 1 / total
            for v in range(sums.shape[2]):
                sums[b, node, v] *= inverse


@kernel
def _update_tile_backward(
    p: Problem, w: Weights, r: Results, up: Upstream, grads: Weights, tiles: Tiles, thread: int, pairs: np.ndarray
) -> None:
    """Carry the update's gradient back to ``mixed_grad`` and, through a skip that scales, to ``feat_grad``."""
    out, feat, feat_grad = vectors(tiles.out[thread]), vectors(tiles.feat[thread]), vectors(tiles.feat_grad[thread])
    moments, skip = vectors(up.moments), vectors(w.skip)
    bias_grad, skip_grad = vectors(grads.out_bias[thread]), vectors(grads.skip[thread])
    for place in range(len(pairs)):
        pair = pairs[place]
        for v in range(out.shape[1]):
            through_moments = moments[0, v] + 2 * moments[1, v] * load_part(r.pair_out, pair, v)
            out[place, v] = load_part(up.pair_out, pair, v) + through_moments
    if p.standardizes:
        _standardize_backward(p, tiles.out[thread], pairs, r)
    for place in range(len(pairs)):
        for v in range(out.shape[1]):
            grad = out[place, v]
            bias_grad[v] += grad
            if not p.skip_is_matrix:
                skip_grad[0, v] += grad * feat[place, v]
                feat_grad[place, v] = grad * skip[0, v]
    if p.skip_is_matrix:
        add_outer_products(grads.skip[thread], tiles.feat[thread], tiles.out[thread], len(pairs))
    matmul(tiles.mixed_grad[thread], tiles.out[thread], up.out_weight, len(pairs), False)
    _drop_channels(p, tiles.mixed_grad[thread], pairs)


@kernel
def _softmax_tile_backward(
    p: Problem,
    w: Weights,
    r: Results,
    up: Upstream,
    table_grads: Tables,
    tiles: Tiles,
    thread: int,
    pairs: np.ndarray,
    b: int,
    slots: int,
) -> None:
    """Turn SCALE, BIAS and RAW_SCORE into their gradients, and SCORE into the attention after dropout."""
    places, nodes = tiles.places[thread], vectors(w.nodes)
    projected, heads, width = vectors(tiles.projected[thread]), vectors(tiles.heads[thread]), nodes.shape[3]
    sums, sum_grads, softmax = vectors(r.sums[b]), vectors(up.sums[b]), vectors(r.softmax[b])
    for slot in range(slots):
        heads[slot, SCORE] = softmax_weight(heads[slot, SCORE], softmax[p.receiver[pairs[places[slot]]], PEAK])
    mean_grad, inverse, current = splat(0), splat(0), -1
    for slot in range(slots):
        pair = pairs[places[slot]]
        i, value = p.receiver[pair], nodes[p.sender[pair], b, VALUE]
        if i != current:  # softmax's gradient needs the attention-weighted mean over the row
            current, mean_grad, inverse = i, splat(0), 1 / softmax[i, TOTAL]
            for v in range(2 * width):
                mean_grad += sum_grads[i, v] * sums[i, v]
        weight_grad = splat(0)
        for v in range(width):
            weight_grad += sum_grads[i, v] * value[v] + sum_grads[i, width + v] * projected[slot, width + v]
        attention, raw = heads[slot, SCORE] * inverse, heads[slot, RAW_SCORE]
        grad = attention * sum_every(weight_grad * heads[slot, DROPPED] - mean_grad, p.period)
        heads[slot, RAW_SCORE] = where(magnitude(raw) > SCORE_LIMIT, 0, grad * heads[slot, SCALE])
        heads[slot, SCALE], heads[slot, BIAS] = grad * _clamp(raw), grad
        heads[slot, SCORE] = attention * heads[slot, DROPPED]
    for kind in (SCALE, BIAS):
        cells, pair_step, head_step = table(table_grads, 2 * b + kind)
        for slot in range(slots if len(cells) else 0):
            first, lanes = pairs[places[slot]] * pair_step, tiles.heads[thread, slot, kind * LANES :]
            for head in range(p.heads):
                cells[np.uint64(first + head * head_step)] = lanes[head]


@kernel
def _hidden_tile_backward(
    p: Problem,
    w: Weights,
    up: Upstream,
    grads: Weights,
    tiles: Tiles,
    thread: int,
    pairs: np.ndarray,
    b: int,
    slots: int,
    window_shift: int,
) -> None:
    """Turn ``projected`` into its gradient, and add to the gradients of the nodes and the small weights."""
    places, nodes, node_grads = tiles.places[thread], vectors(w.nodes), vectors(grads.nodes)
    projected, root, heads = vectors(tiles.projected[thread]), vectors(tiles.root[thread]), vectors(tiles.heads[thread])
    sum_grads, width = vectors(up.sums[b]), root.shape[1]
    mixed_grad, share, share_grad = vectors(tiles.mixed_grad[thread]), vectors(w.share)[b, 0], splat(0)
    score_weight, score_grad = vectors(w.score_weight[b]), vectors(grads.score_weight[thread, b])
    bias_grad = vectors(grads.pair_bias[thread, b])
    for slot in range(slots):
        place = places[slot]
        i, j = p.receiver[pairs[place]], p.sender[pairs[place]]
        query, key, sum_grad = nodes[i, b, QUERY], nodes[j, b, KEY], sum_grads[i]
        query_grad, sender_grads = node_grads[i + window_shift, b, QUERY], node_grads[j + window_shift, b]
        raw_grad, weight = heads[slot, RAW_SCORE], heads[slot, SCORE]
        for v in range(width):
            gate, hidden, size = projected[slot, v], projected[slot, width + v], root[slot, v]
            grad = weight * sum_grad[width + v] + raw_grad * score_weight[v] + share * mixed_grad[place, v]
            shift_grad = where(hidden > 0, grad, 0)
            z_grad = where(size > 0, shift_grad / (size + size), 0)
            gate_grad = z_grad * (query[v] + key[v])
            share_grad += mixed_grad[place, v] * hidden
            score_grad[v] += raw_grad * hidden
            query_grad[v] += z_grad * gate
            sender_grads[KEY, v] += z_grad * gate
            sender_grads[VALUE, v] += weight * sum_grad[v]
            bias_grad[v] += gate_grad
            bias_grad[width + v] += shift_grad
            projected[slot, v], projected[slot, width + v] = gate_grad, shift_grad
    vectors(grads.share[thread])[b, 0] += share_grad


@kernel
def _backward_run(
    p: Problem,
    pair_feat: np.ndarray,
    w: Weights,
    tables: Tables,
    r: Results,
    up: Upstream,
    grads: Weights,
    table_grads: Tables,
    pair_grad: np.ndarray,
    tiles: Tiles,
    thread: int,
    window_shift: int,
) -> None:
    feat_grad, slot_grad = vectors(tiles.feat_grad[thread]), vectors(tiles.slot_feat[thread])
    end = p.row_starts[p.cuts[thread + 1]]
    for start in range(p.row_starts[p.cuts[thread]], end, TILE):
        pairs = p.by_receiver[start : min(start + TILE, end)]
        _load_tile(pair_feat, tiles, thread, pairs)
        if p.updates:
            _update_tile_backward(p, w, r, up, grads, tiles, thread, pairs)
            if p.skip_is_matrix and len(pair_grad):
                matmul(tiles.feat_grad[thread], tiles.out[thread], up.skip, len(pairs), False)
        for b in range(len(r.sums)):
            slots = _score_tile(p, w, tables, tiles, thread, pairs, b)
            _softmax_tile_backward(p, w, r, up, table_grads, tiles, thread, pairs, b, slots)
            _hidden_tile_backward(p, w, up, grads, tiles, thread, pairs, b, slots, window_shift)
            kept_feat = tiles.slot_feat[thread] if slots < len(pairs) else tiles.feat[thread]
            add_outer_products(grads.pair_weight[thread, b], kept_feat, tiles.projected[thread], slots)
            if len(pair_grad) and slots == len(pairs):
                matmul(tiles.feat_grad[thread], tiles.projected[thread], up.pair_weight[b], slots, True)
            elif len(pair_grad):
                matmul(tiles.slot_feat[thread], tiles.projected[thread], up.pair_weight[b], slots, False)
                for slot in range(slots):
                    for v in range(feat_grad.shape[1]):
                        feat_grad[tiles.places[thread, slot], v] += slot_grad[slot, v]
        if p.updates:
            _drop_channels(p, tiles.mixed[thread], pairs)
            add_outer_products(grads.out_weight[thread], tiles.mixed[thread], tiles.out[thread], len(pairs))
        if len(pair_grad):
            for place in range(len(pairs)):
                for v in range(feat_grad.shape[1]):
                    store_part(pair_grad, pairs[place], v, feat_grad[place, v])
                    feat_grad[place, v] = splat(0)


@threaded
def forward(p: Problem, pair_feat: np.ndarray, w: Weights, tables: Tables, r: Results, tiles: Tiles) -> None:
    for thread in numba.prange(len(p.cuts) - 1):
        _forward_run(p, pair_feat, w, tables, r, tiles, np.int64(thread))


@threaded
def backward(
    p: Problem,
    pair_feat: np.ndarray,
    w: Weights,
    tables: Tables,
    r: Results,
    up: Upstream,
    grads: Weights,
    table_grads: Tables,
    pair_grad: np.ndarray,
    tiles: Tiles,
    window_shifts: np.ndarray,
) -> None:
    """Each thread adds to its own copy of ``grads``, so that sums run in a fixed order.

    For the nodes, that copy is a window: thread t finds node ``i`` at row ``i + window_shifts[t]``. ``pair_grad``
    has no rows if it is not wanted.
    """
    for thread in numba.prange(len(p.cuts) - 1):
        shift = window_shifts[thread]
        _backward_run(p, pair_feat, w, tables, r, up, grads, table_grads, pair_grad, tiles, np.int64(thread), shift)
