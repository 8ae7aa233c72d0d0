"""The audio that a recipe was given, known by its digests. Each file is decoded for that once."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from spkclust.errors import InputError
from spkclust.formats.streams import is_command, split_offset
from spkclust.formats.text import read_lines
from spkclust.kaldi.data import DataFolder, Segment, split_side_command
from spkclust.parallel import map_in_workers
from spkclust.state.recordings import NO_VECTOR, digest_audio
from spkclust.state.records import Arrival
from spkclust.state.result import Result
from spkclust.state.store import Store

DIGESTS = "digests"
"""Lines of a hash of a file's path and stamp, its audio's digest, and its seconds. It names nobody."""
_LEAST_OVERLAP_SECONDS = 0.02


class Source(NamedTuple):
    """A recording of a data folder."""

    recording: str
    """That of the file, where it is one side of it."""
    channel: str | None
    path: str
    side: str | None
    stamp: str | None
    name: str
    """In the list of digests."""
    audio: bytes | None
    length: float | None

    @property
    def modified(self) -> float | None:
        return int(self.stamp.split()[1]) / 1e9 if self.stamp else None


def _lines(path: Path) -> list[str]:
    return [line for _, line in read_lines(path)] if path.is_file() else []


def read_stamps(path: Path) -> dict[str, str]:
    return {(words := line.rsplit(" ", 4))[0]: " ".join(words[1:]) for line in _lines(path)}


class Sources(dict[str, Source]):
    """By the recording's key in the result's `data`."""

    def __init__(self, result: Result) -> None:
        self.data = DataFolder.read(result.folder / "data", runs_nothing=True)
        stamps = read_stamps(result.folder / "data" / "audio.stamps")
        digests = {words[0]: words[1:] for words in map(str.split, _lines(result.folder / DIGESTS))}
        for key, location in self.data.recordings.items():
            path, side = (location.endswith("|") and split_side_command(location)) or (location, None)
            files = [path] if path in stamps else path.split() if is_command(path) else split_offset(path)[:1]
            name = hashlib.sha256("\n".join([path, *(stamps.get(x, "") for x in files)]).encode()).hexdigest()[:32]
            audio, length = (bytes.fromhex(known[0]), float(known[1])) if (known := digests.get(name)) else (None, None)
            recording, channel = self.data.sides.get(key, (key, None))
            self[key] = Source(recording, channel, path, side, stamps.get(path), name, audio, length)

    def digest(self, keys: Iterable[str]) -> Iterator[str]:
        """Fills in the digests of these recordings, and gives their lines. The stage that fails on one says why."""

        def digested(path: str) -> tuple[bytes | None, float | None]:
            try:
                return digest_audio(path)[:2]
            except InputError:
                return None, None

        keys = list(keys)
        paths = list(dict.fromkeys(self[key].path for key in keys if not self[key].audio))
        found = dict(zip(paths, map_in_workers(digested, paths, all(map(os.path.isfile, paths))), strict=True))
        for key in keys:
            audio, length = found.get(self[key].path, self[key][-2:])
            self[key] = self[key]._replace(audio=audio, length=length)
            if audio:
                yield f"{self[key].name} {audio.hex()} {length}\n"

    def is_forgotten(self, store: Store, segment: Segment) -> bool:
        """Whether the stages must leave out a clip, or the whole recording that it stands for, for what it may hold."""
        if not (forgotten := store.forgotten()):
            return False
        source = self[segment.recording]
        if (stored := store.segment(segment.key)) and source.audio in (None, stored.audio):
            return False
        end = (source.length or 0) if segment.end < 0 else segment.end
        stretches = forgotten.stretches_of(source.audio, source.side)
        if any(min(end, x.end) - max(segment.start, x.start) > _LEAST_OVERLAP_SECONDS for x in stretches):
            return True
        return forgotten.holds(
            Arrival(segment.key, NO_VECTOR, start=segment.start, end=end, audio=source.audio, side=source.side)
        )
