"""Cutting a cluster in two, and meeting a number of clusters that the user gives."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, compact_labels, unit_rows
from spkclust.cluster.ahc import Ahc
from spkclust.scoring.statistics import WeightedEmbeddings

_POWER_STEPS = 8
_MERGE_CANDIDATES = 6


@dataclass(frozen=True)
class Halves:
    """The best cut of one cluster."""

    smaller: Labels
    """The rows of the smaller half."""
    gain: float
    """The scatter that the cut removes."""


def members_of(labels: Labels) -> list[Labels]:
    """The rows of each cluster."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def bisect(embeddings: WeightedEmbeddings, rows: Labels) -> Halves:
    """Cut two or more segments across their widest direction, and settle the cut by 2-means."""
    points = embeddings.points[rows]
    shares = embeddings.shares[rows].astype(np.float32)
    residuals = (points - shares @ points / shares.sum()) * shares[:, None]
    axis = residuals[np.vecdot(residuals, residuals).argmax()]
    for _ in range(_POWER_STEPS):
        axis = axis @ residuals.T @ residuals
        axis /= np.abs(axis).max() + 1e-30
    side = np.arange(len(rows)) == 0
    better = residuals @ axis > 0
    for _ in range(4):
        if better.all() or not better.any() or np.array_equal(better, side):
            break
        side = better
        better = points @ np.subtract(*unit_rows(np.stack([side, ~side]) * shares @ points)) > 0
    sides = np.stack([side, ~side]) * shares
    weights = sides.sum(axis=1)
    difference = np.subtract(*(sides @ points / weights[:, None]))
    gain = float(difference @ difference * weights.prod() / weights.sum())
    return Halves(rows[side if weights[0] < weights[1] else ~side], gain)


def _halves_of(embeddings: WeightedEmbeddings, labels: Labels) -> dict[int, Halves]:
    """The best cut of each cluster that has several segments."""
    return {cluster: bisect(embeddings, rows) for cluster, rows in enumerate(members_of(labels)) if len(rows) > 1}


def _split_up_to(ahc: Ahc, labels: Labels, count: int) -> Labels:
    while (missing := count - labels.max() - 1) > 0:
        is_fixed = np.bincount(labels, ahc.constraints.is_fixed) > 0
        cuts = [x for cluster, x in _halves_of(ahc.embeddings, labels).items() if not is_fixed[cluster]]
        if not cuts:
            break
        labels = labels.copy()
        for number, halves in enumerate(sorted(cuts, key=lambda x: -x.gain)[: 1 + missing // 4], labels.max() + 1):
            labels[halves.smaller] = number
    return labels


def _merge_down_to(ahc: Ahc, labels: Labels, count: int) -> Labels:
    while (surplus := labels.max() + 1 - count) > 0:
        background = ahc.background(labels)
        pairs, margins = ahc.judged_pairs(background, labels, _MERGE_CANDIDATES)
        if not len(pairs):
            break
        # A stray segment is cheaper to misplace than a whole speaker, so it merges first.
        costs = np.logaddexp(0, -margins) / np.sqrt((1 / background.clusters.weight[pairs]).sum(axis=1))
        successors = np.arange(len(background))
        used = set[int]()
        for kept, absorbed in pairs[np.argsort(costs, kind="stable")[: 1 + surplus // 8]].tolist():
            if not used & {kept, absorbed}:
                successors[absorbed] = kept
                used |= {kept, absorbed}
        labels = compact_labels(successors)[labels]
    return labels


def fit_count(ahc: Ahc, labels: Labels, least: int, most: int) -> Labels:
    """Split or merge until the number of clusters is within the bounds, as far as the constraints allow."""
    found = labels.max() + 1
    if least <= found <= most:
        return labels
    labels = _split_up_to(ahc, labels, least) if found < least else _merge_down_to(ahc, labels, most)
    for _ in range(3):
        if (moved := ahc.move(labels)).max() + 1 >= least:
            labels = moved
    return labels
