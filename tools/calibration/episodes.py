"""Random sets to fit on: subsets of the labelled speech, changed in the ways in which users' sets differ from it."""

from dataclasses import dataclass, replace

import numpy as np

from calibration.embedders import Stronger
from spkclust.arrays import compact_labels, sum_by_label, unit_rows
from spkclust.cluster.trials import draw_subset
from spkclust.scoring.measuring import CLEAN, KnownSpeech, measure_levels, measure_space
from spkclust.scoring.profile import Levels
from spkclust.scoring.space import directions_of

_SHARE_MADE_STRONGER = 0.65
_SHARE_WITH_NO_PROFILE = 0.27
_SIZES = {"one": 0.07, "few": 0.13, "large": 0.3, "any": 0.5}
"""The shares of sets with all the clips of one speaker or of a few, with most of a corpus, and of any shape."""
_RECORDED_SIZES = {"one": 0.1, "few": 0.15, "large": 0.35, "any": 0.1, "young": 0.3}
"""A young set is the first clips of a stream, as a state re-clusters them: many speakers, with few clips each."""
_SHARE_OF_STRANGERS = 0.25  # of the sets from a corpus with many speakers
_SHARE_ON_ONE_CHANNEL = 0.25  # of the recorded sets with more than a few speakers
_WORD_SECONDS = 0.6
_MISMATCH = 0.4  # between the pack and a user's speech: the deviation of the log-odds of `Stronger.share`


@dataclass(frozen=True)
class Source:
    """One real embedder's vectors of one labelled set in several conditions, and of the pack without that corpus."""

    embedder: str
    corpus: str
    speech: KnownSpeech
    pack: KnownSpeech
    backend: object


@dataclass(frozen=True)
class View:
    """A set as the same-speaker model gets it from some embedder."""

    points: KnownSpeech
    levels: Levels
    pack: KnownSpeech | None = None
    """The pack's points, if it has a profile."""


def centred_directions(speech, pack, backend):
    """About the pack's mean."""
    origin = None if backend else pack.vectors.mean(axis=0)
    own, packs = (directions_of(x.vectors, backend, origin) for x in (speech, pack))
    return replace(speech, vectors=unit_rows(own - packs.mean(axis=0)))


def gaussian_episode(rng):
    """As `draw_episode`, from PLDA's own model. In few dimensions, a talkative speaker's noise looks like clusters."""
    dim, count, size = (
        int(np.exp(rng.uniform(np.log(low), np.log(high)))) for low, high in ((20, 200), (1, 150), (30, 3000))
    )
    speakers = compact_labels(rng.choice(count, size, p=rng.dirichlet(np.full(count, rng.choice([0.2, 2])))))
    voices = np.exp(rng.uniform(-0.4, 1)) * rng.standard_normal((count, dim))[speakers]
    return Levels().weighted(unit_rows(voices + rng.standard_normal(voices.shape)).astype(np.float32)), speakers


def draw_embedder(source, rng, has_profile=None):
    """(its levels, a function from speech to points, the pack's points), for the source's own or a stronger one.

    Whether it has a profile is drawn too, unless that is given.
    """
    pack, backend = source.pack, source.backend
    stronger = None
    if rng.random() < _SHARE_MADE_STRONGER:
        stronger = Stronger.drawn(pack.vectors.shape[1], rng)
        pack, backend = stronger.of(centred_directions(pack, pack, backend), rng), None
    is_drawn_with_one = rng.random() > _SHARE_WITH_NO_PROFILE
    has_profile = is_drawn_with_one if has_profile is None else has_profile
    space, held_out = measure_space(pack, backend) if has_profile else (None, None)

    def points_of(speech, shares=None):
        if stronger:
            speech = stronger.of(centred_directions(speech, source.pack, source.backend), rng, _MISMATCH, shares)
        if space:
            return replace(speech, vectors=space.points(speech.vectors, backend))
        return centred_directions(speech, pack, backend)

    return measure_levels(held_out) if has_profile else Levels(), points_of, held_out


def draw_view(source, rng, has_profile=None):
    levels, points_of, pack = draw_embedder(source, rng, has_profile)
    return View(points_of(source.speech), levels, pack)


def _in_some_conditions(speech, rng):
    """Rows: in one condition for all, or one for each speaker, or for each clip."""
    names = np.unique(speech.conditions)
    kind = rng.random()
    if kind < 0.88:
        return np.flatnonzero(speech.conditions == (CLEAN if kind < 0.4 else rng.choice(names)))
    owners = speech.speakers if kind < 0.94 else speech.originals
    return np.flatnonzero(
        speech.conditions == rng.choice(rng.choice(names, rng.integers(2, 5)), owners.max() + 1)[owners]
    )


def _speaker_means(points, speakers):
    return (sum_by_label(points, speakers, speakers.max() + 1) / np.bincount(speakers)[:, None])[speakers]


