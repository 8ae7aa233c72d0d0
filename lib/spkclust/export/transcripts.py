"""Transcripts with speakers and their names."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spkclust.diarize.words import label_transcript
from spkclust.errors import InputError, some
from spkclust.export.clips import Clip
from spkclust.export.turns import by_recording, paths_for
from spkclust.formats.keys import unescape_key
from spkclust.formats.streams import is_plain_file
from spkclust.formats.transcripts.cues import Transcript
from spkclust.formats.transcripts.files import TranscriptFinder, read_beside, transcript_bytes


def labelled(transcript: Transcript, clips: Sequence[Clip]) -> Transcript:
    return label_transcript(transcript, [clip.turn(clip.called) for clip in clips])


def recording_for(path: Path, name: str | None, recordings: Mapping[str, Sequence[Clip]], *, is_given: bool) -> str:
    """The recording of this `name` or, unless a user gave that, the one that a transcript's own name points to."""
    files = {key: Path(clips[0].file or unescape_key(key)) for key, clips in recordings.items()}

    def called(stem: str) -> list[str]:
        exact = [key for key in files if stem in (key, unescape_key(key))]
        return exact or [key for key, file in files.items() if stem in (file.stem, file.name, str(file))]

    beside = [key for key, file in files.items() if file.with_suffix("") == path.absolute().with_suffix("")]
    guesses = [beside, called(path.stem), called(Path(path.stem).stem), list(files)]  # as in talk.en.srt
    found = next(filter(None, [called(name) if name else [], *([] if is_given else guesses)]), [])
    if len(found) != 1:
        raise InputError(f"cannot tell which recording {path} is of; give --recording one of {some(found or files)}")
    return found[0]


def _beside(recording: str, clips: Sequence[Clip]) -> dict[str, Transcript]:
    audio = Path(clips[0].file)
    paths = TranscriptFinder().beside(audio) if audio.name and is_plain_file(clips[0].file) else []
    return read_beside(paths, (recording, audio.stem, audio.name), None)


def transcript_files(clips: Iterable[Clip]) -> dict[str, bytes]:
    """For each transcript beside a recording, the same form with speakers; and the dialogue from the first."""
    recordings = by_recording(clips)
    contents: dict[str, bytes] = {}
    for recording, stem in paths_for(recordings).items():
        for own, transcript in _beside(recording, recordings[recording]).items():
            transcript = labelled(transcript, recordings[recording])
            for ending in (own, ".txt"):
                contents.setdefault(stem + ending, transcript_bytes(transcript, ending))
    return contents


def with_words(clips: Sequence[Clip]) -> list[Clip]:
    """Each with what a transcript beside its recording has it say."""
    said: dict[str, list[str]] = {}
    for recording, own in by_recording(clips).items():
        if not (found := next(iter(_beside(recording, own).items()), None)):
            continue
        by_speaker: dict[str | None, list[Clip]] = {}
        for clip in own:
            by_speaker.setdefault(clip.called, []).append(clip)
        for cue in labelled(found[1], own).cues:
            turns = by_speaker[cue.speaker]
            middle = ((cue.start or 0) + (cue.end or cue.start or 0)) / 2
            after = bisect_right(turns, middle, key=lambda x: x.segment.start)
            near = turns[max(0, after - 1) : after + 1]
            clip = min(near, key=lambda x: max(x.segment.start - middle, middle - x.segment.end))
            said.setdefault(clip.segment.key, []).extend(cue.text.split())
    return [replace(clip, words=" ".join(said.get(clip.segment.key, []))) for clip in clips]
