"""Taking one file of an inbox into the state: new audio, audio that it has already, or a file that tells of audio."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spkclust.arrays import unit_rows
from spkclust.audio.folders import file_stamp, key_below
from spkclust.diarize.recordings import embed_spans
from spkclust.errors import InputError
from spkclust.formats import recorders
from spkclust.formats.recorders import Call
from spkclust.formats.transcripts.files import TranscriptFinder, recording_names
from spkclust.ingest.calls import Cutter, Voices, described
from spkclust.kaldi.data import Segment
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.migration.files import meet_again
from spkclust.state.recordings import NO_VECTOR, HeardFile, unused_key
from spkclust.state.records import Arrival, Assignment, StoredSegment
from spkclust.state.words import attach_transcripts, rehome_words

_SAME_LENGTH_SECONDS = 0.15  # an encoder pads by less
_SAME_AUDIO_COSINE = 0.98  # leaves room for another decoder
_SAME_SPEECH_COSINE = 0.8  # and for another codec
_LONGEST_CALL_SECONDS = 3600
_CLOCK_SECONDS = 2  # a recorder's times of one moment differ by less


class UnusableError(InputError):
    """The file gives no segment, through no fault of the state's."""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise UnusableError(error) from None


class ChangedError(Exception):
    """The file changed while it was read."""


@dataclass(frozen=True)
class Labelled:
    """A new file, or one turn of it."""

    arrival: Arrival
    answer: Assignment
    is_turn: bool


def _end_on_air(segment: Arrival | StoredSegment) -> float:
    return (segment.heard or 0) + (segment.end or 0) - (segment.start or 0)


def _is_kept_transmission(segment: StoredSegment) -> bool:
    is_bare = segment.system is None and segment.unit is None  # nothing came from a sidecar that has gone since
    return is_bare and recorders.may_be_one_transmission(Path(segment.path or ""))