def _lengthened(points, seconds, speakers, rng):
    """A long segment lies nearer to its speaker's mean, as the mean of several clips does."""
    factors = np.minimum(
        np.exp(rng.uniform(0.5, 3) + rng.normal(0, 0.4, len(seconds))), np.bincount(speakers)[speakers]
    )
    means = _speaker_means(points, speakers)
    return unit_rows(means + (points - means) / np.sqrt(factors)[:, None]), seconds * factors


def _as_windows(points, speakers, overlap):
    """Each of a speaker's clips shares its noise with the `overlap` - 1 that follow it."""
    means = _speaker_means(points, speakers)
    points = points.copy()
    for speaker in range(speakers.max() + 1):
        rows = np.flatnonzero(speakers == speaker)
        if len(rows) > 2 * overlap:
            noise = points[rows] - means[rows]
            points[rows] = means[rows] + sum(np.roll(noise, x, axis=0) for x in range(overlap)) / overlap**0.5
    return unit_rows(points)


def _in_sessions(points, seconds, speakers, rng, size):
    """Many clips of each speaker, in sessions, moods or words. The sets have few speakers who were recorded so.

    A clip is its speaker's mean, a part of which depends on the session, and the noise of some other real clip.
    """
    sizes = np.bincount(speakers)
    means = _speaker_means(points, speakers)
    usable = np.flatnonzero(sizes[speakers] >= 4)
    noise = (points - means)[usable] / np.sqrt(1 - 1 / sizes[speakers[usable], None])
    people = usable[np.unique(speakers[usable], return_index=True)[1]]
    if size == "large":
        count = int(np.exp(rng.uniform(np.log(3), np.log(300))))
        shares = rng.dirichlet(np.full(min(count, len(people)), rng.choice([1, 30])))
        people = rng.choice(rng.permutation(people)[:count], rng.integers(250, 1100), p=shares)
    elif size != "any":  # hundreds of clips that are alike need not be many speakers on one channel
        cast = rng.choice(people, 1 if size == "one" else rng.integers(2, 5))
        people = rng.choice(cast, int(np.exp(rng.uniform(np.log(15), np.log(600)))))
    else:
        people = people.repeat(100)[draw_subset(people.repeat(100), rng, most_clips=100)]
    count = int(np.exp(rng.uniform(np.log(2), np.log(25))))
    sessions, drawn = rng.integers(count, size=len(people)), rng.integers(len(noise), size=len(people))
    own = compact_labels(people * count + sessions)
    common, private = (unit_rows(noise[rng.integers(len(noise), size=x.max() + 1)])[x] for x in (sessions, own))
    in_common = rng.uniform(0, 0.8)
    offsets = in_common**0.5 * common + (1 - in_common) ** 0.5 * private
    # A sitting changes the voice. A word that is said again repeats what is else noise.
    # Both matter most in the briefest clips, which hold few sounds.
    briefness = min(1, _WORD_SECONDS / np.median(seconds))
    of_voice, of_noise = rng.uniform(0, 0.2 + 0.3 * briefness), rng.uniform(0, 0.8 * briefness)
    # So many clips would draw the same noise twice, and be copies.
    if size != "any":
        axes = np.linalg.qr(noise / len(noise) ** 0.5, "r")
        noise = rng.standard_normal((len(people), len(axes))) @ axes
    else:
        noise = noise[drawn]
    energy = (
        of_voice * np.square(means[people]).sum(axis=1, keepdims=True) + of_noise * np.square(noise).sum(axis=1).mean()
    )
    points = (
        (1 - of_voice) ** 0.5 * means[people]
        + energy**0.5 * offsets
        + (1 - of_noise) ** 0.5 * noise * rng.uniform(0.8, 1.2)
    )
    return unit_rows(points), seconds[usable[drawn]], people


def with_shared_channel(points, seconds, strength, rng):
    """One that the profile does not know. It may show less in a short clip, as a voice does, or more.

    It may also take the place of some of the voice, and so leave the scores within a speaker as they were.
    """
    channel = strength * unit_rows(rng.standard_normal(points.shape[1]))
    shown = ((seconds / (seconds + 1)) / np.mean(seconds / (seconds + 1))) ** rng.uniform(-0.3, 0.5)
    noise = rng.uniform(0, 0.6) * strength * unit_rows(rng.standard_normal(points.shape))
    return unit_rows(points + shown[:, None] * channel + noise)


def _crowd(points, seconds, speakers, rng):
    """Up to thousands of clips, of more speakers or more for each than any set has, with this one's covariances."""
    sizes = np.bincount(speakers)
    means = _speaker_means(points, speakers)
    usable = np.flatnonzero(sizes[speakers] >= 4)
    noise = (points - means)[usable] / np.sqrt(1 - 1 / sizes[speakers[usable], None])
    count = int(np.exp(rng.uniform(-0.7, np.log(1200)))) or 1
    shares = rng.dirichlet(np.full(count, rng.choice([0.3, 1.5])))
    people = compact_labels(rng.choice(count, int(np.exp(rng.uniform(np.log(400), np.log(7000)))), p=shares))
    voices = np.linalg.norm(means[usable], axis=1).mean() * unit_rows(
        rng.standard_normal((count, len(means))) @ means / len(means) ** 0.5
        + rng.uniform(0.5, 1.5) * means.std() * rng.standard_normal((count, points.shape[1]))
    )
    axes = np.linalg.qr(noise / len(noise) ** 0.5, "r")
    return (
        unit_rows(voices[people] + rng.standard_normal((len(people), len(axes))) @ axes),
        np.full(len(people), seconds.mean()),
        people,
    )


