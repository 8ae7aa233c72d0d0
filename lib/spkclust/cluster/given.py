"""Clusters that are given: how sure they are, which of them are one speaker, and which are speakers that we know."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.counts import fit_count
from spkclust.cluster.options import CountOptions
from spkclust.cluster.prepared import PreparedSet
from spkclust.cluster.speakers import Clustering, assessed
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import ClusterStatistics

_CANDIDATES = 3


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
    prepared = PreparedSet.of(vectors, Scorer(backend, calibration), constraints=Constraints(labels), **known)
    return assessed(prepared, prepared.given, np.arange(labels.max() + 1))


def link_clusters(vectors: Matrix, labels: Labels, scorer: Scorer, count: CountOptions, **known: Any) -> Labels:
    """New labels under which the clusters of one speaker are joined. A cluster is split only to meet the count."""
    prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
    ahc = replace(prepared.ahc, constraints=Constraints.none(len(prepared.given)))
    linked = ahc.merge(prepared.given)
    return fit_count(ahc, linked, *count.bounds(len(linked), refuse=False))[prepared.items]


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
    posteriors = expit(log_odds)
    return posteriors / np.maximum(1, posteriors.sum(axis=-1, keepdims=True))
