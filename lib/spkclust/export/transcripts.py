"""Transcripts with speakers and their names."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from spkclust.diarize.words import with_speakers
from spkclust.errors import InputError, located, some
from spkclust.export.clips import Clip
from spkclust.export.selection import Selection
from spkclust.export.turns import by_recording, paths_for
from spkclust.formats.keys import unescape_key
from spkclust.formats.transcripts.cues import Transcript, Word, check_fits, without_words
from spkclust.formats.transcripts.files import read_transcripts, transcript_bytes
from spkclust.state.words import placed


def labelled(transcript: Transcript, selection: Selection) -> Transcript:
    """With speakers, and only the words of the turns that are selected."""
    labels = selection.labels

    def is_left_out(word: Word) -> bool:
        return word.turn not in labels and (word.turn is not None or selection.is_filtered)

    return with_speakers(without_words(transcript, is_left_out, leave_mark=False), labels)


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


def transcript_files(selection: Selection) -> Iterator[tuple[str, bytes]]:
    """For each transcript of a recording, the same form with speakers; and from the best, the dialogue and a sheet."""
    transcribed = selection.store.transcribed()
    recordings = by_recording(x for x in selection.clips if x.recording in transcribed) if transcribed else {}
    for recording, stem in paths_for(recordings, keep_endings=False).items():
        for place, (own, transcript) in enumerate(selection.store.transcripts(recording).items()):
            transcript = labelled(transcript, selection)
            for ending in [own] if place else [own, ".txt", ".csv"]:
                yield stem + ending, transcript_bytes(transcript, ending)


def other_transcript(selection: Selection, path: Path, recording: str | None) -> tuple[str, Transcript]:
    """(its recording, it with speakers) for one that the state does not hold."""
    store = selection.store
    found = read_transcripts(path)
    own = [x for x in found if len(found) == 1 or x.recording == (recording or path.stem)]
    if not own:
        raise InputError(f"{path} holds the words of {len(found)} recordings; name one of them with --recording")
    key = recording_for(path, recording or own[0].recording, by_recording(selection.clips), is_given=bool(recording))
    with located(str(path)):
        check_fits(own[0], store.length_of(store.segments_of_recording(key)[0].audio) or float("inf"))
    return key, labelled(placed(store, key, own[0]), selection)
