"""From an embedder's vectors of known speech to its profile."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.model import Backend
from spkclust.cluster.trials import collect_trials, draw_subset
from spkclust.scoring.background import Background
from spkclust.scoring.classifier import Inputs, Trials
from spkclust.scoring.measuring import CLEAN, KnownSpeech, measure_levels, measure_space
from spkclust.scoring.profile import FALSE_ACCEPT_RATES, Profile, correction_inputs, query_correction_inputs
from spkclust.scoring.same_speaker import SameSpeakerModel, Scorer
from spkclust.scoring.statistics import ClusterStatistics

_SUBSETS = 80
_PACK_PRIOR = 0.02  # chosen by K and naming with the starter, and Resemblyzer, left out of the fit
_ENROLLED = 200


def _sets_of(speech: KnownSpeech) -> list[Labels]:
    """The rows of each corpus as it was recorded, and of each other condition."""
    names = np.where(speech.conditions == CLEAN, speech.corpora, speech.conditions)
    return [np.flatnonzero(names == name) for name in np.unique(names)]


def _draws(speech: KnownSpeech, count: int, rng: np.random.Generator) -> Iterator[Labels]:
    sets = _sets_of(speech)
    sizes = np.array(list(map(len, sets)))
    return (sets[number] for number in rng.choice(len(sets), count, p=sizes / sizes.sum()))


def trials_on(scorer: Scorer, points: KnownSpeech, rng: np.random.Generator, count: int = _SUBSETS) -> Trials:
    """Those of random subsets."""
    embeddings = scorer.profile.levels.weighted(points.vectors, points.seconds)
    subsets = (rows[draw_subset(points.speakers[rows], rng)] for rows in _draws(points, count, rng))
    return Trials.joined(
        [collect_trials(embeddings[x], points.speakers[x], scorer, rng) for x in subsets if len(x) > 1]
    )


def _fitted_terms(start: Vector, inputs: Matrix, trials: Trials, prior: float) -> tuple[float, ...]:
    """Logistic regression on top of `start`. `prior` is the weight of the terms' squares; the trials' add up to 1."""
    weights = trials.weights / trials.weights.sum()

    def loss(terms: Vector) -> tuple[float, Vector]:
        log_odds = start + inputs @ terms
        entropy = weights @ (np.logaddexp(0, log_odds) - trials.targets * log_odds)
        gradient = (weights * (scipy.special.expit(log_odds) - trials.targets)) @ inputs
        return entropy + prior * terms @ terms / 2, gradient + prior * terms

    return tuple(scipy.optimize.minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x.tolist())


def corrected(profile: Profile, model: SameSpeakerModel, trials: Trials, prior: float = _PACK_PRIOR) -> Profile:
    start = model.classifier.log_odds(trials.inputs)
    profile = replace(profile, corrections=_fitted_terms(start, correction_inputs(start, trials.inputs), trials, prior))
    queries = trials[trials.inputs["is_query"] > 0]
    if not len(queries.targets):
        return profile
    start = Scorer(model, profile).log_odds_of(queries.inputs)
    terms = _fitted_terms(start, query_correction_inputs(start, queries.inputs), queries, _PACK_PRIOR)
    return replace(profile, query_corrections=terms)


def impostor_inputs(scorer: Scorer, points: KnownSpeech, rng: np.random.Generator, enrolled: int = 1) -> Inputs:
    """For one segment that is asked about, against up to `enrolled` of another speaker of its corpus or condition."""
    embeddings = scorer.profile.levels.weighted(points.vectors, points.seconds)
    each = ClusterStatistics.of_each(embeddings)
    found = []
    for rows in _draws(points, _ENROLLED, rng):
        is_own = points.speakers[rows] == points.speakers[rng.choice(rows)]
        if not is_own.all():
            known = rng.permutation(rows[is_own])[:enrolled]
            background = Background(ClusterStatistics.of(embeddings[known], np.zeros(len(known), int)))
            asked = background.place(each[rng.choice(rows[~is_own], 100)])
            found.append(scorer.inputs(background, asked, background.members(np.zeros(100, int)), is_query=True))
    return {name: np.concatenate([x[name] for x in found]) for name in found[0]}


def impostor_log_odds(scorer: Scorer, points: KnownSpeech, rng: np.random.Generator, enrolled: int = 1) -> Vector:
    """At even prior odds."""
    return scorer.log_odds_of(impostor_inputs(scorer, points, rng, enrolled))


def with_thresholds(profile: Profile, impostors: Vector) -> Profile:
    return replace(profile, non_target_log_odds=np.quantile(impostors, 1 - FALSE_ACCEPT_RATES))


def measure_profile(speech: KnownSpeech, backend: Backend | None, model: SameSpeakerModel) -> Profile:
    rng = np.random.default_rng(0)
    space, points = measure_space(speech, backend)
    profile = Profile(space, measure_levels(points))
    profile = corrected(profile, model, trials_on(Scorer(model, profile), points, rng))
    offset, slope = profile.query_corrections
    profile = replace(profile, query_corrections=(offset - model.query_margin, slope))
    impostors = impostor_inputs(Scorer(model, profile), points, rng)
    log_odds = model.classifier.log_odds(impostors) + model.pack_margin
    return with_thresholds(profile, profile.corrected(log_odds, impostors))
