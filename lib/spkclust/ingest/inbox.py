"""The daily job: labelling the audio files of a folder that the state has not heard yet."""

import os
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from spkclust.audio.folders import file_stamp, is_unfinished_wav, key_below, why_not_audio
from spkclust.errors import some
from spkclust.formats.keys import unescape_key
from spkclust.formats.recorders import call_of, call_stem, expects_sidecar, may_be_one_transmission, sidecar_of
from spkclust.formats.transcripts.files import TranscriptFinder, recording_names
from spkclust.ingest.calls import Cutter
from spkclust.ingest.intake import ChangedError, Intake, Labelled, UnusableError
from spkclust.state.incremental import IncrementalClusterer
from spkclust.wording import counted

_UNFINISHED_WAV_PATIENCE = 15  # times the settling time; recorders update a header every few seconds
_SIDECAR_PATIENCE = 2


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
        self._intake = Intake(self.folder, clusterer, cutter)
        self._settle = settle
        self._may_wait = may_wait
        self._done = {path: stamp for path, _, stamp in self.store.seen_files()}
        self._skipped = {key: stamp for key, (stamp, _) in self.store.skipped().items()}
        self._waiting: dict[Path, tuple[str, float]] = {}
        self._not_audio: set[Path] = set()

    @property
    def is_waiting(self) -> bool:
        """Whether some file is not yet at rest."""
        return bool(self._waiting)

    def _is_the_states(self, path: Path) -> bool:
        """Whether it is the state, a file that SQLite keeps beside it, or a transcript that it has written."""
        name = self.store.path.name
        if path.name in (name, f"{name}-wal", f"{name}-shm", f"{name}-journal", f"{name}.secret"):
            return path.parent.samefile(self.store.path.absolute().parent)
        own = (x.path for x in self.store.exports() if x.form == "transcripts") if recording_names(path.name) else ()
        return any(path.resolve().is_relative_to(folder) for folder in own)

    def notice(self, paths: Iterable[Path]) -> None:
        """Look at files that may be new or changed."""
        moved = {}
        others = set()
        for path in paths:
            try:
                stamp = file_stamp(path)
            except OSError:
                continue
            if self._done.get(str(path)) == stamp or path in self._waiting or self._is_the_states(path):
                continue
            self._intake.transcripts.notice(path)
            key = key_below(self.folder, path)
            if (former := self._intake.former_paths.pop((key, stamp), None)) and not os.path.exists(former):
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

    def drop_gone_files(self) -> None:
        """So that a folder which its recorder empties leaves nothing that grows."""
        if not self.folder.is_dir():
            return
        self._done = {path: stamp for path, stamp in self._done.items() if os.path.lexists(path)}
        self._not_audio = {path for path in self._not_audio if os.path.lexists(path)}
        self._intake.transcripts = TranscriptFinder()
        if gone := [key for key in self._skipped if not os.path.lexists(self.folder / unescape_key(key))]:
            with self.store.transaction():
                self.store.drop_skipped(gone)
            self._skipped = {key: self._skipped[key] for key in self._skipped.keys() - gone}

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
                    ready.append((_place_in_line(path), path))
            except OSError:
                del self._waiting[path]
        self._leave_out({path for _, path in ready if _is_no_input(path)})
        self._clusterer.recluster_if_due(may_wait=self._may_wait)  # a kill may have come just before it
        for _, path in sorted(ready):
            if path in self._waiting:
                stamp = self._waiting.pop(path)[0]
                yield self._take(path, stamp)
                self._clusterer.recluster_if_due(may_wait=self._may_wait)

    def _take(self, path: Path, stamp: str) -> list[Labelled]:
        labelled = []
        try:
            labelled = (
                self._intake.take_companion(path, stamp) if _tells_of_audio(path) else self._intake.take_audio(path)
            )
        except FileNotFoundError:
            return []
        except ChangedError:
            self.notice([path])
            return []
        except UnusableError as reason:
            if path.exists():
                warnings.warn(f"{path}: {reason}; skipped until it changes", stacklevel=1)
                self.store.skip(key := key_below(self.folder, path), stamp, str(reason), str(path))
                self._skipped[key] = stamp
            return []
        self._done[str(path)] = stamp
        return labelled


def _tells_of_audio(path: Path) -> bool:
    return bool(recording_names(path.name))


def _is_no_input(path: Path) -> bool:
    return not (_tells_of_audio(path) and path.is_file()) and bool(why_not_audio(path))


def _place_in_line(path: Path) -> tuple[float, ...]:
    """Audio by its time, with a call before its other files; and then what tells of audio."""
    call = None if _tells_of_audio(path) else call_of(path, quietly=True)
    time = (call and call.start_time(0)) or path.stat().st_mtime
    is_part = may_be_one_transmission(path)
    return _tells_of_audio(path), is_part, time, path.stem != call_stem(path), path.suffix.lower() != ".wav"


def _changed(path: Path) -> float:
    try:
        return path.stat().st_ctime
    except OSError:
        return time.time()
