"""The daily job: labelling the audio files of a folder that the state has not heard yet."""

import os
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spkclust.arrays import unit_rows
from spkclust.audio.folders import file_stamp, is_unfinished_wav, key_below, why_not_audio
from spkclust.diarize.recordings import embed_spans, find_turns, load_segmentation
from spkclust.diarize.segmentation import SegmentationNetwork
from spkclust.errors import InputError, some
from spkclust.formats.rttm import Turn
from spkclust.kaldi.data import Segment
from spkclust.model.model import Model
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import HeardFile, turn_arrivals, unused_key
from spkclust.state.records import Arrival, Assignment, StoredSegment
from spkclust.wording import counted

_UNFINISHED_WAV_PATIENCE = 15  # times the settling time; recorders update a header every few seconds
# A file stays one segment unless others talk for this long, and for this share of it. Less is mostly a false split.
_SECOND_VOICE_SECONDS, _SECOND_VOICE_SHARE = 3.0, 0.08
_SAME_AUDIO_COSINE = 0.98  # leaves room for another decoder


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
        diarize_above: seconds above which a file is searched for several speakers; 0 for never.
        segmentation: as for `load_segmentation`. That of `auto` is loaded when the first long file comes.
    """

    def __init__(
        self,
        folder: str | Path,
        clusterer: IncrementalClusterer,
        model: Model,
        *,
        settle: float = 2.0,
        diarize_above: float = 20.0,
        segmentation: str = "auto",
    ) -> None:
        self.folder = Path(folder).absolute()
        self._clusterer = clusterer
        self.store = clusterer.store
        self._model = model
        self._settle, self._diarize_above = settle, diarize_above
        if segmentation != "auto":
            self._network = load_segmentation(segmentation, model)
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

    @cached_property
    def _network(self) -> SegmentationNetwork | None:
        return load_segmentation("auto", self._model)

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
                if why_not_audio(path) and (self._is_at_rest(path) or not path.is_file()):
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
        return rested >= self._settle and (
            rested >= self._settle * _UNFINISHED_WAV_PATIENCE or not (path.is_file() and is_unfinished_wav(path))
        )

    def label_ready(self) -> Iterator[Labelled]:
        """Label the files that are at rest, oldest first. Each label is on disk before it is yielded."""
        ready = []
        for path in list(self._waiting):
            try:
                if self._is_at_rest(path):
                    ready.append((path.stat().st_mtime, path))
            except OSError:
                del self._waiting[path]
        self._leave_out({path for _, path in ready if why_not_audio(path)})
        for _, path in sorted(ready):
            if path in self._waiting:
                yield from self._take(path, self._waiting.pop(path)[0])
                self._clusterer.recluster_if_due()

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
            voices = self._voices(unused_key(store, key), file)
        except FileNotFoundError:
            return []
        except InputError as reason:
            if path.exists():
                warnings.warn(f"{path}: {reason}; skipped until it changes", stacklevel=1)
                store.skip(key, stamp, str(reason))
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
            answers = {answer.key: answer for answer in self._clusterer.add_voices(voices)}
            if any(answer.speaker for answer in answers.values()):
                store.see_file(str(path), key, stamp, file.audio)
        self._done[str(path)] = stamp
        arrivals = sorted((x for voice in voices for x in voice if answers[x.key].speaker), key=lambda x: x.start or 0)
        return [Labelled(x, answers[x.key], x.key != x.recording) for x in arrivals]

    def _still_holds(self, file: HeardFile, segment: StoredSegment) -> bool:
        """Whether the file gives the segment's vector again."""
        is_whole = segment.key == segment.recording or segment.end is None
        cut = Segment(segment.key, "", segment.start or 0, -1 if is_whole else segment.end or -1)
        found = embed_spans(self._model, {"": str(file.path)}, [cut]).get(segment.key)
        stored = unit_rows(self.store.vector(segment.id))
        return bool(found and unit_rows(found.vector) @ stored > _SAME_AUDIO_COSINE)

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

    def _turns(self, key: str, file: HeardFile) -> list[Turn]:
        """Empty for a file of one speaker."""
        if not 0 < self._diarize_above < file.length:
            return []
        turns = find_turns({key: str(file.path)}, self._model, self._network)
        talk = Counter[str]()
        for turn in turns:
            talk[turn.speaker] += turn.end - turn.start  # type: ignore[assignment]
        others = talk.total() - max(talk.values(), default=0)
        return turns if others >= max(_SECOND_VOICE_SECONDS, min(30, _SECOND_VOICE_SHARE * talk.total())) else []

    def _voices(self, key: str, file: HeardFile) -> list[list[Arrival]]:
        voices: dict[str, list[Arrival]] = {}
        for turn, arrival in turn_arrivals(self._model, str(file.path), self._turns(key, file), file):
            voices.setdefault(turn.speaker, []).append(arrival)
        return list(voices.values()) or [[file.arrival(key, self._model.embed_file(file.path))]]


def _changed(path: Path) -> float:
    try:
        return path.stat().st_ctime
    except OSError:
        return time.time()
