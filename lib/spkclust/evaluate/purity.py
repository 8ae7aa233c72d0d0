"""How well clusters match speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spkclust.arrays import Labels, compact_labels, restore_order
from spkclust.cluster.agreement import average_purities
from spkclust.errors import InputError

_SURE_ROUNDS = 4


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


def _matched_by_search(rows: Labels, columns: Labels, counts: Labels) -> int:
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # A spare column for each row lets a row stay unmatched.
    shifted = sparse.coo_array((counts + 1.0, (compact_labels(rows), compact_labels(columns))))
    padded = sparse.csr_matrix(sparse.hstack([shifted, sparse.eye_array(shifted.shape[0])]))
    padded.indices, padded.indptr = padded.indices.astype(np.int32), padded.indptr.astype(np.int32)
    return int(padded[min_weight_full_bipartite_matching(padded, maximize=True)].sum()) - shifted.shape[0]


def _leaders(groups: Labels, counts: Labels) -> tuple[Labels, Labels]:
    """For each entry: whether it is its group's one leader, and then the next count in that group."""
    order = np.lexsort((-counts, groups))
    leads = np.diff(groups[order], prepend=-1) > 0
    following = np.append(counts[order][1:] * ~leads[1:], 0)
    return restore_order(leads, order), restore_order(following, order)


def _most_matched(rows: Labels, columns: Labels, counts: Labels) -> int:
    """The largest total count of one-to-one pairs in a sparse table.

    A pair worth the best rivals in its row and column together is in a best matching. In a fair clustering that
    settles all, in less time than SciPy takes to load.
    """
    total = 0
    for _ in range(_SURE_ROUNDS):
        (leads_row, row_rival), (leads_column, column_rival) = _leaders(rows, counts), _leaders(columns, counts)
        sure = leads_row & leads_column & (counts >= row_rival + column_rival)
        total += int(counts[sure].sum())
        left = ~np.isin(rows, rows[sure]) & ~np.isin(columns, columns[sure])
        rows, columns, counts = rows[left], columns[left], counts[left]
        if not len(counts):
            return total
    return total + _matched_by_search(rows, columns, counts)


def score_purity(speakers: Sequence[Any] | Labels, clusters: Sequence[Any] | Labels) -> Purity:
    """Equation 7 and its relatives, for two labellings of the same segments."""
    if len(speakers) != len(clusters) or not len(speakers):
        raise InputError(f"cannot score {len(clusters)} cluster labels against {len(speakers)} speaker labels")
    speakers, clusters, total = (
        compact_labels(np.asarray(speakers)),
        compact_labels(np.asarray(clusters)),
        len(speakers),
    )
    pairs, counts = np.unique(clusters * total + speakers, return_counts=True)
    (rows, columns), (acp, asp) = np.divmod(pairs, total), average_purities(speakers, clusters)
    majority, matched = int(counts[_leaders(rows, counts)[0]].sum()), _most_matched(rows, columns, counts)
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
    # scikit-learn's would take longer to import than a recipe takes to cluster. A tie counts half.
    misplaced, placed = np.sort(np.asarray(confidences)[~right]), np.asarray(confidences)[right]
    return float(np.mean([np.searchsorted(misplaced, placed, side) for side in ("left", "right")]) / len(misplaced))
