"""GINE's sum in one pass over the edges each way, with no tensor of messages."""

from typing import Any

import torch
from torch import Tensor

from zoo.ops._numba.arrays import as_array
from zoo.ops._numba.compiling import compiled
from zoo.ops._numba.vectors import LANES, load_part, relu, store_part, where
from zoo.ops.fusion import first_order


class SumRectified(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, src: Tensor, dst: Tensor, node_feat: Tensor, edge_feat: Tensor) -> Tensor:
        ctx.save_for_backward(*(given := (src, dst, node_feat, edge_feat)))
        out = node_feat.clone(memory_format=torch.contiguous_format)
        _forward(*map(as_array, given), out.numpy())
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> Any:
        grads = grad.clone(memory_format=torch.contiguous_format), grad.new_empty(ctx.saved_tensors[3].shape)
        _backward(*map(as_array, (*ctx.saved_tensors, grad, *grads)))
        return None, None, *grads


@compiled(_nrt=False)
def _forward(src: Any, dst: Any, nodes: Any, edges: Any, out: Any) -> None:
    for e in range(len(src)):
        if not 0 <= min(src[e], dst[e]) <= max(src[e], dst[e]) < len(nodes):
            raise ValueError("an edge ends at a node that is not there")
        for v in range(-(-nodes.shape[1] // LANES)):
            message = relu(load_part(nodes, src[e], v) + load_part(edges, e, v))
            store_part(out, dst[e], v, load_part(out, dst[e], v) + message)


@compiled(_nrt=False)
def _backward(src: Any, dst: Any, nodes: Any, edges: Any, out_grad: Any, nodes_grad: Any, edges_grad: Any) -> None:
    for e in range(len(src)):
        for v in range(-(-nodes.shape[1] // LANES)):
            grad = where(load_part(nodes, src[e], v) + load_part(edges, e, v) > 0, load_part(out_grad, dst[e], v), 0)
            store_part(edges_grad, e, v, grad)
            store_part(nodes_grad, src[e], v, load_part(nodes_grad, src[e], v) + grad)
