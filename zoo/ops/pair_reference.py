"""Pair attention as the paper writes it. The fused kernels must agree with this."""

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.ops.dropout import dropout_scale
from zoo.ops.moments import moments
from zoo.ops.pairs import SCORE_LIMIT, Attended, Branches, Dropout, PairIndex, PairUpdate
from zoo.ops.sparse import SparsePattern


def signed_sqrt(z: Tensor) -> Tensor:
    """``sign(z) sqrt(|z|)``, with a gradient of 0 at 0."""
    return z.sign() * torch.where(z == 0, 1, z.abs()).sqrt()


def scaler_factor(scaler: Tensor, metric: Tensor) -> Tensor:
    """Eq. 11: map ``(2, H)`` and ``(P,)`` to ``(P, H)``."""
    return torch.exp(-F.relu(scaler[0] * metric.unsqueeze(-1) + scaler[1]))


def attention_weights(
    pairs: PairIndex, node_feat: Tensor, pair_feat: Tensor, branch: Branches
) -> tuple[Tensor, Tensor, Tensor]:
    """For one unstacked branch: the pairs that it keeps, their attention ``(kept, H)`` and hidden ``(kept, H, c)``."""
    kept = branch.mask.nonzero().squeeze(1)
    receiver, sender = pairs.receiver[kept], pairs.sender[kept]
    query, key = F.linear(node_feat, branch.node_weight[0], branch.query_bias), node_feat @ branch.node_weight[1].T
    gate, shift = pair_feat[kept] @ branch.pair_weight.mT + branch.pair_bias.unsqueeze(1)
    hidden = F.relu(signed_sqrt((query[receiver] + key[sender]) * gate) + shift)  # Eq. 17
    hidden = hidden.unflatten(1, branch.score_weight.shape)
    scores = (hidden * branch.score_weight).sum(2).clamp(-SCORE_LIMIT, SCORE_LIMIT)  # Eq. 16
    scores = scores * scaler_factor(branch.scaler, branch.metric[kept].detach())  # Eq. 10
    return kept, SparsePattern(receiver, sender, (pairs.num_nodes,) * 2).softmax(scores), hidden  # Eq. 12


def pair_attention(
    pairs: PairIndex,
    node_feat: Tensor,
    pair_feat: Tensor,
    branches: Branches,
    update: PairUpdate | None,
    dropout: Dropout | None,
) -> Attended:
    nodes, (count, heads, head_dim) = pairs.num_nodes, branches.score_weight.shape
    every_pair = torch.arange(len(pair_feat), device=pair_feat.device)
    columns = torch.arange(count * heads + heads * head_dim, device=pair_feat.device)
    messages, mixed = [], pair_feat.new_zeros(len(pair_feat), heads * head_dim)
    for b, branch in enumerate(map(Branches._make, zip(*branches, strict=True))):
        kept, attention, hidden = attention_weights(pairs, node_feat, pair_feat, branch)
        if dropout:
            attention = attention * dropout_scale(
                dropout.seed, kept, columns[b * heads : (b + 1) * heads], dropout.attention
            ).to(attention.dtype)
        value = (node_feat @ branch.node_weight[2].T).unflatten(1, (heads, head_dim))
        from_senders = SparsePattern(pairs.receiver[kept], pairs.sender[kept], (nodes, nodes))
        from_pairs = SparsePattern(pairs.receiver[kept], every_pair[: len(kept)], (nodes, len(kept)))
        enhancement = torch.einsum("hoc,nch->nho", branch.pair_value, from_pairs.matmul(attention, hidden.mT))  # Eq. 19
        messages.append((from_senders.matmul(attention, value.mT).mT + enhancement).flatten(1))  # Eq. 18
        mixed = mixed.index_add(0, kept, branch.share * hidden.flatten(1))
    if update is None:
        return Attended(torch.stack(messages))
    if dropout:
        mixed = mixed * dropout_scale(dropout.seed, every_pair, columns[count * heads :], dropout.pair).to(mixed.dtype)
    skipped = pair_feat * update.skip if update.skip.dim() == 1 else pair_feat @ update.skip.T
    pair_out = skipped + F.linear(mixed, update.weight, update.bias)
    return Attended(torch.stack(messages), pair_out, moments(pair_out, pairs.real))
