"""GraphGPS's layer written with PyTorch Geometric, the way its authors compute it. It takes over a layer's weights."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GINEConv, MessagePassing
from torch_geometric.utils import scatter, to_dense_batch

from zoo.graph import GraphBatch
from zoo.nn import GINE, GatedGCN, GPSLayer
from zoo.nn.linear import Linear
from zoo.nn.norms import BatchNorm


class PyGGatedGCN(MessagePassing):
    def __init__(self, source: GatedGCN, updates_edges: bool) -> None:
        super().__init__()
        self.source, self.updates_edges = source, updates_edges

    def forward(self, x: Tensor, edge_index: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.source
        terms = {"receiver": maps.receiver(x), "sender": maps.sender(x), "value": maps.message(x)}
        average, logits = self.propagate(edge_index, edge_term=maps.edge(e), **terms)
        if self.updates_edges:
            e = e + maps.dropout(maps.edge_norm(logits).relu())
        return x + maps.dropout(maps.node_norm(maps.own(x) + average).relu()), e

    def message(self, receiver_i: Tensor, sender_j: Tensor, edge_term: Tensor) -> Tensor:
        return receiver_i + sender_j + edge_term

    def aggregate(self, logits: Tensor, index: Tensor, value_j: Tensor, dim_size: int) -> tuple[Tensor, Tensor]:
        gates = logits.sigmoid()
        return scatter(gates * value_j, index, 0, dim_size) / (scatter(gates, index, 0, dim_size) + 1e-6), logits


class PyGGINE(nn.Module):
    def __init__(self, source: GINE) -> None:
        super().__init__()
        self.conv = GINEConv(nn.Identity())  # it would draw new weights for a network given here
        self.conv.nn = source.mlp

    def forward(self, x: Tensor, edge_index: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        return x + self.conv(x, edge_index, e), e


class PyGLayer(nn.Module):
    def __init__(self, source: GPSLayer, last: bool) -> None:
        super().__init__()
        ours = source.attention
        assert ours is not None
        self.attention = nn.MultiheadAttention(ours.out.in_features, ours.heads, ours.dropout, batch_first=True)
        self.attention.load_state_dict(dict(zip(self.attention.state_dict(), ours.state_dict().values(), strict=True)))
        local = _with_torch_parts(source).local
        self.local = PyGGatedGCN(local, not last) if isinstance(local, GatedGCN) else PyGGINE(local)
        self.dropout, self.ffn = source.dropout, source.ffn
        self.local_norm, self.attention_norm, self.out_norm = source.local_norm, source.attention_norm, source.out_norm

    def forward(self, g: GraphBatch, x: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        local, e = self.local(x, g.cached("edge_index", lambda: torch.stack([g.src, g.dst])), e)
        dense, real = to_dense_batch(x, g.graph_ids)
        attended, _ = self.attention(dense, dense, dense, key_padding_mask=~real, need_weights=False)
        y = self.local_norm(local) + self.attention_norm(x + self.dropout(attended[real]))
        return self.out_norm(y + self.dropout(self.ffn(y))), e


def _with_torch_parts(module: nn.Module) -> nn.Module:
    """Swap the zoo's linear maps and norms for torch's own."""
    for name, child in module.named_children():
        if isinstance(child, Linear | BatchNorm):
            part = nn.Linear(1, 1) if isinstance(child, Linear) else nn.BatchNorm1d(len(child.weight))
            part.weight, part.bias = child.weight, child.bias
            setattr(module, name, nn.Sequential(part, nn.ReLU()) if getattr(child, "relu", False) else part)
        else:
            _with_torch_parts(child)
    return module
