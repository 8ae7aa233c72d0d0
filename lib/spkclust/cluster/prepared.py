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
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.linkage import Linkage
from spkclust.cluster.repeats import Places, balance_sittings, group_copies
from spkclust.cluster.space import VoiceSpace, adapt_space, directions_of, guess_likeness, likeness_of
from spkclust.cluster.voices import Evidence, Voices, reliability_of
from spkclust.errors import InputError

# The share of the vectors' energy that is their mean. One voice of CAM++ has up to about the second value.
_LARGE_MEAN, _LARGER_THAN_A_VOICE = 0.5, 0.87
_ORIGIN_SAMPLE = 3000


def _column(values: Array | None, count: int, default: float, what: str) -> Array:
    if values is not None and np.shape(values) != (count,):
        raise InputError(f"expected {what} for each of {count} vectors, got an array of shape {np.shape(values)}")
    return np.full(count, default) if values is None else np.asarray(values)


def _shared_origin(vectors: Matrix, reliability: Vector) -> Vector | None:
    """The mean of vectors of unknown origin, if it is large and speakers show without it. Else it is one voice."""
    rows = np.random.default_rng(0).permutation(len(vectors))[:_ORIGIN_SAMPLE]
    share = float((directions_of(vectors[rows], None).mean(axis=0) ** 2).sum())
    if share < _LARGE_MEAN:
        return None
    origin = vectors.mean(axis=0, dtype=np.float64)
    if len(vectors) > _ORIGIN_SAMPLE and share > _LARGER_THAN_A_VOICE:  # a sample may hold no voice twice
        return origin
    centred = Evidence(directions_of(vectors[rows], None, origin), reliability[rows], np.ones(len(rows), np.float32))
    centred = (
        centred[np.unique(group_copies(centred.points), return_index=True)[1]]
        if share < _LARGER_THAN_A_VOICE
        else centred
    )
    labels = Linkage(centred, guess_likeness(centred), tuned.FIRST_THRESHOLD, np.zeros(len(centred), bool)).merge(
        np.arange(len(centred))
    )
    sizes = np.bincount(labels)
    if share > _LARGER_THAN_A_VOICE:
        return origin if np.mean(sizes[labels] >= 3) > 0.2 else None
    return origin if np.count_nonzero(sizes >= 3) >= 4 and np.mean(sizes[labels] >= 3) > 0.5 else None


@dataclass
class PreparedSet:
    """Its *items* are the segments, with each group of copies as one."""

    evidence: Evidence
    seconds: Vector
    pins: Labels
    places: Places | None
    start: VoiceSpace
    """What is assumed before any clustering."""
    calibration: Calibration
    exact: bool | None
    items: Labels
    """The item of each row of the input."""
    rows: Labels
    """A row of the input for each item."""
    copies: Labels
    """For each row of the input, the first that holds the same speech."""

    @classmethod
    def of(
        cls,
        vectors: Matrix,
        backend: Backend | None,
        calibration: Calibration | None,
        *,
        seconds: Vector | None = None,
        places: Places | None = None,
        weights: Vector | None = None,
        contours: Sequence[Matrix | None] | None = None,
        pins: Labels | None = None,
        exact: bool | None = None,
    ) -> "PreparedSet":
        """The arguments are those of `cluster_speakers`."""
        vectors, calibration = as_vectors(vectors), calibration or (backend.calibration if backend else Calibration())
        if seconds is None and places:
            seconds = places.ends - places.starts
        if weights is None and places:
            weights = places.new_shares()
        order, count = content_order(vectors), len(vectors)
        seconds, pins = (
            _column(seconds, count, np.nan, "seconds")[order].astype(float),
            _column(pins, count, -1, "a pin")[order],
        )
        if not np.isnan(seconds).all():
            seconds[np.isnan(seconds)] = np.nanmedian(seconds)
        vectors, reliability = vectors[order], reliability_of(seconds, calibration.half_seconds)
        origin = None if backend or calibration.likeness else _shared_origin(vectors, reliability)
        evidence = Evidence(
            directions_of(vectors, backend, origin),
            reliability,
            _column(weights, count, 1, "a weight")[order].astype(np.float32),
        )
        del vectors
        groups = group_copies(evidence.points, None if contours is None else [contours[row] for row in order])
        group_pins = np.full(groups.max() + 1, -1)
        np.maximum.at(group_pins, groups, pins)
        pins = np.where(pins < 0, group_pins[groups], pins)
        # Copies that are pinned apart stay apart.
        _, first, items = np.unique(groups * (count + 1) + compact_labels(pins), return_index=True, return_inverse=True)
        if len(first) < count:
            evidence = Evidence(
                unit_rows(sum_by_label(evidence.points, items, len(first))), reliability[first], evidence.weights[first]
            )
        elif (first != np.arange(count)).any():
            evidence = evidence[first]
        if (
            calibration.likeness
        ):  # it holds for long segments, and those of unknown length are taken to be of a usual one
            likeness = calibration.likeness * (tuned.USUAL_RELIABILITY**2 if np.isnan(seconds).all() else 1)
        else:
            likeness = max(guess_likeness(evidence), likeness_of(backend) if backend else 0)
        _, originals, groups = np.unique(restore_order(groups, order), return_index=True, return_inverse=True)
        rows = order[first]
        start = VoiceSpace(likeness, origin)
        return cls(
            evidence,
            seconds[first],
            pins[first],
            places and places[rows],
            start,
            calibration,
            exact,
            restore_order(items, order),
            rows,
            originals[groups],
        )

    def pinned(self, labels: Labels) -> Labels:
        """These labels, but for the pinned items, which get one for each pin."""
        return compact_labels(np.where(self.pins < 0, labels, -1 - self.pins))

    def apart(self) -> Labels:
        """Every free item in a cluster of its own."""
        return self.pinned(np.arange(len(self.pins)))

    def linkage(self, threshold: float) -> Linkage:
        """In the model's own space."""
        return Linkage(self.evidence, self.start.likeness, threshold, self.pins >= 0, self.exact)

    def fitted(
        self, labels: Labels, threshold: float, *, adapt: bool = True, centring: float | None = None
    ) -> tuple[Linkage, VoiceSpace]:
        """In a space that is fitted to these clusters."""
        evidence = self.evidence
        if self.places:
            evidence = replace(evidence, weights=balance_sittings(evidence.weights, labels, self.places.recordings))
        space = adapt_space(self.start, evidence, labels, centring or tuned.CENTRING) if adapt else self.start
        evidence = space.place(evidence)
        space = replace(space, likeness=Voices.of(evidence, labels).likeness(self.start.likeness))
        return Linkage(evidence, space.likeness, threshold, self.pins >= 0, self.exact), space
