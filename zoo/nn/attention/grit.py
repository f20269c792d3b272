"""GRIT's attention."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.attention import grit_kernel
from zoo.nn.attention.kept_pairs import kept_pairs
from zoo.nn.attention.scores import SoftmaxAttention
from zoo.nn.pair_state import PairState
from zoo.ops.dropout import draw_mask
from zoo.ops.fusion import fusable
from zoo.ops.pair_attention.problem import SCORE_LIMIT


class GRITAttention(SoftmaxAttention):
    r"""Attention whose scores come from a feature of each node pair (GRIT, arXiv:2305.17589; Eq. 16-19).

    .. math::
        \hat e_{ij} = \mathrm{ReLU}(\rho((Q x_i + K x_j) \odot G e_{ij}) + S e_{ij}),
        \qquad \rho(z) = \mathrm{sign}(z) \sqrt{|z|}

        a_{ij} = \mathrm{softmax}_j(\mathrm{enhancer}(\mathrm{clamp}(w \cdot \hat e_{ij}, -5, 5))),
        \qquad m_i = \sum_j a_{ij} (V x_j + R \hat e_{ij})

    Node :math:`i` attends along its incoming edges, whatever they are; with none, its message is zero.
    :math:`w` and :math:`R` act on each head's channels.

    Args:
        dim: Channels of nodes and of pairs.
        heads: Must divide ``dim``.
        dropout: On the attention weights.
        enhancer: ``enhancer(g, scores)`` gives new scores, and ``-inf`` to prune. An :class:`Enhancer` stays fused.
        fused: False runs :meth:`forward` as it is written, with no kernel.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0, 1, 2], [1, 1, 1]))
        >>> node_out, pair_out = GRITAttention(dim=8, heads=2)(g, torch.ones(3, 8), torch.ones(3, 8))
        >>> node_out.any(dim=1), pair_out.shape
        (tensor([False,  True, False]), torch.Size([3, 8]))
    """

    _kernel, capturable = grit_kernel.KERNEL, True

    def __init__(
        self, dim: int, heads: int, *, dropout: float = 0.0, enhancer: nn.Module | None = None, fused: bool = True
    ) -> None:
        super().__init__(dim, heads, dropout, enhancer, fused)
        self.query, self.gate, self.shift = (nn.Linear(dim, dim) for _ in range(3))
        self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(2))
        self.score = nn.Parameter(torch.empty(heads, dim // heads))
        self.pair_value = nn.Parameter(torch.empty(heads, dim // heads, dim // heads))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights as the official program does."""
        head_dim = self.dim // self.heads
        for linear in self.query, self.key, self.value:
            nn.init.normal_(linear.weight, std=self.dim**-0.5)
        for linear in self.gate, self.shift:
            nn.init.normal_(linear.weight, std=(1.5 * self.dim) ** -0.5)
        nn.init.normal_(self.score, std=(2 / (self.heads + head_dim)) ** 0.5)
        nn.init.normal_(self.pair_value, std=(2 / (self.dim + head_dim**2)) ** 0.5)

    @fusable
    def forward(self, g: Graph, node_feat: Tensor, pair_feat: Tensor | PairState) -> tuple[Tensor, Tensor]:
        r"""Return :math:`m` ``(nodes, dim)`` and :math:`\hat e` ``(pairs, dim)``, which is zero on pruned pairs."""
        g, state = as_batch(g), PairState.of(pair_feat)
        grit_kernel.check_inputs(self, g, node_feat, state)
        if self._kernel.runs(self, self.score, state):
            return grit_kernel.attend_alone(self, g, node_feat, state)
        kept = kept_pairs(self, g)
        pairs, x, e, by_head = kept.pattern, node_feat, kept.select(state.dense()), self.score.shape

        joint = pairs.at_rows(self.query(x)).add_(pairs.at_columns(self.key(x)))
        hidden = torch.relu_(signed_sqrt(joint * self.gate(e)) + self.shift(e))  # Eq. 17
        scores = (hidden @ torch.block_diag(*self.score).T).clamp(-SCORE_LIMIT, SCORE_LIMIT)  # Eq. 16
        scores = self.enhance(g, kept.expand(scores))  # Eq. 8
        weights = self.softmax(g, scores)  # Eq. 12
        if mask := draw_mask(self.dropout, self.training, x.device):
            weights = mask.apply(weights)
        weights, unpruned = kept.select(weights), kept.select(~scores.isneginf().all(1, keepdim=True))
        mean_hidden = pairs.row_sum(weights.unsqueeze(2) * hidden.unflatten(1, by_head))
        from_pairs = torch.einsum("hoc,nhc->nho", self.pair_value, mean_hidden)  # Eq. 19
        messages = pairs.spmm(weights, self.value(x).unflatten(1, by_head)) + from_pairs  # Eq. 18
        return messages.flatten(1), kept.expand(hidden * unpruned)


class _SignedRoot(torch.autograd.Function):
    """It keeps only its result, where the same in torch's operations would keep three tensors as large."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> Tensor:
        root = z.abs().sqrt_().copysign_(z)
        ctx.save_for_backward(root)
        return root

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (root,) = ctx.saved_tensors
        return grad / torch.threshold_(root.abs().mul_(2), 0, torch.inf)


def signed_sqrt(z: Tensor) -> Tensor:
    """``sign(z) sqrt(|z|)``, with a gradient of 0 at 0."""
    return _SignedRoot.apply(z)
