"""Random sets to fit on: subsets of the labelled speech, changed in the ways in which users' sets differ from it."""

from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import compact_labels, sum_by_label, unit_rows
from spkclust.cluster.trials import draw_subset
from spkclust.scoring.space import directions_of, weighted_embeddings


@dataclass(frozen=True)
class Recordings:
    """One labelled set in every condition. A clip that is missing from one has 0 seconds there."""

    corpus: str
    points: np.ndarray
    """(conditions, clips, dim)"""
    seconds: np.ndarray
    speakers: np.ndarray
    are_ivectors: bool

    @classmethod
    def of(cls, corpus, tables, backend):
        """The first table has all the clips, and the others its first ones."""
        count = len(tables[0]["keys"])
        points = [directions_of(x["vectors"] + (x["seconds"] == 0)[:, None], backend) for x in tables]
        return cls(
            corpus,
            np.array([np.pad(x, ((0, count - len(x)), (0, 0))) for x in points]),
            np.array([np.pad(x["seconds"], (0, count - len(x["keys"]))) for x in tables]),
            compact_labels(tables[0]["speakers"]),
            backend is not None,
        )

    def simulated(self, rng):
        """With Gaussian speakers and noise in place of the vectors."""
        dim = int(np.exp(rng.uniform(np.log(20), np.log(400))))
        strength = np.exp(rng.uniform(-0.7, 1))
        voices = strength * rng.standard_normal((self.speakers.max() + 1, dim))[self.speakers]
        points = unit_rows(voices + rng.standard_normal(voices.shape)).astype(np.float32)
        return replace(self, points=np.broadcast_to(points, (len(self.points), *points.shape)))

    def condition_means(self):
        return np.array([x[own > 0].mean(axis=0) for x, own in zip(self.points, self.seconds, strict=True)])


def _conditions(recordings, rng):
    """For each clip: one condition for all, or one for each speaker, or for each clip."""
    count = len(recordings.points)
    speakers = recordings.speakers
    kind = rng.random()
    if kind < 0.85:
        return np.full(len(speakers), 0 if kind < 0.25 else rng.integers(1, count))
    some = rng.choice(count, rng.integers(2, 5))
    return rng.choice(some, speakers.max() + 1)[speakers] if kind < 0.93 else rng.choice(some, len(speakers))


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


def _in_sessions(points, seconds, speakers, rng):
    """Many clips of each speaker, in sessions, moods or words. The sets have few speakers who were recorded so.

    A clip is its speaker's mean, a part of which depends on the session, and the noise of some other real clip.
    """
    sizes = np.bincount(speakers)
    means = _speaker_means(points, speakers)
    usable = np.flatnonzero(sizes[speakers] >= 4)
    noise = (points - means)[usable] / np.sqrt(1 - 1 / sizes[speakers[usable], None])
    people = usable[np.unique(speakers[usable], return_index=True)[1]]
    if is_monologue := rng.random() < 0.2:  # hundreds of clips that are alike need not be many speakers on one channel
        people = np.repeat(rng.choice(people), int(np.exp(rng.uniform(np.log(40), np.log(700)))))
    else:
        people = people.repeat(100)[draw_subset(people.repeat(100), rng, most_clips=100)]
    count = int(np.exp(rng.uniform(np.log(2), np.log(14))))
    sessions, drawn = rng.integers(count, size=len(people)), rng.integers(len(noise), size=len(people))
    own = compact_labels(people * count + sessions)
    common, private = (unit_rows(noise[rng.integers(len(noise), size=x.max() + 1)])[x] for x in (sessions, own))
    in_common, share = rng.uniform(0, 0.4), rng.uniform(0, 0.1 if is_monologue else 0.4)
    offsets = in_common**0.5 * common + (1 - in_common) ** 0.5 * private
    voices = (1 - share) ** 0.5 * means[people] + share**0.5 * np.linalg.norm(means[people], axis=1)[:, None] * offsets
    # So many clips would draw the same noise twice, and be copies.
    noise = rng.standard_normal((len(people), len(noise))) @ noise / len(noise) ** 0.5 if is_monologue else noise[drawn]
    return unit_rows(voices + rng.uniform(0.8, 1.2) * noise), seconds[usable[drawn]], people


def with_shared_channel(points, seconds, strength, rng):
    """One that the cohort does not know. Like the voice, it shows less in a short clip."""
    channel = strength * unit_rows(rng.standard_normal(points.shape[1]))
    return unit_rows(points + np.sqrt(seconds / (seconds + 1))[:, None] * channel)


def of_another_model(points, rng):
    """With another dimension, more noise or uneven axes."""
    if rng.random() < 0.4:
        dim = int(np.exp(rng.uniform(np.log(20), np.log(300))))
        points = unit_rows(points @ rng.standard_normal((points.shape[1], dim)))
    if rng.random() < 0.3:
        points = unit_rows(points + rng.uniform(0, 1) * unit_rows(rng.standard_normal(points.shape)))
    if rng.random() < 0.2:
        points = unit_rows(points * np.exp(rng.normal(0, 0.4, points.shape[1])))
    return points


def draw_episode(recordings, cohort, rng):
    """(two or more weighted embeddings, their speakers). With no cohort, they are like vectors of unknown origin."""
    if cohort is None and rng.random() < 0.15:
        recordings = recordings.simulated(rng)
    conditions = _conditions(recordings, rng)
    clips = np.arange(len(recordings.speakers))
    clips = clips[recordings.seconds[conditions, clips] > 0]
    points = recordings.points[conditions[clips], clips]
    seconds = recordings.seconds[conditions[clips], clips]
    speakers = compact_labels(recordings.speakers[clips])
    if rng.random() < 0.45:
        points, seconds, speakers = _in_sessions(points, seconds, speakers, rng)
    else:
        if rng.random() < 0.25:
            points, seconds = _lengthened(points, seconds, speakers, rng)
        rows = draw_subset(speakers, rng)
        points = points[rows]
        seconds = seconds[rows]
        speakers = speakers[rows]
    if len(points) < 2:
        return draw_episode(recordings, cohort, rng)
    speakers = compact_labels(speakers)
    weights = None
    if rng.random() < 0.08:
        points = _as_windows(points, speakers, overlap := rng.integers(2, 7))
        weights = np.full(len(points), 1 / overlap) if rng.random() < 0.5 else None
    if rng.random() < 0.4:
        # Among few speakers nothing can cancel it, so there it is only as strong as real ones are expected to be.
        strongest = 0.35 if speakers.max() <= 5 else 0.6 if cohort is not None else 0.9
        points = with_shared_channel(points, seconds, rng.uniform(0, strongest), rng)
    if recordings.are_ivectors and speakers.max() > 3 and rng.random() < 0.3:
        # I-vectors keep more of a channel, and a hum or a tone shows only in the voices whose harmonics it misses.
        rows = (rng.random(speakers.max() + 1) < rng.uniform(0.3, 0.7))[speakers]
        points[rows] = with_shared_channel(points[rows], seconds[rows], rng.uniform(0.5, 1.2), rng)
    if cohort is None:
        points = of_another_model(points, rng)
    is_timed = rng.random() < (0.5 if cohort is None else 0.92)
    seconds = seconds * np.exp(rng.normal(0, 0.25)) if is_timed else None
    return weighted_embeddings(points.astype(np.float32), cohort, seconds, weights), speakers
