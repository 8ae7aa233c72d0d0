"""Two ways to label a vector on arrival. They hold arrays, and know nothing of storage."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, compact_labels, sum_by_label
from spkclust.backend.model import Backend
from spkclust.cluster.meanshift import cluster_with_modes, merge_points, shift_to_modes, similarity_for
from spkclust.cluster.mixture import VoiceModel, posteriors
from spkclust.cluster.neighbours import is_exact
from spkclust.cluster.options import MeanShiftOptions
from spkclust.cluster.refine import Refiner, cluster_speakers, plda_points
from spkclust.parallel import map_blocks

_SHORTLIST = 32
_SURROUNDINGS_PER_NEIGHBOUR = 100
# A label cannot be taken back, and a speaker wrongly split costs less than two wrongly joined. So on
# arrival each segment is trusted more than off-line, and joining needs this much more evidence.
_ONLINE_TRUST, _MAX_ONLINE_SCALE = 2.1, 1.25
_JOINING_MARGIN = 7.0
_PRIOR_SPEAKERS_FOR_MEAN = 2


@dataclass(frozen=True)
class Decision:
    speaker: int | None
    """None for a new speaker."""
    confidence: float
    mode: Vector | None = None


@dataclass(frozen=True)
class Offline:
    labels: Labels
    confidences: Vector
    modes: Matrix | None = None


class Rule(Protocol):
    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None) -> None:
        """Replace what the rule remembers."""

    def decide(self, vector: Vector) -> Decision: ...

    def learn(self, vector: Vector, speaker: int, mode: Vector | None) -> None: ...

    def cluster(self, vectors: Matrix, pins: Labels) -> Offline:
        """Everything at once. Equal pins end up together and different ones apart; -1 is free."""

    def rescore(self, vectors: Matrix, speakers: Labels) -> Offline:
        """Confidences and modes computed afresh, for labels that stay."""


class _Rows:
    """An array that grows by doubling."""

    def __init__(self, rows: Array) -> None:
        self.all = self._data = np.array(rows)

    def append(self, row: Array | float) -> None:
        count = len(self.all)
        if count == len(self._data):
            grown = np.empty((2 * count + 16, *np.shape(row)), self._data.dtype)
            grown[:count] = self.all.reshape(grown[:count].shape)
            self._data = grown
        self._data[count] = row
        self.all = self._data[: count + 1]


class PosteriorRule:
    """Score the vector against what PLDA believes of each speaker, and against a voice not yet heard."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._model = VoiceModel(backend.plda.psi, min(_MAX_ONLINE_SCALE, _ONLINE_TRUST * backend.calibration.scale))

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None) -> None:
        numbers, rows, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        points = (
            plda_points(vectors, self._backend) if len(vectors) else np.zeros((0, len(self._model.psi)), np.float32)
        )
        self._speakers: list[int] = numbers.tolist()
        self._rows = {speaker: row for row, speaker in enumerate(self._speakers)}
        self._counts = _Rows(counts.astype(np.float64))
        self._means = _Rows(sum_by_label(points.astype(np.float64), rows, len(counts)) / counts[:, None])

    def decide(self, vector: Vector) -> Decision:
        point, means, counts = plda_points(vector[None], self._backend)[0], self._means.all, self._counts.all
        # The voices at one desk share a channel and a language; a new one is expected near their centre.
        weights = counts / (counts + 1)
        centre = weights @ means / (weights.sum() + _PRIOR_SPEAKERS_FOR_MEAN)
        rows = np.arange(len(counts))
        if len(rows) > _SHORTLIST:
            closeness = means @ ((point - centre) * self._model.psi / (1 + self._model.psi))
            rows = np.argpartition(closeness, -_SHORTLIST)[-_SHORTLIST:]
        ratios = self._model.same_voice(means[rows] - centre, counts[rows], point - centre, 1.0)
        chances = posteriors(ratios[None] - _JOINING_MARGIN, counts[None, rows])[0]
        best = int(chances.argmax())
        return Decision(self._speakers[rows[best]] if best < len(rows) else None, float(chances[best]))

    def learn(self, vector: Vector, speaker: int, mode: Vector | None) -> None:
        point = plda_points(vector[None], self._backend)[0]
        row = self._rows.setdefault(speaker, len(self._speakers))
        if row == len(self._speakers):
            self._speakers.append(speaker)
            self._counts.append(0)
            self._means.append(point)
        counts, means = self._counts.all[row : row + 1], self._means.all[row : row + 1]
        counts += 1
        means += (point - means) / counts

    def cluster(self, vectors: Matrix, pins: Labels) -> Offline:
        found = cluster_speakers(vectors, self._backend, pins=pins)
        return Offline(found.labels, found.confidences)

    def rescore(self, vectors: Matrix, speakers: Labels) -> Offline:
        model = VoiceModel(self._model.psi, self._backend.calibration.scale)
        refiner = Refiner(plda_points(vectors, self._backend), model, np.full(len(vectors), -1), None)
        return Offline(speakers, refiner.confidences(compact_labels(speakers)))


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

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None) -> None:
        self._speakers: list[int] = speakers.tolist()
        self._vectors = _Rows(vectors.astype(np.float32))
        self._targets = _Rows(self._vectors.all if modes is None else self._similarity.targets(vectors))
        self._modes = _Rows(self._vectors.all if modes is None else self._place(modes))
        self._squares = _Rows((self._modes.all**2).sum(axis=1))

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

    def decide(self, vector: Vector) -> Decision:
        if not self._speakers:
            return Decision(None, 1.0, vector)
        mode = self._shift(vector)
        place, threshold = self._place(mode[None])[0], self._options.threshold
        nearest = int((self._squares.all - 2 * _scan(self._modes.all, place)).argmin())
        distance = float(np.linalg.norm(self._modes.all[nearest] - place))
        confidence = max(distance, threshold) / (distance + threshold) if distance + threshold else 0.5
        return Decision(self._speakers[nearest] if distance < threshold else None, confidence, mode)

    def learn(self, vector: Vector, speaker: int, mode: Vector | None) -> None:
        place = self._place((vector if mode is None else mode)[None])[0]
        self._speakers.append(speaker)
        self._vectors.append(vector)
        self._targets.append(self._similarity.targets(vector[None])[0])
        self._modes.append(place)
        self._squares.append(place @ place)

    def cluster(self, vectors: Matrix, pins: Labels) -> Offline:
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

    def rescore(self, vectors: Matrix, speakers: Labels) -> Offline:
        return Offline(speakers, np.ones(len(vectors)), shift_to_modes(vectors, self._backend, self._options))


def keep_numbers(old: Labels, new: Labels, pins: Labels) -> Labels:
    """For each new cluster, the old speaker whose number it takes, or 0 if it needs a new one.

    Pinned speakers come first; the rest go by the largest overlap.
    """
    numbers = np.zeros(new.max() + 1, int)
    numbers[new[pins >= 0]] = pins[pins >= 0]
    taken = set(numbers.tolist())
    pairs, overlaps = np.unique(old * len(numbers) + new, return_counts=True)
    for speaker, cluster in zip(*np.divmod(pairs[np.argsort(-overlaps, kind="stable")], len(numbers)), strict=True):
        if not numbers[cluster] and speaker not in taken:
            numbers[cluster] = speaker
            taken.add(speaker)
    return numbers
