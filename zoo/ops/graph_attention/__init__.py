"""Scaled dot-product attention within each graph of a batch. It repeats ``SelfAttention.forward``."""

from torch import Tensor

from zoo.ops.dropout import draw_mask
from zoo.ops.fusion import back_end, kernels_of
from zoo.ops.graph_attention import cuda
from zoo.ops.modulation import Modulation
from zoo.ops.sparse import SparsePattern


def graph_attention(
    qkv: Tensor, sizes: Tensor, max_nodes: int, dropout: float, only: tuple[SparsePattern, Modulation] | None = None
) -> Tensor:
    """Map queries, keys and values ``(nodes, 3, heads, c)`` to ``(nodes, heads * c)``.

    Args:
        only: On the CPU, attend to these distinct pairs alone, and modulate their scores.
    """
    if back_end(qkv) == "cpu":
        mask = draw_mask(dropout, True, qkv.device)
        return kernels_of("graph_attention", qkv).graph_attention(qkv.float(), sizes, mask, only).to(qkv.dtype)
    return cuda.graph_attention(qkv, sizes, max_nodes, dropout)
