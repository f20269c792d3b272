"""The power-law fit to the upper tail of a spectrum (Clauset, Shalizi and Newman, arXiv:0706.1062)."""

import math

import numba
import numpy as np

MIN_EIGENVALUES = 8
# Below this many eigenvalues WeightWatcher corrects the estimator's bias and asks for MIN_EIGENVALUES in the tail.
SMALL_SAMPLE = 20
# Eigenvalues closer than this, in log terms, differ by float32 rounding alone.
SAME_VALUE = 1e-5


@numba.njit(cache=True)
def fit_power_law(eigenvalues: np.ndarray) -> tuple[float, int, float]:
    """Return the exponent, the tail size and the Kolmogorov-Smirnov distance; a tail size of 0 means no fit.

    ``eigenvalues`` are positive and ascending. Each is tried as the cut-off, and the smallest distance wins.
    """
    logs = np.log(eigenvalues)
    small = len(logs) < SMALL_SAMPLE
    best_alpha, best_size, best_distance = math.nan, 0, math.inf
    log_sum = 0.0
    for size in range(2, len(logs) + 1):
        tail = logs[len(logs) - size :]
        log_sum += (size - 1) * (tail[1] - tail[0])
        if (small and size < MIN_EIGENVALUES) or tail[-1] - tail[0] < SAME_VALUE:
            continue
        slope = (size - small) / log_sum
        distance = 0.0
        for rank in range(size):
            distance = max(distance, abs(1 - math.exp(slope * (tail[0] - tail[rank])) - rank / size))
            if distance > best_distance:
                break
        if distance <= best_distance:
            best_alpha, best_size, best_distance = 1 + slope, size, distance
    return best_alpha, best_size, best_distance
