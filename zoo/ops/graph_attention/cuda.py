"""Attention within each graph on a GPU: PyTorch's fused attention, on graphs padded to one size."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.weak import WeakIdKeyDictionary

_KNOWN = WeakIdKeyDictionary()
"""The layers of a step share one layout."""


def _slots(sizes: Tensor, max_nodes: int, nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The node in each slot of each graph, which slots are filled, and each node's slot."""
    starts, slot = sizes.cumsum(0) - sizes, torch.arange(max_nodes, device=sizes.device)
    filled = slot < sizes.clamp(min=1).unsqueeze(1)  # a graph with no key at all would give NaN
    graphs = torch.repeat_interleave(sizes, output_size=nodes)
    places = (torch.arange(nodes, device=sizes.device) - starts[graphs]).clamp(max=max_nodes - 1)
    return (starts.unsqueeze(1) + slot).clamp(max=nodes - 1).flatten(), filled, graphs * max_nodes + places


def graph_attention(qkv: Tensor, sizes: Tensor, max_nodes: int, dropout: float) -> Tensor:
    key = max_nodes, len(qkv), sizes.is_inference() or sizes._version, torch.is_inference_mode_enabled()
    if key not in (known := _KNOWN.setdefault(sizes, {})):
        known[key] = _slots(sizes, max_nodes, len(qkv))
    (rows, filled, places), channels = known[key], qkv.shape[3]
    padded = F.pad(qkv, (0, -channels % 8)) if channels % 8 else qkv  # the fused kernels take multiples of 8
    query, keys, value = padded.index_select(0, rows).unflatten(0, filled.shape).permute(2, 0, 3, 1, 4)
    out = F.scaled_dot_product_attention(query, keys, value, filled[:, None, None], dropout, scale=channels**-0.5)
    return out.transpose(1, 2).flatten(0, 1)[..., :channels].index_select(0, places).flatten(1)
