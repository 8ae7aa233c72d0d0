"""PLDA, cosine and Euclidean scores, each written as an inner product so that one search serves all."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Matrix, Vector, unit_rows
from spkclust.backend.model import Backend
from spkclust.errors import InputError
from spkclust.settings import check_choice


def with_biases(directions: Matrix, biases: Vector, *, as_query: bool) -> Matrix:
    rows = np.ones((len(directions), directions.shape[1] + 2), np.float32)
    rows[:, :-2] = directions
    rows[:, -1 if as_query else -2] = biases
    return rows


def pair_terms(points: Matrix, psi: Vector, *, as_query: bool) -> Matrix:
    """Rows whose products are the log-likelihood ratios of pairs in PLDA's diagonal space."""
    shared = psi / (1 + 2 * psi)
    constant = np.sum(np.log1p(psi) - 0.5 * np.log1p(2 * psi))
    biases = 0.5 * (constant - np.einsum("nd,nd,d->n", points, points, (shared * psi / (1 + psi)).astype(points.dtype)))
    return with_biases(points * np.sqrt(shared).astype(points.dtype), biases, as_query=as_query)


@dataclass(frozen=True)
class Similarity:
    """`queries(a) @ targets(b).T` scores the unprojected vectors a against b; higher is closer."""

    score: str
    """plda, cosine (after the backend's projection, if any) or euclidean (minus the squared raw distance)."""
    backend: Backend | None = None
    normalize_length: bool = False
    simple_length_normalization: bool = False

    def __post_init__(self) -> None:
        check_choice("score", self.score, ("plda", "cosine", "euclidean"))
        if self.score == "plda" and self.backend is None:
            raise InputError("PLDA scores need --backend")

    def directions(self, vectors: Matrix) -> Matrix:
        """Equation 5: projected, and of unit length."""
        return unit_rows(self.backend.project(vectors) if self.backend else vectors)

    def queries(self, vectors: Matrix) -> Matrix:
        return self._terms(vectors, as_query=True)

    def targets(self, vectors: Matrix) -> Matrix:
        return self._terms(vectors, as_query=False)

    def least_score(self, bandwidth: float | None) -> float:
        """The lowest score that a neighbour may have."""
        if bandwidth is None:
            return -np.inf if self.score == "euclidean" else 0.0
        return {"euclidean": -(bandwidth**2), "cosine": 1 - bandwidth, "plda": -bandwidth}[self.score]

    def _terms(self, vectors: Matrix, *, as_query: bool) -> Matrix:
        if self.score == "euclidean":
            return with_biases(2**0.5 * vectors, -np.einsum("nd,nd->n", vectors, vectors), as_query=as_query)
        if self.score == "cosine" or self.backend is None:
            return with_biases(self.directions(vectors), np.zeros(1), as_query=as_query)
        plda = self.backend.plda
        points = plda.apply(
            self.backend.project(vectors),
            normalize_length=self.normalize_length,
            simple=self.simple_length_normalization,
        )
        return pair_terms(points, plda.psi, as_query=as_query)
