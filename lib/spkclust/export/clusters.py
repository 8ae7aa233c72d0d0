"""The sheet of clusters."""

from collections.abc import Sequence

import numpy as np

from spkclust.cluster.speakers import Clustering
from spkclust.formats.sheets import sheet_bytes


def clusters_sheet(found: Clustering, numbers: Sequence[object], name: str = "") -> bytes:
    """For each cluster, under these numbers: the chance of being one voice, and the nearest other."""
    scores = found.clusters
    columns = zip(
        numbers, np.bincount(found.labels), scores.one_voice, scores.nearest, scores.same_as_nearest, strict=True
    )
    rows = (
        (number, size, f"{one:.3f}", *((numbers[near], f"{same:.3f}") if near >= 0 else (None, None)))
        for number, size, one, near, same in columns
    )
    return sheet_bytes(("speaker", "segments", "one_voice", "nearest", "same_as_nearest"), rows, name)
