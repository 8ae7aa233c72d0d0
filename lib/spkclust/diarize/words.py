"""Turns and speakers for the words of a transcript."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from spkclust.formats.rttm import Turn, channel_number
from spkclust.formats.transcripts.cues import Cue, Transcript, Word, continues_word, part_of

_INSTANT_SECONDS = 0.02  # what a word of no length is given
_TIE_SECONDS = 0.01
_SENTENCE_END = re.compile(r"[.?!…。？！؟।]\W*$")


class Timeline:
    """Who talks in one recording, of whose turns there is at least one."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._starts, self._ends = np.array([(x.start, x.end) for x in turns]).T
        self._speakers = np.unique([x.speaker for x in turns], return_inverse=True)[1]
        self._channels = np.array([channel_number(x.channel) for x in turns])

    def turn_at(self, start: float, end: float | None, channel: str | None = None, favoured: int | None = None) -> int:
        """That of whoever talks most then, or else nearest to it. In an overlap, the speaker of `favoured` wins."""
        end = max(end or 0, start + _INSTANT_SECONDS)
        shared = np.minimum(self._ends, end) - np.maximum(self._starts, start)
        if channel and (on_channel := self._channels == channel_number(channel)).any():
            shared[~on_channel] = -np.inf
        if shared.max() <= 0:
            return int(shared.argmax())
        seconds = np.bincount(self._speakers, shared.clip(0))
        if favoured is not None and seconds[self._speakers[favoured]]:
            seconds[self._speakers[favoured]] += _TIE_SECONDS
        return int(np.where(self._speakers == seconds.argmax(), shared, -np.inf).argmax())


def _turns_of_words(cue: Cue, timeline: Timeline, usual: int) -> Iterator[int]:
    """A word with no times goes with its sentence."""
    found = [None if x.start is None else timeline.turn_at(x.start, x.end, cue.channel, usual) for x in cue.words]
    current = next((x for x in found if x is not None), usual)
    before = ""
    for place, word in enumerate(cue.words):
        if (own := found[place]) is not None:
            current = own
        elif _SENTENCE_END.search(before) and not _SENTENCE_END.search(word.text):
            current = next((x for x in found[place:] if x is not None), current)
        before = word.text or before
        yield current


def with_turns(transcript: Transcript, turns: Sequence[Turn]) -> Transcript:
    """Each word gets the place of its turn among these."""
    if not turns:
        return transcript
    timeline = Timeline(turns)
    cues = []
    last = Word("", turn=0)
    for cue in transcript.cues:
        usual = (last.turn or 0) if cue.start is None else timeline.turn_at(cue.start, cue.end, cue.channel, last.turn)
        words = []
        for word, turn in zip(cue.words, _turns_of_words(cue, timeline, usual), strict=True):
            follows = continues_word(last.text, word.text) or (not word.text and last.text)
            words.append(replace(word, turn=last.turn if follows else turn))
            last = words[-1] if word.text else last
        cues.append(replace(cue, words=tuple(words)))
    return replace(transcript, cues=cues)


def with_speakers(transcript: Transcript, speaker_of_turn: Mapping[int, str]) -> Transcript:
    """Each cue is cut where the speaker changes."""
    cues = []
    for cue in transcript.cues:
        runs = [(x, list(run)) for x, run in groupby(cue.words, lambda word: speaker_of_turn.get(word.turn))]  # type: ignore[arg-type]
        cues += [replace(part_of(cue, words) if len(runs) > 1 else cue, speaker=speaker) for speaker, words in runs]
    return replace(transcript, cues=cues)


def label_transcript(transcript: Transcript, turns: Sequence[Turn]) -> Transcript:
    return with_speakers(with_turns(transcript, turns), dict(enumerate(turn.speaker for turn in turns)))
