"""What the power-law fit gives on matrices that have learned nothing."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsterf
from scipy.special import bdtr

from zoo.diagnostics.power_law import fit_power_law

BAND_COVERAGE = 0.95
CONFIDENCE = 0.99


class ChanceBand(NamedTuple):
    """At least 95% of random matrices of one shape have an alpha between ``low`` and ``high``."""

    low: float
    median: float
    high: float


@cache
def chance_band(rows: int, columns: int) -> ChanceBand:
    """Simulate the band for one shape. It is the same on every call, and no global random stream is touched.

    Example:
        >>> [round(alpha) for alpha in chance_band(48, 48)]
        [2, 4, 12]
    """
    if rows < columns:
        return chance_band(columns, rows)
    draws = int(np.clip(4e6 / columns**2, 200, 1000))
    alphas = np.sort([fit_power_law(eigenvalues)[0] for eigenvalues in _noise_spectra(draws, rows, columns)])
    # Plain quantiles of a finite sample are too narrow half of the time. These ranks are wide enough at CONFIDENCE.
    rank = int((bdtr(np.arange(draws), draws, (1 - BAND_COVERAGE) / 2) <= 1 - CONFIDENCE).sum())
    return ChanceBand(float(alphas[rank - 1]), float(np.median(alphas)), float(alphas[-rank]))


def _noise_spectra(draws: int, rows: int, columns: int) -> Iterator[np.ndarray]:
    """Draw the spectra of Gaussian matrices from their bidiagonal form (Dumitriu and Edelman, math-ph/0206043)."""
    rng, steps = np.random.default_rng(0), np.arange(columns)
    diagonals = rng.chisquare(rows - steps, (draws, columns))
    below = rng.chisquare(columns - steps[1:], (draws, columns - 1))
    off_diagonals = np.sqrt(diagonals[:, :-1] * below)
    diagonals[:, 1:] += below
    return (eigenvalues[eigenvalues > 0] for eigenvalues, _ in map(dsterf, diagonals, off_diagonals))
