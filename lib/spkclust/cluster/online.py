"""The default way to label a vector on arrival: by the probability that it is each known speaker."""

from collections.abc import Hashable
from dataclasses import replace
from heapq import nlargest

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster._growing import GrowingClusters, GrowingRows
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.given import assess_labels, exclusive_posteriors
from spkclust.cluster.repeats import COPY_COSINE, LEAST_DIM_FOR_NEAR_COPIES, less_overlaps
from spkclust.cluster.rules import NO_CLUES, Clues, Context, Decision, Offline
from spkclust.cluster.speakers import cluster_speakers
from spkclust.cluster.units import likelihood_ratio, number_radios, reliability_of
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.space import Adaptation
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

_CANDIDATES = 3
_RELIABILITY_PERIOD = 8  # segments
_BITS_BETWEEN_BACKGROUNDS = 10


def _since_background(count: int) -> int:
    """How many of these segments came after the background was last taken: at most one in 500.

    It goes by their count alone, so that a resumed run decides as an unbroken one does.
    """
    return count % (1 << max(0, count.bit_length() - _BITS_BETWEEN_BACKGROUNDS))


class PosteriorRule:
    """Join the likeliest speaker if the same-speaker model says so, or else open a new one.

    A named speaker's anchors also have to match by themselves, as in a query. Else a newcomer, once let in, would draw
    the speaker towards itself until its own segments fitted perfectly.
    """

    def __init__(self, backend: Backend | None, calibration: Calibration | None = None, search: str = "auto") -> None:
        self._backend = backend
        self._calibration = calibration
        self._search = search
        self._scorer = Scorer.of(backend, calibration)

    def _embedded(self, vector: Vector, seconds: float | None, weight: float = 1.0) -> WeightedEmbeddings:
        lengths, weights = np.array([[seconds], [weight]], float)
        return self._scorer.embeddings(vector[None], lengths, weights, self._adaptation.origin)

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None, context: Context | None = None) -> None:
        context = context or Context()
        self._adaptation = context.adaptation or Adaptation()
        if len(vectors):
            embeddings = self._scorer.embeddings(vectors, context.seconds, context.weights, self._adaptation.origin)
        else:
            embeddings = WeightedEmbeddings(vectors.astype(np.float32), *np.zeros((3, 0)))
        counted = np.ones(len(vectors), bool) if context.is_copy is None else ~context.is_copy
        counted |= ~np.isin(speakers, speakers[counted])  # a copy that was moved away is all that its speaker has
        anchors = np.zeros(len(vectors), bool) if context.anchors is None else context.anchors & counted
        is_late = np.arange(len(vectors)) >= len(vectors) - _since_background(len(vectors))
        self._known = GrowingClusters(embeddings[counted & ~is_late], speakers[counted & ~is_late])
        self._taken: Background | None = None
        for row in np.flatnonzero(counted & is_late).tolist():
            self._follow(embeddings[row : row + 1], int(speakers[row]))
        self._anchors = GrowingClusters(embeddings[anchors], speakers[anchors])
        self._points = GrowingRows(embeddings.points)
        self._speakers = GrowingRows(speakers.astype(int))
        self._unit_numbers: dict[Hashable, int] = {}
        self._units = GrowingRows(number_radios(context.radios or [None] * len(vectors), self._unit_numbers))
        self._reliability = -1, 0.0

    def _unit_evidence(self, radio: Hashable | None) -> dict[int, float] | None:
        """Log-likelihood ratios for the speakers who have ids, or None if this one says nothing."""
        if radio is None:
            return None
        units = self._units.all
        # Learnt at fixed counts, so that a resumed run decides as an unbroken one does.
        if (count := len(units) - len(units) % _RELIABILITY_PERIOD) != self._reliability[0]:
            self._reliability = count, reliability_of(self._points.all[:count], units[:count])
        if not (reliability := self._reliability[1]):
            return None
        speakers, labels = np.unique(self._speakers.all[units >= 0], return_inverse=True)
        matches = units[units >= 0] == self._unit_numbers.get(radio, -1)
        ratios = likelihood_ratio(reliability, np.bincount(labels, matches) / np.bincount(labels), matches.mean())
        return dict(zip(speakers.tolist(), np.log(ratios).tolist(), strict=True))

    def _copy_among(self, point: Vector, speaker: int) -> int | None:
        rows = np.flatnonzero(self._speakers.all == speaker)
        cosines = self._points.all[rows] @ point
        is_copy = len(point) >= LEAST_DIM_FOR_NEAR_COPIES and cosines.max() > COPY_COSINE
        return int(rows[cosines.argmax()]) if is_copy else None

    @property
    def _background(self) -> Background:
        if self._taken is None:
            self._taken = Background(self._known.statistics, self._adaptation.wccn, exact=True).settled()
        return self._taken

    def _follow(self, segment: WeightedEmbeddings, speaker: int) -> None:
        background = self._background
        self._known.add(segment, speaker)
        background.follow(self._known.statistics, self._known.rows[speaker])

    def _placed(self, segment: WeightedEmbeddings) -> tuple[Background, Groups]:
        return self._background, self._background.place(ClusterStatistics.of_each(segment))

    def _candidates(
        self, segment: WeightedEmbeddings, radio: Hashable | None, is_query: bool
    ) -> tuple[list[int], Vector]:
        """(the nearest speakers, the log-odds that the segment is each)"""
        background, arrival = self._placed(segment)
        rows = arrival.neighbours[0, : min(_CANDIDATES, len(background))]
        numbers = [self._known.numbers[row] for row in rows]
        evidence = self._unit_evidence(radio) or {}
        numbers += [x for x in nlargest(2, evidence, evidence.__getitem__) if evidence[x] > 0 and x not in numbers]
        rows = np.array([self._known.rows[number] for number in numbers])
        arrivals = arrival[np.zeros(len(rows), int)]
        speakers = background.members(rows)
        log_odds = self._scorer.log_odds(background, arrivals, speakers, is_query=is_query)
        if places := [place for place, number in enumerate(numbers) if number in self._anchors.rows]:
            own = self._anchors.statistics[np.array([self._anchors.rows[numbers[x]] for x in places])]
            anchors = replace(speakers[np.array(places)], statistics=own, adapted=background.adapt(own))
            matches = self._scorer.log_odds(background, arrivals[: len(places)], anchors, is_query=True)
            log_odds[places] = np.minimum(log_odds[places], matches)
        return numbers, log_odds + [evidence.get(number, 0) for number in numbers]

    def decide(self, vector: Vector, clues: Clues = NO_CLUES, *, is_query: bool = False) -> Decision:
        """With `is_query`, the vector is one that someone asks about, and not the next of the stream."""
        if not self._known.numbers:
            return Decision(None, 1.0)
        segment = self._embedded(vector, clues.seconds)
        numbers, log_odds = self._candidates(segment, clues.radio, is_query)
        order = np.argsort(-log_odds, kind="stable")
        posteriors = exclusive_posteriors(log_odds)
        ranked = {numbers[place]: float(posteriors[place]) for place in order}
        if (copy := self._copy_among(segment.points[0], numbers[0])) is not None:
            return Decision(numbers[0], ranked[numbers[0]], None, ranked, copy)
        best = numbers[order[0]]
        if log_odds[order[0]] > 0:
            return Decision(best, ranked[best], None, ranked)
        return Decision(None, 1 - ranked[best], None, ranked)

    def learn(
        self, vector: Vector, speaker: int, mode: Vector | None, clues: Clues = NO_CLUES, is_copy: bool = False
    ) -> None:
        segment = self._embedded(vector, clues.seconds, clues.weight)
        self._units.append(number_radios([clues.radio], self._unit_numbers)[0])
        self._points.append(segment.points[0])
        self._speakers.append(speaker)
        is_due = not _since_background(len(self._speakers.all))
        if not is_copy:
            (self._known.add if is_due else self._follow)(segment, speaker)
        if is_due:
            self._taken = None

    def cosines(self, vector: Vector, seconds: float | None = None) -> Vector:
        """How alike each remembered vector is to this one."""
        return self._points.all @ self._embedded(vector, seconds).points[0]

    def posteriors_of(
        self, vector: Vector, seconds: float | None, rows: Labels, vectors: Matrix, lengths: Vector
    ) -> Vector:
        """That this is the speaker of each of these remembered rows, whose vectors and seconds are given."""
        background, query = self._placed(self._embedded(vector, seconds))
        stored = ClusterStatistics.of_each(self._scorer.embeddings(vectors, lengths, origin=self._adaptation.origin))
        homes = np.array([self._known.rows[speaker] for speaker in self._speakers.all[rows].tolist()])
        queries = query[np.zeros(len(rows), int)]
        return scipy.special.expit(
            self._scorer.log_odds(background, queries, background.place(stored, homes), is_query=True)
        )

    def cluster(self, vectors: Matrix, constraints: Constraints, context: Context | None = None) -> Offline:
        context = context or Context()
        found = cluster_speakers(
            vectors,
            self._backend,
            constraints=constraints,
            search=self._search,
            calibration=self._calibration,
            seconds=context.seconds,
            times=context.times,
            weights=None if context.weights is None else less_overlaps(context.weights, context.times),
            radios=context.radios,
        )
        return Offline(found.labels, found.confidences, None, found.adaptation)

    def rescore(self, vectors: Matrix, speakers: Labels, context: Context | None = None) -> Offline:
        context = context or Context()
        found = assess_labels(
            vectors,
            compact_labels(speakers),
            self._backend,
            calibration=self._calibration,
            seconds=context.seconds,
            times=context.times,
        )
        return Offline(speakers, found.confidences, None, found.adaptation)
