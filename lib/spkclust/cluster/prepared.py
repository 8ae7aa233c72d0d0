"""A set of vectors made ready for the default clustering: in an order of their own, with copies counted once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import (
    Array,
    Labels,
    Matrix,
    Vector,
    as_vectors,
    compact_labels,
    content_order,
    restore_order,
    sum_by_label,
    unit_rows,
)
from spkclust.cluster.ahc import Ahc
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.conversation import Conversation, graphs_of
from spkclust.cluster.repeats import SegmentTimes, group_copies
from spkclust.errors import InputError
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.space import directions_of

# The share of the vectors' energy that is their mean. The model is fitted on channels of up to the first value.
_LARGE_MEAN = 0.6
_LARGER_THAN_A_SPEAKER = 0.87
_ORIGIN_SAMPLE = 2000


def _column(values: Array | None, count: int, default: float, what: str) -> Array:
    if values is not None and np.shape(values) != (count,):
        raise InputError(f"expected {what} for each of {count} vectors, got an array of shape {np.shape(values)}")
    return np.full(count, default) if values is None else np.asarray(values)


def _shared_origin(vectors: Matrix, scorer: Scorer) -> Vector | None:
    """The vectors' mean, if it is large and speakers show without it. Else it is small, or it is their one speaker."""
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[:_ORIGIN_SAMPLE]]
    share = float(np.square(directions_of(sample, None).mean(axis=0)).sum())
    if share < _LARGE_MEAN:
        return None
    origin = vectors.mean(axis=0, dtype=np.float64)
    if len(vectors) > _ORIGIN_SAMPLE and share > _LARGER_THAN_A_SPEAKER:  # a sample may hold no speaker twice
        return origin
    centred = scorer.embeddings(np.unique(sample, axis=0), origin=origin)
    labels = Ahc(centred, scorer, Constraints.none(len(centred))).merge(np.arange(len(centred)))
    sizes = np.bincount(labels)
    least_clusters, least_share = (2, 0.2) if share > _LARGER_THAN_A_SPEAKER else (4, 0.5)
    return (
        origin if np.count_nonzero(sizes >= 3) >= least_clusters and np.mean(sizes[labels] >= 3) > least_share else None
    )


@dataclass
class PreparedSet:
    """Its *items* are the segments, with each group of copies as one."""

    ahc: Ahc
    origin: Vector | None
    times: SegmentTimes | None
    items: Labels
    """The item of each row of the input."""
    copies: Labels
    """For each row of the input, the first that holds the same speech."""

    @classmethod
    def of(
        cls,
        vectors: Matrix,
        scorer: Scorer,
        *,
        seconds: Vector | None = None,
        times: SegmentTimes | None = None,
        weights: Vector | None = None,
        fingerprints: Sequence[Matrix | None] | None = None,
        constraints: Constraints | None = None,
        adapt: bool = True,
        exact: bool | None = None,
    ) -> "PreparedSet":
        """The arguments are those of `cluster_speakers`."""
        vectors = as_vectors(vectors)
        if seconds is None and times:
            seconds = times.ends - times.starts
        if weights is None and times:
            weights = times.new_shares()
        order = content_order(vectors)
        count = len(vectors)
        seconds = _column(seconds, count, np.nan, "seconds")[order].astype(float)
        constraints = constraints or Constraints.none(count)
        given = _column(constraints.groups, count, -1, "a group")[order]
        if not np.isnan(seconds).all():
            seconds[np.isnan(seconds)] = np.nanmedian(seconds)
        vectors = vectors[order]
        origin = None if scorer.knows_origin else _shared_origin(vectors, scorer)
        embeddings = scorer.embeddings(vectors, seconds, _column(weights, count, 1.0, "a weight")[order], origin)
        del vectors
        groups = group_copies(embeddings.points, None if fingerprints is None else [fingerprints[row] for row in order])
        given_of_copies = np.full(groups.max() + 1, -1)
        np.maximum.at(given_of_copies, groups, given)
        given = np.where(given < 0, given_of_copies[groups], given)
        # Copies that are in different groups stay apart.
        _, first, items = np.unique(
            groups * (count + 1) + compact_labels(given), return_index=True, return_inverse=True
        )
        if len(first) < count:
            points = unit_rows(sum_by_label(embeddings.points, items, len(first)))
            embeddings = replace(embeddings[first], points=points)
        _, originals, groups = np.unique(restore_order(groups, order), return_index=True, return_inverse=True)
        ahc = Ahc(embeddings, scorer, replace(constraints, groups=given[first]), adapt, exact)
        times = times and times[order[first]]
        if times and times.are_subsegments:
            ahc = replace(ahc, evidence=(Conversation(graphs_of(embeddings, times), scorer),))
        return cls(ahc, origin, times, restore_order(items, order), originals[groups])

    @property
    def given(self) -> Labels:
        """Each item's group in the constraints."""
        return self.ahc.constraints.groups
