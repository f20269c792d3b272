"""The fused forward and backward passes of pair attention.

A thread takes a run of receivers and walks their pairs a tile at a time, so the projections of the pairs never leave
the cache. The backward pass computes them again. A row may span tiles, so softmax keeps a running peak. Channels
are interleaved by head (see ``cpu_layout.py``): lane ``l`` of every vector belongs to head ``l % period``, and one
vector holds a number for each head. D is the interleaved width; W and M are d and m rounded up to whole vectors.
"""

from math import copysign
from typing import Any, NamedTuple

import numpy as np

from zoo.ops._numba.compiling import compiled, kernel
from zoo.ops._numba.dropout import dropout_scale
from zoo.ops._numba.matmul import add_outer_products, matmul
from zoo.ops._numba.modulation import Tables
from zoo.ops._numba.prefetching import NOTHING, Span, address, prefetch, span
from zoo.ops._numba.scratch import Scratch, cleared, fill, own
from zoo.ops._numba.threads import in_parallel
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
PLACE, PAIR, RECEIVER, SENDER = 0, 1, 2, 3
PEAK, TOTAL = 0, 1


class Index(NamedTuple):
    """A thread adds the gradient of a sender that is not its own to a spare row, so that sums run in a fixed order."""

    cuts: np.ndarray  # thread t takes the receivers cuts[t]:cuts[t + 1]
    row_starts: np.ndarray
    by_receiver: np.ndarray
    receiver: np.ndarray
    sender: np.ndarray
    sender_rows: np.ndarray
    spare_nodes: np.ndarray


class Lanes(NamedTuple):
    period: int
    heads: np.ndarray  # (16,): each lane's head
    channels: np.ndarray  # (D,): each lane's channel
    inside: np.ndarray  # (W,): 1 in the first d lanes


class Problem(NamedTuple):
    index: Index  # type: ignore[assignment]
    lanes: Lanes
    keep: np.ndarray
    heads: int
    attention_seeds: tuple[int, int]
    attention_rate: float
    pair_seed: int
    pair_rate: float
    updates: bool
    residual: bool
    standardizes: bool
    centres: bool
    eps: float


class Weights(NamedTuple):
    """Their gradients have the same form, once for each thread."""

    affine: np.ndarray  # (2, M + 16): it also sets column m of the features to 1
    pair_weight: np.ndarray  # (B, m + 1, 2 D): the last row is the bias
    score_weight: np.ndarray  # (B, D)
    share: np.ndarray  # (B, 16)
    from_sums: np.ndarray  # (B, 2 D, W)
    out_weight: np.ndarray  # (D, W)
    out_bias: np.ndarray  # (W,)
    skip: np.ndarray  # (m, W), or empty


class Transposed(NamedTuple):
    """The matrices that carry gradients back."""

    pair_weight: np.ndarray  # (B, 2 D, M)
    from_sums: np.ndarray  # (B, d, 2 D)
    out_weight: np.ndarray  # (d, D)
    skip: np.ndarray  # (d, M)


class State(NamedTuple):
    """What the forward pass leaves to the backward pass."""

    pair_feat: np.ndarray  # (P, m)
    nodes: np.ndarray  # (N, B, 3, D)
    sums: np.ndarray  # (B, N, 2 D): the attention-weighted values, then hidden features
    softmax: np.ndarray  # (B, N, 2 vectors): each row's PEAK and TOTAL, which ends as its inverse
    pair_out: np.ndarray  # (P, d)
    inverse_sizes: np.ndarray  # (P, 1): what a row norm has multiplied by


class Gradients(NamedTuple):
    """The first three are given."""

    messages: np.ndarray  # (B, N, d)
    pair_out: np.ndarray
    moments: np.ndarray  # (3, d)
    sums: np.ndarray
    nodes: np.ndarray  # with the spare rows
    pair_feat: np.ndarray  # no rows if it is not wanted


