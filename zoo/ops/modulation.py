"""The variations of an attention score that stay inside the kernels."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor


class Modulation(NamedTuple):
    """A scale, a bias and a mask for attention scores: ``scores * scale + bias``, and ``-inf`` where not ``keep``.

    Example:
        >>> Modulation(bias=torch.ones(2, 1), keep=torch.tensor([True, False])).apply(torch.zeros(2, 1)).flatten()
        tensor([1., -inf])
    """

    scale: Tensor | None = None
    """``(pairs, heads)``, of any finite size. An axis of length 1 is repeated."""
    bias: Tensor | None = None
    """Likewise."""
    keep: Tensor | None = None
    """``(pairs,)``."""

    def apply(self, scores: Tensor) -> Tensor:
        scale, bias, keep = self.fitted(len(scores), scores.shape[1], scores)
        scores = scores if scale is None else scores * scale
        scores = scores if bias is None else scores + bias
        # The mask comes last: -inf times a factor would give NaN gradients.
        return scores if keep is None else scores.masked_fill(~keep.unsqueeze(1), -torch.inf)

    def fitted(self, pairs: int, heads: int, like: Tensor) -> Modulation:
        """Check the parts, and give them their whole shapes, and ``like``'s precision or float32."""
        parts, exact = [], torch.promote_types(like.dtype, torch.float32)
        for name, part in zip(self._fields, self, strict=True):
            shape, dtype = ((pairs,), torch.bool) if name == "keep" else ((pairs, heads), exact)
            if part is not None:
                fits = part.dim() == len(shape) and all(a in (1, b) for a, b in zip(part.shape, shape, strict=True))
                if not fits or part.device != like.device:
                    raise ValueError(
                        f"the modulation's {name} must have shape {shape} on {like.device}, for {pairs} pairs and "
                        f"{heads} heads, got {tuple(part.shape)} on {part.device}"
                    )
                part = part.to(dtype) if part.shape == shape else part.to(dtype).expand(shape)
            parts.append(part)
        return Modulation(*parts)
