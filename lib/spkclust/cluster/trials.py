"""Trials for fitting the same-speaker model: the pairs that it is asked about, on segments with known speakers."""

from dataclasses import dataclass, field, replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, sum_by_label
from spkclust.cluster.ahc import Ahc, Judge
from spkclust.cluster.constraints import Constraints
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.classifier import Trials
from spkclust.scoring.pair_features import AVERAGE, pair_features
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

_MOST_SEGMENTS = 500
_MOST_TRIALS = 60
_MOST_ARRIVALS = 15


def draw_subset(speakers: Labels, rng: np.random.Generator, most_clips: int = 70) -> Labels:
    """The rows of one to hundreds of speakers, with one to `most_clips` segments each, even or lopsided."""
    people = rng.permutation(np.unique(speakers))
    count = rng.integers(1, 6) if rng.random() < 0.35 else int(np.exp(rng.uniform(0.5, np.log(2 * len(people) + 1))))
    most = max(1, np.exp(rng.uniform(-0.2, np.log(most_clips))))
    sizes = [np.full(count, most), most ** rng.random(count), np.minimum(rng.zipf(2.0, count), most)][rng.integers(3)]
    rows: list[int] = []
    for person, size in zip(people, sizes, strict=False):
        if len(rows) < _MOST_SEGMENTS:
            rows += rng.permutation(np.flatnonzero(speakers == person))[: round(size)].tolist()
    return np.array(rows)


def _speaker_shares(labels: Labels, speakers: Labels) -> Matrix:
    """(clusters, speakers)"""
    counts = sum_by_label(np.eye(speakers.max() + 1, dtype=np.float32)[speakers], labels, labels.max() + 1)
    return counts / counts.sum(axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class _RecordingAhc(Ahc):
    speakers: Labels
    is_guided: bool
    """Whether pairs of one speaker merge too where the judge would not have them."""
    met: list[Trials] = field(default_factory=list)

    def margins(self, background: Background, members: Groups, labels: Labels, pairs: Labels) -> Vector:
        features = pair_features(background, members[pairs[:, 0]], members[pairs[:, 1]])
        targets = np.vecdot(*_speaker_shares(labels, self.speakers)[pairs.T])
        # A wrong decision costs K about as much as the smaller cluster has segments.
        self.met.append(Trials(features, targets, 1 / (1 / background.clusters.sizes[pairs]).sum(axis=1)))
        margins = self.judge(features)
        return np.where(self.is_guided & (targets > 0.5), np.logaddexp(0, margins), margins)


def thinned(trials: Trials, rng: np.random.Generator, column: int = AVERAGE) -> Trials:
    """Each pair once, though it is asked about round after round. A large set counts for little more than a small."""
    order = rng.permutation(len(trials.targets))
    trials = trials[order[np.unique(trials.features[order, column].round(6), return_index=True)[1]]]
    posteriors = np.minimum(1, _MOST_TRIALS * trials.weights / trials.weights.sum())
    kept = rng.random(len(posteriors)) < posteriors
    weights = (trials.weights / posteriors)[kept]
    return Trials(trials.features[kept], trials.targets[kept], weights / weights.sum() * len(weights) ** 0.5)


def _trials_against(
    ahc: _RecordingAhc, known: Labels, homes: Labels, coming: Labels, groups: Labels, *, is_query: bool
) -> Trials:
    """Each group of the rows `coming` with its nearest clusters of the rows `known`."""
    homes, groups = compact_labels(homes), compact_labels(groups)
    background = Ahc(ahc.embeddings[known], ahc.judge, Constraints.none(len(known))).background(homes)
    arrivals = background.place(ClusterStatistics.of(ahc.embeddings[coming], groups))
    rows, clusters = arrivals.nearest_pairs(2)
    features = pair_features(background, arrivals[rows], background.members()[clusters], is_query=is_query)
    shares = _speaker_shares(np.append(homes, len(background) + groups), ahc.speakers[np.append(known, coming)])
    return Trials(features, np.vecdot(shares[clusters], shares[len(background) + rows]), np.ones(len(rows)))


def _arrival_trials(ahc: _RecordingAhc, labels: Labels, rng: np.random.Generator) -> Trials:
    """Some segments are known, under these labels, and the others come one by one."""
    order = rng.permutation(len(labels))
    count = int(np.clip(len(order) ** rng.uniform(0.2, 1.1), 1, max(1, 0.9 * len(order))))
    known = order[:count]
    coming = order[count:][:_MOST_ARRIVALS]
    return _trials_against(ahc, known, labels[known], coming, coming, is_query=False)


def _query_trials(ahc: _RecordingAhc, rng: np.random.Generator) -> list[Trials]:
    """Some speakers are enrolled. They and impostors are asked about equally often, by one segment or by several."""
    speakers = ahc.speakers
    people = rng.permutation(ahc.speakers.max() + 1)
    is_enrolled = np.isin(speakers, people[: 1 if rng.random() < 0.5 else int(len(people) ** rng.random())])
    is_known = is_enrolled & (rng.random(len(speakers)) < rng.uniform(0, 0.8))
    is_known[np.unique(speakers, return_index=True)[1]] = True
    known = np.flatnonzero(is_known & is_enrolled)
    asked = [rng.permutation(np.flatnonzero(x))[:_MOST_ARRIVALS] for x in (is_enrolled & ~is_known, ~is_enrolled)]
    if not all(map(len, asked)):
        return []
    groups = speakers if rng.random() < 0.3 else np.arange(len(speakers))
    parts = [_trials_against(ahc, known, speakers[known], rows, groups[rows], is_query=True) for rows in asked]
    return [replace(x, weights=x.weights / len(x.weights)) for x in parts]


def collect_trials(
    embeddings: WeightedEmbeddings, speakers: Labels, judge: Judge, rng: np.random.Generator, *, is_guided: bool = False
) -> Trials:
    """The pairs that are met in clustering two or more segments, in labelling them on arrival, and in queries."""
    free = Constraints.none(len(speakers))
    ahc = _RecordingAhc(embeddings, judge, free, speakers=compact_labels(speakers), is_guided=is_guided)
    labels = ahc.merge(np.arange(len(speakers)))
    uses = [ahc.met, [_arrival_trials(ahc, x, rng) for x in (labels, speakers)], _query_trials(ahc, rng)]
    return Trials.joined([thinned(Trials.joined(parts), rng) for parts in uses if parts])
