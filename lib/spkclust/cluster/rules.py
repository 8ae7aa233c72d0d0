"""Ways to label a vector on arrival. They hold arrays, and know nothing of storage."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, compact_labels
from spkclust.backend.model import Backend
from spkclust.cluster._growing import GrowingRows
from spkclust.cluster.meanshift import cluster_with_modes, merge_points, shift_to_modes, similarity_for
from spkclust.cluster.options import MeanShiftOptions
from spkclust.cluster.repeats import Places
from spkclust.parallel import map_blocks
from spkclust.scoring.neighbours import is_exact
from spkclust.scoring.space import Adaptation

RULES = ("posterior", "paper")
_SURROUNDINGS_PER_NEIGHBOUR = 100  # gave the labels of the exact search on every set tried
_LEAST_RECLUSTERING_PERIOD = 10  # segments; WCCN is learnt by re-clustering, so a young state needs it soon
_GROWTH_BETWEEN_RECLUSTERINGS = 0.1  # all the re-clusterings together then cost about eleven times the last
_RELABELLED_WEIGHT = 0.1  # it only keeps a few first labels from outvoting a whole cluster


@dataclass(frozen=True)
class Decision:
    """What a rule makes of an arrival."""

    speaker: int | None
    """None for a new speaker."""
    confidence: float
    mode: Vector | None = None
    chances: dict[int, float] = field(default_factory=dict)
    """The likeliest speakers, best first, each with the chance that this is that voice."""
    copy_of: int | None = None
    """The row of a remembered vector that holds the same speech."""


@dataclass(frozen=True)
class Offline:
    """What a rule makes of all the vectors at once."""

    labels: Labels
    confidences: Vector
    modes: Matrix | None = None
    adaptation: Adaptation | None = None


@dataclass(frozen=True)
class Context:
    """What is known of a set of segments besides their vectors. The paper's rule uses none of it."""

    seconds: Vector | None = None
    places: Places | None = None
    confirmed: Array | None = None
    is_copy: Array | None = None
    adaptation: Adaptation | None = None


class Rule(Protocol):
    """A way to label vectors one at a time, and all at once."""

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None, context: Context | None = None) -> None:
        """Replace what the rule remembers."""

    def decide(self, vector: Vector, seconds: float | None = None) -> Decision: ...

    def learn(
        self, vector: Vector, speaker: int, mode: Vector | None, seconds: float | None = None, is_copy: bool = False
    ) -> None: ...

    def cluster(self, vectors: Matrix, pins: Labels, context: Context | None = None) -> Offline:
        """Everything at once. Equal pins end up together and different ones apart; -1 is free."""

    def rescore(self, vectors: Matrix, speakers: Labels, context: Context | None = None) -> Offline:
        """Confidences and modes computed afresh, for labels that stay."""


def _scan(rows: Matrix, vector: Vector) -> Vector:
    """rows @ vector, on all threads: one alone cannot read a large state fast enough."""
    return np.concatenate(map_blocks(lambda block: rows[block] @ vector, len(rows), 1 << 14))


