"""The spectra of weight matrices, and whether they differ from chance."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from torch import Tensor, nn

from zoo.diagnostics.chance import ChanceBand, chance_band
from zoo.diagnostics.marchenko_pastur import MarchenkoPastur, fit_marchenko_pastur
from zoo.diagnostics.power_law import MIN_EIGENVALUES, fit_power_law

FALSE_ALARM_RATE = 0.05
"""At most this share of untrained matrices is called "learned": 2.5% by their alpha and 1% by a spike."""

# Relative to the largest eigenvalue, so that the fit does not depend on the scale of the weights.
_ZERO = 1e-10
_PACKED_QKV = re.compile(r"(in_proj_weight|\w*qkv\w*\.weight)$")


@dataclass(frozen=True, eq=False)
class WeightSpectrum:
    """The eigenvalues of ``W^T W`` and their fits. Without a fit, ``reason`` says why and the figures are None."""

    shape: tuple[int, ...]
    eigenvalues: np.ndarray
    """The squared singular values, ascending."""
    alpha: float | None = None
    """The exponent of the power law fitted to the tail."""
    alpha_error: float | None = None
    """Its standard error, ``(alpha - 1) / sqrt(tail_size)``."""
    xmin: float | None = None
    """The cut-off: the smallest eigenvalue in the tail."""
    tail_size: int | None = None
    ks_distance: float | None = None
    mp: MarchenkoPastur | None = None
    reason: str | None = None

    @property
    def mp_spikes(self) -> int | None:
        """Eigenvalues above the Marchenko-Pastur bulk. At least 99% of random matrices have none."""
        return self.mp.spikes if self.mp else None

    @property
    def chance(self) -> ChanceBand | None:
        """The range of alpha among random matrices of this shape."""
        return None if self.alpha is None else chance_band(*self.shape)

    @property
    def verdict(self) -> Literal["learned", "like chance", "lighter than chance", "no fit"]:
        """A matrix has "learned" if it has a spike, or a heavier tail than chance gives."""
        if self.alpha is None or self.chance is None:
            return "no fit"
        if self.mp_spikes or self.alpha < self.chance.low:
            return "learned"
        return "lighter than chance" if self.alpha > self.chance.high else "like chance"


def weight_spectrum(weight: Tensor | ArrayLike) -> WeightSpectrum:
    """Fit a power law and the Marchenko-Pastur law to the spectrum of one matrix. An odd matrix raises no error.

    A convolution's kernel is read as ``(outputs, everything else)``.

    Example:
        >>> noise = np.random.default_rng(1).normal(size=(96, 48))
        >>> weight_spectrum(noise).verdict
        'like chance'
        >>> planted = weight_spectrum(noise + np.outer(noise[:, 0], noise[0]))
        >>> planted.verdict, planted.mp_spikes
        ('learned', 1)
        >>> weight_spectrum(torch.ones(48, 48)).reason
        'the matrix is constant'
    """
    try:
        matrix = _as_float64(weight)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return WeightSpectrum(tuple(getattr(weight, "shape", ())), np.empty(0), reason="it does not hold real numbers")
    if matrix.ndim < 2:
        return WeightSpectrum(tuple(matrix.shape), np.empty(0), reason="it is not a matrix")
    matrix = matrix.flatten(1)
    shape = tuple(matrix.shape)
    gram = matrix @ matrix.T if shape[0] < shape[1] else matrix.T @ matrix
    if not math.isfinite(gram.trace()):
        return WeightSpectrum(shape, np.empty(0), reason="the matrix has entries that are not finite, or too large")
    eigenvalues = torch.linalg.eigvalsh(gram).numpy().clip(min=0)
    if min(shape) >= MIN_EIGENVALUES and matrix.min() == matrix.max():
        return WeightSpectrum(shape, eigenvalues, reason="the matrix is constant")
    return fit_spectrum(eigenvalues, (shape[0], shape[1]))


def fit_spectrum(eigenvalues: np.ndarray, shape: tuple[int, int]) -> WeightSpectrum:
    """Fit the ascending eigenvalues of ``W^T W``, for a matrix ``W`` of this shape."""
    if min(shape) < MIN_EIGENVALUES:
        return WeightSpectrum(shape, eigenvalues, reason=f"too small (a side under {MIN_EIGENVALUES})")
    nonzero = eigenvalues[eigenvalues > _ZERO * eigenvalues[-1]]
    if len(nonzero) < MIN_EIGENVALUES:
        return WeightSpectrum(shape, eigenvalues, reason=f"its rank is {len(nonzero)}, under {MIN_EIGENVALUES}")
    alpha, tail_size, ks_distance = fit_power_law(nonzero)
    if not tail_size:
        return WeightSpectrum(shape, eigenvalues, reason="its nonzero eigenvalues are all equal")
    error, xmin = (alpha - 1) / math.sqrt(tail_size), float(nonzero[-tail_size])
    mp = fit_marchenko_pastur(nonzero, max(shape))
    return WeightSpectrum(shape, eigenvalues, alpha, error, xmin, tail_size, ks_distance, mp)


def model_spectra(model: nn.Module | Mapping[str, Tensor]) -> dict[str, WeightSpectrum]:
    """Analyse every weight matrix of a module or a state dict. Packed query, key and value maps are split.

    Example:
        >>> list(model_spectra(nn.MultiheadAttention(embed_dim=16, num_heads=2)))
        ['query', 'key', 'value', 'out_proj']
    """
    return {name: weight_spectrum(matrix) for name, matrix in _weight_matrices(model)}


def _as_float64(weight: Any) -> Tensor:
    if isinstance(weight, Tensor) and not weight.is_complex():
        return (weight.dequantize() if weight.is_quantized else weight).detach().to_dense().cpu().double()
    array = weight.toarray() if issparse(weight) else np.asarray(weight)
    if array.dtype.kind not in "biufO":
        raise TypeError(array.dtype)
    return torch.from_numpy(array.astype(np.float64, order="C"))


def _weight_matrices(model: nn.Module | Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    modules = model.named_modules() if isinstance(model, nn.Module) else []
    # A block may say which matrices its ``weight`` is made of.
    parts = {f"{name}.weight".lstrip("."): m.weight_matrices() for name, m in modules if hasattr(m, "weight_matrices")}
    for name, weight in model.named_parameters() if isinstance(model, nn.Module) else model.items():
        if nn.parameter.is_lazy(weight) or not weight.is_floating_point():
            continue
        if matrices := parts.get(name):
            yield from ((name.removesuffix("weight") + part, matrix) for part, matrix in matrices.items())
        elif weight.ndim == 2 and len(weight) == 3 * weight.shape[1] and (packed := _PACKED_QKV.search(name)):
            for part, block in zip(("query", "key", "value"), weight.tensor_split(3), strict=True):
                yield name[: packed.start()] + part, block
        elif weight.ndim == 2 or (weight.ndim > 2 and name.endswith("weight")):
            yield name.removesuffix(".weight"), weight