class Intake:
    def __init__(self, folder: Path, clusterer: IncrementalClusterer, cutter: Cutter) -> None:
        self.store = clusterer.store
        self.transcripts = TranscriptFinder()
        self.former_paths = {(key, stamp): path for path, key, stamp in self.store.seen_files()}
        self._folder = folder
        self._clusterer = clusterer
        self._cutter = cutter

    def _see(self, path: Path, stamp: str, audio: bytes, length: float | None = None) -> None:
        with self.store.transaction():
            self.store.see_file(str(path), key_below(self._folder, path), stamp, audio, length)

    def _label(self, voices: Voices) -> list[Labelled]:
        answers = {answer.key: answer for answer in self._clusterer.add_voices(voices)}
        arrivals = sorted((x for voice in voices for x in voice if answers[x.key].speaker), key=lambda x: x.start or 0)
        if len(voices) == 1 and not voices[0][0].side:  # one speaker's file gets one line
            return [Labelled(x, answers[x.key], False) for x in arrivals[:1]]
        return [Labelled(x, answers[x.key], True) for x in arrivals]

    def _still_holds(self, file: HeardFile, segment: StoredSegment, least: float = _SAME_AUDIO_COSINE) -> bool:
        """Whether the file gives the segment's vector again."""
        is_whole = segment.key == segment.recording or segment.end is None
        cut = Segment(segment.key, "", segment.start or 0, -1 if is_whole else segment.end or -1)
        found = embed_spans(self._cutter.model, {"": str(file.path)}, [cut]).get(segment.key)
        return bool(found and unit_rows(found.vector) @ unit_rows(self.store.vector(segment.id)) > least)

    def _is_known(self, file: HeardFile) -> bool:
        """Whether the state has this audio from this file, or from one that has gone. If so, it learns the path."""
        store = self.store
        path = str(file.path)
        with store.transaction():
            same = store.segments_of_audio(file.audio)
            has_expired = not same and store.files_of_audio(file.audio)
            if not has_expired and not any(segment.path == path for segment in same):
                if not (gone := [x for x in same if not (x.path and os.path.exists(x.path))]):
                    return False
                store.move_file(path, None)
                for segment in gone:
                    if segment.recording == gone[0].recording:
                        store.place_segment(segment.id, path)
                store.move_file(gone[0].path or "", None)
            self._see(file.path, file.stamp, file.audio, file.length)
        return True

    def _others_of_stem(self, path: Path) -> list[tuple[Path, bytes]]:
        """The audio files that the state has under this name with another ending, and their digests."""
        stem = recorders.call_stem(path)
        found = ((Path(name), audio) for name, audio in self.store.files_with_stem(str(path.with_name(stem))))
        return [
            (x, audio)
            for x, audio in found
            if x != path and recorders.call_stem(x) == stem and not recording_names(x.name)
        ]

    def _other_format(self, file: HeardFile, is_call: bool) -> bytes | None:
        """The digest of this recording in another format, if the state has it so."""
        for _, audio in self._others_of_stem(file.path):
            segments = self.store.segments_of_audio(audio)
            length = self.store.length_of(audio) or max((x.end or 0 for x in segments), default=0)
            longest = sorted(segments, key=lambda x: x.seconds or 0)[-1:]
            is_as_long = abs(length - file.length) < _SAME_LENGTH_SECONDS
            if is_call or (is_as_long and any(self._still_holds(file, x, _SAME_SPEECH_COSINE) for x in longest)):
                return audio
        return None

    def _on_air_near(self, path: Path, call: Call | None) -> list[StoredSegment]:
        """Those of the same folder, talkgroup and frequency."""
        if not call or not call.talkgroup or not call.time or not (frequency := recorders.frequency_of(path)):
            return []
        near = self.store.segments_on_air(
            call.talkgroup, call.time - _LONGEST_CALL_SECONDS, call.time + _LONGEST_CALL_SECONDS
        )
        return [
            x
            for x in near
            if x.path and Path(x.path).parent == path.parent and recorders.frequency_of(Path(x.path)) == frequency
        ]

    def _call_around(self, whole: Arrival, path: Path, call: Call | None) -> bytes | None:
        """The digest of the stored call of which this file is one transmission."""
        spans: dict[bytes | None, list[float]] = {}
        for x in self._on_air_near(path, call) if recorders.may_be_one_transmission(path) else ():
            if not _is_kept_transmission(x):
                spans.setdefault(x.audio, [x.heard, 0])[1] = _end_on_air(x)
        inside = (
            x
            for x, (start, end) in spans.items()
            if start - _CLOCK_SECONDS < (whole.heard or 0) and _end_on_air(whole) < end + _CLOCK_SECONDS
        )
        return next(inside, None)

    def _replace_transmissions(self, file: HeardFile, call: Call | None, voices: Voices) -> None:
        """Those of its files that came before a call give way to it."""
        arrivals = [x for voice in voices for x in voice]
        start = min(x.heard or 0 for x in arrivals) - _CLOCK_SECONDS
        end = max(map(_end_on_air, arrivals)) + _CLOCK_SECONDS
        near = [] if recorders.may_be_one_transmission(file.path) else self._on_air_near(file.path, call)
        parts = [x for x in near if start < x.heard and _end_on_air(x) < end and _is_kept_transmission(x)]
        if parts := [x for x in parts if x.id not in self.store.judged_ids()]:
            stamps = {path: stamp for x in parts for path, stamp in self.store.files_of_audio(x.audio).items()}
            self.store.remove_segments([x.id for x in parts])
            self.store.relabel((), "cut")
            for path, stamp in stamps.items():
                self._see(Path(path), stamp, file.audio)

    def take_audio(self, path: Path) -> list[Labelled]:
        store = self.store
        key = key_below(self._folder, path)
        with _reading():
            file = HeardFile.read(path)
        meet_again(store, key, file, lambda x: self.former_paths.get((key, x)), lambda x: self._still_holds(file, x))
        if self._is_known(file):
            return []
        sidecar = recorders.sidecar_of(path)
        sidecar_stamp = file_stamp(sidecar) if sidecar.is_file() else None
        call = recorders.call_of(path)
        whole = described(file.arrival(key), call, file)
        if audio := self._other_format(file, bool(call)) or self._call_around(whole, path, call):
            self._see(path, file.stamp, audio)
            return []
        if store.forgotten().holds(whole, is_opus=file.is_opus):
            return []
        recording = unused_key(store, key)
        with _reading():
            voices = self._cutter.voices(recording, file, call and self._cutter.placed(call, file))
        if file_stamp(path) != file.stamp:
            raise ChangedError
        with store.transaction():
            if store.audio_at(str(path)) == file.audio:  # another watcher was first
                return []
            store.move_file(str(path), None)
            self._replace_transmissions(file, call, voices)
            if labelled := self._label(voices):
                self._see(path, file.stamp, file.audio, file.length)
                if call and sidecar_stamp:
                    self._see(sidecar, sidecar_stamp, file.audio)
                attach_transcripts(store, recording, path, self.transcripts)
                for beside in self.transcripts.beside(path):
                    if beside != sidecar or not call:
                        self._see(beside, file_stamp(beside), file.audio)
        return labelled

    def _describe_again(self, audio: Path, digest: bytes) -> list[Labelled]:
        """A sidecar that comes after its audio, or changes, still describes and cuts the call."""
        store = self.store
        stem = recorders.call_stem(audio)
        segments = [x for x in store.segments_of_audio(digest) if recorders.call_stem(Path(x.path or "")) == stem]
        if not segments or not (call := recorders.call_of(audio)):
            return []
        length = store.length_of(digest) or max(x.end or 0 for x in segments)
        file = HeardFile(audio, "", digest, length, segments[0].heard - (segments[0].start or 0), False)
        voices = []
        if len(call.key_ups) > 1 and store.judged_ids().isdisjoint(x.id for x in segments):
            with suppress(InputError, OSError):
                call = self._cutter.placed(call, file)
                voices = self._cutter.voices(segments[0].recording or segments[0].key, file, call)
        is_cut_anew = voices and {x.key for voice in voices for x in voice} != {x.key for x in segments}
        with store.transaction():
            if is_cut_anew and store.segments_by_id([segments[0].id]):
                store.remove_segments([x.id for x in segments], keep_files=True)
                store.relabel((), "cut")
                self._replace_transmissions(file, call, voices)
                labelled = self._label(voices)
                rehome_words(store)
                return labelled
            for x in segments:
                store.describe_call(x.id, described(Arrival(x.key, NO_VECTOR, start=x.start, end=x.end), call, file))
        return []

    def take_companion(self, path: Path, stamp: str) -> list[Labelled]:
        """A sidecar or a transcript, of audio that the state has."""
        store = self.store
        stems = (str(path.with_name(name)) for name in recording_names(path.name))
        known = {Path(x): audio for stem in stems for x, audio in store.files_with_stem(stem) if not recording_names(x)}
        own = [x for x in known if path == recorders.sidecar_of(x) or path in self.transcripts.beside(x)]
        if not own or store.files_of_audio(known[own[0]]).get(str(path)) == stamp:
            return []
        audio = max(own, key=lambda x: (x.exists(), bool(store.segments_at(str(x)))))
        labelled = self._describe_again(audio, known[audio]) if path == recorders.sidecar_of(audio) else []
        with store.transaction():
            for recording in {
                x.recording
                for x in store.segments_of_audio(known[audio])
                if x.recording and Path(x.path or "").stem == audio.stem
            }:
                attach_transcripts(store, recording, audio, self.transcripts)
            self._see(path, stamp, known[audio])
        return labelled
