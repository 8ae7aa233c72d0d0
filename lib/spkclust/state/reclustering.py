"""Clustering a state afresh from a snapshot, and committing only what differs."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Vector
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.repeats import SegmentTimes
from spkclust.cluster.rules import Context, Offline, Rule, keep_numbers
from spkclust.parallel import slices
from spkclust.state.constraints import constraints_of
from spkclust.state.records import Snapshot
from spkclust.state.store import Store

_TRIES = 3
_ROWS_A_COMMIT = 10_000  # so that no other writer waits long
_PAUSE_SECONDS = 0.1  # between commits: a waiting writer tries only so often


def times_of(rows: Sequence[tuple[str | None, float | None, float | None]]) -> SegmentTimes | None:
    """From (recording, start, end). A segment with no recording is one of its own."""
    numbers: dict[str | int, int] = {}
    recordings = np.array([numbers.setdefault(row[0] or place, len(numbers)) for place, row in enumerate(rows)])
    if len(numbers) == len(rows):
        return None
    return SegmentTimes(recordings, *np.array([(row[1] or 0, row[2] or 0) for row in rows], float).T)


@dataclass(frozen=True)
class _Heritage:
    """For each new cluster: a number that linked ones share, and the speaker and voice whose numbers it takes, or 0."""

    linked: Labels
    speakers: Labels
    voices: Labels

    @classmethod
    def of(cls, stored: Snapshot, labels: Labels, constraints: Constraints, priority: Vector) -> "_Heritage":
        linked = constraints.speakers_of(labels)
        speakers = keep_numbers(stored.speakers, linked[labels], stored.relabelled, priority)
        return cls(linked, speakers, keep_numbers(stored.voices, labels, stored.relabelled, priority))


def _voices_and_speakers(store: Store, heritage: _Heritage) -> tuple[Labels, Labels]:
    """The numbers of each cluster. A speaker's first voice has the speaker's number, and each other one of its own."""
    linked, former = heritage.linked, heritage.voices
    speakers = np.array([number or store.new_speaker() for number in heritage.speakers.tolist()])[linked]
    voices = speakers.copy()
    for speaker in np.flatnonzero(np.bincount(linked) > 1):
        clusters = np.flatnonzero(linked == speaker)
        for cluster in clusters[np.argsort(former[clusters] != speakers[clusters], kind="stable")][1:]:
            is_free = former[cluster] and former[cluster] not in voices
            voices[cluster] = former[cluster] if is_free else store.new_speaker()
    return voices, speakers


def _commit(store: Store, stored: Snapshot, found: Offline, numbers: tuple[Labels, Labels], fresh: int) -> int:
    voices, speakers = (x[found.labels] for x in numbers)
    moves = np.column_stack([stored.ids, speakers, voices])[
        (voices != stored.voices) | (speakers != stored.speakers)
    ].tolist()
    # A segment that came meanwhile, to a voice that is now dissolved, follows the voice's other segments.
    dissolved = np.flatnonzero(~np.isin(stored.voices, voices))
    heirs = dict(zip(stored.voices[dissolved].tolist(), dissolved.tolist(), strict=True))
    heirs.update(zip(*(x.tolist() for x in np.unique(voices, return_index=True)), strict=True))
    for segment, voice in store.voices_after(int(stored.ids[-1])):
        if voice in heirs:
            moves.append([segment, int(speakers[heirs[voice]]), int(voices[heirs[voice]])])
    store.follow_tracks(moves)
    store.relabel(moves, "recluster")
    store.save_adaptation(found.adaptation)
    if found.modes is not None:
        store.set_modes(stored.ids.tolist(), found.modes)
    store.set_since_reclustering(max(0, store.since_reclustering() - fresh))
    return int(np.count_nonzero(speakers != stored.speakers))


def recluster(store: Store, rule: Rule, earlier: Snapshot | None = None) -> int:
    """Returns the labels changed.

    An edit made meanwhile wins, and the work starts again; the last try keeps writers out.
    """
    for tries_left in reversed(range(_TRIES)):
        with nullcontext() if tries_left else store.transaction():
            with store.transaction(write=False):
                earlier = stored = store.snapshot(earlier)
                revision = store.revision()
                fresh = store.since_reclustering()
                times = times_of(store.segment_times())
                if not len(stored.ids):
                    return 0
                constraints, priority = constraints_of(store, stored)
            found = rule.cluster(stored.vectors, constraints, stored.context(times=times))
            heritage = _Heritage.of(stored, found.labels, constraints, priority)
            first, *rest = slices(len(stored.ids), _ROWS_A_COMMIT)
            with store.transaction():
                if store.revision() != revision:
                    continue
                numbers = _voices_and_speakers(store, heritage)
                changed = _commit(store, stored, found, numbers, fresh)
                store.set_confidences(stored.ids[first], found.confidences[first])
        for rows in rest:
            time.sleep(_PAUSE_SECONDS)
            with store.transaction():
                store.set_confidences(stored.ids[rows], found.confidences[rows])
        break
    return changed


def rescore(store: Store, rule: Rule) -> None:
    """Compute confidences, modes and the adaptation again, for labels that stay."""
    stored = store.snapshot()
    if not len(stored.ids):
        store.save_adaptation(None)
        return
    found = rule.rescore(stored.vectors, stored.voices, Context(stored.seconds, times_of(store.segment_times())))
    store.set_confidences(stored.ids, found.confidences)
    store.save_adaptation(found.adaptation)
    if found.modes is not None:
        store.set_modes(stored.ids.tolist(), found.modes)
