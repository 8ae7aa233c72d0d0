"""From labelled subsegments back to turns, overlap included."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from spkclust.arrays import Array, Labels, Vector
from spkclust.diarize import settings
from spkclust.diarize.subsegments import FRAME_SECONDS, Subsegment, frame_time, runs_of
from spkclust.formats.rttm import Turn

_LEAST_TURN_FRAMES = 6
_BLOCK_FRAMES = 1 << 13


def _two_best(votes: "scipy.sparse.csr_array") -> Labels:
    """(frames, 2) speakers with the most votes, or -1 where there is no such speaker."""
    best = np.empty((votes.shape[0], 2), int)
    for start in range(0, len(best), _BLOCK_FRAMES):
        block = np.pad(votes[start : start + _BLOCK_FRAMES].toarray(), ((0, 0), (0, 1)))
        ranked = np.argsort(-block, axis=1, kind="stable")[:, :2]
        best[start : start + _BLOCK_FRAMES] = np.where(np.take_along_axis(block, ranked, 1) > 0, ranked, -1)
    return best


def _nearest_known(speakers: Labels) -> Array:
    known = np.flatnonzero(speakers >= 0)
    frames = np.arange(len(speakers))
    return speakers[known[np.searchsorted((known[1:] + known[:-1]) / 2, frames)]]


def _second_speakers(best: Labels, first: Labels, overlapped: Array) -> Labels:
    """Where both voices of an overlap got one label, the second goes to whoever else talks nearest in time."""
    second = np.where(overlapped, best[:, 1], -1)
    lacking = overlapped & (second < 0)
    for speaker in np.unique(first[lacking]):
        if ((others := np.where(best[:, 0] == speaker, best[:, 1], best[:, 0])) >= 0).any():
            frames = np.flatnonzero(lacking & (first == speaker))
            second[frames] = _nearest_known(others)[frames]
    return second


def _bridged(talks: Array, anyone_talks: Array, rules: settings.TurnSettings) -> Array:
    """A speaker's frames with the pauses that stay inside a turn."""
    talks = talks.copy()
    for start, stop in runs_of(talks).ravel()[1:-1].reshape(-1, 2).tolist():
        is_taken = anyone_talks[start:stop].mean() > 0.5
        if (stop - start) * FRAME_SECONDS <= (rules.interrupted_seconds if is_taken else rules.bridged_seconds):
            talks[start:stop] = True
    return talks


def _recording_turns(
    recording: str, subsegments: list[Subsegment], labels: Mapping[str, str], rules: settings.TurnSettings
) -> Iterable[Turn]:
    names = sorted({labels[x.segment.key] for x in subsegments if x.segment.key in labels})
    if not names:
        return
    # A subsegment too short to embed is still speech, and goes to whoever talks nearest to it.
    subsegments = [x for x in subsegments if x.segment.key in labels or x.seconds < settings.JUDGED_SECONDS]
    frames = np.concatenate([x.first_frame + np.arange(len(x.activity)) for x in subsegments])
    votes = np.concatenate([x.activity[:, 0] for x in subsegments])
    numbers = {name: number for number, name in enumerate(names)}
    speakers = np.repeat(
        [numbers.get(labels.get(x.segment.key, ""), -1) for x in subsegments], [len(x.activity) for x in subsegments]
    )
    expected = np.bincount(frames, votes)
    known = speakers >= 0
    best = _two_best(
        scipy.sparse.csr_array((votes[known], (frames[known], speakers[known])), shape=(len(expected), len(names)))
    )
    first = np.where(expected > rules.onset, _nearest_known(best[:, 0]), -1)
    second = _second_speakers(best, first, expected > rules.overlap_onset)
    padding = round(rules.padding_seconds / FRAME_SECONDS)
    for number, name in enumerate(names):
        for start, stop in runs_of(
            _bridged((first == number) | (second == number), first >= 0, rules), 2 * padding
        ).tolist():
            if stop - start >= _LEAST_TURN_FRAMES:
                yield Turn(
                    recording, frame_time(max(0, start - padding)), frame_time(min(stop + padding, len(first))), name
                )


def rebuild_turns(
    subsegments: Iterable[Subsegment],
    labels: Mapping[str, str],
    *,
    bridge: bool = True,
    sides: Mapping[str, tuple[str, str]] | None = None,
    rules: settings.TurnSettings = settings.FITTED,
) -> list[Turn]:
    """Each frame goes to as many speakers as its subsegments expect, those with the most votes.

    Args:
        labels: by the key of each subsegment that has one.
        bridge: keep a speaker's short pauses inside the turn, and pad its ends. Not wanted where the user has marked
            the speech.
        sides: each recording's file and channel. A pause on one of several may well be the turn of another.
    """
    rules = rules if bridge else replace(rules, bridged_seconds=0, interrupted_seconds=0, padding_seconds=0)
    unbridged = replace(rules, bridged_seconds=0, interrupted_seconds=0)
    sides_of_file = Counter(file for file, _ in (sides or {}).values())
    on_a_side = {name for name, (file, _) in (sides or {}).items() if sides_of_file[file] > 1}
    by_recording: dict[str, list[Subsegment]] = {}
    for subsegment in subsegments:
        by_recording.setdefault(subsegment.segment.recording, []).append(subsegment)
    return sorted(
        turn
        for name, own in by_recording.items()
        for turn in _recording_turns(name, own, labels, unbridged if name in on_a_side else rules)
    )


def subsegments_of(
    turns: Iterable[Turn], subsegments: Iterable[Subsegment], labels: Mapping[str, str]
) -> Iterator[list[Subsegment]]:
    """For each turn, its speaker's subsegments that reach into it, or else the nearest."""
    members: dict[tuple[str, str], list[Subsegment]] = {}
    for subsegment in subsegments:
        if subsegment.segment.key in labels:
            members.setdefault((subsegment.segment.recording, labels[subsegment.segment.key]), []).append(subsegment)
    times = {key: np.array([(x.segment.start, x.segment.end) for x in own]).T for key, own in members.items()}
    for turn in turns:
        starts, ends = times[turn.recording, turn.speaker]
        gaps = np.maximum(starts - turn.end, turn.start - ends)
        yield [members[turn.recording, turn.speaker][row] for row in np.flatnonzero((gaps < 0) | (gaps == gaps.min()))]


def mean_of(subsegments: Sequence[Subsegment], values: Mapping[str, Any]) -> Array:
    """Of their vectors or confidences, weighted by their speech."""
    weights = [x.seconds for x in subsegments]
    return np.average([values[x.segment.key] for x in subsegments], axis=0, weights=weights).astype(np.float32)


def with_confidences(
    turns: Sequence[Turn],
    subsegments: Iterable[Subsegment],
    labels: Mapping[str, str],
    confidences: Mapping[str, float],
) -> list[Turn]:
    members = zip(turns, subsegments_of(turns, subsegments, labels), strict=True)
    return [replace(turn, confidence=round(float(mean_of(own, confidences)), 4)) for turn, own in members]


def speaker_vectors(
    subsegments: Iterable[Subsegment], labels: Mapping[str, str], vectors: Mapping[str, Vector]
) -> dict[str, Vector]:
    """Each speaker's mean vector."""
    members: dict[str, list[Subsegment]] = {}
    for subsegment in subsegments:
        if subsegment.segment.key in labels and subsegment.segment.key in vectors:
            members.setdefault(labels[subsegment.segment.key], []).append(subsegment)
    return {label: mean_of(members[label], vectors) for label in sorted(members, key=lambda x: (len(x), x))}
