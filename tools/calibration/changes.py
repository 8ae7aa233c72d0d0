"""Fit the model of speaker changes: python -m calibration.changes <speech> <work>

It hears LibriSpeech and Common Voice's wild-train alone, through the starter and Resemblyzer.
"""

import os
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from calibration.conditions import CONDITIONS, RATE, Seeds
from calibration.speech import decoded, model_called, pack_of
from calibration.talks import spoken
from spkclust.audio.samples import FULL_SCALE, resample
from spkclust.features.changes import change_inputs
from spkclust.model.second_voice import ChangeModel, Listener, screened
from spkclust.parallel import parallel_map
from spkclust.resources import CHANGE_MODEL
from spkclust.scoring.classifier import Classifier, Trials
from spkclust.scoring.measuring import measure_levels, measure_space
from spkclust.scoring.profile import Profile
from spkclust.scoring.same_speaker import Scorer, packaged_model

FITTING_SETS = ("librispeech", "wild-train")
_EXCHANGES_A_SET = 2200
_HEARD_A_SET = 500
_AT_A_CHANGE = 0.2  # seconds
_CLIPS_HEARD_AGAIN = 0.2  # of ordinary clips; it sets what the check costs
_CHANGES_KEPT = 0.97
_FALSE_ALARMS = 0.02


@dataclass(frozen=True)
class Exchange:
    samples: np.ndarray
    """On the 16-bit scale."""
    changes: list[float]
    is_single: bool
    is_tight: bool

    @property
    def is_ordinary(self):
        """Whether it is one clip, as it was recorded."""
        return self.is_single and not self.is_tight


def by_speaker(speech, name):
    clips, speakers = decoded(speech, name)
    pools = {}
    for key, samples in clips.items():
        if len(samples) >= RATE:
            pools.setdefault(speakers[key], []).append(samples)
    return list(pools.values())


def exchange(pools, rng, speakers, condition, *, is_tight):
    """One turn for each of `speakers`. Tight turns last 1 to 4 s at one level, with up to 0.3 s between them."""
    turns = []
    for speaker in speakers:
        samples = pools[speaker][rng.integers(len(pools[speaker]))]
        if is_tight:
            samples = spoken(samples)[: int(rng.uniform(1, 4) * RATE)]
        seeds = Seeds.of(*(str(x) for x in (rng.random(), speaker, "")))
        turns.append(FULL_SCALE * CONDITIONS[condition](samples, seeds).astype(np.float32))
    gaps = [np.zeros(int(is_tight * rng.uniform(0, 0.3) * RATE), np.float32) for _ in turns[1:]]
    parts = [x for pair in zip(turns, [*gaps, turns[0][:0]], strict=True) for x in pair]
    ends = np.cumsum(list(map(len, parts))) / RATE
    changes = [ends[2 * n : 2 * n + 2].mean() for n, (one, other) in enumerate(pairwise(speakers)) if one != other]
    return Exchange(np.concatenate(parts), changes, len(turns) == 1, is_tight)


def _drawn(pools, seed):
    """One speaker's clips are spliced too, so that a splice alone shows nothing."""
    rng = np.random.default_rng(seed)
    speakers = [rng.integers(len(pools))]
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        speakers.append(speakers[-1] if rng.random() < 0.2 else rng.integers(len(pools)))
    condition = rng.choice(["clean", "clean", "codec2", "codec2", rng.choice(list(CONDITIONS))])
    return exchange(pools, rng, speakers, condition, is_tight=rng.random() < (0.7 if len(speakers) > 1 else 0.3))


def _distances(times, changes):
    return np.abs(np.subtract.outer(times, [np.inf, *changes])).min(axis=1)


def _screen_trials(x):
    times, inputs = change_inputs(x.samples, RATE)
    distances = _distances(times, x.changes)
    # Just beside a change, either answer would do.
    rows = np.flatnonzero((distances <= _AT_A_CHANGE) | (distances > 1.5 * _AT_A_CHANGE))
    return Trials(inputs, 1.0 * (distances <= _AT_A_CHANGE), np.ones(len(times)))[rows] if inputs else None


