"""Ways to label a vector on arrival. They hold arrays, and know nothing of storage."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, compact_labels
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster import _tuned as tuned
from spkclust.cluster._growing import GrowingRows, KnownVoices
from spkclust.cluster.confidence import chance_from
from spkclust.cluster.given import assess_labels
from spkclust.cluster.meanshift import cluster_with_modes, merge_points, shift_to_modes, similarity_for
from spkclust.cluster.neighbours import is_exact
from spkclust.cluster.options import MeanShiftOptions
from spkclust.cluster.refine import cluster_speakers
from spkclust.cluster.repeats import Places
from spkclust.cluster.space import VoiceSpace, directions_of, starting_space
from spkclust.cluster.voices import Evidence, joining_threshold, pair_bias, queries_of, reliability_of
from spkclust.parallel import map_blocks

RULES = ("posterior", "paper")
_SURROUNDINGS_PER_NEIGHBOUR = 100  # gave the labels of the exact search on every set tried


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
    space: VoiceSpace | None = None


@dataclass(frozen=True)
class Context:
    """What is known of a set of segments besides their vectors. The paper's rule uses none of it."""

    seconds: Vector | None = None
    places: Places | None = None
    confirmed: Array | None = None
    is_copy: Array | None = None
    space: VoiceSpace | None = None
    is_growing: bool = False
    """The clusters are there to label later arrivals by."""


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


