"""Clusters that are given: how sure they are, which of them are one speaker, and which are speakers that we know."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from spkclust.arrays import Array, Labels, Matrix, Vector
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.counts import fit_count
from spkclust.cluster.evidence import Evidence
from spkclust.cluster.options import CountOptions
from spkclust.cluster.prepared import PreparedSet
from spkclust.cluster.speakers import Clustering
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import ClusterStatistics

_CANDIDATES = 3
_OTHER_SIDE_LOG_ODDS = 3.0  # assumed: one person is on both sides of one call in twenty


def assess_labels(
    vectors: Matrix,
    labels: Labels,
    backend: Backend | None = None,
    *,
    calibration: Calibration | None = None,
    **known: Any,
) -> Clustering:
    """Confidences and scores for labels that stay as they are.

    Args:
        labels: (segments,) from 0, with none left out.
        known: `seconds`, `times` or `weights`, as for `cluster_speakers`.
    """
    prepared = PreparedSet.of(vectors, Scorer.of(backend, calibration), constraints=Constraints(labels), **known)
    return Clustering(prepared, prepared.given, np.arange(labels.max() + 1))


@dataclass(frozen=True)
class _Sources(Evidence):
    """Each segment's recording, and the file of which that may be one side."""

    recordings: Labels
    files: Labels

    def weigh(self, labels: Labels, pairs: Labels, inputs: Inputs, margins: Vector) -> Vector:
        def share_one(sources: Labels) -> Array:
            held = scipy.sparse.csr_array((np.ones(len(labels)), (labels, sources)))
            return (held[pairs[:, 0]] * held[pairs[:, 1]]).sum(axis=1) > 0

        margins = margins - _OTHER_SIDE_LOG_ODDS * share_one(self.files)
        return np.where(share_one(self.recordings), -np.logaddexp(0, -margins), margins)


def link_clusters(
    vectors: Matrix,
    labels: Labels,
    scorer: Scorer,
    count: CountOptions,
    recordings: Labels,
    files: Labels,
    **known: Any,
) -> Labels:
    """New labels under which one speaker's clusters in several recordings are joined.

    Two clusters of one recording were told apart with more to go on, and are joined or split only to meet the count.

    Args:
        recordings: each segment's, from 0; and `files` the file of which that may be one side.
    """
    prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
    rows = np.unique(prepared.items, return_index=True)[1]
    evidence = (_Sources(recordings[rows], files[rows]),)
    ahc = replace(prepared.ahc, constraints=Constraints.none(len(rows)), evidence=evidence)
    return fit_count(ahc, ahc.merge(prepared.given), *count.bounds(len(rows), refuse=False))[prepared.items]


def meet_count(
    vectors: Matrix, labels: Labels, scorer: Scorer, count: CountOptions, constraints: Constraints, **known: Any
) -> Labels:
    """New labels with as many clusters as are asked for, as far as the constraints allow."""
    prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
    rows = np.unique(prepared.items, return_index=True)[1]
    groups = np.full(len(rows), -1)
    np.maximum.at(groups, prepared.items, constraints.groups)
    ahc = replace(prepared.ahc, constraints=replace(constraints, groups=groups))
    return fit_count(ahc, prepared.given, *count.bounds(len(rows), refuse=False))[prepared.items]


def query_log_odds(vectors: Matrix, labels: Labels, count: int, scorer: Scorer, **known: Any) -> Matrix:
    """(count, others): that each of the first `count` clusters, a set, is each of the others, which are asked about.

    Those that are not near enough to be judged get -inf.
    """
    prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
    ahc = prepared.ahc
    in_set = prepared.given < count
    background = replace(ahc, embeddings=ahc.embeddings[in_set]).background(prepared.given[in_set])
    queries = background.place(ClusterStatistics.of(ahc.embeddings[~in_set], prepared.given[~in_set] - count))
    rows, places = np.nonzero(queries.neighbours[:, :_CANDIDATES] >= 0)
    clusters = queries.neighbours[rows, places]
    log_odds = np.full((count, len(queries)), -np.inf)
    log_odds[clusters, rows] = scorer.log_odds(background, queries[rows], background.members(clusters), is_query=True)
    return log_odds


def exclusive_posteriors(log_odds: Vector) -> Vector:
    """For candidates of which at most one is right, along the last axis."""
    posteriors = scipy.special.expit(log_odds)
    return posteriors / np.maximum(1, posteriors.sum(axis=-1, keepdims=True))
