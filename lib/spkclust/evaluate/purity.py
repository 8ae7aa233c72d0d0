"""How well clusters match speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from spkclust.arrays import Labels, compact_labels
from spkclust.cluster.agreement import average_purities
from spkclust.errors import InputError


@dataclass(frozen=True)
class Purity:
    """How well one labelling matches the true speakers."""

    acp: float
    """Average cluster purity, which is B-cubed precision."""
    asp: float
    """Average speaker purity, which is B-cubed recall."""
    k: float
    """Their geometric mean."""
    purity: float
    """The share of segments that belong to their cluster's most frequent speaker."""
    accuracy: float
    """The share of segments that are right under the best one-to-one matching."""
    num_clusters: int
    num_speakers: int
    num_segments: int


def _best_matching(table: sparse.coo_array) -> tuple[Labels, Labels]:
    """(rows, columns) of the one-to-one pairs with the largest total count."""
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # A spare column for each row lets a row stay unmatched.
    shifted = sparse.coo_array((table.data + 1, (table.row, table.col)), shape=table.shape)
    padded = sparse.csr_matrix(sparse.hstack([shifted, sparse.eye_array(table.shape[0])]))
    padded.indices, padded.indptr = padded.indices.astype(np.int32), padded.indptr.astype(np.int32)
    rows, columns = min_weight_full_bipartite_matching(padded, maximize=True)
    return rows[columns < table.shape[1]], columns[columns < table.shape[1]]


def score_purity(speakers: Sequence[Any] | Labels, clusters: Sequence[Any] | Labels) -> Purity:
    """Equation 7 and its relatives, for two labellings of the same segments."""
    if len(speakers) != len(clusters) or not len(speakers):
        raise InputError(f"cannot score {len(clusters)} cluster labels against {len(speakers)} speaker labels")
    speakers, clusters, total = (
        compact_labels(np.asarray(speakers)),
        compact_labels(np.asarray(clusters)),
        len(speakers),
    )
    table = sparse.coo_array((np.ones(total), (clusters, speakers)))
    table.sum_duplicates()
    acp, asp = average_purities(speakers, clusters)
    majority = table.max(axis=1).sum()
    matched = table.tocsr()[_best_matching(table)].sum()
    rows, columns = table.shape
    return Purity(acp, asp, (acp * asp) ** 0.5, float(majority / total), float(matched / total), rows, columns, total)


def well_placed(speakers: Labels, clusters: Labels) -> Labels:
    """For each segment, whether more than half of its cluster is its speaker. Confidence is the chance of this."""
    clusters = compact_labels(clusters)
    pairs = compact_labels(clusters * len(clusters) + compact_labels(speakers))
    return 2 * np.bincount(pairs)[pairs] > np.bincount(clusters)[clusters]


def error_detection_auc(speakers: Labels, clusters: Labels, confidences: Labels) -> float | None:
    """The chance that a misplaced segment has a lower confidence than a well placed one; None without both kinds."""
    right = well_placed(speakers, clusters)
    if right.all() or not right.any():
        return None
    # scikit-learn's would take longer to import than a recipe takes to cluster. A tie counts half.
    misplaced, placed = np.sort(np.asarray(confidences)[~right]), np.asarray(confidences)[right]
    return float(np.mean([np.searchsorted(misplaced, placed, side) for side in ("left", "right")]) / len(misplaced))