class Tiles(NamedTuple):
    """Scratch space, ``(TILE, width)`` each. A slot is a pair of the tile that the branch at hand keeps."""

    slots: np.ndarray  # 4, unsigned: PLACE in the tile, PAIR, RECEIVER, SENDER
    feat: np.ndarray  # M + 16
    slot_feat: np.ndarray  # M + 16
    slot_grad: np.ndarray  # M
    projected: np.ndarray  # 2 D: gate and hidden, then their gradients
    heads: np.ndarray  # 5 vectors: SCALE, BIAS, RAW_SCORE, SCORE, DROPPED
    mixed: np.ndarray  # D
    out: np.ndarray  # W
    feat_grad: np.ndarray  # M
    mixed_grad: np.ndarray  # D


@kernel
def _load_tile(pair_feat: np.ndarray, weights: np.ndarray, t: Tiles, pairs: np.ndarray) -> None:
    feat, affine, last = vectors(t.feat), vectors(weights), t.feat_grad.shape[1] // LANES
    for place in range(len(pairs)):
        pair = pairs[place]
        for v in range(last):
            feat[place, v] = load_part(pair_feat, pair, v) * affine[0, v] + affine[1, v]
        feat[place, last] = affine[1, last]
    fill(t.mixed, 0.0)


@kernel
def _ask_for(tables: Tables, heads: int, first: int) -> None:
    """Prefetch a tile's entries."""
    for cells, pair_step, head_step in tables:
        for head in range((heads if pair_step == 1 else 1) if len(cells) else 0):
            for cell in range(first * pair_step, (first + TILE) * pair_step, LANES):
                prefetch(address(cells, cell + head * head_step))


@kernel
def _clamp(score: Any) -> Any:
    return where(magnitude(score) > SCORE_LIMIT, copysign(SCORE_LIMIT, score), score)


@kernel
def _score_tile(
    p: Problem, w: Weights, all_nodes: np.ndarray, tables: Tables, t: Tiles, pairs: np.ndarray, b: int, soon: Span
) -> int:
    """Fill a slot with the hidden features and the scores of each pair that branch ``b`` keeps."""
    at, feat, slot_feat, kept = t.slots, vectors(t.feat), vectors(t.slot_feat), np.uint64(0)
    for place in range(len(pairs)):
        pair = pairs[place]
        at[kept, PLACE], at[kept, PAIR] = place, pair
        at[kept, RECEIVER], at[kept, SENDER] = p.index.receiver[pair], p.index.sender[pair]
        kept += np.uint64(p.keep[b, pair])
    slots: Any = np.int64(kept)
    for slot in range(slots if slots < len(pairs) else 0):  # a branch that keeps the whole tile needs no copy
        source = feat[at[slot, PLACE]]
        for v in range(feat.shape[1]):
            slot_feat[slot, v] = source[v]
    matmul(t.projected, t.slot_feat if slots < len(pairs) else t.feat, w.pair_weight[b], slots, False, soon)

    projected, heads, mixed = vectors(t.projected), vectors(t.heads), vectors(t.mixed)
    nodes, score_weight = vectors(all_nodes), vectors(w.score_weight[b])
    share, width = vectors(w.share)[b, 0], mixed.shape[1]
    for slot in range(slots):
        query, key, mix = nodes[at[slot, RECEIVER], b, QUERY], nodes[at[slot, SENDER], b, KEY], mixed[at[slot, PLACE]]
        score = splat(0)
        for v in range(width):
            z = (query[v] + key[v]) * projected[slot, v]
            hidden = relu(copysign(sqrt(magnitude(z)), z) + projected[slot, width + v])
            score += hidden * score_weight[v]
            projected[slot, width + v] = hidden
            mix[v] += share * hidden
        heads[slot, RAW_SCORE] = score

    for kind in (SCALE, BIAS):
        cells, pair_step, head_step = tables[2 * kind + b]
        for slot in range(slots):
            heads[slot, kind] = splat(kind == SCALE and not len(cells))
        for head in range(p.heads if len(cells) else 0):
            for slot in range(slots):
                cell = at[slot, PAIR] * np.uint64(pair_step) + np.uint64(head * head_step)
                t.heads[slot, np.uint64(kind * LANES + head)] = cells[cell]
        for slot in range(slots if len(cells) else 0):
            heads[slot, kind] = sum_every(heads[slot, kind], p.lanes.period)  # into the head's other lanes
    # A loop of its own: with no long chain in it, the processor overlaps many pairs.
    columns, seed, rate = vectors(p.lanes.heads)[0], p.attention_seeds[b], p.attention_rate
    for slot in range(slots):
        heads[slot, RAW_SCORE] = raw = sum_every(heads[slot, RAW_SCORE], p.lanes.period)
        heads[slot, SCORE] = _clamp(raw) * heads[slot, SCALE] + heads[slot, BIAS]
        heads[slot, DROPPED] = dropout_scale(seed, np.int64(at[slot, PAIR]), columns, rate) if rate else splat(1)
    return slots


