"""Whether a clip holds a second voice, and where the voice changes.

A small classifier screens every moment by its sound alone. Only at its best moments does the embedder hear both sides.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from itertools import pairwise

import numpy as np
import scipy

from spkclust.arrays import Matrix, Vector
from spkclust.audio.samples import on_pcm_scale
from spkclust.embed.embedding import Embedder
from spkclust.features.changes import LEAST_PART_SECONDS, change_inputs
from spkclust.features.vad import NoSpeechError
from spkclust.formats.archives import archive_bytes, read_archive
from spkclust.resources import CHANGE_MODEL
from spkclust.scoring.classifier import Classifier
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import WeightedEmbeddings

TWO_VOICES = 0.5
"""From this chance on, a clip is taken to hold two people."""
SIDE_SECONDS = 3.0
"""The most that is heard on each side of a moment."""
_MIXED_WEIGHT = 0.05


@dataclass(frozen=True)
class ChangeModel:
    screen: Classifier
    clip_gate: float
    stream_gate: float
    """The screen's log-odds from which the embedder is asked: sparingly for a clip, and freely to cut a stream."""
    weights: Vector
    """Of `Listener.evidence`, for the log-odds of a change."""
    cut_threshold: float
    """The log-odds from which a stream is cut. It has more moments to go wrong at than a clip's best one."""

    def to_bytes(self) -> bytes:
        return archive_bytes({**vars(self), "screen": None, **vars(self.screen)})


@cache
def packaged_change_model() -> ChangeModel:
    arrays = read_archive(CHANGE_MODEL.read_bytes(), "the model of speaker changes")
    screen = Classifier(*(arrays[x.name] for x in fields(Classifier)))
    numbers = {name: float(arrays[name]) for name in ("clip_gate", "stream_gate", "cut_threshold")}
    return ChangeModel(screen, weights=arrays["weights"], **numbers)


def weights_for(second_voices: Vector) -> Vector:
    """What clips count for in their clusters. One of two people is like both, and would join them."""
    return np.where(second_voices >= TWO_VOICES, _MIXED_WEIGHT, 1.0)


def screened(screen: Classifier, samples: Vector, rate: float) -> dict[float, float]:
    """The screen's log-odds by time, the best first, at moments that leave a part's length between them."""
    times, inputs = change_inputs(samples, rate)
    peaks: dict[float, float] = {}
    if inputs:
        log_odds = screen.log_odds(inputs)
        for row in np.argsort(-log_odds, kind="stable"):
            if np.isfinite(log_odds[row]):
                peaks[round(float(times[row]), 2)] = float(log_odds[row])
                log_odds[np.abs(times - times[row]) < LEAST_PART_SECONDS] = -np.inf
    return peaks


class Listener:
    """Compares the stretches of one clip, whose samples are on the 16-bit scale and at the embedder's rate."""

    def __init__(self, embedder: Embedder, scorer: Scorer, samples: Vector) -> None:
        self._embedder = embedder
        self._scorer = scorer
        self._samples = samples
        self._heard: Callable[[float, float], WeightedEmbeddings | None] = cache(self._hear)

    def _hear(self, start: float, end: float) -> WeightedEmbeddings | None:
        rate = self._embedder.rate
        try:
            found = self._embedder.embedding(self._samples[round(start * rate) : round(end * rate)], rate)
        except NoSpeechError:
            return None
        return self._scorer.embeddings(found.vector[None], np.array([found.seconds]))

    def evidence(self, peaks: dict[float, float]) -> Matrix:
        """For each moment in order of time: 1, the screen's log-odds, the score of its two sides, and that which one
        speaker's would have. Scores are in deviations of the non-target ones. NaN where a side has no speech."""
        levels = self._scorer.profile.levels
        edges = [0.0, *sorted(peaks), len(self._samples) / self._embedder.rate]
        rows = np.full((len(peaks), 4), np.nan)
        for row, ((start, time), (_, end)) in enumerate(pairwise(pairwise(edges))):
            before = self._heard(max(start, time - SIDE_SECONDS), time)
            if before and (after := self._heard(time, min(end, time + SIDE_SECONDS))):
                reliability = before.reliability * after.reliability
                scores = np.append(before.points[0] @ after.points[0], levels.target * reliability)
                rows[row] = 1, peaks[time], *(scores / levels.spread(reliability))
        return rows

    def log_odds(self, peaks: dict[float, float], model: ChangeModel) -> Vector:
        return np.nan_to_num(self.evidence(peaks) @ model.weights, nan=-np.inf)


def second_voice_chance(embedder: Embedder, scorer: Scorer, samples: Vector) -> float:
    """That samples at the embedder's rate hold two people."""
    model = packaged_change_model()
    samples = on_pcm_scale(samples)
    time, log_odds = next(iter(screened(model.screen, samples, embedder.rate).items()), (0.0, -np.inf))
    if log_odds < model.clip_gate:  # too unlikely to be worth hearing, so the figure only ranks such clips
        return float(scipy.special.expit(log_odds - model.clip_gate)) * TWO_VOICES / 10
    return float(scipy.special.expit(Listener(embedder, scorer, samples).log_odds({time: log_odds}, model)[0]))


def voice_changes(embedder: Embedder, scorer: Scorer, samples: Vector) -> list[float]:
    """The times at which another person starts. The least likely moment is dropped until all that stay are likely."""
    model = packaged_change_model()
    peaks = {time: x for time, x in screened(model.screen, samples, embedder.rate).items() if x >= model.stream_gate}
    listener = Listener(embedder, scorer, samples)
    while peaks and (log_odds := listener.log_odds(peaks, model)).min() < model.cut_threshold:
        del peaks[sorted(peaks)[log_odds.argmin()]]
    return sorted(peaks)
