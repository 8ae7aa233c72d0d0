"""How far two labellings of the same segments agree."""

import numpy as np
from scipy import sparse

from spkclust.arrays import Labels, compact_labels


def contingency(speakers: Labels, clusters: Labels) -> sparse.coo_array:
    table = sparse.coo_array((np.ones(len(speakers)), (compact_labels(clusters), compact_labels(speakers))))
    table.sum_duplicates()
    return table


def average_purities(table: sparse.coo_array) -> tuple[float, float]:
    squares = table.data**2 / table.data.sum()
    return float((squares / table.sum(axis=1)[table.row]).sum()), float((squares / table.sum(axis=0)[table.col]).sum())


def k_value(speakers: Labels, clusters: Labels) -> float:
    return float(np.sqrt(np.prod(average_purities(contingency(speakers, clusters)))))