@kernel
def _drop_channels(p: Problem, tile: np.ndarray, pairs: np.ndarray) -> None:
    if p.pair_rate > 0:
        rows, columns = vectors(tile), vectors(p.lanes.channels)
        for place in range(len(pairs)):
            for v in range(len(columns)):
                rows[place, v] *= dropout_scale(p.pair_seed, np.int64(pairs[place]), columns[v], p.pair_rate)


@kernel
def _standardize(p: Problem, tile: np.ndarray, pairs: np.ndarray, r: State) -> None:
    rows, inside, share = vectors(tile), vectors(p.lanes.inside), 1 / r.pair_out.shape[1]
    for place in range(len(pairs)):
        total, squares = splat(0), splat(0)
        for v in range(len(inside)):
            total += rows[place, v] * inside[v]
        mean = sum_every(total, 1) * (share * p.centres)
        for v in range(len(inside)):
            rows[place, v] = centred = (rows[place, v] - mean) * inside[v]
            squares += centred * centred
        inverse = 1 / sqrt(sum_every(squares, 1) * share + p.eps)
        store_part(r.inverse_sizes, pairs[place], 0, inverse)
        for v in range(len(inside)):
            rows[place, v] *= inverse


@kernel
def _standardize_backward(p: Problem, tile: np.ndarray, pairs: np.ndarray, r: State) -> None:
    grads, inside, share = vectors(tile), vectors(p.lanes.inside), 1 / r.pair_out.shape[1]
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
def _update_tile(p: Problem, w: Weights, r: State, t: Tiles, pairs: np.ndarray, moments: np.ndarray) -> None:
    _drop_channels(p, t.mixed, pairs)
    matmul(t.out, t.mixed, w.out_weight, len(pairs), False, span(r.pair_out, pairs[0], TILE))
    if len(w.skip):
        matmul(t.out, t.feat, w.skip, len(pairs), True, NOTHING)
    out, feat = vectors(t.out), vectors(t.feat)
    for v in range(out.shape[1]):
        bias, total, squares = vectors(w.out_bias)[v], splat(0), splat(0)
        for place in range(len(pairs)):
            out[place, v] = value = out[place, v] + (bias + feat[place, v] if p.residual else bias)
            total += value
            squares += value * value
        vectors(t.heads)[0, 0], vectors(t.heads)[1, 0], vectors(t.heads)[2, 0] = splat(len(pairs)), total, squares
        for power in range(3):
            for lane in range(LANES):
                moments[power, v * LANES + lane] += t.heads[power, lane]
    if p.standardizes:
        _standardize(p, t.out, pairs, r)
    for place in range(len(pairs)):
        pair = pairs[place]
        for v in range(out.shape[1]):
            store_part(r.pair_out, pair, v, out[place, v])


@kernel
def _sum_tile(r: State, t: Tiles, b: int, slots: int) -> None:
    """Add the slots' values and hidden features to their rows, with weights that are not yet divided by their total."""
    at, nodes, sums, softmax = t.slots, vectors(r.nodes), vectors(r.sums[b]), vectors(r.softmax[b])
    projected, heads, width, end = vectors(t.projected), vectors(t.heads), nodes.shape[3], 0
    while end < slots:
        first, i = end, at[end, RECEIVER]
        peak = softmax[i, PEAK]
        while end < slots and at[end, RECEIVER] == i:
            peak, end = where(heads[end, SCORE] > peak, heads[end, SCORE], peak), end + 1
        shrink = softmax_weight(softmax[i, PEAK], peak)  # the row may have begun in an earlier tile
        total, row = softmax[i, TOTAL] * shrink, range(np.uint64(first), np.uint64(end))
        for slot in row:
            weight = softmax_weight(heads[slot, SCORE], peak)
            heads[slot, SCORE], total = weight * heads[slot, DROPPED], total + weight
        softmax[i, PEAK], softmax[i, TOTAL] = peak, total
        for v in range(width):
            of_values, of_hidden = sums[i, v] * shrink, sums[i, width + v] * shrink
            for slot in row:
                of_values += heads[slot, SCORE] * nodes[at[slot, SENDER], b, VALUE, v]
                of_hidden += heads[slot, SCORE] * projected[slot, width + v]
            sums[i, v], sums[i, width + v] = of_values, of_hidden


