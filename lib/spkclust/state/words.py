"""Words get their turn once, when a transcript is attached. Only a cut or a new diarization moves them."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from spkclust.diarize.words import Timeline, with_turns
from spkclust.formats.recorders import expects_sidecar, sidecar_of
from spkclust.formats.rttm import Turn
from spkclust.formats.transcripts.cues import Transcript, Word, continues_word, without_words
from spkclust.formats.transcripts.files import MOST_MEGABYTES, TranscriptFinder, read_beside
from spkclust.state.forgotten import MOST_SHARE, Stretch, share_within
from spkclust.state.records import StoredSegment
from spkclust.state.store import Store

_FORGOTTEN = -1


def _timed(segments: Sequence[StoredSegment]) -> tuple[list[int], list[Turn]]:
    own = [x for x in segments if x.end is not None]
    return [x.id for x in own], [Turn("", x.start or 0, x.end or 0, str(x.speaker), x.channel or "1") for x in own]


def _is_within(word: Word, stretches: Sequence[Stretch], least_share: float) -> bool:
    return word.start is not None and share_within(stretches, word.start, word.end or word.start) > least_share


def _may_hold(word: Word, stretches: Sequence[Stretch]) -> bool:
    """A cue with no word times may hold two people's words."""
    return word.fields is None and _is_within(word, stretches, MOST_SHARE)


def placed(store: Store, recording: str, transcript: Transcript) -> Transcript:
    """With the id of a turn on each word, and a mark in place of the words that were forgotten."""
    segments = store.segments_of_recording(recording)
    stretches = [y for audio in {x.audio for x in segments} for y in store.forgotten().stretches_of(audio)]
    ids, turns = _timed(segments)
    ids += [_FORGOTTEN] * len(stretches)
    turns += [Turn("", x.start, x.end, "") for x in stretches]
    transcript = with_turns(transcript, turns).with_turns(lambda x: None if x.turn is None else ids[x.turn])

    def is_gone(word: Word) -> bool:
        """Where two talked at once, nothing says whose a word is, so it goes."""
        return word.turn == _FORGOTTEN or _may_hold(word, stretches) or _is_within(word, stretches, 0.5)

    return without_words(transcript, is_gone, leave_mark=True)


def _signature(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            with open(path, "rb") as file:
                digest.update(hashlib.sha256(file.read(MOST_MEGABYTES * 10**6 + 1)).digest())
        except OSError:  # reading it as a transcript gives the cause
            continue
    return digest.hexdigest()


def attach_transcripts(store: Store, recording: str, audio: Path, finder: TranscriptFinder) -> None:
    """Those that lie beside its audio, unless the state has just these already."""
    paths = [x for x in finder.beside(audio) if x != sidecar_of(audio) or not expects_sidecar(audio)]
    stored = store.transcript_signature(recording)
    if (not paths and not stored) or stored == (signature := _signature(paths)):
        return
    length = store.length_of(store.audio_at(str(audio)))
    found = read_beside(paths, (recording, audio.stem, audio.name), length)
    if found or stored:
        store.set_transcripts(recording, signature, {x: placed(store, recording, y) for x, y in found.items()})


def _move_words(store: Store, recording: str, leaving: Collection[int], heirs: Sequence[StoredSegment]) -> None:
    """The words of some turns go to whichever of these others they were said in."""
    ids, turns = _timed(heirs)
    for ending, transcript in store.transcripts(recording).items() if turns else ():
        pairs = zip(transcript.words, with_turns(transcript, turns).words, strict=True)
        moved = [ids[new.turn or 0] if old.turn in leaving else old.turn for old, new in pairs]
        store.set_turns_of_words(recording, ending, moved)


def rehome_words(store: Store) -> None:
    """After turns were replaced: the words of those that are gone go to the present ones."""
    for recording in store.transcribed():
        segments = store.segments_of_recording(recording)
        if not segments:
            store.set_transcripts(recording, "", {})
        elif gone := store.turns_of_words(recording) - {x.id for x in segments}:
            _move_words(store, recording, gone, segments)


def cut_words(
    store: Store, stretch: StoredSegment, side: Collection[int], remainders: Mapping[int, Sequence[StoredSegment]]
) -> None:
    """A new turn takes the words that were said in it, from the turns of its side.

    Args:
        remainders: what is left of each turn that it cut.
    """
    within = [Stretch(None, stretch.start or 0, stretch.end or 0)]

    def nearest(word: Word, heirs: Sequence[StoredSegment]) -> int:
        ids, turns = _timed(heirs)
        return ids[Timeline(turns).turn_at(word.start or 0, word.end)]

    for ending, transcript in store.transcripts(stretch.recording or "").items():
        moved: list[int | None] = []
        before = Word("")
        for word in transcript.words:
            if moved and word.turn == before.turn and (word.start is None or continues_word(before.text, word.text)):
                moved.append(moved[-1])
            elif word.turn in side and _is_within(word, within, 0.5):
                moved.append(stretch.id)
            elif word.turn is not None and word.turn in remainders:
                moved.append(nearest(word, remainders[word.turn] or [stretch]))
            else:
                moved.append(word.turn)
            before = word
        store.set_turns_of_words(stretch.recording or "", ending, moved)


def forget_words(store: Store, recording: str, doomed: Sequence[StoredSegment]) -> None:
    """Before these turns are removed."""
    ids = {x.id for x in doomed}
    stretches = [Stretch(x.side, x.start or 0, x.end or 0) for x in doomed]
    left = {
        ending: without_words(x, lambda word: word.turn in ids or _may_hold(word, stretches), leave_mark=True)
        for ending, x in store.transcripts(recording).items()
    }
    if left:
        store.set_transcripts(recording, store.transcript_signature(recording) or "", left)


def remove_with_words(store: Store, segments: Sequence[StoredSegment], cause: str, *, keep_files: bool = False) -> None:
    """Their words go to no one else."""
    for recording in {x.recording or "" for x in segments} & store.transcribed().keys():
        forget_words(store, recording, [x for x in segments if x.recording == recording])
    store.remove_segments([x.id for x in segments], keep_files=keep_files)
    store.relabel((), cause)
    store.drop_dead_notes()
    rehome_words(store)
