"""Overlapping windows of a recording, labelled with their order in time taken into account."""

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, unit_rows
from spkclust.cluster.ahc import Ahc
from spkclust.cluster.repeats import SegmentTimes
from spkclust.scoring.statistics import ClusterStatistics

_SWITCH_COST = 0.1  # of a change of speaker between neighbours, in units of a target score
_SMALL_CLUSTER_COST = 1.0  # over a cluster's weight: a few windows around one moment fit themselves too well


def best_path(scores: Matrix, switch_costs: Vector) -> Labels:
    """The Viterbi path through (steps, states) scores, where changing state on entering step t costs
    switch_costs[t].
    """
    totals = scores[0].copy()
    stays = np.ones(scores.shape, bool)
    leaders = np.zeros(len(scores), int)
    for step in range(1, len(scores)):
        leaders[step] = totals.argmax()
        switched = totals[leaders[step]] - switch_costs[step]
        stays[step] = totals >= switched
        totals = np.maximum(totals, switched) + scores[step]
    path = np.full(len(scores), totals.argmax())
    for step in range(len(scores) - 1, 0, -1):
        path[step - 1] = path[step] if stays[step, path[step]] else leaders[step]
    return path


def resegment(ahc: Ahc, labels: Labels, times: SegmentTimes) -> Labels:
    """Viterbi resegmentation of runs of overlapping windows, so that a speaker changes only where evidence lasts."""
    order, shared = times.overlaps()
    if not shared.any():
        return labels
    embeddings = ahc.embeddings
    in_run = (shared > 0) | np.append(shared[1:] > 0, False)
    order = order[in_run]
    costs = np.where(shared[in_run] > 0, _SWITCH_COST * ahc.scorer.profile.levels.target, 0)
    recordings = np.split(np.arange(len(order)), 1 + np.flatnonzero(np.diff(compact_labels(times.recordings[order]))))
    for _ in range(3):
        clusters = ClusterStatistics.of(embeddings, labels)
        labels = labels.copy()
        directions = unit_rows(clusters.sums)
        penalties = _SMALL_CLUSTER_COST / (clusters.weight * clusters.reliability)
        for steps in recordings:
            rows = order[steps]
            present = np.unique(labels[rows])
            reliability = embeddings.reliability[rows, None]
            scores = embeddings.points[rows] @ directions[present].T / reliability - penalties[present]
            path = present[best_path(scores * reliability * embeddings.shares[rows, None], costs[steps])]
            labels[rows] = np.where(ahc.constraints.is_fixed[rows], labels[rows], path)
        labels = compact_labels(labels)
    return labels