class PaperRule:
    """Algorithm 4: shift the vector over the stored originals, and join the nearest stored mode if it is near.

    The paper has no confidence. The one given here grows from 0.5 with the distance from the threshold.
    """

    def __init__(self, backend: Backend | None, options: MeanShiftOptions) -> None:
        self._backend, self._options = backend, options
        self._similarity = similarity_for(backend, options)

    def _place(self, modes: Matrix) -> Matrix:
        return merge_points(modes, self._similarity, self._options).astype(np.float32)

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None, context: Context | None = None) -> None:
        self._speakers: list[int] = speakers.tolist()
        self._vectors = GrowingRows(vectors.astype(np.float32))
        self._targets = GrowingRows(self._vectors.all if modes is None else self._similarity.targets(vectors))
        self._modes = GrowingRows(self._vectors.all if modes is None else self._place(modes))
        self._squares = GrowingRows((self._modes.all**2).sum(axis=1))

    def _surroundings(self, vector: Vector) -> Array | slice:
        """The stored rows to shift over. A shift goes only a short way, so one pass over a large state is enough."""
        options, count = self._options, len(self._speakers)
        size = _SURROUNDINGS_PER_NEIGHBOUR * options.k
        if options.bandwidth or count <= size or is_exact(count, options.exact):
            return slice(None)
        scores = _scan(self._targets.all, self._similarity.queries(vector[None])[0])
        return np.sort(np.argpartition(scores, -size)[-size:])

    def _shift(self, vector: Vector) -> Vector:
        options, seen, rows = self._options, set(), self._surroundings(vector)
        originals, targets = self._vectors.all[rows], self._targets.all[rows]
        least = self._similarity.least_score(options.bandwidth or None)
        for _ in range(options.max_iters):
            scores = _scan(targets, self._similarity.queries(vector[None])[0])
            members = np.flatnonzero(scores >= least)
            if not options.bandwidth and len(members) > options.k:
                members = np.sort(members[np.argpartition(scores[members], -options.k)[-options.k :]])
            if not len(members):
                break
            vector = originals[members].mean(axis=0)
            if members.tobytes() in seen:
                break
            seen.add(members.tobytes())
        return vector

    def decide(self, vector: Vector, seconds: float | None = None) -> Decision:
        if not self._speakers:
            return Decision(None, 1.0, vector)
        mode = self._shift(vector)
        place, threshold = self._place(mode[None])[0], self._options.threshold
        nearest = int((self._squares.all - 2 * _scan(self._modes.all, place)).argmin())
        distance = float(np.linalg.norm(self._modes.all[nearest] - place))
        confidence = max(distance, threshold) / (distance + threshold) if distance + threshold else 0.5
        return Decision(self._speakers[nearest] if distance < threshold else None, confidence, mode)

    def learn(
        self, vector: Vector, speaker: int, mode: Vector | None, seconds: float | None = None, is_copy: bool = False
    ) -> None:
        place = self._place((vector if mode is None else mode)[None])[0]
        self._speakers.append(speaker)
        self._vectors.append(vector)
        self._targets.append(self._similarity.targets(vector[None])[0])
        self._modes.append(place)
        self._squares.append(place @ place)

    def cluster(self, vectors: Matrix, pins: Labels, context: Context | None = None) -> Offline:
        labels, modes = cluster_with_modes(vectors, self._backend, self._options)
        # A cluster that holds pinned segments goes, with its free ones, to its most frequent pin.
        pairs, counts = np.unique(np.column_stack([labels, pins])[pins >= 0], axis=0, return_counts=True)
        owners = -1 - np.arange(labels.max() + 1)
        for label, pin in pairs[np.argsort(counts, kind="stable")]:
            owners[label] = pin
        return Offline(
            compact_labels(np.where(pins >= 0, pins, owners[labels])) if len(pairs) else labels,
            np.ones(len(labels)),
            modes,
        )

    def rescore(self, vectors: Matrix, speakers: Labels, context: Context | None = None) -> Offline:
        return Offline(speakers, np.ones(len(vectors)), shift_to_modes(vectors, self._backend, self._options))


def is_time_to_recluster(count: int, fresh: int) -> bool:
    """The default schedule, for `count` stored vectors of which `fresh` came since the last time."""
    return fresh >= max(_LEAST_RECLUSTERING_PERIOD, _GROWTH_BETWEEN_RECLUSTERINGS * (count - fresh))


def keep_numbers(old: Labels, new: Labels, pins: Labels, relabelled: Array | None = None) -> Labels:
    """For each new cluster, the old speaker whose number it takes, or 0 if it needs a new one.

    Pinned speakers come first; the rest go by the largest overlap. In that, the segments that are marked as
    `relabelled` count little: users know a number by the segments that it was given to on arrival.
    """
    numbers = np.zeros(new.max() + 1, int)
    numbers[new[pins >= 0]] = pins[pins >= 0]
    taken = set(numbers.tolist())
    pairs, members = np.unique(old * len(numbers) + new, return_inverse=True)
    overlaps = np.bincount(members, None if relabelled is None else np.where(relabelled, _RELABELLED_WEIGHT, 1))
    for speaker, cluster in zip(*np.divmod(pairs[np.argsort(-overlaps, kind="stable")], len(numbers)), strict=True):
        if not numbers[cluster] and speaker not in taken:
            numbers[cluster] = speaker
            taken.add(speaker)
    return numbers
