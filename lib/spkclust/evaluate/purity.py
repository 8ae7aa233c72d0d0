"""How well clusters match speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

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


def _most_matched(rows: Labels, columns: Labels, counts: Labels) -> int:
    """The largest total count of one-to-one pairs in a sparse table."""
    # A spare column for each row lets a row stay unmatched.
    shifted = sparse.coo_array((counts + 1.0, (compact_labels(rows), compact_labels(columns))))
    padded = sparse.csr_matrix(sparse.hstack([shifted, sparse.eye_array(shifted.shape[0])]))
    padded.indices = padded.indices.astype(np.int32)
    padded.indptr = padded.indptr.astype(np.int32)
    return int(padded[min_weight_full_bipartite_matching(padded, maximize=True)].sum()) - shifted.shape[0]


def score_purity(speakers: Sequence[Any] | Labels, clusters: Sequence[Any] | Labels) -> Purity:
    """Equation 7 and its relatives, for two labellings of the same segments."""
    if len(speakers) != len(clusters) or not len(speakers):
        raise InputError(f"cannot score {len(clusters)} cluster labels against {len(speakers)} speaker labels")
    speakers = compact_labels(np.asarray(speakers))
    clusters = compact_labels(np.asarray(clusters))
    total = len(speakers)
    table = sparse.coo_array((np.ones(total), (clusters, speakers)))
    table.sum_duplicates()
    acp, asp = average_purities(speakers, clusters)
    majority = int(table.max(axis=1).sum())
    matched = _most_matched(table.row, table.col, table.data)
    sizes = int(clusters.max()) + 1, int(speakers.max()) + 1
    return Purity(acp, asp, (acp * asp) ** 0.5, majority / total, matched / total, *sizes, total)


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
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(right, confidences))
