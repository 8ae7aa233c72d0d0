"""Universal background models: Gaussian mixtures with diagonal or full covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkclust.arrays import Array, Matrix, Vector

_LOG_2PI = np.log(2 * np.pi)


@dataclass(frozen=True)
class DiagonalUbm:
    """A mixture whose Gaussians have diagonal covariances, as in final.dubm."""

    weights: Vector
    """(gaussians,)"""
    means: Matrix
    """(gaussians, dim)"""
    variances: Matrix
    """(gaussians, dim)"""

    @property
    def log_norms(self) -> Vector:
        """Each Gaussian's weighted log density at its own mean."""
        return np.log(np.maximum(self.weights, 1e-30)) - 0.5 * (np.log(self.variances) + _LOG_2PI).sum(axis=1)

    @cached_property
    def _centre(self) -> Vector:
        return (self.weights @ self.means).astype(np.float32)

    @cached_property
    def _coefficients(self) -> Matrix:
        means = self.means - self._centre.astype(np.float64)
        constants = self.log_norms - 0.5 * (means**2 / self.variances).sum(axis=1)
        return np.column_stack([constants, means / self.variances, -0.5 / self.variances]).T.astype(np.float32, "C")

    def _expand(self, frames: Matrix) -> Matrix:
        """[1, x, x^2], centred so that float32 is enough."""
        dim = frames.shape[1]
        centred = np.subtract(frames, self._centre, dtype=np.float32)
        expanded = np.empty((len(frames), 1 + 2 * dim), np.float32)
        expanded[:, 0] = 1
        expanded[:, 1 : 1 + dim] = centred
        expanded[:, 1 + dim :] = np.square(centred, out=centred)
        return expanded

    def log_densities(self, frames: Matrix) -> Matrix:
        """(frames, gaussians) logs of weight times density."""
        return self._expand(frames) @ self._coefficients

    @property
    def diagonal(self) -> "DiagonalUbm":
        return self

    @property
    def full(self) -> "FullUbm":
        return FullUbm(self.weights, self.means, np.eye(self.means.shape[1]) / self.variances[:, None])


@dataclass(frozen=True)
class FullUbm:
    """A mixture whose Gaussians have full covariances, as in final.ubm."""

    weights: Vector
    """(gaussians,)"""
    means: Matrix
    """(gaussians, dim)"""
    precisions: Array
    """(gaussians, dim, dim) inverse covariances."""

    @cached_property
    def log_norms(self) -> Vector:
        """Each Gaussian's weighted log density at its own mean."""
        log_determinants = np.linalg.slogdet(self.precisions)[1]
        return np.log(np.maximum(self.weights, 1e-30)) + 0.5 * (log_determinants - self.means.shape[1] * _LOG_2PI)

    @cached_property
    def _whiteners(self) -> Array:
        return np.linalg.cholesky(self.precisions).astype(np.float32)

    @cached_property
    def diagonal(self) -> DiagonalUbm:
        """The same model without its correlations."""
        return DiagonalUbm(self.weights, self.means, np.einsum("gdd->gd", np.linalg.inv(self.precisions)))

    @property
    def full(self) -> "FullUbm":
        return self

    @cached_property
    def _is_diagonal(self) -> bool:
        return np.count_nonzero(self.precisions) == self.means.size


Ubm = DiagonalUbm | FullUbm
