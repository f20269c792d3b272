"""The simulated GPU's tensors as the CPU sees them, and the operations that torch has for CUDA alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam  # type: ignore[attr-defined]
from torch.optim.adamw import adamw  # type: ignore[attr-defined]


def on_host(tensor: Tensor) -> Tensor:
    """A CPU tensor on the same memory."""
    if not tensor.is_cuda:
        return tensor
    if tensor.layout != torch.strided:
        return _map_parts(on_host, tensor)
    view, memory = torch.empty(tensor.shape if not tensor.numel() else 0, dtype=tensor.dtype), tensor.untyped_storage()
    if not tensor.numel():
        return view
    shared = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), view.device, memory.nbytes())
    return view.set_(shared, tensor.storage_offset(), tensor.shape, tensor.stride())  # type: ignore[call-overload]


def on_card(tensor: Tensor) -> Tensor:
    if tensor.layout != torch.strided:
        return _map_parts(on_card, tensor)
    on_host(copy := torch.empty_like(tensor, device="cuda")).copy_(tensor)
    return copy


def _map_parts(move: Callable[[Tensor], Tensor], matrix: Tensor) -> Tensor:
    if matrix.layout == torch.sparse_coo:
        places, values = move(matrix._indices()), move(matrix._values())
        return torch.sparse_coo_tensor(places, values, matrix.shape, is_coalesced=matrix.is_coalesced())
    starts, columns, values = map(move, (matrix.crow_indices(), matrix.col_indices(), matrix.values()))
    return torch.sparse_csr_tensor(starts, columns, values, matrix.shape, device=values.device)


def _fused_update(
    update: Any, *state: list[Tensor], lr: Tensor, grad_scale: Any = None, found_inf: Any = None, **settings: Any
) -> None:
    *moments, steps = state  # the caller has counted this step, and the plain form will count it again
    update(*moments, [step - 1 for step in steps], foreach=False, lr=float(lr), **settings)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float) -> Tensor:
    return ((query.float() @ key.float().mT * scale + bias).softmax(-1) @ value.float()).to(query.dtype)


def _attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, *_: Any, scale: float) -> tuple[Tensor, ...]:
    """It leaves dropout out."""
    return _attend(query, key, value, bias, scale), torch.zeros(query.shape[:3]), torch.tensor(0), torch.tensor(0)


def _attention_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, *_: Any, scale: float
) -> Any:
    grad, dtype, (query, key, value) = grad.float(), grad.dtype, map(Tensor.float, (query, key, value))
    weights, weights_grad = (query @ key.mT * scale + bias).softmax(-1), grad @ value.mT
    scores_grad = scale * torch._softmax_backward_data(weights_grad, weights, -1, torch.float32)
    return *(part.to(dtype) for part in (scores_grad @ key, scores_grad.mT @ query, weights.mT @ grad)), None


CUDA_ONLY: dict[str, Callable[..., Any]] = {
    "_fused_adam_": partial(_fused_update, adam),
    "_fused_adamw_": partial(_fused_update, adamw),
    "_scaled_dot_product_efficient_attention": _attention,
    "_scaled_dot_product_efficient_attention_backward": _attention_backward,
}
