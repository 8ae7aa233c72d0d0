"""Fitting the same-speaker model's classifiers for subsegments, on what is met in diarizing spliced talks."""

from dataclasses import dataclass, field, replace

import numpy as np
from joblib import Parallel, delayed

from calibration.episodes import draw_embedder, with_shared_channel
from calibration.sources import source_of
from calibration.speech import TEST_SETS
from calibration.talks import FITTING_SETS, embedded_talks
from spkclust.arrays import sum_by_label, unit_rows
from spkclust.cluster.ahc import Ahc
from spkclust.cluster.confidence import confidence_inputs, turn_inputs
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.conversation import Conversation, allowance_share, graphs_of
from spkclust.cluster.resegmentation import resegment
from spkclust.cluster.trials import thinned
from spkclust.diarize.speakers import EmbeddedSubsegments
from spkclust.diarize.subsegments import FRAME_SECONDS
from spkclust.evaluate.purity import well_placed
from spkclust.scoring.classifier import Classifier, Trials
from spkclust.scoring.measuring import CLEAN, KnownSpeech
from spkclust.scoring.profile import REPEATS, Profile
from spkclust.scoring.same_speaker import Scorer

_SYSTEMS = (("resemblyzer", "pyannote"), ("resemblyzer", "none"), ("starter", "none"))
_SOURCES = [(x, name, how) for x, how in _SYSTEMS for name in FITTING_SETS if x != "starter" or name in TEST_SETS]
_DRAWS_FOR_CONFIDENCE = 6
_SUBSEGMENTS_AN_EPISODE = 30
_DRAWS_A_ROUND = (3, 12)  # of an embedder, for each source
_EPISODES_A_DRAW = 12
_STRONGEST_CHANNEL = 0.7
_STRONGEST_MANNER = 0.6
_MANNERS = 3


@dataclass(frozen=True)
class LabelledTalk:
    """The subsegments of one recording."""

    corpus: str
    subsegments: EmbeddedSubsegments
    shares: np.ndarray
    """(subsegments, speakers): whose speech each holds."""

    @classmethod
    def of(cls, talk):
        usable = [x for x in talk.subsegments if x.segment.key in talk.vectors]
        names = sorted({turn.speaker for turn in talk.reference})
        shares = np.full((len(usable), len(names)), 1e-6)
        for row, x in enumerate(usable):
            frames = x.segment.start + FRAME_SECONDS * (0.5 + np.flatnonzero(x.activity[:, 1]))
            for turn in talk.reference:
                shares[row, names.index(turn.speaker)] += np.count_nonzero((turn.start < frames) & (frames < turn.end))
        vectors = np.stack([talk.vectors[x.segment.key] for x in usable])
        return cls(talk.corpus, EmbeddedSubsegments.of(usable, vectors), shares / shares.sum(axis=1, keepdims=True))

    def __getitem__(self, rows):
        return replace(self, subsegments=self.subsegments[rows], shares=self.shares[rows])


def labelled_talks(speech, embedder, name, segmentation):
    found = embedded_talks(speech, name, "fitting", embedder, segmentation)
    return [LabelledTalk.of(x) for x in found if any(y.segment.key in x.vectors for y in x.subsegments)]


def _as_points(talk, points_of):
    own = talk.subsegments
    names = np.full(len(own.seconds), CLEAN)
    speech = KnownSpeech(own.vectors, own.seconds, talk.shares.argmax(axis=1), names, names, np.arange(len(names)))
    return replace(talk, subsegments=replace(own, vectors=points_of(speech, talk.shares).vectors))


