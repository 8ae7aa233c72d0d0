"""Fitting the same-speaker model's classifier for subsegments, on the pairs that are met in diarizing spliced talks."""

from dataclasses import dataclass, field, replace

import numpy as np

from calibration.episodes import of_another_model, with_shared_channel
from calibration.speech import model_called, unrounded
from calibration.talks import FITTING_SETS, embedded_talks
from spkclust.arrays import sum_by_label, unit_rows
from spkclust.backend.model import Calibration
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.conversation import ConversationAhc, graphs_of
from spkclust.cluster.trials import thinned
from spkclust.diarize.speakers import EmbeddedSubsegments
from spkclust.diarize.subsegments import FRAME_SECONDS
from spkclust.scoring.classifier import Classifier, Trials
from spkclust.scoring.pair_features import AVERAGE
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.space import directions_of, weighted_embeddings

_STARTER_SETS = tuple(name for name in FITTING_SETS if name not in ("an4", "wild-train"))  # it was trained on those
_SOURCES = {
    "campplus": [
        ("campplus", "pyannote", FITTING_SETS),
        ("campplus", "none", ("librispeech", "wild-train", "emotions")),
    ],
    "starter": [("starter", "none", _STARTER_SETS), ("starter", "pyannote", _STARTER_SETS)],
    "starter-1": [("starter-1", "none", _STARTER_SETS)],
}
_SOURCES["generic"] = [*_SOURCES["campplus"], _SOURCES["starter"][0]]
_EPISODES_A_ROUND = (400, 900)
_STRONGEST_CHANNEL = 0.7  # a little more than codec2 leaves in the vectors when the cohort lacks it


@dataclass(frozen=True)
class LabelledTalk:
    """The subsegments of one recording, with directions in place of vectors."""

    corpus: str
    subsegments: EmbeddedSubsegments
    shares: np.ndarray
    """(subsegments, speakers): whose speech each holds."""

    @classmethod
    def of(cls, talk, backend):
        usable = [x for x in talk.subsegments if x.segment.key in talk.vectors]
        names = sorted({turn.speaker for turn in talk.reference})
        shares = np.full((len(usable), len(names)), 1e-6)
        for row, x in enumerate(usable):
            frames = x.segment.start + FRAME_SECONDS * (0.5 + np.flatnonzero(x.activity[:, 1]))
            for turn in talk.reference:
                shares[row, names.index(turn.speaker)] += np.count_nonzero((turn.start < frames) & (frames < turn.end))
        points = directions_of(np.stack([talk.vectors[x.segment.key] for x in usable]), backend)
        return cls(talk.corpus, EmbeddedSubsegments.of(usable, points), shares / shares.sum(axis=1, keepdims=True))

    def __getitem__(self, rows):
        return replace(self, subsegments=self.subsegments[rows], shares=self.shares[rows])


def labelled_talks(speech, kind):
    talks = []
    for model_name, segmentation, sets in _SOURCES[kind]:
        backend = model_called(speech, model_name).backend
        for name in sets:
            found = embedded_talks(speech, name, "fitting", unrounded(model_name), segmentation)
            talks += [
                LabelledTalk.of(x, backend) for x in found if any(y.segment.key in x.vectors for y in x.subsegments)
            ]
    return talks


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
    local = np.where(times.local_speakers < 0, -1, times.local_speakers + 3000 * copy)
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


@dataclass(frozen=True, kw_only=True)
class _RecordingAhc(ConversationAhc):
    shares: np.ndarray
    is_guided: bool
    met: list = field(default_factory=list)

    def margins(self, background, members, labels, pairs):
        features = self.features(background, members, labels, pairs)
        seconds = self.embeddings.seconds * self.embeddings.weights
        talk = sum_by_label(self.shares, labels, len(background), seconds)
        # Two clusters belong together as far as they hold the same people, whether or not each holds only one.
        targets = np.vecdot(*unit_rows(talk)[pairs.T]) ** 2
        # The last decisions of a recording set its number of speakers.
        weights = np.sqrt(1 / (1 / talk.sum(axis=1)[pairs]).sum(axis=1)) / len(background)
        self.met.append(Trials(features, targets, weights))
        margins = self.conversation_judge(features)
        return np.where(self.is_guided & (targets > 0.5), np.logaddexp(0, margins), margins)


def _trials(model, talks, count, rng):
    scorer = Scorer(None, Calibration(same_speaker=model.to_bytes()))
    found = []
    for number in rng.integers(len(talks), size=count):
        talk = _episode(talks[number], rng)
        own = talk.subsegments
        if len(own.seconds) < 2:
            continue
        points = own.vectors if model.cohort is not None else of_another_model(own.vectors, rng)
        if rng.random() < 0.5:  # a real line or room is none of the cohort's
            points = with_shared_channel(points, own.seconds, rng.uniform(0, _STRONGEST_CHANNEL), rng)
        embeddings = weighted_embeddings(points.astype(np.float32), model.cohort, own.seconds, own.weights)
        leniency = rng.uniform(-0.3, 2)
        ahc = _RecordingAhc(
            embeddings,
            scorer.margins,
            Constraints.none(len(points)),
            graphs=graphs_of(embeddings, own.times),
            conversation_judge=lambda features, leniency=leniency: scorer.conversation_margins(features) + leniency,
            shares=talk.shares,
            is_guided=rng.random() < (0.3 if model.conversation else 0.7),
        )
        ahc.merge(np.arange(len(points)))
        found.append(thinned(Trials.joined(ahc.met), rng, 1 + AVERAGE))
    return found


def with_conversation(model, talks, left_out, seed):
    """The model with its classifier for subsegments, which has seen nothing of the corpus `left_out`.

    The second round meets the clusters that the first round's classifier makes.
    """
    rng = np.random.default_rng(seed)
    talks = [talk for talk in talks if talk.corpus != left_out]
    model = replace(model, conversation=None)
    trials = []
    for count in _EPISODES_A_ROUND:
        trials += _trials(model, talks, count, rng)
        model = replace(model, conversation=Classifier.fit(Trials.joined(trials * 2), seed=seed))
    return model
