"""Two-covariance PLDA in Kaldi's form: a map to a space where both covariances are diagonal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.errors import InputError
from spkclust.parallel import map_blocks

_BLOCK_ROWS = 1 << 12
_BLOCK_SPEAKERS = 512


@dataclass(frozen=True)
class Plda:
    """`transform @ (x - mean)` has unit covariance within a speaker and variances `psi` between speakers."""

    mean: Vector
    transform: Matrix
    psi: Vector

    @classmethod
    def from_covariances(cls, mean: Vector, within: Matrix, between: Matrix) -> "Plda":
        whitener = np.linalg.inv(np.linalg.cholesky(within))
        psi, axes = np.linalg.eigh(whitener @ between @ whitener.T)
        return cls(mean, axes[:, ::-1].T @ whitener, np.maximum(psi[::-1], 0))

    def covariances(self) -> tuple[Matrix, Matrix]:
        """(within speakers, between speakers)"""
        inverse = np.linalg.inv(self.transform)
        return inverse @ inverse.T, (inverse * self.psi) @ inverse.T

    def apply(
        self, vectors: Matrix, *, normalize_length: bool = False, simple: bool = False, counts: Vector | int = 1
    ) -> Matrix:
        """Map (vectors, dim) to the diagonal space, keeping their precision.

        Args:
            normalize_length: scale as Kaldi's scorers do, to the length that the model expects.
            simple: scale to length sqrt(dim) instead.
            counts: how many vectors each row is the mean of.
        """
        dtype = np.result_type(vectors, np.float32)
        points = (vectors - self.mean.astype(dtype)) @ self.transform.T.astype(dtype)
        if normalize_length:
            variances = 1 if simple else self.psi + 1 / np.reshape(counts, (-1, 1))
            points /= np.sqrt(np.maximum((points**2 / variances).mean(axis=1, keepdims=True), 1e-30))
        return points

    def scores(self, enrolled: Matrix, tests: Matrix, counts: Vector | int = 1) -> Matrix:
        """(enrolled, tests) log-likelihood ratios for points from `apply`; row i averages counts[i] vectors."""
        return self.enrolment_terms(enrolled, counts) @ self.test_terms(tests).T

    def enrolment_terms(self, enrolled: Matrix, counts: Vector | int = 1) -> Matrix:
        sizes = np.broadcast_to(np.reshape(counts, (-1, 1)), (len(enrolled), 1))
        means = enrolled * (sizes * self.psi / (1 + sizes * self.psi))
        variances = 1 + self.psi / (1 + sizes * self.psi)
        constants = 0.5 * (np.log((1 + self.psi) / variances) - means**2 / variances).sum(axis=1)
        return np.column_stack([means / variances, 0.5 / (1 + self.psi) - 0.5 / variances, constants])

    @staticmethod
    def test_terms(tests: Matrix) -> Matrix:
        return np.column_stack([tests, tests**2, np.ones(len(tests))])


def _means_and_scatter(vectors: Matrix, labels: Labels) -> tuple[Matrix, Matrix]:
    """(each speaker's mean, the scatter around those means) in double precision."""
    order = np.argsort(labels, kind="stable")
    counts = np.bincount(labels)
    edges = np.append(0, counts.cumsum())

    def sums(speakers: slice) -> tuple[Matrix, Matrix]:
        rows = vectors[order[edges[speakers.start] : edges[speakers.stop]]].astype(np.float64)
        return np.add.reduceat(rows, edges[speakers] - edges[speakers.start]), rows.T @ rows

    totals, products = zip(*map_blocks(sums, len(counts), _BLOCK_ROWS * len(counts) // len(labels)), strict=True)
    means = np.concatenate(totals) / counts[:, None]
    return means, sum(products) - (means.T * counts) @ means


def _expected_sums(plda: Plda, means: Matrix, counts: Matrix, speakers: slice) -> tuple[float, Vector, Matrix, Matrix]:
    """Sums over speakers in the diagonal space: (squared distances, voices, their products, residuals' products)."""
    points = plda.apply(means[speakers])
    counts = counts[speakers].astype(np.float64)
    residuals = points / (1 + counts * plda.psi)
    voices = points - residuals
    distances = counts[:, 0] @ np.vecdot(points, residuals)
    residuals *= np.sqrt(counts)
    return distances, voices.sum(axis=0), voices.T @ voices, residuals.T @ residuals


def train_plda(
    vectors: Matrix,
    speakers: Labels,
    *,
    num_iters: int = 10,
    report: Callable[[int, float], None] = lambda iteration, objective: None,
) -> Plda:
    """Fit the mean and both covariances by EM.

    Args:
        vectors: (segments, dim), already projected.
        speakers: (segments,) labels of any kind.
        report: called before each update with its number and the log-likelihood per vector.
    """
    labels = compact_labels(speakers)
    counts = np.bincount(labels)[:, None]
    total, dim = vectors.shape
    if len(counts) < 2:
        raise InputError("PLDA needs at least two speakers")
    if len(counts) == total:
        raise InputError("every speaker has one segment, which shows nothing of how a voice varies")
    means, scatter = _means_and_scatter(vectors, labels)
    between = np.cov(means.T, bias=True).reshape(dim, dim)
    variance = (np.trace(scatter) + (counts * (means - counts.T @ means / total) ** 2).sum()) / total / dim
    # Keeps the model defined when there are fewer segments than dimensions.
    ridge = (1e-6 if total - len(counts) > 2 * dim else 0.1) * (variance + 1e-10) * np.eye(dim)
    plda = Plda.from_covariances(means.mean(axis=0), scatter / (total - len(counts)) + ridge, between + ridge)
    sizes, speakers_of_size = np.unique(counts, return_counts=True)
    for iteration in range(1, num_iters + 1):
        back = np.linalg.inv(plda.transform)
        shrinkage = 1 + sizes[:, None] * plda.psi
        parts = map_blocks(partial(_expected_sums, plda, means, counts), len(counts), _BLOCK_SPEAKERS)
        distances, voices, voice_products, residual_products = map(sum, zip(*parts, strict=True))
        deviance = speakers_of_size @ np.log(shrinkage).sum(axis=1) + distances
        deviance += np.vdot(plda.transform @ scatter, plda.transform) + total * dim * np.log(2 * np.pi)
        report(iteration, float(np.linalg.slogdet(plda.transform)[1] - 0.5 * deviance / total))
        uncertainty = speakers_of_size[:, None] * plda.psi / shrinkage
        centre = voices / len(counts)
        between = (voice_products + np.diag(uncertainty.sum(axis=0))) / len(counts) - np.outer(centre, centre)
        within = residual_products + np.diag(sizes @ uncertainty)
        plda = Plda.from_covariances(
            plda.mean + back @ centre, (scatter + back @ within @ back.T) / total + ridge, back @ between @ back.T
        )
    return plda
