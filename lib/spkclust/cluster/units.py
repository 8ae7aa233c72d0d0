"""Radios' unit ids as evidence of who speaks. Radios are shared and people change radios, so it is never proof.

With probability `reliability`, a segment's id is drawn from its speaker's other ids, and else from everyone's. If a
share m of the pairs across two groups have one id, and a share c would by chance, the likelihood ratio for the same
speaker is then reliability * m / c + 1 - reliability.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from spkclust.arrays import Array, Labels, Matrix, Vector
from spkclust.cluster.evidence import Evidence
from spkclust.cluster.repeats import COPY_COSINE
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.neighbours import exact_search

_WINDOW = 1000  # the latest segments with an id, from which the reliability is learnt
_RELIABILITIES = np.linspace(0, 0.95, 20)
_PRIOR_LOG_ODDS = 3.0  # that ids say nothing, against each other reliability


def number_radios(radios: Sequence[Hashable | None], numbers: dict[Hashable, int] | None = None) -> Labels:
    """Numbers from 0, and -1 where there is no id. New ones are added to `numbers`."""
    known = {} if numbers is None else numbers
    return np.array([-1 if radio is None else known.setdefault(radio, len(known)) for radio in radios], int)


def frequencies_of(units: Labels) -> Vector:
    counts = np.bincount(units[units >= 0])
    return counts / max(1, counts.sum())


def likelihood_ratio(reliability: Array | float, matching: Vector, by_chance: Vector) -> Vector:
    return reliability * matching / np.maximum(by_chance, 1e-9) + 1 - reliability


def reliability_of(points: Matrix, units: Labels) -> float:
    """From how often the segments that sound most alike have one id.

    The labels would show it better, but ids have helped to make them, and so would only confirm themselves.
    """
    rows = np.flatnonzero(units >= 0)[-_WINDOW:]
    if len(rows) < 4:
        return 0.0
    units = units[rows]
    scores, nearest = (x[:, 1] for x in exact_search(points[rows], points[rows], 2))
    is_sure = (scores >= np.median(scores)) & (scores < COPY_COSINE)
    is_sure &= (nearest[nearest] != np.arange(len(rows))) | (
        nearest > np.arange(len(rows))
    )  # a mutual pair counts once
    by_chance = (np.bincount(units)[units] - 1) / (len(units) - 1)
    is_sure &= by_chance > 0
    ratios = likelihood_ratio(_RELIABILITIES[:, None], (units == units[nearest])[is_sure], by_chance[is_sure])
    log_posteriors = np.log(ratios).sum(axis=1) - _PRIOR_LOG_ODDS * (_RELIABILITIES > 0)
    return float(_RELIABILITIES[log_posteriors.argmax()])


@dataclass(frozen=True)
class UnitIds(Evidence):
    units: Labels
    reliability: float

    def _shares(self, labels: Labels) -> "scipy.sparse.csr_array":
        """(clusters, units): of each cluster's segments that have an id."""
        rows = np.flatnonzero(self.units >= 0)
        weights = 1 / np.bincount(labels[rows])[labels[rows]]
        shape = labels.max() + 1, self.units.max() + 1
        return scipy.sparse.csr_array((weights, (labels[rows], self.units[rows])), shape=shape)

    def _log_ratios(self, left: "scipy.sparse.csr_array", right: "scipy.sparse.csr_array") -> Vector:
        by_chance = np.array([x @ frequencies_of(self.units) for x in (left, right)])
        ratios = likelihood_ratio(self.reliability, (left * right).sum(axis=1), by_chance.max(axis=0))
        return np.where(by_chance.all(axis=0), np.log(ratios), 0)

    def weigh(self, labels: Labels, pairs: Labels, inputs: Inputs, margins: Vector) -> Vector:
        shares = self._shares(labels)
        return margins + self._log_ratios(shares[pairs[:, 0]], shares[pairs[:, 1]])

    def partners(self, labels: Labels) -> Labels:
        """The cluster that has most of each one's usual id."""
        shares = self._shares(labels)
        owners = (shares * np.bincount(labels)[:, None]).argmax(axis=0)[shares.argmax(axis=1)]
        return np.where((np.diff(shares.indptr) > 0) & (owners != np.arange(len(owners))), owners, -1)

    def lets_move(self, labels: Labels, rows: Labels, rivals: Labels) -> Array:
        """A segment stays where its id is more at home."""
        shares = self._shares(labels)
        own = self._shares(np.arange(len(labels)))[rows]
        sizes = np.bincount(labels, self.units >= 0)[labels[rows], None]
        rest = (shares[labels[rows]] * sizes - own) / np.maximum(sizes - 1, 1)
        return self._log_ratios(own, rest.tocsr()) < self._log_ratios(own, shares[rivals]) + 1
