"""Fitting the same-speaker model again on a user's labelled speech."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, content_order
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.trials import collect_trials, draw_subset
from spkclust.errors import InputError
from spkclust.scoring.classifier import Trials
from spkclust.scoring.same_speaker import Scorer, load_same_speaker

LEAST_PEOPLE = 20
_FOLDS = 3
_MOST_PEOPLE_A_FOLD = 300
_SUBSETS_A_FOLD = 60
_MOST_TRAINING_VECTORS = 50_000
_PRIOR = 3.0  # over the number of people: the weight of the squared change of the output layer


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


def calibrate(
    vectors: Matrix,
    speakers: Labels,
    train: Callable[[Matrix, Labels], Backend],
    start: Calibration,
    *,
    people: Labels | None = None,
    sources: Labels | None = None,
    seconds: Vector | None = None,
    seed: int = 0,
) -> Calibration:
    """Fit the same-speaker model's last layer on random groups of people that the backend was trained without.

    With too few people to spare, `start` stands.

    Args:
        vectors: (segments, dim), and `speakers` their labels.
        train: makes a backend from some of them.
        people: who is behind each row, where one person is several speakers (at other speeds).
        sources: the segment behind each row, where it has several augmented copies.
        seconds: of speech in each row.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(content_order(vectors))
    speakers = compact_labels(speakers)
    people = speakers if people is None else compact_labels(people)
    versions = _one_version_each(order, speakers, people, order if sources is None else compact_labels(sources))
    if len(versions) < LEAST_PEOPLE:
        return start
    found = []
    for fold in range(_FOLDS):
        held = np.concatenate(versions[fold::_FOLDS])
        rest = _first_speakers(order[~np.isin(people[order], people[held])], speakers)
        try:
            scorer = Scorer(train(vectors[rest], speakers[rest]), start)
        except InputError:  # all the speakers with several segments were held out
            return start
        embeddings = scorer.embeddings(vectors[held], None if seconds is None else seconds[held])
        subsets = [rows for _ in range(_SUBSETS_A_FOLD) if len(rows := draw_subset(speakers[held], rng)) > 1]
        found += [collect_trials(embeddings[rows], speakers[held][rows], scorer.margins, rng) for rows in subsets]
    trials = Trials.joined(found)
    model = load_same_speaker(start.same_speaker)
    trials = replace(trials, weights=trials.weights / trials.weights.sum())
    classifier = model.classifier.refitted(trials, prior=_PRIOR / len(versions))
    return replace(start, same_speaker=replace(model, classifier=classifier).to_bytes())
