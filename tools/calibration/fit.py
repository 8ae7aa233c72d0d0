"""Fits the packaged same-speaker models and, for benchmarks, each again without one corpus."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from calibration.conditions import CONDITIONS
from calibration.conversations import labelled_talks, with_conversation
from calibration.episodes import Recordings, draw_episode
from calibration.speech import SETS, TEST_SETS, embedded, model_called, unrounded
from calibration.talks import TESTING_SETS
from spkclust.arrays import compact_labels
from spkclust.backend.model import SAME_SPEAKER_NAMES, Calibration
from spkclust.cluster.agreement import k_value
from spkclust.cluster.ahc import Ahc
from spkclust.cluster.confidence import confidence_features
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.trials import collect_trials
from spkclust.evaluate.purity import well_placed
from spkclust.resources import SAME_SPEAKER_MODELS
from spkclust.scoring.classifier import Classifier, Trials
from spkclust.scoring.pair_features import CORRECTED, FEWNESS, IS_QUERY
from spkclust.scoring.same_speaker import FALSE_ACCEPT_RATES, SameSpeakerModel, Scorer

COHORT_SET = "librispeech"
"""It is never tested on, so all the models of one kind can share its cohort and the first judge that it gives."""
TEST_CORPORA = sorted({SETS[name].corpus for name in TEST_SETS})
_IVECTOR_SETS = (*TEST_SETS, COHORT_SET, "librispeech-cut", "eval-cut")  # the starters were trained on the others
_FIRST_EPISODES, _EPISODES, _EPISODES_FOR_DECISIONS = 500, 2000, 700
_SEGMENTS_AN_EPISODE = 80
_ALLOWANCES = np.arange(0, 2.5, 0.6)


def _recordings(speech, model_name, names, *, with_backend=True):
    backend = model_called(speech, model_name).backend if with_backend and model_name != "campplus" else None
    return [
        Recordings.of(
            SETS[name].corpus, [embedded(speech, name, x, unrounded(model_name)) for x in CONDITIONS], backend
        )
        for name in names
    ]


def sources_of(speech, kind):
    """(the labelled sets that a kind of model is fitted on, its cohort)"""
    if kind == "generic":
        sources = _recordings(speech, "campplus", SETS) + _recordings(speech, "starter", _IVECTOR_SETS)
        return sources + _recordings(speech, "starter-1", TEST_SETS, with_backend=False), None
    (cohort,) = _recordings(speech, kind, [COHORT_SET])
    return _recordings(speech, kind, SETS if kind == "campplus" else _IVECTOR_SETS), cohort.condition_means()


def _episodes(sources, cohort, count, rng):
    return (draw_episode(sources[number % len(sources)], cohort, rng) for number in range(count))


def _trials_of_set(recordings, cohort, count, judge, seed):
    """With no judge, pairs merge above a random score, and mostly also where they are one speaker.

    A judge gets a random leniency, so that the model also meets the clusters that its own mistakes would make.
    """
    rng = np.random.default_rng(seed)
    found = []
    for embeddings, speakers in _episodes([recordings], cohort, count, rng):
        threshold = rng.uniform(-2.5, 0.3) if judge else rng.uniform(0.55, 1)

        def margins(features, threshold=threshold):
            return (judge.log_odds(features) if judge else features[:, CORRECTED]) - threshold

        found.append(collect_trials(embeddings, speakers, margins, rng, is_guided=not judge and rng.random() < 0.7))
    return Trials.joined(found)


def _in_parallel(calls):
    return Parallel(n_jobs=-1)(calls)


def trials_by_set(sources, cohort, seed):
    def gathered(count, judge):
        each = delayed(_trials_of_set)
        return _in_parallel(
            each(x, cohort, count // len(sources), judge, [seed, count, n]) for n, x in enumerate(sources)
        )

    first = gathered(_FIRST_EPISODES, None)
    untested = [trials for trials, x in zip(first, sources, strict=True) if x.corpus not in TEST_CORPORA]
    second = gathered(_EPISODES, Classifier.fit(Trials.joined(untested * 4), seed=seed))
    return [Trials.joined(list(both)) for both in zip(first, second, strict=True)]


def _ahc(model, embeddings):
    return Ahc(embeddings, model.margins, Constraints.none(len(embeddings)))


def _best_allowance(model, episodes):
    """By K on the episodes with few speakers. The top is flat, so its centre is taken and not its highest point."""
    small = [(x, speakers) for x, speakers in episodes if speakers.max() < 8]
    models = [replace(model, merge_allowance=x) for x in _ALLOWANCES]
    scores = np.mean([[k_value(y, _ahc(m, x).merge(np.arange(len(y)))) for m in models] for x, y in small], axis=0)
    return float(np.average(_ALLOWANCES, weights=np.exp((scores - scores.max()) / 0.005)))


def _confidence_trials(model, episodes, rng):
    """Labels from elsewhere are assessed too, so some episodes get two clusters joined at random."""
    scorer = Scorer(None, Calibration(same_speaker=model.to_bytes()))
    found = []
    for embeddings, speakers in episodes:
        ahc = _ahc(model, embeddings)
        labels = ahc.run(np.arange(len(speakers)))
        if rng.random() < 0.1:
            labels = compact_labels(np.where(labels == rng.choice(labels), rng.choice(labels), labels))
        if labels.max() + 1 < len(labels):
            background = ahc.background(labels)
            rows, features = confidence_features(scorer, embeddings, background, background.members(), labels)
            trials = Trials(features, well_placed(speakers, labels)[rows], np.ones(len(rows)))
            found.append(trials[rng.permutation(len(rows))[:_SEGMENTS_AN_EPISODE]])
    return Trials.joined(found)


def _non_target_log_odds(classifier, trials):
    """Of queries about two groups alone."""
    pairs = trials[(trials.features[:, IS_QUERY] == 1) & (trials.features[:, FEWNESS] == 1) & (trials.targets == 0)]
    log_odds = classifier.log_odds(pairs.features)
    return np.quantile(log_odds, 1 - FALSE_ACCEPT_RATES, weights=pairs.weights, method="inverted_cdf")


def fit_model(kind, sources, cohort, trials, left_out, seed):
    """The file of a model that has seen nothing of the corpus `left_out`."""
    kept = [number for number, x in enumerate(sources) if x.corpus != left_out]
    trials = Trials.joined([trials[x] for x in kept])
    rng = np.random.default_rng(seed)
    classifier = Classifier.fit(trials, seed=seed)
    has_backend = kind.startswith("starter")
    model = SameSpeakerModel(classifier, cohort, has_backend, 0, classifier, _non_target_log_odds(classifier, trials))
    episodes = list(_episodes([sources[x] for x in kept], cohort, _EPISODES_FOR_DECISIONS, rng))
    model = replace(model, merge_allowance=_best_allowance(model, episodes[::2]))
    return replace(model, confidence=Classifier.fit(_confidence_trials(model, episodes, rng), seed=seed)).to_bytes()


def fit_models(speech, kind, targets, seed=0):
    """Writes a model for each {corpus to leave out, or None: path}."""
    sources, cohort = sources_of(speech, kind)
    trials = trials_by_set(sources, cohort, seed)
    files = _in_parallel(delayed(fit_model)(kind, sources, cohort, trials, left_out, seed) for left_out in targets)
    for path, content in zip(targets.values(), files, strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    fit_conversations(speech, kind, targets, seed)


def fit_conversations(speech, kind, targets, seed=0):
    """Fits the classifier for subsegments into each of those files. No talks are made of digits to test it on."""
    talks = labelled_talks(speech, kind)
    tested = {None, *(SETS[name].corpus for name in TESTING_SETS)}
    paths = {corpus: path for corpus, path in targets.items() if corpus in tested}
    models = {corpus: SameSpeakerModel.from_bytes(path.read_bytes()) for corpus, path in paths.items()}
    fitted = _in_parallel(delayed(with_conversation)(model, talks, corpus, seed) for corpus, model in models.items())
    for path, model in zip(paths.values(), fitted, strict=True):
        path.write_bytes(model.to_bytes())


def _held_out_files(kind):
    return {corpus: Path("held-out", f"{kind} without {corpus}.npz") for corpus in TEST_CORPORA}


def held_out(speech, kind, name):
    """The calibration under which the set of this name is tested. It is fitted if the working folder lacks it."""
    files = _held_out_files(kind)
    if not all(path.exists() for path in files.values()):
        fit_models(speech, kind, files)
    return Calibration(same_speaker=files[SETS[name].corpus].read_bytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=lambda name: Path(name).absolute(), help="the labelled speech")
    parser.add_argument("work", type=Path, help="where vectors and the models for benchmarks are kept")
    parser.add_argument("--only", nargs="+", choices=SAME_SPEAKER_NAMES, default=SAME_SPEAKER_NAMES)
    parser.add_argument("--conversations", action="store_true", help="fit only the classifier for subsegments again")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    for kind in arguments.only:
        tested = {} if kind == "starter-1" else _held_out_files(kind)
        fit = fit_conversations if arguments.conversations else fit_models
        fit(arguments.speech, kind, {None: SAME_SPEAKER_MODELS / f"{kind}.npz", **tested})
        print(f"fitted {kind}", flush=True)
