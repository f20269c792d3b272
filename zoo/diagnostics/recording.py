"""The spectra of a model at one moment, in a form that a file of tensors and JSON can hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from zoo.diagnostics.activations import ActivationSpectra, activation_spectra
from zoo.diagnostics.weights import WeightSpectrum, fit_spectrum, model_spectra


@dataclass(frozen=True)
class Record:
    weights: dict[str, WeightSpectrum]
    activations: ActivationSpectra

    @classmethod
    def of(cls, model: nn.Module, probe: Any) -> Record:
        return cls(model_spectra(model), activation_spectra(model, probe))

    def pack(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Only the spectra are kept: the fits follow from them. The facts list the names, in the model's order."""
        groups = {"weights": {name: fit.eigenvalues for name, fit in self.weights.items()}} | self.activations._asdict()
        tensors = {f"{kind}/{name}": torch.from_numpy(v) for kind, group in groups.items() for name, v in group.items()}
        facts: dict[str, Any] = {kind: list(group) for kind, group in self.activations._asdict().items()}
        return tensors, facts | {"weights": {name: [fit.shape, fit.reason] for name, fit in self.weights.items()}}

    @classmethod
    def unpack(cls, tensors: dict[str, Tensor], facts: dict[str, Any]) -> Record:
        def group(kind: str) -> dict[str, Any]:
            return {name: tensors[f"{kind}/{name}"].numpy() for name in facts[kind]}

        weights = {}
        for name, eigenvalues in group("weights").items():
            shape, reason = tuple(facts["weights"][name][0]), facts["weights"][name][1]
            weights[name] = (
                WeightSpectrum(shape, eigenvalues, reason=reason) if reason else fit_spectrum(eigenvalues, shape)
            )
        return cls(weights, ActivationSpectra(*map(group, ActivationSpectra._fields)))
