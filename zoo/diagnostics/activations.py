"""The singular spectra of what a model computes on a batch: attention maps and layer outputs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from inspect import signature
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.overrides import BaseTorchFunctionMode

from zoo.graph import as_batch

MAX_MAP_NODES = 1024


class ActivationSpectra(NamedTuple):
    """Descending singular values by module name, as ``(matrices, values)``. Shorter rows end in zeros."""

    attention: dict[str, np.ndarray]
    """One row for each graph and head."""
    outputs: dict[str, np.ndarray]
    """One row: that of the layer's ``(rows, channels)`` output, less its mean row."""


def activation_spectra(model: nn.Module, *inputs: Any) -> ActivationSpectra:
    """Run ``model(*inputs)`` in evaluation mode, and leave the model and the random stream as they were.

    The layers are the members of the outermost ``nn.ModuleList``s, or else the model's children. Attention maps come
    from ``nn.MultiheadAttention``, and from any block whose ``attention_maps`` takes the arguments of its ``forward``.
    Maps of more than 1,024 nodes are left out, and a matrix that is not finite gives NaN.

    Example:
        >>> model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, nhead=2, batch_first=True), num_layers=2)
        >>> spectra = activation_spectra(model, torch.randn(3, 5, 8))
        >>> spectra.attention["layers.1.self_attn"].shape, spectra.outputs["layers.1"].shape
        ((6, 5), (1, 8))
    """
    spectra = ActivationSpectra({}, {})
    names = {module: name for name, module in model.named_modules()}

    def record_output(module: nn.Module, _: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple | list) else output
        if isinstance(output, Tensor) and output.ndim >= 2 and output.is_floating_point():
            rows = output.flatten(0, -2).double()
            spectra.outputs[names[module]] = _singular_values((rows - rows.mean(0)).unsqueeze(0)).numpy()

    def record_attention(module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        if rows := [row for heads in _attention_maps(module, *args, **kwargs) for row in _singular_values(heads)]:
            spectra.attention[names[module]] = pad_sequence(rows, batch_first=True).numpy()

    with ExitStack() as hooks, _observing(model):
        for layer in _layers(model) or model.children():
            hooks.enter_context(layer.register_forward_hook(record_output))
        for module in names:
            if isinstance(module, nn.MultiheadAttention) or hasattr(module, "attention_maps"):
                hooks.enter_context(module.register_forward_pre_hook(record_attention, with_kwargs=True))
        if any(isinstance(module, nn.MultiheadAttention) for module in names):
            hooks.enter_context(BaseTorchFunctionMode())  # closes torch's fast path, which would skip the hooks
        model(*inputs)
    return spectra


def effective_rank(singular_values: np.ndarray) -> float:
    """How many directions matter: the exponential of the normalised spectrum's entropy, averaged over the rows.

    Example:
        >>> round(effective_rank(np.array([[2.0, 2.0, 2.0, 0.0]])), 6)
        3.0
    """
    totals = singular_values.sum(-1, keepdims=True)
    shares = singular_values / np.where(totals == 0, 1, totals)
    return float((np.exp(entr(shares).sum(-1)) * (totals[..., 0] != 0)).mean())


def _layers(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.ModuleList):
        return list(module)
    return [layer for child in module.children() for layer in _layers(child)]


def _attention_maps(attention: nn.Module, *args: Any, **kwargs: Any) -> list[Tensor]:
    """Stacks of ``(receivers, senders)`` matrices, given the arguments of the attention's ``forward``."""
    if isinstance(attention, nn.MultiheadAttention):
        call = signature(attention.forward).bind(*args, **kwargs).arguments
        call.update(need_weights=True, average_attn_weights=False)
        maps = cast(Tensor, attention.forward(**call)[1])
        return [maps.flatten(0, -3)] if max(maps.shape[-2:]) <= MAX_MAP_NODES else []
    small = as_batch(args[0] if args else kwargs["g"]).max_nodes <= MAX_MAP_NODES
    return attention.attention_maps(*args, **kwargs) if small else []


def _singular_values(matrices: Tensor) -> Tensor:
    """Through the Gram matrix, which takes a third of the time of an SVD."""
    matrices = matrices.cpu().double()
    gram = matrices @ matrices.mT if matrices.shape[1] < matrices.shape[2] else matrices.mT @ matrices
    if not gram.isfinite().all():
        return gram.new_full(gram.shape[:2], torch.nan)
    return torch.linalg.eigvalsh(gram).clamp(min=0).sqrt().flip(1)


@contextmanager
def _observing(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    gpus = {weight.device for weight in model.parameters() if weight.is_cuda}
    try:
        with torch.no_grad(), torch.random.fork_rng(gpus):
            model.eval()
            yield
    finally:
        for module, training in modes.items():
            module.training = training
