"""Clusters that may be two voices, and meeting a number of clusters that the user gives."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, compact_labels, unit_rows
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.linkage import Linkage, distinct_pairs, pair_gains
from spkclust.cluster.neighbours import close_pairs
from spkclust.cluster.voices import Evidence, Voices

_LEAST_HALF = 3
_POWER_STEPS = 8
_MOST_SPLITS = 3


@dataclass(frozen=True)
class Halves:
    """The best cut of one cluster."""

    second: Labels
    """The rows of one half."""
    smaller: int
    """The size of the smaller half."""
    separation: float
    """Between the halves, in deviations within them; 0 if a half is too small to tell."""
    gain: float
    """The scatter that the cut removes."""


def members_of(labels: Labels) -> list[Labels]:
    """The rows of each cluster."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def bisect(evidence: Evidence, rows: Labels) -> Halves:
    """Cut two or more segments across their widest direction, and settle the cut by 2-means."""
    part = evidence[rows]
    points, mass, shares = part.points, part.mass, part.weights * part.reliability
    residuals = (points - part.reliability[:, None] * (shares @ points / mass.sum())) * np.sqrt(mass)[:, None]
    axis = residuals[np.einsum("nd,nd->n", residuals, residuals).argmax()]
    for _ in range(_POWER_STEPS):
        axis = axis @ residuals.T @ residuals
        axis /= np.abs(axis).max() + 1e-30
    side, better = np.arange(len(rows)) == 0, residuals @ axis > 0
    for _ in range(4):
        if better.all() or not better.any() or np.array_equal(better, side):
            break
        side = better
        better = points @ np.subtract(*unit_rows(np.stack([side, ~side]) * shares @ points)) > 0
    sides = np.stack([side, ~side])
    sums, masses = sides * shares @ points, sides @ mass
    smaller, difference = int(sides.sum(axis=1).min()), sums[0] / masses[0] - sums[1] / masses[1]
    gain = float(difference @ difference * masses.prod() / masses.sum())
    if smaller < _LEAST_HALF:
        return Halves(rows[side], smaller, 0.0, gain)
    # Each segment is scored against the halves as the others make them, so that a chance cut shows little.
    leaning = np.subtract(*((sums @ points.T - sides * shares) / (masses[:, None] - sides * mass))) / part.reliability
    means = sides @ (mass * leaning) / masses
    deviation = np.sqrt(mass @ (leaning - means @ sides) ** 2 / mass.sum())
    return Halves(rows[side], smaller, float((means[0] - means[1]) / (deviation + 1e-6)), gain)


def halves_of(evidence: Evidence, labels: Labels, least: int = 2 * _LEAST_HALF) -> dict[int, Halves]:
    """The best cut of each cluster that has at least `least` segments."""
    return {cluster: bisect(evidence, rows) for cluster, rows in enumerate(members_of(labels)) if len(rows) >= least}


def _cut(labels: Labels, cuts: list[Halves]) -> Labels:
    labels = labels.copy()
    for number, halves in enumerate(cuts, labels.max() + 1):
        labels[halves.second] = number
    return labels


def split_two_voices(linkage: Linkage, labels: Labels, separation: float) -> Labels:
    """Cut the clusters whose halves lie further apart than `separation`, and than is usual in this set."""
    cuts = halves_of(linkage.evidence, labels, tuned.SPLIT_LEAST_HALF)
    if len(cuts) < tuned.SPLIT_LEAST_CLUSTERS:
        return labels
    least = max(separation, tuned.SPLIT_ABOVE_USUAL * float(np.median([x.separation for x in cuts.values()])))
    for _ in range(_MOST_SPLITS):
        pinned = np.bincount(labels, linkage.pinned) > 0
        free = (x for cluster, x in cuts.items() if not pinned[cluster] and x.smaller >= tuned.SPLIT_LEAST_HALF)
        if not (clear := [x for x in free if x.separation > least]):
            break
        labels = _cut(labels, clear)
        cuts = halves_of(linkage.evidence, labels, 2 * tuned.SPLIT_LEAST_HALF)
    return labels


def _split_up_to(linkage: Linkage, labels: Labels, count: int) -> Labels:
    while (missing := count - labels.max() - 1) > 0:
        pinned = np.bincount(labels, linkage.pinned) > 0
        cuts = [x for cluster, x in halves_of(linkage.evidence, labels, 2).items() if not pinned[cluster]]
        if not cuts:
            break
        labels = _cut(labels, sorted(cuts, key=lambda x: -x.gain)[: 1 + missing // 4])
    return labels


def _merge_down_to(linkage: Linkage, labels: Labels, count: int) -> Labels:
    voices, pinned = Voices.of(linkage.evidence, labels), np.bincount(labels, linkage.pinned) > 0
    while (surplus := len(voices) - count) > 0:
        directions = voices.directions(linkage.likeness)
        pairs = distinct_pairs(close_pairs(directions, 8, exact=linkage.exact), pinned)
        if not len(pairs):
            break
        # A stray segment is cheaper to misplace than a whole voice, so it does not keep one of the places.
        weights = np.sqrt(1 / (1 / voices.mass[pairs]).sum(axis=1))
        costs = weights * np.maximum(1 - pair_gains(voices, directions, pairs), 1e-3)
        successors, used = np.arange(len(voices)), set[int]()
        for kept, absorbed in pairs[np.argsort(costs, kind="stable")[: 1 + surplus // 8]].tolist():
            if not used & {kept, absorbed}:
                successors[absorbed] = kept
                used |= {kept, absorbed}
        new = compact_labels(successors)
        voices, pinned, labels = voices.merged(new), np.bincount(new, pinned) > 0, new[labels]
    return labels


def fit_count(linkage: Linkage, labels: Labels, least: int, most: int) -> Labels:
    """Split or merge until the number of clusters is within the bounds, as far as pins allow."""
    found = labels.max() + 1
    if least <= found <= most:
        return labels
    labels = _split_up_to(linkage, labels, least) if found < least else _merge_down_to(linkage, labels, most)
    for _ in range(3):
        if (moved := linkage.move(labels)).max() + 1 >= least:
            labels = moved
    return labels
