"""Attention within each graph on a GPU: PyTorch's fused attention, on graphs padded to one size."""

import torch
from torch import Tensor
from torch.nn import functional as F


def graph_attention(qkv: Tensor, sizes: Tensor, max_nodes: int, dropout: float) -> Tensor:
    nodes, starts = len(qkv), sizes.cumsum(0) - sizes
    slots = torch.arange(max_nodes, device=qkv.device)
    rows = (starts.unsqueeze(1) + slots).clamp(max=nodes - 1)
    filled = slots < sizes.clamp(min=1).unsqueeze(1)  # a graph with no key at all would give NaN
    channels = qkv.shape[3]
    padded = F.pad(qkv, (0, -channels % 8))[rows]  # the fused kernels take heads in multiples of 8 channels
    query, key, value = padded.permute(2, 0, 3, 1, 4)
    out = F.scaled_dot_product_attention(query, key, value, filled[:, None, None], dropout, scale=channels**-0.5)
    graphs = torch.repeat_interleave(sizes, output_size=nodes)
    places = (torch.arange(nodes, device=qkv.device) - starts[graphs]).clamp(max=max_nodes - 1)
    return out[graphs, :, places, :channels].flatten(1)
