"""Measuring an embedder's space and levels on speech whose speakers and conditions are known."""

from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, compact_labels, sum_by_label
from spkclust.backend.model import Backend
from spkclust.scoring.profile import Levels, Space
from spkclust.scoring.space import directions_of

CLEAN = "clean"
_FOLDS = 3
_WCCN_WEIGHT = 0.4  # the EER of Resemblyzer and of the starter is flat from 0.3 to 0.6
_CHANNEL_PRESENCE = 0.5  # each channel is taken for a nuisance that half of all speech has
_CLIPS_FOR_A_VOTE = 8  # a speaker with more counts no more
_HALF_SECONDS = np.geomspace(0.2, 3, 15)
_MOST_SEGMENTS = 1500


@dataclass(frozen=True)
class KnownSpeech:
    """Embedded segments. Those with one number in `originals` are the same speech in several conditions."""

    vectors: Matrix
    seconds: Vector
    speakers: Labels
    corpora: Array
    conditions: Array
    originals: Labels

    def __getitem__(self, rows: Array) -> "KnownSpeech":
        return KnownSpeech(*(column[rows] for column in vars(self).values()))

    @property
    def votes(self) -> Vector:
        return 1 / np.maximum(np.bincount(self.speakers), _CLIPS_FOR_A_VOTE)[self.speakers]


def _means(rows: Matrix, labels: Array) -> Matrix:
    labels = compact_labels(labels)
    return sum_by_label(rows, labels, labels.max() + 1) / np.bincount(labels)[:, None]


def _channels(speech: KnownSpeech) -> Matrix:
    """What each condition adds to the same speech, and what each corpus adds. The vectors must be centred."""
    is_clean = speech.conditions == CLEAN
    clean_rows = np.full(speech.originals.max() + 1, -1)
    clean_rows[speech.originals[is_clean]] = np.flatnonzero(is_clean)
    rows = np.flatnonzero(~is_clean & (clean_rows[speech.originals] >= 0))
    changes = speech.vectors[rows] - speech.vectors[clean_rows[speech.originals[rows]]]
    of_corpora = _means(speech.vectors[is_clean], speech.corpora[is_clean])
    return np.concatenate([_means(changes, speech.conditions[rows]), of_corpora]) if len(rows) else of_corpora


def _space_of(speech: KnownSpeech) -> Space:
    """For speech whose vectors are directions."""
    centre = np.average(speech.vectors, axis=0, weights=speech.votes)
    centred = replace(speech, vectors=speech.vectors - centre)
    residuals = centred.vectors - _means(centred.vectors, speech.speakers)[compact_labels(speech.speakers)]
    within = (residuals.T * speech.votes) @ residuals
    dim = len(within)
    channels = _channels(centred)
    nuisance = (1 - _WCCN_WEIGHT) * np.eye(dim) + _WCCN_WEIGHT * dim * within / max(np.trace(within), 1e-12)
    variances, axes = np.linalg.eigh(nuisance + _CHANNEL_PRESENCE * dim * channels.T @ channels)
    return Space(None, centre.astype(np.float32), (axes / np.sqrt(variances) @ axes.T).astype(np.float32))


def measure_space(speech: KnownSpeech, backend: Backend | None) -> tuple[Space, KnownSpeech]:
    """(the space; the speech as points, each in a space that was measured without its speaker)"""
    origin = None if backend else np.average(speech.vectors, axis=0, weights=speech.votes).astype(np.float32)
    speech = replace(speech, vectors=directions_of(speech.vectors, backend, origin))
    points = np.empty_like(speech.vectors)
    folds = compact_labels(speech.speakers) % _FOLDS
    for fold in range(_FOLDS):
        points[folds == fold] = _space_of(speech[folds != fold]).projected(speech.vectors[folds == fold])
    return replace(_space_of(speech), origin=origin), replace(speech, vectors=points)


def scored_pairs(speech: KnownSpeech) -> tuple[Labels, Labels, Vector]:
    """(rows, rows, cosines) of the pairs of points that are of one corpus and are not the same speech."""
    corpora = compact_labels(speech.corpora)
    is_pair = (corpora[:, None] == corpora) & (speech.originals[:, None] < speech.originals)
    return *np.nonzero(is_pair), (speech.vectors @ speech.vectors.T)[is_pair]  # type: ignore[return-value]


def measure_levels(speech: KnownSpeech) -> Levels:
    """From clean points. Corpora differ in their levels and their durations, so each has a target of its own here."""
    speech = speech[np.flatnonzero(speech.conditions == CLEAN)[:_MOST_SEGMENTS]]
    first, second, cosines = scored_pairs(speech)
    is_target = speech.speakers[first] == speech.speakers[second]
    if is_target.all() or not is_target.any():
        return Levels()
    corpora = compact_labels(speech.corpora[first[is_target]])
    weights = 1 / np.bincount(speech.speakers[first[is_target]])[speech.speakers[first[is_target]]]

    def fitted(half_seconds: float) -> tuple[float, float, float]:
        """(the squared error, the mean of the corpora's targets, half_seconds)"""
        reliability = Levels(half_seconds=half_seconds).reliability(speech.seconds)
        products = reliability[first[is_target]] * reliability[second[is_target]]
        support = np.bincount(corpora, weights * products**2)
        targets = np.bincount(corpora, weights * products * cosines[is_target]) / support
        error = weights @ (cosines[is_target] - targets[corpora] * products) ** 2
        return float(error), float(np.average(targets, weights=support)), float(half_seconds)

    _, target, half_seconds = min(map(fitted, _HALF_SECONDS))
    reliability = Levels(half_seconds=half_seconds).reliability(speech.seconds)
    products = (reliability[first] * reliability[second])[~is_target]
    sizes = np.abs(cosines[~is_target] - cosines[~is_target].mean()) * np.sqrt(np.pi / 2)
    ends = np.linalg.lstsq(np.column_stack([products, 1 - products]), sizes)[0]
    long_spread, short_spread = np.clip(ends, sizes.mean() / 2 + 1e-3, 2 * sizes.mean() + 1e-3).tolist()
    return Levels(max(target, 0.05), half_seconds, long_spread, short_spread, True)
