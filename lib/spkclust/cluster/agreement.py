"""How far two labellings of the same segments agree."""

import numpy as np

from spkclust.arrays import Labels, compact_labels


def average_purities(speakers: Labels, clusters: Labels) -> tuple[float, float]:
    """(of clusters, of speakers): the mean share of a segment's own group that it agrees with in both."""
    speakers, clusters = compact_labels(speakers), compact_labels(clusters)
    pairs = compact_labels(clusters * len(clusters) + speakers)
    agreeing = np.bincount(pairs)[pairs]
    of_clusters, of_speakers = (float(np.mean(agreeing / np.bincount(x)[x])) for x in (clusters, speakers))
    return of_clusters, of_speakers


def k_value(speakers: Labels, clusters: Labels) -> float:
    return float(np.sqrt(np.prod(average_purities(speakers, clusters))))