def _with_variants(talk, count, is_denser, rng):
    """Each subsegment `count` times, leaning to the next in time: as denser windows, or as passages that repeat."""
    talk = talk[np.argsort(talk.subsegments.times.starts, kind="stable")]
    rows = np.tile(np.arange(len(talk.shares)), count)
    copy = np.arange(count).repeat(len(talk.shares))
    own = talk.subsegments
    following = np.minimum(rows + 1, len(talk.shares) - 1)
    lean = copy / count if is_denser else rng.uniform(0, 0.5, len(rows))
    lean *= (own.times.starts[following] < own.times.ends[rows]) & (
        np.vecdot(talk.shares[rows], talk.shares[following]) > 0.5
    )
    points = unit_rows((1 - lean[:, None]) * own.vectors[rows] + lean[:, None] * own.vectors[following])
    points = unit_rows(points + rng.uniform(0.15, 0.5) * unit_rows(rng.standard_normal(points.shape)))
    times = own.times[rows]
    shift = lean * (own.times.starts[following] - times.starts) if is_denser else copy * (times.ends.max() + 10)
    local = np.where(times.local_speakers < 0, -1, times.local_speakers + 3000 * copy[:, None])
    times = replace(times, starts=times.starts + shift, ends=times.ends + shift, local_speakers=local)
    weights = own.weights[rows] / (count if is_denser else 1)
    return replace(talk[rows], subsegments=replace(own[rows], vectors=points, times=times, weights=weights))


def _episode(talk, rng):
    """A stretch of the talk, perhaps without some of its speakers."""
    times = talk.subsegments.times
    length = np.exp(rng.uniform(np.log(8), np.log(300)))
    start = rng.uniform(0, max(0, times.ends.max() - length))
    is_kept = (times.starts >= start) & (times.ends <= start + length)
    if rng.random() < 0.25:
        is_kept &= (rng.random(talk.shares.shape[1]) < 0.5)[talk.shares.argmax(axis=1)]
    talk = talk[np.flatnonzero(is_kept)] if is_kept.sum() > 1 else talk
    if (draw := rng.random()) < 0.06 and len(talk.shares) < 80:
        return _with_variants(talk, rng.integers(2, 14), False, rng)
    return _with_variants(talk, 3, True, rng) if draw > 0.8 and times.local_speakers.max() < 0 else talk


def _with_manners(points, talk, rng):
    """People in a real talk lean back, laugh and mutter. Each has a few such manners, and keeps one for seconds."""
    stretches = (talk.subsegments.times.starts / rng.uniform(2, 8)).astype(int)
    manners = rng.integers(_MANNERS, size=stretches.max() + 1)[stretches]
    offsets = unit_rows(rng.standard_normal((talk.shares.shape[1], _MANNERS, points.shape[1])))
    return unit_rows(points + rng.uniform(0, _STRONGEST_MANNER) * offsets[talk.shares.argmax(axis=1), manners])


@dataclass(frozen=True)
class _Answers(Conversation):
    """Notes each pair that is judged, with the right answer."""

    talk: np.ndarray
    """(subsegments, speakers) seconds"""
    has_classifier: bool
    leniency: float
    is_guided: bool
    met: list = field(default_factory=list)

    def weigh(self, labels, pairs, inputs, margins):
        talk = sum_by_label(self.talk, labels, labels.max() + 1)
        # Two clusters belong together as far as they hold the same people, whether or not each holds only one.
        targets = np.vecdot(*unit_rows(talk)[pairs.T]) ** 2
        # The last decisions of a recording set its number of speakers.
        weights = np.sqrt(1 / (1 / talk.sum(axis=1)[pairs]).sum(axis=1)) / len(talk)
        self.met.append(Trials({**inputs, **self.graphs.inputs(labels, pairs)}, targets, weights))
        margins = (super().weigh(labels, pairs, inputs, margins) if self.has_classifier else margins) + self.leniency
        return np.where(self.is_guided & (targets > 0.5), np.logaddexp(0, margins), margins)


def _episodes(speech, source, model, draws, rng):
    """(a scorer, the weighted embeddings of two or more subsegments, their talk)"""
    talks = labelled_talks(speech, *source)
    for _ in range(draws):
        levels, points_of, _ = draw_embedder(source_of(speech, *source[:2]), rng)
        scorer = Scorer(model, Profile(levels=levels))
        for number in rng.integers(len(talks), size=_EPISODES_A_DRAW):
            talk = _episode(_as_points(talks[number], points_of), rng)
            own = talk.subsegments
            if len(own.seconds) < 2:
                continue
            # A segmentation network follows a speaker from one manner to the next; sliding windows do not.
            has_manners = source[2] == "none" and rng.random() < 0.5
            points = _with_manners(own.vectors, talk, rng) if has_manners else own.vectors
            if rng.random() < 0.5:  # a real line or room is none of the pack's
                points = with_shared_channel(points, own.seconds, rng.uniform(0, _STRONGEST_CHANNEL), rng)
            yield scorer, levels.weighted(points.astype(np.float32), own.seconds, own.weights), talk


