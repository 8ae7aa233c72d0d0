"""Fitting the same-speaker model's first classifier, reward, margins and confidence, on random sets of clips."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy.special import logit

from calibration.conditions import MAIN_CONDITIONS
from calibration.episodes import draw_episode, draw_view, gaussian_episode, recorded_episode
from calibration.sources import source_names, source_of
from calibration.speech import SETS
from spkclust.arrays import compact_labels
from spkclust.cluster.agreement import k_value
from spkclust.cluster.ahc import Ahc
from spkclust.cluster.confidence import confidence_inputs
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.trials import collect_trials
from spkclust.evaluate.purity import well_placed
from spkclust.model.naming import SURE
from spkclust.model.profiling import corrected, impostor_log_odds, measure_profile, trials_on
from spkclust.scoring.classifier import Classifier, Trials
from spkclust.scoring.measuring import measure_space
from spkclust.scoring.profile import REPEATS, Profile
from spkclust.scoring.same_speaker import QUERY_LOG_PRIOR, SameSpeakerModel, Scorer

_FIRST_VIEWS, _VIEWS, _VIEWS_FOR_DECISIONS = 1, 10, 1  # of each source
_EPISODES_A_VIEW = 10
_VIEWS_A_CROWD = 2
_SEGMENTS_AN_EPISODE = 80
_SIZE_REWARDS = np.geomspace(0.2, 3.2, 13)
_RECORDED_A_VIEW = 6
_SUBSETS_A_PACK = 12
_FALSE_ACCEPT = 0.01
_FALSE_NAMES = 0.02
_ENROLLED_CLIPS = 3


class _ByScore:
    """Stands for a classifier until there is one."""

    @staticmethod
    def log_odds(inputs):
        return 10 * (inputs["beyond_others"] - 0.7)


def model_of(classifier):
    """Its other parts are fitted later."""
    return SameSpeakerModel(classifier, classifier, classifier, classifier)


def _profile_of(levels, pack, model, rng):
    """With corrections, if there is a pack and a model to correct."""
    profile = Profile(levels=levels)
    if not (pack and model):
        return profile
    return corrected(profile, model, trials_on(Scorer(model, profile), pack, rng, _SUBSETS_A_PACK))


def episodes_of(speech, source, views, rng, model=None):
    """(a profile, weighted embeddings, their speakers)"""
    for number in range(1, views + 1):
        view = draw_view(source_of(speech, *source), rng)
        yield Profile(), *gaussian_episode(rng)
        profile = _profile_of(view.levels, view.pack, model, rng)
        for is_crowd in [False] * _EPISODES_A_VIEW + [True] * (number % _VIEWS_A_CROWD == 0):
            yield profile, *draw_episode(view, rng, is_crowd=is_crowd)


def _trials_of(speech, source, views, classifier, seed):
    """The leniency is random, so that the model also meets the clusters that its own mistakes would make."""
    rng = np.random.default_rng(seed)
    found = []
    for profile, embeddings, speakers in episodes_of(speech, source, views, rng):
        scorer = Scorer(model_of(classifier), profile, strictness=rng.uniform(-2.2, 0.3))
        trials = collect_trials(
            embeddings, speakers, scorer, rng, is_guided=classifier is _ByScore and rng.random() < 0.7
        )
        found.append(trials)
    return Trials.joined(found).without(REPEATS)


def trials_by_source(speech, seed):
    """A first classifier only chooses the pairs that are met in the second round."""
    sources = source_names()
    for source in sources:  # embedded here, once
        source_of(speech, *source)

    def gathered(views, classifier):
        each = delayed(_trials_of)
        return Parallel(n_jobs=-1)(each(speech, x, views, classifier, [seed, views, n]) for n, x in enumerate(sources))

    first = gathered(_FIRST_VIEWS, _ByScore)
    second = gathered(_VIEWS, Classifier.fit(Trials.joined(first * 3), seed=seed, networks=1))
    return {source: Trials.joined(both) for source, *both in zip(sources, first, second, strict=True)}


def _ahc(model, profile, embeddings):
    return Ahc(embeddings, Scorer(model, profile), Constraints.none(len(embeddings)))


def with_best_reward(speech, model, sources, rng):
    """By K on the sets as they were recorded. The top is flat, so its centre is taken and not its highest point."""
    scores = []
    for view in (draw_view(source_of(speech, *x), rng) for x in sources):
        profile = _profile_of(view.levels, view.pack, model, rng)
        for embeddings, speakers in (recorded_episode(view, rng) for _ in range(_RECORDED_A_VIEW)):
            ahc = _ahc(model, profile, embeddings)
            tried = ahc.coarser(ahc.settle(np.arange(len(speakers))))
            clarity, reached = ahc.clarity(tried), [k_value(speakers, x) for x in tried]
            scores.append([reached[(clarity @ (1, reward)).argmax()] for reward in _SIZE_REWARDS])
    means = np.mean(scores, axis=0)
    centre = np.average(np.log(_SIZE_REWARDS), weights=np.exp((means - means.max()) / 0.005))
    return replace(model, size_reward=float(np.exp(centre)))


def _confidence_trials(model, episodes, rng):
    """Labels from elsewhere are assessed too, so some episodes get two clusters joined at random."""
    found = []
    for profile, embeddings, speakers in episodes:
        ahc = _ahc(model, profile, embeddings)
        labels = ahc.run(np.arange(len(speakers)))
        if rng.random() < 0.25:
            labels = compact_labels(np.where(labels == rng.choice(labels), rng.choice(labels), labels))
        if labels.max() + 1 < len(labels):
            background = ahc.background(labels)
            rows, inputs = confidence_inputs(ahc.scorer, embeddings, background, background.members(), labels)
            trials = Trials(inputs, well_placed(speakers, labels)[rows], np.ones(len(rows)))
            found.append(trials[rng.permutation(len(rows))[:_SEGMENTS_AN_EPISODE]])
    return Trials.joined(found * 3)


def with_margins(speech, model, sources):
    """Those at which as many impostors pass in the recorded sets, on average, as are meant to.

    How far the pack flatters an embedder depends on its kind: the starters were trained on the pack's corpora.
    """
    rng = np.random.default_rng(0)
    beyond_pack, in_naming = [], []
    for source in (source_of(speech, embedder, name) for embedder, name in sources if not SETS[name].is_brief):
        profile = measure_profile(source.pack, source.backend, replace(model, pack_margin=0, query_margin=0))
        own = source.speech[np.isin(source.speech.conditions, MAIN_CONDITIONS)]
        points = replace(own, vectors=profile.space.points(own.vectors, source.backend))
        plain, scorer = Scorer(model, Profile(levels=profile.levels)), Scorer(model, profile)
        in_pack = impostor_log_odds(plain, measure_space(source.pack, source.backend)[1], rng)
        beyond_pack.append(impostor_log_odds(plain, points, rng) - np.quantile(in_pack, 1 - _FALSE_ACCEPT))
        in_naming.append(impostor_log_odds(scorer, points, rng, _ENROLLED_CLIPS) + QUERY_LOG_PRIOR - logit(SURE))
    return replace(
        model,
        pack_margin=float(np.quantile(np.concatenate(beyond_pack), 1 - _FALSE_ACCEPT)),
        query_margin=float(np.quantile(np.concatenate(in_naming), 1 - _FALSE_NAMES)),
    )


def fit_for_clips(speech, trials, seed):
    """From {source: its trials}."""
    rng = np.random.default_rng(seed)
    model = model_of(Classifier.fit(Trials.joined(list(trials.values())), seed=seed))
    episodes = [x for source in trials for x in episodes_of(speech, source, _VIEWS_FOR_DECISIONS, rng, model)]
    model = with_best_reward(speech, model, list(trials), rng)
    confidence = Classifier.fit(_confidence_trials(model, episodes, rng), seed=seed, networks=2)
    return replace(model, confidence=confidence)