class PosteriorRule:
    """The default: score the vector against each voice as the default clustering does, or open a new one.

    A voice with confirmed segments also has to match those alone. Else a newcomer, once let in, would draw the
    voice towards itself until its own segments fitted perfectly.
    """

    def __init__(self, backend: Backend | None, calibration: Calibration | None = None, search: str = "auto") -> None:
        self._backend, self._search = backend, search
        self._calibration = calibration or (backend.calibration if backend else Calibration())

    def _evidence(self, vectors: Matrix, seconds: Vector | None) -> Evidence:
        reliability = reliability_of(
            np.full(len(vectors), np.nan) if seconds is None else seconds, self._calibration.half_seconds
        )
        points = directions_of(vectors, self._backend, self._space.origin) if len(vectors) else vectors
        return Evidence(points, reliability, np.ones(len(vectors), np.float32))

    def _placed(self, vector: Vector, seconds: float | None) -> Evidence:
        return self._space.place(self._evidence(vector[None], None if seconds is None else np.array([seconds])))

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None, context: Context | None = None) -> None:
        context = context or Context()
        self._space = context.space or starting_space(self._backend, self._calibration)
        evidence = self._evidence(vectors, context.seconds)
        evidence = self._space.place(evidence) if len(vectors) else evidence
        counted = np.ones(len(vectors), bool) if context.is_copy is None else ~context.is_copy
        if context.confirmed is not None:  # a copy that was moved away is all that its voice has
            counted |= context.confirmed & ~np.isin(speakers, speakers[counted])
        confirmed = np.zeros(len(vectors), bool) if context.confirmed is None else context.confirmed & counted
        self._voices = KnownVoices(evidence[counted], speakers[counted], self._space.likeness)
        self._anchors = KnownVoices(evidence[confirmed], speakers[confirmed], self._space.likeness)
        self._points, self._speakers = GrowingRows(evidence.points), GrowingRows(speakers.astype(int))

    def _copy_among(self, point: Vector, speaker: int) -> int | None:
        rows = np.flatnonzero(self._speakers.all == speaker)
        cosines = self._points.all[rows] @ point
        return int(rows[cosines.argmax()]) if len(point) >= 16 and cosines.max() > tuned.COPY_COSINE else None

    def _least_margin(self) -> float:
        """The mixture joins more than linkage does, so among several voices linkage's threshold is strict enough."""
        is_crowd = len(self._voices.numbers) >= tuned.CROWD_FLOOR
        return 0 if self._backend and self._calibration.mixture and is_crowd else tuned.ONLINE_MARGIN

    def _chances(self, scores: Vector, margins: Vector, reliability: float) -> Vector:
        """That an arrival is each of its best few voices."""
        rivals = np.array([np.delete(scores, place).max(initial=tuned.UNHEARD_RIVAL) for place in range(len(scores))])
        signs = {
            "constant": np.ones(len(scores)),
            "margin": np.minimum(margins, 0.5) * reliability,
            "lead": np.minimum(scores - rivals, 0.4) * reliability,
            "likeness": np.full(len(scores), min(self._space.likeness, 0.8)),
        }
        return chance_from(signs, tuned.ARRIVAL_WEIGHTS)

    def decide(self, vector: Vector, seconds: float | None = None) -> Decision:
        if not self._voices.numbers:
            return Decision(None, tuned.ALONE_CONFIDENCE)
        evidence = self._placed(vector, seconds)
        query, reliability = queries_of(evidence, self._space.likeness)[0], float(evidence.reliability[0])
        threshold = joining_threshold(tuned.THRESHOLD, self._calibration.scale, len(self._voices.numbers))
        rows, scores = self._voices.best(query)
        numbers = [self._voices.numbers[row] for row in rows]
        if (copy := self._copy_among(evidence.points[0], numbers[0])) is None:
            scores = np.minimum(scores, [self._anchors.score(query, number) for number in numbers])
        margins = scores + pair_bias(self._voices.mass(rows), np.array(reliability**2)) - threshold
        chances = self._chances(scores, margins, reliability)
        ranked = {numbers[place]: float(chances[place]) for place in np.argsort(-scores, kind="stable")}
        margins += (
            tuned.TALKATIVE_BONUS * np.log(np.clip(self._voices.mass(rows), 1, tuned.MOST_TALKATIVE)) / reliability
        )
        best = int(margins.argmax())
        if copy is not None:
            return Decision(numbers[0], float(chances[0]), None, ranked, copy)
        if margins[best] > self._least_margin():
            return Decision(numbers[best], float(chances[best]), None, ranked)
        return Decision(None, tuned.ALONE_CONFIDENCE * (1 - float(chances[best])), None, ranked)

    def learn(
        self, vector: Vector, speaker: int, mode: Vector | None, seconds: float | None = None, is_copy: bool = False
    ) -> None:
        evidence = self._placed(vector, seconds)
        self._points.append(evidence.points[0])
        self._speakers.append(speaker)
        if not is_copy:
            self._voices.add(evidence, speaker)

    def cosines(self, vector: Vector, seconds: float | None = None) -> Vector:
        """How alike each remembered vector is to this one."""
        return self._points.all @ self._placed(vector, seconds).points[0]

    def _options(self, context: Context | None) -> dict[str, Any]:
        context = context or Context()
        calibration = self._calibration
        if context.is_growing and context.seconds is not None:
            noise = 1 - float(np.mean(reliability_of(context.seconds, calibration.half_seconds) ** 2))
            youth = tuned.YOUNG_STATE / (tuned.YOUNG_STATE + len(context.seconds))
            calibration = replace(calibration, scale=calibration.scale * (1 + youth * noise**2))
        return {"calibration": calibration, "seconds": context.seconds, "places": context.places}

    def cluster(self, vectors: Matrix, pins: Labels, context: Context | None = None) -> Offline:
        found = cluster_speakers(vectors, self._backend, pins=pins, search=self._search, **self._options(context))
        return Offline(found.labels, found.confidences, None, found.space)

    def rescore(self, vectors: Matrix, speakers: Labels, context: Context | None = None) -> Offline:
        found = assess_labels(vectors, compact_labels(speakers), self._backend, **self._options(context))
        return Offline(speakers, found.confidences, None, found.space)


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
    return fresh >= max(tuned.LEAST_RECLUSTERING_PERIOD, tuned.GROWTH_BETWEEN_RECLUSTERINGS * (count - fresh))


def keep_numbers(old: Labels, new: Labels, pins: Labels, relabelled: Array | None = None) -> Labels:
    """For each new cluster, the old speaker whose number it takes, or 0 if it needs a new one.

    Pinned speakers come first; the rest go by the largest overlap. In that, the segments that are marked as
    `relabelled` count little: users know a number by the segments that it was given to on arrival.
    """
    numbers = np.zeros(new.max() + 1, int)
    numbers[new[pins >= 0]] = pins[pins >= 0]
    taken = set(numbers.tolist())
    pairs, members = np.unique(old * len(numbers) + new, return_inverse=True)
    overlaps = np.bincount(members, None if relabelled is None else np.where(relabelled, tuned.RELABELLED_WEIGHT, 1))
    for speaker, cluster in zip(*np.divmod(pairs[np.argsort(-overlaps, kind="stable")], len(numbers)), strict=True):
        if not numbers[cluster] and speaker not in taken:
            numbers[cluster] = speaker
            taken.add(speaker)
    return numbers