def _rows_of(speakers, rng, size):
    if size == "any":
        return draw_subset(speakers, rng, most_clips=100)
    if size == "young":
        return np.flatnonzero(rng.random(len(speakers)) < np.exp(rng.uniform(np.log(0.07), np.log(0.6))))
    if size == "large":
        is_kept = (rng.random(speakers.max() + 1) < rng.uniform(0.5, 1.2))[speakers]
    else:
        is_kept = np.isin(speakers, rng.choice(speakers, 1 if size == "one" else rng.integers(2, 5)))
    return np.flatnonzero(is_kept & (rng.random(len(speakers)) < rng.uniform(0.5, 1.2)))


def _strangers(speakers, rng):
    """The rows of many people, hardly any of whom is heard twice."""
    order = rng.permutation(len(speakers))
    firsts = rng.permutation(order[np.unique(speakers[order], return_index=True)[1]])
    firsts = firsts[: int(np.exp(rng.uniform(np.log(8), np.log(250))))]
    return np.union1d(firsts, order[: rng.binomial(len(firsts), rng.choice([0, 0.1]))])


def recorded_episode(view, rng):
    """As `draw_episode`, with only the sessions that the corpus has."""
    speech = view.points[_in_some_conditions(view.points, rng)]
    size = rng.choice(list(_RECORDED_SIZES), p=list(_RECORDED_SIZES.values()))
    speech = speech[_rows_of(compact_labels(speech.speakers), rng, size)]
    if len(speech.speakers) < 2:
        return recorded_episode(view, rng)
    points = speech.vectors
    if len(set(speech.speakers)) > 4 and rng.random() < _SHARE_ON_ONE_CHANNEL:
        points = with_shared_channel(points, speech.seconds, rng.uniform(0.3, 1), rng)
    return view.levels.weighted(points.astype(np.float32), speech.seconds), compact_labels(speech.speakers)


def draw_episode(view, rng, *, is_crowd=False):
    """(two or more weighted embeddings, their speakers)"""
    speech = view.points[_in_some_conditions(view.points, rng)]
    points, seconds, speakers = speech.vectors, speech.seconds, compact_labels(speech.speakers)
    kind = rng.random()
    size = rng.choice(list(_SIZES), p=list(_SIZES.values()))
    if not is_crowd and speakers.max() > 20 and rng.random() < _SHARE_OF_STRANGERS:
        rows = _strangers(speakers, rng)
        points, seconds, speakers = points[rows], seconds[rows], speakers[rows]
    elif np.bincount(speakers).max() >= 4 and is_crowd:
        points, seconds, speakers = _crowd(points, seconds, speakers, rng)
    elif np.bincount(speakers).max() >= 4 and kind < 0.45:
        points, seconds, speakers = _in_sessions(points, seconds, speakers, rng, size)
    else:
        if kind > 0.9:
            points, seconds = _lengthened(points, seconds, speakers, rng)
        rows = _rows_of(speakers, rng, size)
        points, seconds, speakers = points[rows], seconds[rows], speakers[rows]
    if len(points) < 2:
        return draw_episode(view, rng)
    speakers = compact_labels(speakers)
    weights = None
    if rng.random() < 0.06:
        points = _as_windows(points, speakers, overlap := rng.integers(2, 7))
        weights = np.full(len(points), 1 / overlap) if rng.random() < 0.5 else None
    if rng.random() < 0.15:  # each speaker has a device of their own
        devices = unit_rows(rng.standard_normal((speakers.max() + 1, points.shape[1])))
        points = unit_rows(points + rng.uniform(0.1, 0.5) * devices[speakers])
    if rng.random() < (0.4 if view.levels.is_measured else 0.7):
        # Among few speakers nothing can cancel it, so there it is only as strong as it usually is.
        points = with_shared_channel(points, seconds, rng.triangular(0, 0.25, 0.7 if speakers.max() < 4 else 1.3), rng)
    if speakers.max() > 3 and rng.random() < 0.35:
        # A second channel, which only some have: a hum shows only in the voices whose harmonics it misses.
        rows = (rng.random(speakers.max() + 1) < rng.uniform(0.3, 0.7))[speakers]
        if rows.any():
            points[rows] = with_shared_channel(points[rows], seconds[rows], rng.uniform(0.4, 1.2), rng)
    is_timed = rng.random() < (0.94 if view.levels.is_measured else 0.6)
    seconds = seconds * np.exp(rng.normal(0, 0.3)) if is_timed else None
    return view.levels.weighted(points.astype(np.float32), seconds, weights), speakers
