"""Clusters that are given: how sure they are, which of them are one voice, and which are voices that we know."""

from dataclasses import replace
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Matrix
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.confidence import same_voice_chance
from spkclust.cluster.linkage import Linkage
from spkclust.cluster.options import CountOptions
from spkclust.cluster.prepared import PreparedSet
from spkclust.cluster.refine import Clustering, assessed
from spkclust.cluster.space import VoiceSpace
from spkclust.cluster.splitting import fit_count
from spkclust.cluster.voices import Voices, joining_threshold, pair_bias


def _fitted(
    vectors: Matrix,
    labels: Labels,
    backend: Backend | None,
    calibration: Calibration | None,
    threshold: float,
    known: dict[str, Any],
) -> tuple[PreparedSet, Linkage, VoiceSpace]:
    """The items' labels are their pins."""
    prepared = PreparedSet.of(vectors, backend, calibration, pins=labels, **known)
    return prepared, *prepared.fitted(
        prepared.pins, joining_threshold(threshold, prepared.calibration.scale, labels.max() + 1)
    )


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
        known: `seconds`, `places` or `weights`, as for `cluster_speakers`.
    """
    prepared, linkage, space = _fitted(vectors, labels, backend, calibration, tuned.THRESHOLD, known)
    return assessed(prepared, linkage, space, prepared.pins, np.arange(labels.max() + 1))


def link_clusters(
    vectors: Matrix,
    labels: Labels,
    backend: Backend | None = None,
    *,
    threshold: float,
    count: CountOptions,
    calibration: Calibration | None = None,
    **known: Any,
) -> Labels:
    """New labels under which the clusters of one voice are joined. A cluster is split only to meet the count."""
    prepared, linkage, _ = _fitted(vectors, labels, backend, calibration, threshold, known)
    linkage = replace(linkage, pinned=np.zeros(len(prepared.pins), bool))
    return fit_count(linkage, linkage.merge(prepared.pins), *count.bounds(len(prepared.pins), refuse=False))[
        prepared.items
    ]


def match_clusters(
    vectors: Matrix,
    labels: Labels,
    count: int,
    backend: Backend | None = None,
    *,
    calibration: Calibration | None = None,
    **known: Any,
) -> tuple[Labels, Matrix]:
    """For each of the first `count` clusters, the best of the others, counted from 0, and the chance that it is
    that voice.
    """
    prepared, linkage, _ = _fitted(vectors, labels, backend, calibration, tuned.THRESHOLD, known)
    voices = Voices.of(linkage.evidence, prepared.pins)
    directions, found, named = voices.directions(linkage.likeness), voices.mass[:count, None], voices.mass[count:]
    margins = directions[:count] @ directions[count:].T + pair_bias(found, named) - linkage.threshold
    chances = same_voice_chance(margins, found * named / (found + named))
    odds = chances / (1 - chances + 1e-9)
    return odds.argmax(axis=1), odds.max(axis=1) / (1 + odds.sum(axis=1))
