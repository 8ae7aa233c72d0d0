"""Sums over a spectrum's bins, in the form that the kernel of `_spectra` applies while it holds the spectrum."""

from typing import NamedTuple

import numpy as np

from spkclust.arrays import Matrix, Vector


class Filters:
    """The columns of (FFT bins, filters) weights, and how many of the lowest bins are wanted as they are."""

    def __init__(self, weights: Matrix, kept_bins: int = 0) -> None:
        self.weights, self.kept_bins = weights.astype(np.float32), min(kept_bins, len(weights))
        owners, bins = np.nonzero(self.weights.T)
        self.starts = np.searchsorted(owners, np.arange(weights.shape[1] + 1)).astype(np.int64)
        self.bins, self.factors = bins.astype(np.int64), self.weights[bins, owners]

    def __len__(self) -> int:
        return self.weights.shape[1]


class Spectra(NamedTuple):
    """What is kept of some frames, a row for each."""

    power: Matrix
    outputs: Matrix
    """Of the filters."""
    energies: Vector
