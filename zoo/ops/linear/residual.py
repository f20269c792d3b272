"""The residual steps of a layer's nodes. They repeat ``PairLayer.merge`` and ``zoo.nn.feed_forward.add_network``."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from zoo.ops.dropout import Mask
from zoo.ops.fusion import back_end, first_order, kernels_of
from zoo.ops.linear.rows import Rows


class Merge(torch.autograd.Function):
    """``x`` plus, for each branch, its share of a linear map of its messages, which are scaled along ``level``."""

    @staticmethod
    def forward(
        ctx: Any, masks: Sequence[Mask | None], level: Tensor, x: Tensor, messages: Tensor, shares: Tensor, *own: Tensor
    ) -> Tensor:
        """``own`` has each branch's scaler, weight and bias."""
        ctx.masks, project = masks, kernels_of("linear", x).project
        if not (messages.is_contiguous() or (messages.transpose(0, 1).is_contiguous() and back_end(x) == "cuda")):
            messages = messages.contiguous()  # their gradient gets their strides
        ctx.save_for_backward(level, messages, shares, *own)
        for b, mask in enumerate(masks):
            scaler, weight, bias = own[3 * b : 3 * b + 3]
            x = project(Rows(messages[b], scaler, level, mask), weight, bias, share=shares[b], residual=Rows(x))
        return x

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> Any:
        level, messages, shares, *own = ctx.saved_tensors
        messages_grad, branches = torch.empty_like(messages), []
        for b, mask in enumerate(ctx.masks):
            rows, weights = Rows(messages[b], own[3 * b], level, mask), own[3 * b + 1 : 3 * b + 3]
            branches.append(
                kernels_of("linear", grad).project_backward(
                    rows, *weights, grad, share=shares[b], into=messages_grad[b]
                )
            )
        shares_grad = torch.stack([each.share for each in branches]).sum(1) if ctx.needs_input_grad[4] else None
        own_grads = (part for each in branches for part in (each.affine, each.weight, each.bias))
        return None, None, grad, messages_grad, shares_grad, *own_grads


class FeedForward(torch.autograd.Function):
    """``base + linear(drop(relu(linear(x))))``. Without a base it is ``x``."""

    @staticmethod
    def forward(ctx: Any, mask: Mask | None, base: Tensor | None, x: Tensor, *weights: Tensor) -> Tensor:
        ctx.mask, ctx.has_base, project = mask, base is not None, kernels_of("linear", x).project
        hidden = project(Rows(x), *weights[:2], relu=True)
        ctx.save_for_backward(x, hidden, *weights)
        return project(Rows(hidden, mask=mask), *weights[2:], residual=Rows(x if base is None else base))

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> Any:
        (x, hidden, *weights), project_backward = ctx.saved_tensors, kernels_of("linear", grad).project_backward
        second = project_backward(Rows(hidden, mask=ctx.mask), *weights[2:], grad)
        first = project_backward(
            Rows(x), *weights[:2], second.values, rectified=hidden, extra=None if ctx.has_base else grad
        )
        return None, grad if ctx.has_base else None, first.values, first.weight, first.bias, second.weight, second.bias
