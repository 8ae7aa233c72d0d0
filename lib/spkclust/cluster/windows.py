"""Overlapping windows of a recording, labelled with their order in time taken into account."""

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.linkage import Linkage
from spkclust.cluster.repeats import Places
from spkclust.cluster.voices import Voices, queries_of


def best_path(scores: Matrix, switch_costs: Vector) -> Labels:
    """The Viterbi path through (steps, states) scores, where changing state on entering step t costs
    switch_costs[t].
    """
    totals, stays, leaders = scores[0].copy(), np.ones(scores.shape, bool), np.zeros(len(scores), int)
    for step in range(1, len(scores)):
        leaders[step] = totals.argmax()
        switched = totals[leaders[step]] - switch_costs[step]
        stays[step] = totals >= switched
        totals = np.maximum(totals, switched) + scores[step]
    path = np.full(len(scores), totals.argmax())
    for step in range(len(scores) - 1, 0, -1):
        path[step - 1] = path[step] if stays[step, path[step]] else leaders[step]
    return path


def follow_time(linkage: Linkage, labels: Labels, places: Places) -> Labels:
    """Relabel runs of overlapping windows, so that a speaker changes only where the evidence lasts."""
    order, shared = places.overlaps()
    if not shared.any():
        return labels
    evidence, in_run = linkage.evidence, (shared > 0) | np.append(shared[1:] > 0, False)
    order, costs = order[in_run], np.where(shared[in_run] > 0, tuned.SWITCH_COST, 0)
    recordings = np.split(np.arange(len(order)), 1 + np.flatnonzero(np.diff(compact_labels(places.recordings[order]))))
    for _ in range(3):
        voices = Voices.of(evidence, labels)
        directions, labels = voices.directions(linkage.likeness), labels.copy()
        # A few windows around one moment fit themselves well, and are still no voice.
        unproven = tuned.UNPROVEN_VOICE_COST / voices.mass
        for steps in recordings:
            rows = order[steps]
            present = np.unique(labels[rows])
            scores = queries_of(evidence[rows], linkage.likeness) @ directions[present].T - unproven[present]
            path = present[best_path(scores * evidence.mass[rows, None], costs[steps])]
            labels[rows] = np.where(linkage.pinned[rows], labels[rows], path)
        labels = compact_labels(labels)
    return labels
