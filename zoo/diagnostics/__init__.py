"""What a model has learned: weight spectra, the expressiveness test, plots and the report."""

from zoo.diagnostics.activations import activation_spectra, effective_rank
from zoo.diagnostics.chance import chance_band
from zoo.diagnostics.expressiveness import colour_refinement, tells_apart
from zoo.diagnostics.operators import operator_spectrum
from zoo.diagnostics.weights import FALSE_ALARM_RATE, WeightSpectrum, model_spectra, weight_spectrum

__all__ = [
    "FALSE_ALARM_RATE",
    "WeightSpectrum",
    "activation_spectra",
    "chance_band",
    "colour_refinement",
    "effective_rank",
    "model_spectra",
    "operator_spectrum",
    "tells_apart",
    "weight_spectrum",
]
