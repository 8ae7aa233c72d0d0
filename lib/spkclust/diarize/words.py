"""Speakers for the words of a transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from spkclust.formats.rttm import Turn, channel_number
from spkclust.formats.transcripts import Cue, Transcript

_INSTANT_SECONDS = 0.02  # what a word of no length is given
_TIE_SECONDS = 0.01


class Timeline:
    """Who talks in one recording, of whose turns there is at least one."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._starts, self._ends = np.array([(x.start, x.end) for x in turns]).T
        self._names, self._speakers = np.unique([x.speaker for x in turns], return_inverse=True)
        self._channels = np.array([channel_number(x.channel) for x in turns])

    def speaker_of(self, cue: Cue, favoured: str | None = None) -> str | None:
        """Whoever talks most during it, or else nearest to it. In an overlap, `favoured` wins."""
        if cue.start is None:
            return None
        end = max(cue.end or 0, cue.start + _INSTANT_SECONDS)
        shared = np.minimum(self._ends, end) - np.maximum(self._starts, cue.start)
        if (on_channel := self._channels == channel_number(cue.channel or "")).any() and on_channel.sum() < len(shared):
            shared[~on_channel] = -np.inf
        if shared.max() <= 0:
            return str(self._names[self._speakers[shared.argmax()]])
        seconds = np.bincount(self._speakers, shared.clip(0)) + _TIE_SECONDS * (self._names == favoured)
        return str(self._names[seconds.argmax()])


def _word_offsets(cue: Cue) -> list[int] | None:
    """Where each word starts in the text, with the space before it. None if the two do not agree."""
    offsets = []
    position = 0
    for word in cue.words:
        if (found := cue.text.find(word.text.strip(), position)) < 0:
            return None
        offsets.append(max(position, len(cue.text[:found].rstrip())))
        position = found + len(word.text.strip())
    return offsets


def _parts(cue: Cue) -> Iterator[Cue]:
    """The cue, cut where the speaker of its words changes."""
    runs = [tuple(run) for _, run in groupby(cue.words, lambda word: word.speaker)]
    if len(runs) < 2 or (offsets := _word_offsets(cue)) is None:
        yield replace(cue, speaker=runs[0][0].speaker) if len(runs) == 1 else cue
        return
    firsts = np.cumsum([len(run) for run in runs[:-1]])
    edges = [0, *(offsets[first] for first in firsts), len(cue.text)]
    for number, run in enumerate(runs):
        timed = [word for word in run if word.start is not None]
        start = timed[0].start if number and timed else cue.start
        end = timed[-1].end if number + 1 < len(runs) and timed else cue.end
        text = cue.text[edges[number] : edges[number + 1]]
        fields = cue.fields and cue.fields | {"start": start, "end": end, "text": text}
        if number and "tokens" in fields:  # those of the whole stay with its first part
            fields["tokens"] = []
        yield Cue(text, start, end, run, fields, cue.channel, run[0].speaker)


def label_transcript(transcript: Transcript, turns: Sequence[Turn]) -> Transcript:
    """With a speaker on each cue and word. One with no times goes with the one before it."""
    if not turns:
        return transcript
    timeline = Timeline(turns)
    cues: list[Cue] = []
    for cue in transcript.cues:
        previous = cues[-1].speaker if cues else turns[0].speaker
        speaker = timeline.speaker_of(cue, previous) or previous
        found = [timeline.speaker_of(word, speaker) for word in cue.words]
        current = next(filter(None, found), speaker)
        words = [replace(word, speaker=(current := own or current)) for word, own in zip(cue.words, found, strict=True)]
        cues += _parts(replace(cue, words=tuple(words), speaker=speaker))
    return replace(transcript, cues=cues)
