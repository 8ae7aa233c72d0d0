"""Speaker verification: trial scores, and their error rates."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, sum_by_label, unit_rows
from spkclust.backend.model import Backend
from spkclust.errors import InputError
from spkclust.parallel import slices

_BLOCK_SCORES = 1 << 22


class TrialScorer:
    """Scores models against test vectors, by PLDA or by cosine.

    Args:
        enrolment: (vectors, dim), unprojected; `owners` gives each row's model, from 0.
        tests: (tests, dim), unprojected.
        counts: for each model, how many vectors it stands for; by default its number of rows.
        cosine: use the cosine even with a backend, after its projection.
    """

    def __init__(
        self,
        enrolment: Matrix,
        owners: Labels,
        tests: Matrix,
        backend: Backend | None = None,
        *,
        counts: Vector | None = None,
        cosine: bool = False,
        normalize_length: bool = True,
        simple_length_normalization: bool = False,
    ) -> None:
        project = backend.project if backend else unit_rows
        enrolment, tests = project(enrolment.astype(np.float64)), project(tests.astype(np.float64))
        rows = np.bincount(owners)
        # As in Kaldi's recipes and NIST's baseline: normalise, average, and normalise again.
        models = unit_rows(sum_by_label(enrolment, owners, len(rows)))
        if backend is None or cosine:
            self._models = models
            self._tests = unit_rows(tests)
            return
        plda = backend.plda
        counts = rows if counts is None else counts
        how = {"normalize_length": normalize_length, "simple": simple_length_normalization}
        self._models = plda.enrolment_terms(plda.apply(models * models.shape[1] ** 0.5, counts=counts, **how), counts)
        self._tests = plda.test_terms(plda.apply(tests, **how))

    def score(self, models: Labels, tests: Labels) -> Vector:
        """One score for each (model, test) pair of row numbers."""
        scores = np.empty(len(models))
        if len(models) * 50 < len(self._models) * len(self._tests):  # few of the possible pairs
            for block in slices(len(models), 4096):
                scores[block] = np.einsum("nd,nd->n", self._models[models[block]], self._tests[tests[block]])
            return scores
        for block in slices(len(self._models), _BLOCK_SCORES // len(self._tests)):
            trials = np.flatnonzero((models >= block.start) & (models < block.stop))
            scores[trials] = (self._models[block] @ self._tests.T)[models[trials] - block.start, tests[trials]]
        return scores


@dataclass(frozen=True)
class ErrorRates:
    """Miss and false-alarm rates at every threshold that makes a difference, from the lowest up."""

    misses: Vector
    false_alarms: Vector

    @classmethod
    def from_scores(cls, scores: Vector, is_target: Array) -> "ErrorRates":
        targets, others = np.sort(scores[is_target]), np.sort(scores[~is_target])
        if not len(targets) or not len(others):
            raise InputError(f"{len(targets)} target and {len(others)} non-target trials: both kinds are needed")
        # The curve turns only at a target's score: once just below it, and once just above.
        levels = np.unique(targets)

        def share_below(values: Vector) -> Vector:
            sides = np.searchsorted(values, levels, "left"), np.searchsorted(values, levels, "right")
            return np.concatenate([[0], np.column_stack(sides).ravel() / len(values), [1]])

        return cls(share_below(targets), 1 - share_below(others))

    @property
    def eer(self) -> float:
        """The rate at which the curve crosses miss = false alarm."""
        return float(np.interp(0, self.misses - self.false_alarms, self.misses))

    def min_dcf(self, *, p_target: float = 0.01, c_miss: float = 1.0, c_fa: float = 1.0) -> float:
        """The least detection cost, divided by that of always giving the same answer."""
        miss_weight = c_miss * p_target
        alarm_weight = c_fa * (1 - p_target)
        costs = miss_weight * self.misses + alarm_weight * self.false_alarms
        return float(costs.min() / min(miss_weight, alarm_weight))
