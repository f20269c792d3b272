"""The Marchenko-Pastur law: the spectrum of ``W^T W`` when the entries of ``W`` are independent noise."""

from dataclasses import dataclass

import numpy as np

TRACY_WIDOM_99 = 2.0234
"""The largest eigenvalue of a noise matrix passes the law's edge by this many of its own scales once in 100 times."""


@dataclass(frozen=True)
class MarchenkoPastur:
    """The law's support, and the number of eigenvalues that lie further above it than noise can."""

    lower_edge: float
    upper_edge: float
    spikes: int
    bulk_size: int
    """The nonzero eigenvalues that are not spikes."""

    def density(self, eigenvalues: np.ndarray) -> np.ndarray:
        """The density at positive ``eigenvalues``. It integrates to 1."""
        low, high = self.lower_edge, self.upper_edge
        width = np.clip((high - eigenvalues) * (eigenvalues - low), 0, None)
        return 2 * np.sqrt(width) / (np.pi * (high**0.5 - low**0.5) ** 2 * eigenvalues)


def fit_marchenko_pastur(eigenvalues: np.ndarray, long_side: int) -> MarchenkoPastur:
    """Peel eigenvalues off the top until the largest one left could be noise, and fit the law to the rest.

    With ``k`` directions removed, what is left acts as a noise matrix with ``k`` fewer rows and columns, so its
    variance follows from its trace and no search is needed. ``eigenvalues`` are the nonzero ones, ascending.
    """
    peeled = np.arange(len(eigenvalues))
    long, short = np.sqrt(long_side - peeled), np.sqrt(len(eigenvalues) - peeled)
    variance = eigenvalues.cumsum()[::-1] / (long * short) ** 2
    edge = (long + short) ** 2
    margin = TRACY_WIDOM_99 * (long + short) * np.cbrt(1 / long + 1 / short)
    is_noise = eigenvalues[::-1] <= variance * (edge + margin)
    k = int(is_noise.argmax())  # one eigenvalue alone always passes for noise
    lower_edge, upper_edge = variance[k] * (long[k] - short[k]) ** 2, variance[k] * edge[k]
    return MarchenkoPastur(float(lower_edge), float(upper_edge), k, len(eigenvalues) - k)