@in_parallel
@kernel
def forward(
    run: int,
    p: Problem,
    w: Weights,
    tables: Tables,
    r: State,
    tiles: Scratch,
    messages: np.ndarray,
    moments: np.ndarray,
) -> None:
    t, sums, softmax = own(tiles, run), vectors(r.sums), vectors(r.softmax)
    first, last = p.index.cuts[run], p.index.cuts[run + 1]
    for b in range(len(sums)):
        fill(r.sums[b][first:last], 0.0)
        for node in range(first, last):
            softmax[b, node, PEAK], softmax[b, node, TOTAL] = splat(LOWEST), splat(0)
    for start in range(p.index.row_starts[first], p.index.row_starts[last], TILE):
        pairs = p.index.by_receiver[start : min(start + TILE, p.index.row_starts[last])]
        following = np.int64(pairs[-1]) + 1  # a guess, which is right if the pairs are sorted
        _load_tile(r.pair_feat, w.affine, t, pairs)
        _ask_for(tables, p.heads, following)
        for b in range(len(sums)):
            soon = span(r.pair_feat, following + b * TILE // len(sums), TILE // len(sums))
            _sum_tile(r, t, b, _score_tile(p, w, r.nodes, tables, t, pairs, b, soon))
        if p.updates:
            _update_tile(p, w, r, t, pairs, moments[run])
    for b in range(len(sums)):
        for node in range(first, last):
            total = softmax[b, node, TOTAL]
            softmax[b, node, TOTAL] = inverse = 1 / where(total < 0.5, 1, total)  # the row may be empty
            for v in range(sums.shape[2]):
                sums[b, node, v] *= inverse
        matmul(messages[b][first:last], r.sums[b][first:last], w.from_sums[b], last - first, False, NOTHING)


@kernel
def _read_update_gradient(p: Problem, r: State, g: Gradients, t: Tiles, pairs: np.ndarray, bias_grad: Any) -> None:
    """Fill ``out`` with the gradient before the norm, and start ``feat_grad`` with the residual's."""
    out, feat_grad = vectors(t.out), vectors(t.feat_grad)
    for v in range(out.shape[1]):
        level, slope = load_part(g.moments, 1, v), 2 * load_part(g.moments, 2, v)
        for place in range(len(pairs)):
            pair = pairs[place]
            out[place, v] = load_part(g.pair_out, pair, v) + level + slope * load_part(r.pair_out, pair, v)
    if p.standardizes:
        _standardize_backward(p, t.out, pairs, r)
    for v in range(out.shape[1]):
        total = splat(0)
        for place in range(len(pairs)):
            total += out[place, v]
            if p.residual:
                feat_grad[place, v] = out[place, v]
        vectors(bias_grad)[v] += total


@kernel
def _softmax_tile_backward(
    p: Problem, r: State, all_sum_grads: np.ndarray, table_grads: Tables, t: Tiles, b: int, slots: int
) -> None:
    """Turn SCALE, BIAS and RAW_SCORE into their gradients, and SCORE into the attention after dropout."""
    at, nodes, projected, heads = t.slots, vectors(r.nodes), vectors(t.projected), vectors(t.heads)
    sums, sum_grads, softmax = vectors(r.sums[b]), vectors(all_sum_grads[b]), vectors(r.softmax[b])
    for slot in range(slots):
        i = at[slot, RECEIVER]
        heads[slot, SCORE] = softmax_weight(heads[slot, SCORE], softmax[i, PEAK]) * softmax[i, TOTAL]
    mean_grad, width = splat(0), nodes.shape[3]
    for slot in range(slots):
        i, value = at[slot, RECEIVER], nodes[at[slot, SENDER], b, VALUE]
        if slot == 0 or i != at[slot - 1, RECEIVER]:  # softmax's gradient needs the attention-weighted mean of the row
            mean_grad = splat(0)
            for v in range(2 * width):
                mean_grad += sum_grads[i, v] * sums[i, v]
        weight_grad = splat(0)
        for v in range(width):
            weight_grad += sum_grads[i, v] * value[v] + sum_grads[i, width + v] * projected[slot, width + v]
        heads[slot, BIAS] = weight_grad * heads[slot, DROPPED] - mean_grad
    for slot in range(slots):
        attention, raw = heads[slot, SCORE], heads[slot, RAW_SCORE]
        grad = attention * sum_every(heads[slot, BIAS], p.lanes.period)
        heads[slot, RAW_SCORE] = where(magnitude(raw) > SCORE_LIMIT, 0, grad * heads[slot, SCALE])
        heads[slot, SCALE], heads[slot, BIAS] = grad * _clamp(raw), grad
        heads[slot, SCORE] = attention * heads[slot, DROPPED]
    for kind in (SCALE, BIAS):
        cells, pair_step, head_step = table_grads[2 * kind + b]
        for head in range(p.heads if len(cells) else 0):
            for slot in range(slots):
                cell = at[slot, PAIR] * np.uint64(pair_step) + np.uint64(head * head_step)
                cells[cell] = t.heads[slot, np.uint64(kind * LANES + head)]


@kernel
def _hidden_tile_backward(
    sender_rows: np.ndarray,
    w: Weights,
    all_nodes: np.ndarray,
    g: Gradients,
    grads: Weights,
    t: Tiles,
    b: int,
    slots: int,
) -> None:
    """Turn ``projected`` into its gradient, and add to the gradients of the nodes and the small weights."""
    at, nodes, node_grads, sum_grads = t.slots, vectors(all_nodes), vectors(g.nodes), vectors(g.sums[b])
    projected, heads, mixed_grad = vectors(t.projected), vectors(t.heads), vectors(t.mixed_grad)
    share, share_grad, width = vectors(w.share)[b, 0], splat(0), mixed_grad.shape[1]
    score_weight, score_grad = vectors(w.score_weight[b]), vectors(grads.score_weight[b])
    for slot in range(slots):
        i, from_mix = at[slot, RECEIVER], mixed_grad[at[slot, PLACE]]
        query, key, sum_grad = nodes[i, b, QUERY], nodes[at[slot, SENDER], b, KEY], sum_grads[i]
        query_grad, sender_grads = node_grads[i, b, QUERY], node_grads[sender_rows[at[slot, PAIR]], b]
        raw_grad, weight = heads[slot, RAW_SCORE], heads[slot, SCORE]
        for v in range(width):
            gate, hidden, joint = projected[slot, v], projected[slot, width + v], query[v] + key[v]
            size = sqrt(magnitude(joint * gate))
            grad = weight * sum_grad[width + v] + raw_grad * score_weight[v] + share * from_mix[v]
            shift_grad = where(hidden > 0, grad, 0)
            z_grad = where(size > 0, shift_grad / (size + size), 0)
            gate_grad = z_grad * joint
            share_grad += from_mix[v] * hidden
            score_grad[v] += raw_grad * hidden
            query_grad[v] += z_grad * gate
            sender_grads[KEY, v] += z_grad * gate
            sender_grads[VALUE, v] += weight * sum_grad[v]
            projected[slot, v], projected[slot, width + v] = gate_grad, shift_grad
    vectors(grads.share)[b, 0] += share_grad


@kernel
def _store_tile_gradient(pair_feat: Any, affine: Any, out: Any, affine_grad: Any, t: Tiles, pairs: np.ndarray) -> None:
    feat_grad = vectors(t.feat_grad)
    for v in range(feat_grad.shape[1]):
        scale, along, total = vectors(affine)[0, v], splat(0), splat(0)
        for place in range(len(pairs)):
            pair, grad = pairs[place], feat_grad[place, v]
            along, total = along + grad * load_part(pair_feat, pair, v), total + grad
            store_part(out, pair, v, grad * scale)
        vectors(affine_grad)[0, v] += along
        vectors(affine_grad)[1, v] += total


@in_parallel
@kernel
def backward(
    run: int, p: Problem, w: Weights, tables: Tables, r: State, tiles: Scratch,
    back: Transposed, g: Gradients, each: Scratch, table_grads: Tables,
) -> None:  # fmt: skip
    t, first, last, branches = own(tiles, run), p.index.cuts[run], p.index.cuts[run + 1], len(r.sums)
    grads = cleared(each, run)
    feat_grad, slot_grad, wanted = vectors(t.feat_grad), vectors(t.slot_grad), len(g.pair_feat) > 0
    for b in range(branches):
        matmul(g.sums[b][first:last], g.messages[b][first:last], back.from_sums[b], last - first, False, NOTHING)
        for start in range(first, last, TILE):
            rows = min(TILE, last - start)
            for row in range(rows):
                for v in range(t.out.shape[1] // LANES):
                    vectors(t.out)[row, v] = load_part(g.messages[b], start + row, v)
            add_outer_products(grads.from_sums[b], r.sums[b][start:last], t.out, rows, NOTHING)
    fill(t.mixed_grad, 0.0)
    for node in range(first, last):
        for b in range(branches):
            fill(g.nodes[node, b], 0.0)
    for start in range(p.index.row_starts[first], p.index.row_starts[last], TILE):
        pairs = p.index.by_receiver[start : min(start + TILE, p.index.row_starts[last])]
        following, rows = np.int64(pairs[-1]) + 1, len(pairs)
        _load_tile(r.pair_feat, w.affine, t, pairs)
        _ask_for(tables + table_grads, p.heads, following)
        if wanted and not p.residual:
            fill(t.feat_grad, 0.0)
        if p.updates:
            _read_update_gradient(p, r, g, t, pairs, grads.out_bias)
            matmul(t.mixed_grad, t.out, back.out_weight, rows, False, span(r.pair_feat, following, TILE))
            _drop_channels(p, t.mixed_grad, pairs)
            add_outer_products(grads.skip, t.feat, t.out, rows, NOTHING)
            if wanted and len(w.skip):
                matmul(t.feat_grad, t.out, back.skip, rows, True, NOTHING)
        for b in range(branches):
            part, size = b * TILE // branches, TILE // branches
            slots = _score_tile(p, w, r.nodes, tables, t, pairs, b, span(g.pair_out, following + part, size))
            _softmax_tile_backward(p, r, g.sums, table_grads, t, b, slots)
            _hidden_tile_backward(p.index.sender_rows, w, r.nodes, g, grads, t, b, slots)
            kept, soon = t.slot_feat if slots < rows else t.feat, r.pair_out if p.updates else r.pair_feat
            add_outer_products(grads.pair_weight[b], kept, t.projected, slots, span(soon, following + part, size))
            if wanted:
                target, written = (
                    t.slot_grad if slots < rows else t.feat_grad,
                    span(g.pair_feat, np.int64(pairs[0]) + part, size),
                )
                matmul(target, t.projected, back.pair_weight[b], slots, slots == rows, written)
                for slot in range(slots if slots < rows else 0):
                    target_row = feat_grad[t.slots[slot, PLACE]]
                    for v in range(len(target_row)):
                        target_row[v] += slot_grad[slot, v]
        if p.updates:
            _drop_channels(p, t.mixed, pairs)
            add_outer_products(grads.out_weight, t.mixed, t.out, rows, NOTHING)
        if wanted:
            _store_tile_gradient(r.pair_feat, w.affine, g.pair_feat, grads.affine, t, pairs)


@compiled(_nrt=False)
def add_spare_rows(rows: np.ndarray, spare_nodes: np.ndarray) -> None:
    for spare, node in enumerate(spare_nodes):
        for v in range(rows.shape[1] // LANES):
            vectors(rows)[node, v] += vectors(rows)[len(rows) - len(spare_nodes) + spare, v]
