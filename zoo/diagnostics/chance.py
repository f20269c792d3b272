"""What the power-law fit gives on matrices that have learned nothing."""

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
        [2, 4, 11]
    """
    if rows < columns:
        return chance_band(columns, rows)
    rng = np.random.default_rng(0)
    draws = int(np.clip(4e6 / columns**2, 200, 2000))
    alphas = np.sort([fit_power_law(_noise_eigenvalues(rng, rows, columns))[0] for _ in range(draws)])
    # Plain quantiles of a finite sample are too narrow half of the time. These ranks are wide enough at CONFIDENCE.
    rank = int((bdtr(np.arange(draws), draws, (1 - BAND_COVERAGE) / 2) <= 1 - CONFIDENCE).sum())
    return ChanceBand(float(alphas[rank - 1]), float(np.median(alphas)), float(alphas[-rank]))


def _noise_eigenvalues(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Draw the spectrum of a Gaussian matrix from its bidiagonal form (Dumitriu and Edelman, math-ph/0206043)."""
    steps = np.arange(columns)
    diagonal, below = rng.chisquare(rows - steps), rng.chisquare(columns - steps[1:])
    eigenvalues, _ = dsterf(diagonal + np.append(0, below), np.sqrt(diagonal[:-1] * below))
    return eigenvalues[eigenvalues > 0]