def scorer_of(speech, name):
    """With the part of its profile that a listener uses."""
    model = model_called(speech, name)
    space, points = measure_space(pack_of(speech, name), model.backend)
    return Scorer(packaged_model(), Profile(space, measure_levels(points)), model.backend)


def _heard(speech, name, exchanges, peaks, gates):
    """(evidence, answers; that of each ordinary clip's best moment; that of each moment of a single turn, and whose)"""
    embedder, scorer = model_called(speech, name).embedder, scorer_of(speech, name)

    def hear(number):
        x, own = exchanges[number], peaks[number]
        rng = np.random.default_rng(number)
        listener = Listener(embedder, scorer, resample(x.samples, RATE, embedder.rate))
        best = {time: value for time, value in list(own.items())[:1] if value >= gates[0]}
        is_true = dict(zip(own, _distances(list(own), x.changes) < 0.5, strict=True))
        kept = {time: y for time, y in own.items() if y >= gates[1] and (is_true[time] or rng.random() < 0.4)}
        rows = listener.evidence(kept)
        alone = [listener.evidence({time: y}) for time, y in own.items() if y >= gates[1] and x.is_single]
        in_clips = listener.evidence(best if x.is_ordinary else {})
        return (
            rows,
            [is_true[time] for time in sorted(kept)],
            in_clips,
            np.reshape(alone, (-1, 4)),
            [number] * len(alone),
        )

    return [np.concatenate(x) for x in zip(*parallel_map(hear, range(len(exchanges))), strict=True)]


def _passed_by_few(log_odds, count):
    """Of `count` in all; the others were not heard."""
    return np.sort(np.nan_to_num(log_odds, nan=-99))[::-1][int(_FALSE_ALARMS * count)]


def fit(speech):
    fitting, heard = [], []
    for number, name in enumerate(FITTING_SETS):
        pools = by_speaker(speech, name)
        for own, part, count in (
            (fitting, pools[len(pools) // 4 :], _EXCHANGES_A_SET),
            (heard, pools[: len(pools) // 4], _HEARD_A_SET),
        ):
            own += parallel_map(lambda seed, part=part: _drawn(part, seed), [(number, count, x) for x in range(count)])
    screen = Classifier.fit(Trials.joined([x for x in parallel_map(_screen_trials, fitting) if x]), networks=2)
    peaks = list(parallel_map(lambda x: screened(screen, x.samples, RATE), heard))
    pairs = list(zip(heard, peaks, strict=True))
    ordinary = [max(own.values(), default=-99) for x, own in pairs if x.is_ordinary]
    at_changes = [
        y for x, own in pairs for y, d in zip(own.values(), _distances(list(own), x.changes), strict=True) if d < 0.3
    ]
    gates = np.quantile(ordinary, 1 - _CLIPS_HEARD_AGAIN), np.quantile(at_changes, 1 - _CHANGES_KEPT)
    each = [_heard(speech, name, heard, peaks, gates) for name in ("starter", "resemblyzer")]
    evidence, answers, in_clips, alone, owners = map(np.concatenate, zip(*each, strict=True))
    usable = np.isfinite(evidence).all(axis=1)
    weights = LogisticRegression(C=100, fit_intercept=False).fit(evidence[usable], answers[usable]).coef_[0]
    # Most clips and transmissions are one person, so the odds are lowered until few of those pass.
    weights[0] -= max(0, _passed_by_few(in_clips @ weights, len(each) * len(ordinary)))
    highest = np.full((len(each), len(heard)), -99.0)
    np.fmax.at(highest, (np.arange(len(each)).repeat([len(x[-1]) for x in each]), owners.astype(int)), alone @ weights)
    threshold = _passed_by_few(highest.ravel(), len(each) * sum(x.is_single for x in heard))
    print(f"gates {np.round(gates, 2)}, weights {weights.round(2)}, threshold {threshold:.2f}")
    return ChangeModel(screen, *gates, weights, threshold)


if __name__ == "__main__":
    speech = Path(sys.argv[1]).absolute()
    os.chdir(sys.argv[2])
    CHANGE_MODEL.write_bytes(fit(speech).to_bytes())
