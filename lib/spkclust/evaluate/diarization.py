"""Diarization error rate and Jaccard error rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from spkclust.arrays import Matrix, Vector
from spkclust.errors import InputError
from spkclust.formats.rttm import Spans, Turn, channel_number, join_neighbours, spans_of


@dataclass(frozen=True)
class DiarizationErrors:
    """Fractions of the reference's speech, in which two speakers at once count twice."""

    der: float
    missed: float
    false_alarm: float
    confusion: float
    jer: float
    """The mean over the reference's speakers of the share of their time and their match's that the two do not share."""
    seconds: float
    """Of the reference's speech that is scored."""


def _covered(edges: Vector, spans: Iterable[tuple[float, float]]) -> Vector:
    """For each stretch between two edges, whether a span holds it."""
    starts, ends = np.searchsorted(edges, np.array(list(spans), float).reshape(-1, 2).T)
    return (np.bincount(starts, minlength=len(edges)) - np.bincount(ends, minlength=len(edges))).cumsum()[:-1] > 0


def _activity(edges: Vector, turns: Sequence[Turn], numbers: dict[str, int]) -> sparse.csr_array:
    """(speakers, stretches) of 0 and 1."""
    stretches = [np.arange(*np.searchsorted(edges, (turn.start, turn.end))) for turn in turns]
    rows = np.repeat(np.array([numbers[turn.speaker] for turn in turns], int), [len(x) for x in stretches])
    places = rows, np.concatenate([np.zeros(0, int), *stretches])
    return sparse.csr_array((np.ones(len(rows)), places), shape=(len(numbers), len(edges) - 1))


class _Tally:
    """Seconds over the recordings that share one matching of speakers."""

    def __init__(self, reference: Sequence[Turn], found: Sequence[Turn]) -> None:
        self._numbers = [
            {x: n for n, x in enumerate(sorted({turn.speaker for turn in turns}))} for turns in (reference, found)
        ]
        self._shared: Matrix = np.zeros([len(numbers) for numbers in self._numbers])
        self._talk = [np.zeros(len(numbers)) for numbers in self._numbers]
        self.missed = self.false_alarm = self._paired = 0.0

    def add(
        self,
        reference: list[Turn],
        found: list[Turn],
        scored: list[tuple[float, float]] | None,
        collar: float,
        overlap: bool,
    ) -> None:
        collars = [(time - collar, time + collar) for turn in reference for time in (turn.start, turn.end)]
        sides = [
            join_neighbours((Turn("", x.start, x.end, x.speaker) for x in turns), 0) for turns in (reference, found)
        ]
        times = [*collars, *(scored or []), *((turn.start, turn.end) for turns in sides for turn in turns)]
        edges = np.unique([(0, 1), *times])
        truth, guess = (_activity(edges, turns, numbers) for turns, numbers in zip(sides, self._numbers, strict=True))
        talking = truth.sum(axis=0)
        guessed = guess.sum(axis=0)
        seconds = np.diff(edges) * ~_covered(edges, collars) * (overlap | (talking < 2))
        seconds *= True if scored is None else _covered(edges, scored)
        self._shared += ((truth * seconds) @ guess.T).toarray()
        for talk, activity in zip(self._talk, (truth, guess), strict=True):
            talk += activity @ seconds
        self.missed += seconds @ np.maximum(talking - guessed, 0)
        self.false_alarm += seconds @ np.maximum(guessed - talking, 0)
        self._paired += seconds @ np.minimum(talking, guessed)

    def totals(self) -> Vector:
        """(speech, missed, false alarm, confusion) in seconds, the sum of the speakers' Jaccard errors, and their
        number.
        """
        rows, columns = linear_sum_assignment(self._shared, maximize=True)
        right = self._shared[rows, columns]
        speakers = np.count_nonzero(self._talk[0] > 1e-9)
        overlaps = right / np.maximum(self._talk[0][rows] + self._talk[1][columns] - right, 1e-9)
        confusion = max(0.0, self._paired - right.sum())
        return np.array(
            [self._talk[0].sum(), self.missed, self.false_alarm, confusion, speakers - overlaps.sum(), speakers]
        )


def _by_recording(turns: Iterable[Turn]) -> dict[str, list[Turn]]:
    grouped: dict[str, list[Turn]] = {}
    for turn in turns:
        grouped.setdefault(turn.recording, []).extend([turn] if turn.end > turn.start else [])
    return grouped


def score_diarization(
    reference: Iterable[Turn],
    found: Iterable[Turn],
    *,
    collar: float = 0.0,
    overlap: bool = True,
    linked: bool = False,
    uem: Spans | None = None,
) -> DiarizationErrors:
    """Score the reference's recordings, or those of the UEM.

    Args:
        collar: seconds left out on each side of every start and end in the reference, as in NIST's scorer.
        overlap: score where several speakers talk.
        linked: match speakers once for all recordings, and not within each.
    """
    truth, guess = _by_recording(reference), _by_recording(found)
    names = sorted(truth if uem is None else uem)
    totals = np.zeros(6)
    for group in [names] if linked else [[name] for name in names]:
        tally = _Tally(*([turn for name in group for turn in side.get(name, [])] for side in (truth, guess)))
        for name in group:
            tally.add(truth.get(name, []), guess.get(name, []), None if uem is None else uem[name], collar, overlap)
        totals += tally.totals()
    speech, missed, false_alarm, confusion, jaccard, speakers = totals.tolist()
    if not speech:
        raise InputError("the reference has no speech to score")
    errors = (x / speech for x in (missed + false_alarm + confusion, missed, false_alarm, confusion))
    return DiarizationErrors(*errors, jaccard / speakers, speech)  # type: ignore[call-arg]


def matched_by_channel(
    reference: list[Turn], found: list[Turn], uem: list[Turn] | None
) -> tuple[list[Turn], list[Turn], Spans | None]:
    """Where the reference or the UEM has several channels of one name, each becomes a recording.

    Else tools differ too much in that column.
    """
    several = set()
    for turns in (reference, uem or []):
        sides = Counter(recording for recording, _ in {(x.recording, channel_number(x.channel)) for x in turns})
        several |= {recording for recording, count in sides.items() if count > 1}

    def renamed(turns: list[Turn]) -> list[Turn]:
        return [
            replace(x, recording=f"{x.recording}:{channel_number(x.channel)}") if x.recording in several else x
            for x in turns
        ]

    return renamed(reference), renamed(found), None if uem is None else spans_of(renamed(uem))
