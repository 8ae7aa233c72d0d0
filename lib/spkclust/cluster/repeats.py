"""Segments that repeat each other: copies, and overlapping windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster._graph import components
from spkclust.features.fingerprints import hold_same_speech, may_be_copies
from spkclust.scoring.neighbours import close_pairs

COPY_COSINE = 0.99  # different clips of one session reach 0.95 with CAM++
LEAST_DIM_FOR_NEAR_COPIES = 16  # in fewer dimensions, unrelated vectors fall that close together
_COPY_CANDIDATES = 6
_WINDOWS_BELOW_SHARE = 0.75
_LEAST_OVERLAP_SECONDS = 0.1  # less is rounding, or padding around neighbouring turns


@dataclass(frozen=True)
class SegmentTimes:
    """Where segments lie: (segments,) recordings, as names or numbers, and times in seconds."""

    recordings: Labels
    starts: Vector
    ends: Vector
    local_speakers: Labels | None = None
    """From a segmentation network: three times the number of its window, plus its speaker there; -1 for none.

    A segment that two windows heard has a row of two.
    """

    def __getitem__(self, rows: Labels) -> "SegmentTimes":
        return SegmentTimes(*(None if column is None else column[rows] for column in vars(self).values()))  # type: ignore[arg-type]

    @property
    def are_subsegments(self) -> bool:
        """Whether they are windows that were laid over speech, and not whole utterances."""
        return self.local_speakers is not None or bool(self.new_shares().mean() < _WINDOWS_BELOW_SHARE)

    def overlaps(self) -> tuple[Labels, Vector]:
        """(rows in order of recording and time, the seconds that each shares with the one before it)"""
        order = np.lexsort((self.ends, self.starts, self.recordings))
        recordings = self.recordings[order]
        starts = self.starts[order]
        ends = self.ends[order]
        shared = np.append(0, (np.minimum(ends[:-1], ends[1:]) - starts[1:]) * (recordings[:-1] == recordings[1:]))
        return order, np.where(shared >= _LEAST_OVERLAP_SECONDS, shared, 0)

    def new_shares(self) -> Vector:
        """The share of each segment that its predecessor does not hold."""
        order, shared = self.overlaps()
        shares = np.empty(len(order), np.float32)
        shares[order] = 1 - shared / np.fmax((self.ends - self.starts)[order], _LEAST_OVERLAP_SECONDS)
        return np.clip(shares, 0.05, 1)


def less_overlaps(weights: Vector, times: SegmentTimes | None) -> Vector:
    """Weights that take no account of overlaps, for the share of each segment that is new."""
    return weights * times.new_shares() if times else weights


def _same_speech(points: Matrix, fingerprints: Sequence[Matrix | None]) -> Labels:
    """Pairs of rows that are near as voices, and whose fingerprints match."""
    frames = np.array([0 if fingerprint is None else len(fingerprint) for fingerprint in fingerprints])
    pairs = np.unique(np.sort(close_pairs(points, _COPY_CANDIDATES), axis=1), axis=0)
    pairs = pairs[may_be_copies(*frames[pairs].T)]
    known = cast(Sequence[Matrix], fingerprints)
    return pairs[np.array([hold_same_speech(known[left], known[right]) for left, right in pairs.tolist()], bool)]


def group_copies(points: Matrix, fingerprints: Sequence[Matrix | None] | None = None) -> Labels:
    """One number for each group of segments that hold the same speech.

    Args:
        points: (segments, dim) of unit length, with equal rows next to each other.
    """
    repeated = np.flatnonzero(~np.diff(points, axis=0).any(axis=1))
    pairs = [np.column_stack([repeated, repeated + 1])]
    distinct = np.delete(np.arange(len(points)), repeated + 1)
    if points.shape[1] >= LEAST_DIM_FOR_NEAR_COPIES:
        pairs.append(distinct[close_pairs(points[distinct], 3, is_rough=True, least=COPY_COSINE)])
    groups = components(len(points), *np.concatenate(pairs).T)
    if fingerprints is None:
        return groups
    first = np.unique(groups, return_index=True)[1]
    return components(len(first), *_same_speech(points[first], [fingerprints[row] for row in first]).T)[groups]
