"""The daily job: labelling the audio files of a folder that the state has not heard yet."""

import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkclust.arrays import unit_rows
from spkclust.audio.folders import file_stamp, is_companion, is_unfinished_wav, key_below, why_not_audio
from spkclust.diarize.recordings import embed_spans
from spkclust.errors import InputError, some
from spkclust.formats.recorders import expects_sidecar, sidecar_of
from spkclust.kaldi.data import Segment
from spkclust.state.calls import Cutter, Voices, call_of, described
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import HeardFile, unused_key
from spkclust.state.records import Arrival, Assignment, StoredSegment
from spkclust.wording import counted

_UNFINISHED_WAV_PATIENCE = 15  # times the settling time; recorders update a header every few seconds
_SIDECAR_PATIENCE = 2
_SAME_LENGTH_SECONDS = 0.15  # an encoder pads by less
_SAME_AUDIO_COSINE = 0.98  # leaves room for another decoder
_SAME_SPEECH_COSINE = 0.8  # and for another codec


@dataclass(frozen=True)
class Labelled:
    """A new file, or one turn of it."""

    arrival: Arrival
    answer: Assignment
    is_turn: bool


class Inbox:
    """Keeps track of which files of a folder are done, and which are still being written.

    Args:
        settle: seconds that a file must stay unchanged to count as complete.
        may_wait: re-cluster in the foreground however large the state is, so that labels never depend on timing.
    """

    def __init__(
        self, folder: str | Path, clusterer: IncrementalClusterer, cutter: Cutter, *, settle: float, may_wait: bool
    ) -> None:
        self.folder = Path(folder).absolute()
        self.store = clusterer.store
        self._clusterer = clusterer
        self._cutter = cutter
        self._settle = settle
        self._may_wait = may_wait
        seen = self.store.seen_files()
        self._done = {path: stamp for path, _, stamp in seen}
        self._former_paths = {(key, stamp): path for path, key, stamp in seen}
        self._skipped = {key: stamp for key, (stamp, _) in self.store.skipped().items()}
        self._waiting: dict[Path, tuple[str, float]] = {}
        self._not_audio: set[Path] = set()

    @property
    def is_waiting(self) -> bool:
        """Whether some file is not yet at rest."""
        return bool(self._waiting)

    def notice(self, paths: Iterable[Path]) -> None:
        """Look at files that may be new or changed."""
        moved = {}
        others = set()
        for path in paths:
            try:
                stamp = file_stamp(path)
            except OSError:
                continue
            if (
                self._done.get(str(path)) == stamp
                or path in self._waiting
                or path.name.startswith(self.store.path.name)
            ):
                continue
            key = key_below(self.folder, path)
            if (former := self._former_paths.pop((key, stamp), None)) and not os.path.exists(former):
                moved[former] = str(path)
                self._done[str(path)] = stamp
            elif self._skipped.get(key) != stamp:
                # A copy may keep an old modification time, but not the time of its last change of any kind.
                self._waiting[path] = stamp, time.monotonic() - max(0, time.time() - _changed(path))
                if _is_no_input(path) and (self._is_at_rest(path) or not path.is_file()):
                    others.add(path)
        self._leave_out(others)
        if moved:
            with self.store.transaction():
                for former, present in moved.items():
                    self.store.move_file(former, present)

    def _leave_out(self, paths: set[Path]) -> None:
        for path in paths:
            self._done[str(path)] = self._waiting.pop(path)[0]
        if fresh := paths - self._not_audio:
            warnings.warn(
                f"left out {counted(len(fresh), 'file')} with no usable audio or name: {some(x.name for x in fresh)}",
                stacklevel=1,
            )
            self._not_audio |= fresh

    def _is_at_rest(self, path: Path) -> bool:
        if (stamp := file_stamp(path)) != self._waiting[path][0]:
            self._waiting[path] = stamp, time.monotonic()
        rested = time.monotonic() - self._waiting[path][1]
        if rested < self._settle * _SIDECAR_PATIENCE and expects_sidecar(path) and not sidecar_of(path).exists():
            return False
        return rested >= self._settle and (
            rested >= self._settle * _UNFINISHED_WAV_PATIENCE or not (path.is_file() and is_unfinished_wav(path))
        )

    def label_ready(self) -> Iterator[list[Labelled]]:
        """Label the files that are at rest, the earliest first. A file's labels are on disk before they are yielded."""
        ready = []
        for path in list(self._waiting):
            try:
                if self._is_at_rest(path):
                    ready.append((is_companion(path), _time_of(path), path.suffix.lower() != ".wav", path))
            except OSError:
                del self._waiting[path]
        self._leave_out({path for *_, path in ready if _is_no_input(path)})
        self._clusterer.recluster_if_due(may_wait=self._may_wait)  # a kill may have come just before it
        for *_, path in sorted(ready):
            if path in self._waiting:
                stamp = self._waiting.pop(path)[0]
                yield self._take_companion(path, stamp) if is_companion(path) else self._take(path, stamp)
                self._clusterer.recluster_if_due(may_wait=self._may_wait)

    def _others_of_stem(self, path: Path) -> list[tuple[Path, bytes]]:
        """The audio files that the state has under this name with another ending, and their digests."""
        found = ((Path(name), audio) for name, audio in self.store.files_with_stem(str(path.with_suffix(""))))
        return [(x, audio) for x, audio in found if x != path and x.stem == path.stem and not is_companion(x)]

    def _take_companion(self, path: Path, stamp: str) -> list[Labelled]:
        """A sidecar that comes after its audio, or changes, still describes and cuts the call."""
        is_new = self._done.get(str(path)) != stamp
        self._done[str(path)] = stamp
        if not is_new or path.suffix != ".json" or not (known := self._others_of_stem(path)):
            return []
        audio, digest = max(known, key=lambda pair: pair[0].exists())
        call = call_of(audio)
        store = self.store
        segments = [x for x in store.segments_of_audio(digest) if Path(x.path or "").stem == path.stem]
        voices = []
        if call and len(call.key_ups) > 1 and segments and not any(x.confirmed for x in segments):
            with suppress(InputError, OSError):
                file = replace(HeardFile.read(audio), audio=digest)
                voices = self._cutter.voices(segments[0].recording or segments[0].key, file, call)
        is_cut_anew = voices and {x.key for voice in voices for x in voice} != {x.key for x in segments}
        with store.transaction():
            store.see_file(str(path), key_below(self.folder, path), stamp, digest)
            if is_cut_anew and store.segments_by_id([segments[0].id]):
                store.remove_segments([x.id for x in segments], keep_files=True)
                store.relabel((), "cut")
                return self._label(voices)
            for x in segments if call else ():
                bare = Arrival(x.key, np.zeros(0), start=x.start, end=x.end)
                store.describe_call(x.id, described(bare, call, x.heard - (x.start or 0)))
        return []

    def _label(self, voices: Voices) -> list[Labelled]:
        answers = {answer.key: answer for answer in self._clusterer.add_voices(voices)}
        arrivals = sorted((x for voice in voices for x in voice if answers[x.key].speaker), key=lambda x: x.start or 0)
        return [Labelled(x, answers[x.key], x.key != x.recording) for x in arrivals]

    def _is_saved_twice(self, key: str, stamp: str, file: HeardFile, is_call: bool) -> bool:
        """Whether the state has this recording in another format. If so, it learns of this file too."""
        for _, audio in self._others_of_stem(file.path):
            length = max((x.end or 0 for x in self.store.segments_of_audio(audio)), default=0)
            if is_call or (abs(length - file.length) < _SAME_LENGTH_SECONDS and self._holds_first_of(file, audio)):
                with self.store.transaction():
                    self.store.see_file(str(file.path), key, stamp, audio)
                return True
        return False

    def _holds_first_of(self, file: HeardFile, audio: bytes) -> bool:
        return any(self._still_holds(file, x, _SAME_SPEECH_COSINE) for x in self.store.segments_of_audio(audio)[:1])

    def _take(self, path: Path, stamp: str) -> list[Labelled]:
        key = key_below(self.folder, path)
        store = self.store
        try:
            file = HeardFile.read(path)
            self._follow_decoder(key, stamp, file)
            is_forgotten = store.is_forgotten(key, audio=file.audio, is_opus=file.is_opus)
            if is_forgotten and not store.segments_of_audio(file.audio):
                self._done[str(path)] = stamp
                return []
            if self._is_known(key, stamp, file):
                return []
            sidecar = sidecar_of(path)
            stamps = {path: stamp, **({sidecar: file_stamp(sidecar)} if sidecar.is_file() else {})}
            call = call_of(path)
            if self._is_saved_twice(key, stamp, file, bool(call)) or (call and self._was_forgotten(key)):
                self._done[str(path)] = stamp
                return []
            voices = self._cutter.voices(unused_key(store, key), file, call)
        except FileNotFoundError:
            return []
        except InputError as reason:
            if path.exists():
                warnings.warn(f"{path}: {reason}; skipped until it changes", stacklevel=1)
                store.skip(key, stamp, str(reason), str(path))
                self._skipped[key] = stamp
            return []
        if not path.exists() or file_stamp(path) != stamp:
            self.notice([path])
            return []
        with store.transaction():
            if store.audio_at(str(path)) == file.audio:  # another watcher was first
                self._done[str(path)] = stamp
                return []
            store.move_file(str(path), None)
            labelled = self._label(voices)
            for seen, own in stamps.items() if labelled else ():
                store.see_file(str(seen), key_below(self.folder, seen), own, file.audio)
        self._done.update({str(seen): own for seen, own in stamps.items()})
        return labelled

    def _was_forgotten(self, key: str) -> bool:
        """Whether this call was, under the ending of either of a recorder's formats."""
        return any(self.store.is_forgotten(str(Path(key).with_suffix(ending))) for ending in (".wav", ".m4a"))

    def _still_holds(self, file: HeardFile, segment: StoredSegment, least: float = _SAME_AUDIO_COSINE) -> bool:
        """Whether the file gives the segment's vector again."""
        is_whole = segment.key == segment.recording or segment.end is None
        cut = Segment(segment.key, "", segment.start or 0, -1 if is_whole else segment.end or -1)
        found = embed_spans(self._cutter.model, {"": str(file.path)}, [cut]).get(segment.key)
        stored = unit_rows(self.store.vector(segment.id))
        return bool(found and unit_rows(found.vector) @ stored > least)

    def _follow_decoder(self, key: str, stamp: str, file: HeardFile) -> None:
        """Release 0.2 decoded some files to other samples. Its stamps are ours without the time of change."""
        former = self._former_paths.get((key, stamp.rpartition(" ")[0]))
        if former and (audio := self.store.audio_at(former)) and audio != file.audio:
            first = self.store.segments_of_audio(audio)[:1]
            if first and self._still_holds(file, first[0]):
                with self.store.transaction():
                    self.store.replace_audio(audio, file.audio)

    def _is_the_older_segment(self, segment: StoredSegment, file: HeardFile) -> bool:
        """Format 1 knew a file by its key alone, so one that has changed since is judged by its vector."""
        if self.store.audio_of(segment.id):
            return False
        return file.modified <= segment.added or self._still_holds(file, segment)

    def _is_known(self, key: str, stamp: str, file: HeardFile) -> bool:
        """Whether the state has this audio from this file, or from one that has gone. If so, it learns the path."""
        store = self.store
        path = str(file.path)
        older = store.segment(key)
        older = older if older and self._is_the_older_segment(older, file) else None
        with store.transaction():
            if older:
                store.complete_segment(older.id, path, file.audio, file.length, file.modified)
            same = store.segments_of_audio(file.audio)
            if not any(segment.path == path for segment in same):
                if not (gone := [x for x in same if not (x.path and os.path.exists(x.path))]):
                    return False
                store.move_file(path, None)
                for segment in gone:
                    if segment.recording == gone[0].recording:
                        store.place_segment(segment.id, path)
                store.move_file(gone[0].path or "", None)
            store.see_file(path, key, stamp, file.audio)
        self._done[path] = stamp
        return True


def _is_no_input(path: Path) -> bool:
    return not (is_companion(path) and path.is_file()) and bool(why_not_audio(path))


def _time_of(path: Path) -> float:
    call = None if is_companion(path) else call_of(path, quietly=True)
    return (call and call.time) or path.stat().st_mtime


def _changed(path: Path) -> float:
    try:
        return path.stat().st_ctime
    except OSError:
        return time.time()
