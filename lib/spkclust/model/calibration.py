"""Choosing the default clustering's one setting on speakers that PLDA has not seen."""

from collections.abc import Callable

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, content_order
from spkclust.backend.model import Calibration
from spkclust.backend.training import train_backend
from spkclust.cluster.agreement import k_value
from spkclust.cluster.refine import cluster_speakers
from spkclust.errors import InputError

_SCALES = np.array([0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.85, 1.0])
_LEAST_PEOPLE = 20
_SPEAKERS_A_TRIAL = 30
_SEGMENTS_A_SPEAKER = 40
_MAX_TRAINING_VECTORS = 50_000
_TRIALS = 3
# The trials hold the largest speakers. Sets with smaller ones among them need more trust to keep those apart.
_FOR_SMALL_SPEAKERS = 1.2


def calibrate(
    vectors: Matrix,
    speakers: Labels,
    *,
    people: Labels | None = None,
    sources: Labels | None = None,
    seconds: Vector | None = None,
    dim: int | None = None,
    seed: int = 0,
    report: Callable[[float, float], None] = lambda scale, k_value: None,
) -> Calibration:
    """Train without some people, cluster them at each scale, and keep the best.

    With too few people to spare, the default stands.

    Args:
        vectors: (segments, dim) i-vectors, and `speakers` their labels.
        people: who is behind each row, where one person is several speakers (at other speeds).
        sources: the segment behind each row, where it has several augmented copies.
        seconds: of speech in each row.
        report: called with each scale and its mean K.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(content_order(vectors))
    speakers = compact_labels(speakers)
    people, sources = (
        speakers if people is None else compact_labels(people),
        order if sources is None else compact_labels(sources),
    )
    # Each person is tried at one speed, with one copy of each segment.
    trial_rows = []
    for first in np.sort(np.unique(people[order], return_index=True)[1])[:2000]:
        rows = order[speakers[order] == speakers[order[first]]]
        trial_rows.append(rows[np.sort(np.unique(sources[rows], return_index=True)[1])][:_SEGMENTS_A_SPEAKER])
    if len(trial_rows) < _LEAST_PEOPLE:
        return Calibration()
    trial_rows.sort(key=len, reverse=True)  # speakers with many segments are like those that users cluster
    size = min(_SPEAKERS_A_TRIAL, len(trial_rows) // 4)
    results = np.zeros((_TRIALS, len(_SCALES)))
    for trial in range(_TRIALS):
        held = np.concatenate(trial_rows[trial : size * _TRIALS : _TRIALS])
        rest = order[~np.isin(people[order], people[held])]
        if len(rest) > _MAX_TRAINING_VECTORS:  # whole speakers, in the random order of their first rows
            ranked = speakers[rest][np.sort(np.unique(speakers[rest], return_index=True)[1])]
            rest = rest[np.isin(speakers[rest], ranked[: max(2, len(ranked) * _MAX_TRAINING_VECTORS // len(rest))])]
        try:
            backend = train_backend(vectors[rest], speakers[rest], dim=dim)
        except InputError:  # all the speakers with several segments were held out
            return Calibration()
        for column, scale in enumerate(_SCALES):
            lengths = None if seconds is None else seconds[held]
            found = cluster_speakers(
                vectors[held], backend, calibration=Calibration(scale=float(scale)), seconds=lengths
            )
            results[trial, column] = k_value(speakers[held], found.labels)
    means = results.mean(axis=0)
    for scale, mean in zip(_SCALES, means, strict=True):
        report(float(scale), float(mean))
    # The top is flat and noisy; its centre carries to other data better than its highest point.
    weights = np.exp((means - means.max()) / 0.01)
    centre = float(np.exp(weights @ np.log(_SCALES) / weights.sum()))
    return Calibration(scale=round(_FOR_SMALL_SPEAKERS * centre, 3))
