"""The default clustering: linkage that knows how long each segment is, adapted to the set and, with PLDA, refined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, as_vectors, number_by_size
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster import _tuned as tuned
from spkclust.cluster._refinement import Mixture, adapt_plda, expected_length, masses_of, scale_for_sizes
from spkclust.cluster.confidence import ClusterScores, assess
from spkclust.cluster.linkage import Linkage
from spkclust.cluster.mixture import VoiceModel
from spkclust.cluster.options import CountOptions, MeanShiftOptions
from spkclust.cluster.prepared import PreparedSet
from spkclust.cluster.repeats import Places
from spkclust.cluster.space import VoiceSpace
from spkclust.cluster.splitting import fit_count, split_two_voices
from spkclust.cluster.voices import Voices, joining_threshold
from spkclust.cluster.windows import follow_time

_MOST_PASSES = 6


@dataclass(frozen=True)
class Clustering:
    """The result of the default clustering."""

    labels: Labels
    """From 0, the largest cluster first."""
    confidences: Vector
    """For each segment, the chance that more than half of its cluster is its speaker."""
    copies: Labels | None = None
    """For each segment, the first row that holds the same speech; its own row if it is no copy."""
    clusters: ClusterScores | None = None
    space: VoiceSpace | None = None


def _crowd(prepared: PreparedSet, labels: Labels) -> float:
    return float(np.minimum(np.bincount(labels, prepared.evidence.weights), 1).sum())


def _afresh(prepared: PreparedSet, labels: Labels) -> Labels:
    """Where to start in a better space. A large set goes on from where it is."""
    return prepared.apart() if len(labels) <= tuned.MOST_TO_START_AFRESH else labels


def _for_shared_channel(prepared: PreparedSet) -> float:
    """What the first threshold gains where all segments resemble each other, but less than those of one voice do."""
    shared = Voices.of(prepared.evidence, np.zeros(len(prepared.pins), int)).cohesion(prepared.start.likeness)[0]
    return tuned.CHANNEL_GAIN * float(np.interp(shared, tuned.CHANNEL_SCORES, [0, 1, 1, 0]))


def _by_linkage(prepared: PreparedSet, adapt: bool) -> tuple[Linkage, VoiceSpace, Labels]:
    scale = prepared.calibration.scale
    first = joining_threshold(tuned.FIRST_THRESHOLD, min(scale, tuned.MOST_FIRST_SCALE))
    linkage = prepared.linkage(first + _for_shared_channel(prepared))
    labels = linkage.move(linkage.merge(prepared.apart()))
    # Without the model's likeness or the lengths, the first pass may be far too strict. Each further one learns more.
    is_informed = prepared.calibration.likeness and not np.isnan(prepared.seconds).all()
    for _ in range(1 if is_informed else _MOST_PASSES):
        before, threshold = labels.max() + 1, joining_threshold(tuned.THRESHOLD, scale, _crowd(prepared, labels))
        linkage, space = prepared.fitted(labels, threshold, adapt=adapt)
        labels = linkage.run(_afresh(prepared, labels))
        if labels.max() + 1 > tuned.SETTLED * before:
            break
    split = split_two_voices(linkage, labels, tuned.SPLIT_SEPARATION)
    return linkage, space, labels if split.max() == labels.max() else linkage.move(split)


def _by_mixture(
    prepared: PreparedSet, vectors: Matrix, backend: Backend, adapt: bool
) -> tuple[Linkage, VoiceSpace, Labels]:
    scale, psi = prepared.calibration.scale, backend.plda.psi
    strictness = (scale / tuned.USUAL_SCALE) ** tuned.STRICTNESS_POWER

    def fitted(threshold: float) -> tuple[Linkage, VoiceSpace]:
        return prepared.fitted(labels, threshold, adapt=adapt, centring=tuned.MIXTURE_CENTRING)

    is_large = (
        len(prepared.pins) > tuned.MOST_TO_START_AFRESH
    )  # then the first pass is kept, and must do most of the joining
    first, second = (
        tuned.MIXTURE_THRESHOLDS if prepared.calibration.likeness or is_large else tuned.UNCALIBRATED_THRESHOLDS
    )
    linkage = prepared.linkage(first)
    labels = linkage.move(linkage.merge(prepared.apart()))
    # Adapting to what may be the sittings of one voice would take that voice away, and leave them strangers.
    loose = np.arange(len(labels))
    if not is_large and prepared.evidence.reliability.mean() > tuned.ONE_VOICE_RELIABILITY:
        loose = replace(linkage, threshold=strictness * tuned.ONE_VOICE_THRESHOLD).merge(labels)
    may_be_one = np.bincount(loose).max() > tuned.ONE_VOICE_SHARE * len(labels)
    adapt = adapt and not may_be_one
    linkage = fitted(second)[0]
    labels = linkage.move(linkage.merge(_afresh(prepared, labels)))
    del linkage
    masses = masses_of(prepared.seconds) * prepared.evidence.weights
    points = expected_length(
        backend.to_plda_space(vectors[prepared.rows].astype(np.float32, copy=False)), psi, masses_of(prepared.seconds)
    )
    for trust in (tuned.FIRST_MIXTURE_TRUST, 1)[is_large:]:
        proposer = fitted(joining_threshold(tuned.PROPOSAL_THRESHOLD, scale, _crowd(prepared, labels)))[0]
        plda = adapt_plda(points, masses, labels, psi) if adapt else None
        adapted = expected_length(plda.apply(points), plda.psi, masses_of(prepared.seconds)) if plda else points
        model = VoiceModel(plda.psi if plda else psi, scale_for_sizes(trust * scale, labels))
        labels = Mixture(adapted, masses, model, proposer).run(labels)
    del points, adapted, proposer
    # The mixture takes every sitting for a voice. Among few voices, two clusters that are alike are more likely one.
    # But where all are alike, this would join any two similar people.
    for _ in range(2):
        shares = np.bincount(labels) / len(labels)
        # Very short clips group by what is said too, so their clusters count for less.
        voices = np.exp(-shares @ np.log(shares)) * np.mean(prepared.evidence.reliability**2)
        linkage, space = fitted(strictness * (tuned.SITTINGS_THRESHOLD + tuned.SITTINGS_SLOPE * voices))
        if may_be_one or linkage.threshold > 1 or (merged := linkage.merge(labels)).max() == labels.max():
            break
        labels = merged
    labels = split_two_voices(linkage, labels, tuned.MIXTURE_SPLIT_SEPARATION)
    return (
        replace(linkage, threshold=joining_threshold(tuned.THRESHOLD, scale, _crowd(prepared, labels))),
        space,
        labels,
    )


def assessed(prepared: PreparedSet, linkage: Linkage, space: VoiceSpace, labels: Labels, numbers: Labels) -> Clustering:
    """The result for labels of the items, whose clusters get the given numbers."""
    confidences, clusters = assess(linkage, labels, prepared.calibration.caution)
    return Clustering(
        numbers[labels][prepared.items],
        confidences[prepared.items],
        prepared.copies,
        clusters.reordered(np.argsort(numbers)),
        space,
    )


def cluster_speakers(
    vectors: Matrix,
    backend: Backend | None = None,
    *,
    adapt: bool = True,
    pins: Labels | None = None,
    search: str = "auto",
    seconds: Vector | None = None,
    places: Places | None = None,
    weights: Vector | None = None,
    contours: Sequence[Matrix | None] | None = None,
    calibration: Calibration | None = None,
    num_clusters: int | None = None,
    min_clusters: int | None = None,
    max_clusters: int | None = None,
) -> Clustering:
    """Group segments by speaker, with no count or threshold needed.

    Args:
        vectors: (segments, dim) from any model, before projection. Their order does not matter.
        backend: the PLDA backend of their model, if it has one.
        adapt: fit the comparison to the set, from a stricter clustering of it.
        pins: (segments,) numbers, or -1 for a free segment. Segments with the same number end
            up together, and those with different numbers apart.
        search: auto, exact or approximate.
        seconds: (segments,) of speech, NaN where not known; by default the lengths of the `places`.
        places: each segment's recording and times.
        weights: (segments,) the share of each that no other segment holds; by default what the `places` show.
        contours: those of the embeddings, by which one call from two receivers is known as a copy.
        calibration: that of the model; by default the backend's, and without one it is learnt from the vectors.
        num_clusters: the number of speakers, if it is known; `min_clusters` and `max_clusters` bound it.
    """
    vectors, exact = as_vectors(vectors), MeanShiftOptions(search=search).exact
    count = CountOptions(num_clusters=num_clusters or 0, min_clusters=min_clusters or 0, max_clusters=max_clusters or 0)
    least, most = count.bounds(len(vectors))
    prepared = PreparedSet.of(
        vectors,
        backend,
        calibration,
        seconds=seconds,
        places=places,
        weights=weights,
        contours=contours,
        pins=pins,
        exact=exact,
    )
    if backend and prepared.calibration.mixture:
        linkage, space, labels = _by_mixture(prepared, vectors, backend, adapt)
    else:
        linkage, space, labels = _by_linkage(prepared, adapt)
    labels = fit_count(
        linkage, follow_time(linkage, labels, prepared.places) if prepared.places else labels, least, most
    )
    numbers = np.empty(labels.max() + 1, int)
    numbers[labels] = number_by_size(labels, np.bincount(prepared.items))
    return assessed(prepared, linkage, space, labels, numbers)
