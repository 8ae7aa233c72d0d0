"""A profile for a backend that is trained on a user's labelled speech."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, content_order
from spkclust.backend.model import Backend
from spkclust.errors import InputError
from spkclust.model.checking import eer_of
from spkclust.model.profiling import corrected, impostor_log_odds, trials_on, with_thresholds
from spkclust.scoring.classifier import Trials
from spkclust.scoring.measuring import CLEAN, KnownSpeech, measure_levels, measure_space, scored_pairs
from spkclust.scoring.profile import USUAL_SECONDS, Levels, Profile, Space
from spkclust.scoring.same_speaker import Scorer, packaged_model

LEAST_PEOPLE = 20
_FOLDS = 3
_MOST_PEOPLE_A_FOLD = 300
_SUBSETS_A_FOLD = 60
_MOST_TRAINING_VECTORS = 50_000
_MOST_SCORED = 2000
_PRIOR = 1.0  # over the number of people: the weight of the corrections' squares


@dataclass(frozen=True)
class Fold:
    """Some people's speech, and a backend that was trained without them."""

    speech: KnownSpeech
    backend: Backend


def _one_version_each(order: Labels, speakers: Labels, people: Labels, sources: Labels) -> list[Labels]:
    """The rows of some people, each at one speed and with one copy of each segment."""
    versions = []
    for first in np.sort(np.unique(people[order], return_index=True)[1])[: _FOLDS * _MOST_PEOPLE_A_FOLD]:
        rows = order[speakers[order] == speakers[order[first]]]
        versions.append(rows[np.sort(np.unique(sources[rows], return_index=True)[1])])
    return versions


def _first_speakers(rows: Labels, speakers: Labels) -> Labels:
    """No more rows than training needs, of whole speakers in the order of their first rows."""
    ranked = speakers[rows][np.sort(np.unique(speakers[rows], return_index=True)[1])]
    return rows[np.isin(speakers[rows], ranked[: max(2, len(ranked) * _MOST_TRAINING_VECTORS // len(rows))])]


def held_out_folds(
    vectors: Matrix,
    speakers: Labels,
    train: Callable[[Matrix, Labels], Backend],
    *,
    people: Labels | None = None,
    sources: Labels | None = None,
    seconds: Vector | None = None,
    seed: int = 0,
) -> list[Fold]:
    """None where there are too few people to spare.

    Args:
        vectors: (segments, dim), and `speakers` their labels.
        train: makes a backend from some of them.
        people: who is behind each row, where one person is several speakers (at other speeds).
        sources: the segment behind each row, where it has several augmented copies.
        seconds: of speech in each row.
    """
    order = np.random.default_rng(seed).permutation(content_order(vectors))
    speakers = compact_labels(speakers)
    people = speakers if people is None else compact_labels(people)
    seconds = np.full(len(order), USUAL_SECONDS) if seconds is None else seconds
    versions = _one_version_each(order, speakers, people, order if sources is None else compact_labels(sources))
    folds = []
    for fold in range(_FOLDS if len(versions) >= LEAST_PEOPLE else 0):
        own = versions[fold::_FOLDS]
        held = np.concatenate(own)
        rest = _first_speakers(order[~np.isin(people[order], people[held])], speakers)
        try:
            backend = train(vectors[rest], speakers[rest])
        except InputError:  # all the speakers with several segments were held out
            return []
        numbers = np.arange(len(own)).repeat(list(map(len, own)))
        names = np.full(len(held), CLEAN)
        folds.append(
            Fold(KnownSpeech(vectors[held], seconds[held], numbers, names, names, np.arange(len(held))), backend)
        )
    return folds


def _space(pack: KnownSpeech | None, backend: Backend) -> Space:
    return measure_space(pack, backend)[0] if pack else Space()


def adapted_profile(folds: list[Fold], backend: Backend, pack: KnownSpeech | None, seed: int = 0) -> Profile:
    """Its levels and corrections are those of the held-out people, and its space that of the pack, if there is one."""
    rng = np.random.default_rng(seed)
    model = packaged_model()
    parts = [replace(x.speech, vectors=_space(pack, x.backend).points(x.speech.vectors, x.backend)) for x in folds]
    each = [[*vars(x).values()][:-1] for x in map(measure_levels, parts) if x.is_measured]
    levels = Levels(*np.mean(each, axis=0).tolist(), is_measured=True) if each else Levels()  # type: ignore[misc]
    profile = Profile(_space(pack, backend), levels, backend=backend.fingerprint)
    trials = Trials.joined([trials_on(Scorer(model, profile), x, rng, _SUBSETS_A_FOLD) for x in parts])
    people = sum(x.speakers.max() + 1 for x in parts)
    profile = corrected(profile, model, trials, _PRIOR / people)
    return with_thresholds(profile, np.concatenate([impostor_log_odds(Scorer(model, profile), x, rng) for x in parts]))


def held_out_eers(folds: list[Fold], pack: KnownSpeech | None, before: Scorer) -> tuple[float, float]:
    """Among the held-out people: (as the model was, with the trained backend)"""

    def eer(fold: Fold, points: Matrix) -> float:
        speech = replace(fold.speech, vectors=points)[np.arange(min(len(points), _MOST_SCORED))]
        first, second, cosines = scored_pairs(speech)
        return eer_of(cosines, speech.speakers[first] == speech.speakers[second])

    old = [eer(x, before.embeddings(x.speech.vectors).points) for x in folds]
    new = [eer(x, _space(pack, x.backend).points(x.speech.vectors, x.backend)) for x in folds]
    return float(np.mean(old)), float(np.mean(new))
