"""Trials for fitting the same-speaker model: the pairs that it is asked about, on segments with known speakers."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from spkclust.arrays import Labels, Vector, compact_labels
from spkclust.cluster.ahc import Ahc
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.evidence import Evidence
from spkclust.scoring.classifier import Inputs, Trials
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

_MOST_SEGMENTS = 500
_MOST_TRIALS = 60
_TRIALS_A_PAIR = 3  # times the square root of their number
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


def _speaker_shares(labels: Labels, speakers: Labels) -> "scipy.sparse.csr_array":
    """(clusters, speakers)"""
    return scipy.sparse.csr_array((1 / np.bincount(labels)[labels], (labels, speakers)))


def _targets(labels: Labels, speakers: Labels, first: Labels, second: Labels) -> Vector:
    shares = _speaker_shares(labels, speakers)
    return (shares[first] * shares[second]).sum(axis=1)


@dataclass(frozen=True)
class _Answers(Evidence):
    """Notes each pair that is judged, with the right answer."""

    speakers: Labels
    weights: Vector
    is_guided: bool
    """Whether pairs of one speaker merge too where the model would not have them."""
    met: list[Trials] = field(default_factory=list)

    def weigh(self, labels: Labels, pairs: Labels, inputs: Inputs, margins: Vector) -> Vector:
        targets = _targets(labels, self.speakers, *pairs.T)
        # A wrong decision costs K about as much as the smaller cluster has segments.
        self.met.append(Trials(inputs, targets, 1 / (1 / np.bincount(labels, self.weights)[pairs]).sum(axis=1)))
        return np.where(self.is_guided & (targets > 0.5), np.logaddexp(0, margins), margins)


def thinned(trials: Trials, rng: np.random.Generator) -> Trials:
    """Each pair once, though it is asked about round after round. A large set counts for little more than a small."""
    order = rng.permutation(len(trials.targets))
    trials = trials[order[np.unique(trials.inputs["score"][order].round(6), return_index=True)[1]]]
    posteriors = np.minimum(
        1, max(_MOST_TRIALS, _TRIALS_A_PAIR * len(trials.weights) ** 0.5) * trials.weights / trials.weights.sum()
    )
    kept = rng.random(len(posteriors)) < posteriors
    weights = (trials.weights / posteriors)[kept]
    return replace(trials[kept], weights=weights / weights.sum() * len(weights) ** 0.5)


def _trials_against(
    ahc: Ahc, speakers: Labels, known: Labels, homes: Labels, coming: Labels, groups: Labels, *, is_query: bool
) -> Trials:
    """Each group of the rows `coming` with its nearest clusters of the rows `known`."""
    homes, groups = compact_labels(homes), compact_labels(groups)
    background = replace(ahc, embeddings=ahc.embeddings[known]).background(homes)
    arrivals = background.place(ClusterStatistics.of(ahc.embeddings[coming], groups))
    rows, clusters = arrivals.nearest_pairs(2)
    inputs = ahc.scorer.inputs(background, arrivals[rows], background.members(clusters), is_query=is_query)
    labels = np.append(homes, len(background) + groups)
    targets = _targets(labels, speakers[np.append(known, coming)], clusters, len(background) + rows)
    return Trials(inputs, targets, np.ones(len(rows)))


def _arrival_trials(ahc: Ahc, speakers: Labels, labels: Labels, rng: np.random.Generator) -> Trials:
    """Some segments are known, under these labels, and the others come one by one."""
    order = rng.permutation(len(labels))
    count = int(np.clip(len(order) ** rng.uniform(0.2, 1.1), 1, max(1, 0.9 * len(order))))
    known = order[:count]
    coming = order[count:][:_MOST_ARRIVALS]
    return _trials_against(ahc, speakers, known, labels[known], coming, coming, is_query=False)


def _query_trials(ahc: Ahc, speakers: Labels, rng: np.random.Generator) -> list[Trials]:
    """Some speakers are enrolled. They and impostors are asked about equally often, by one segment or by several."""
    people = rng.permutation(speakers.max() + 1)
    is_enrolled = np.isin(speakers, people[: 1 if rng.random() < 0.4 else int(len(people) ** rng.random())])
    is_known = is_enrolled & (rng.random(len(speakers)) < rng.uniform(0, 0.9) ** 2)
    is_known[np.unique(speakers, return_index=True)[1]] = True
    known = np.flatnonzero(is_known & is_enrolled)
    asked = [rng.permutation(np.flatnonzero(x))[:_MOST_ARRIVALS] for x in (is_enrolled & ~is_known, ~is_enrolled)]
    if not all(map(len, asked)):
        return []
    groups = speakers if rng.random() < 0.3 else np.arange(len(speakers))
    parts = [_trials_against(ahc, speakers, known, speakers[known], x, groups[x], is_query=True) for x in asked]
    return [replace(x, weights=x.weights / len(x.weights)) for x in parts]


def collect_trials(
    embeddings: WeightedEmbeddings, speakers: Labels, scorer: Scorer, rng: np.random.Generator, is_guided: bool = False
) -> Trials:
    """The pairs that are met in clustering two or more segments, in labelling them on arrival, and in queries."""
    speakers = compact_labels(speakers)
    answers = _Answers(speakers, embeddings.weights, is_guided)
    ahc = Ahc(embeddings, scorer, Constraints.none(len(speakers)), evidence=(answers,))
    labels = ahc.merge(np.arange(len(speakers)))
    arrivals = [_arrival_trials(ahc, speakers, x, rng) for x in (labels, speakers)]
    uses = [answers.met, arrivals, _query_trials(ahc, speakers, rng)]
    return Trials.joined([thinned(Trials.joined(parts), rng) for parts in uses if parts])