def _ahc(scorer, embeddings, evidence):
    return Ahc(embeddings, scorer, Constraints.none(len(embeddings)), evidence=(evidence,))


def _trials_of(speech, source, model, draws, seed):
    rng = np.random.default_rng(seed)
    has_classifier = model.conversation is not model.classifier
    found = []
    for scorer, embeddings, talk in _episodes(speech, source, model, draws, rng):
        own = talk.subsegments
        seconds = talk.shares * (own.seconds * own.weights)[:, None]
        how = has_classifier, rng.uniform(-0.3, 2), rng.random() < (0.3 if has_classifier else 0.7)
        answers = _Answers(graphs_of(embeddings, own.times), scorer, seconds, *how)
        _ahc(scorer, embeddings, answers).merge(np.arange(len(embeddings)))
        found.append(thinned(Trials.joined(answers.met), rng))
    return Trials.joined(found).without(REPEATS)


def _confidence_trials_of(speech, source, model, seed):
    rng = np.random.default_rng(seed)
    found = []
    for scorer, embeddings, talk in _episodes(speech, source, model, _DRAWS_FOR_CONFIDENCE, rng):
        times = talk.subsegments.times
        ahc = _ahc(scorer, embeddings, Conversation(graphs_of(embeddings, times), scorer))
        labels = resegment(ahc, ahc.run(np.arange(len(embeddings)), unchecked_share=allowance_share(times)), times)
        if labels.max() + 1 < len(labels):
            background = ahc.background(labels)
            rows, inputs = confidence_inputs(scorer, embeddings, background, background.members(), labels)
            is_right = well_placed(talk.shares.argmax(axis=1), labels)[rows]
            trials = Trials(turn_inputs(embeddings, labels, rows, inputs), is_right, np.ones(len(rows)))
            found.append(trials[rng.permutation(len(rows))[:_SUBSEGMENTS_AN_EPISODE]])
    return Trials.joined(found)


def confidence_trials_by_source(speech, model, seed):
    each = delayed(_confidence_trials_of)
    found = Parallel(n_jobs=-1)(each(speech, x, model, [seed, n]) for n, x in enumerate(_SOURCES))
    return dict(zip(_SOURCES, found, strict=True))


def with_turn_confidence(model, trials, seed):
    """From {source: its trials}."""
    trials = Trials.joined(list(trials.values()) * 3)
    return replace(model, turn_confidence=Classifier.fit(trials, seed=seed, networks=2))


def with_conversation(model, trials, seed):
    """The model with its classifier for subsegments, from {source: its trials}."""
    trials = Trials.joined(list(trials.values()) * 2)
    trials = replace(trials, inputs={**trials.inputs, "by_sound": model.classifier.log_odds(trials.inputs)})
    return replace(model, conversation=Classifier.fit(trials, seed=seed, networks=3))


def talk_trials_by_source(speech, model, seed):
    """The model only chooses the pairs that are met. The second round meets the clusters of the first's classifier."""
    for embedder, name, segmentation in _SOURCES:
        embedded_talks(speech, name, "fitting", embedder, segmentation)

    def gathered(draws, model):
        each = delayed(_trials_of)
        return Parallel(n_jobs=-1)(each(speech, x, model, draws, [seed, draws, n]) for n, x in enumerate(_SOURCES))

    first = gathered(_DRAWS_A_ROUND[0], replace(model, conversation=model.classifier))
    second = gathered(_DRAWS_A_ROUND[1], with_conversation(model, dict(zip(_SOURCES, first, strict=True)), seed))
    return {source: Trials.joined(both) for source, *both in zip(_SOURCES, first, second, strict=True)}
