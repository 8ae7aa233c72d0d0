"""Clustering with no trained model at all: for a speaker count, or for first labels to train on."""

from spkclust.arrays import Matrix
from spkclust.cluster.refine import Clustering, cluster_speakers


def cluster_untrained(vectors: Matrix) -> Clustering:
    """`cluster_speakers` with no backend: it learns from (segments, dim) vectors how widely one speaker spreads."""
    return cluster_speakers(vectors)
