"""What the stages keep of each clip or recording in a result folder, so that only new audio is embedded."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from spkclust.arrays import Matrix
from spkclust.errors import InputError, located
from spkclust.formats.streams import open_input, split_offset, write_bytes, write_files
from spkclust.formats.text import read_keyed_lines
from spkclust.ingest.sources import DIGESTS, Sources
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.kaldi.objects import ObjectReader
from spkclust.kaldi.tables import Part, in_part, load_vectors, open_table
from spkclust.state.result import Result
from spkclust.state.store import Store

EMBEDDED = "embedded"
"""Lines of a key and a hash of the audio and the settings that its vectors are from."""
NEW = "new"
"""The folder in which jobs work on what is new."""
Origins = Mapping[str, tuple[Path, str]]
"""For each key that a table is to have, the folder and the key under which it is found."""


def read_list(path: Path) -> dict[str, str]:
    return {key: value for _, key, value in read_keyed_lines(path)} if path.is_file() else {}


def list_bytes(rows: Mapping[str, str]) -> bytes:
    return "".join(f"{key} {rows[key]}\n" for key in sorted(rows)).encode()


def _archive_of(script: Path, name: str) -> Path:
    """Beside its list, wherever that was written."""
    if not name.endswith(".ark"):  # a result from someone else must run nothing
        raise InputError(f"{script}: expected a place in an archive, found '{name}'")
    beside = script.with_name(os.path.basename(name))
    return beside if beside.exists() else Path(name)


def read_listed_vectors(script: Path) -> tuple[dict[str, int], Matrix]:
    """(each key's row, the vectors)"""
    names = dict.fromkeys(location.rpartition(":")[0] or location for location in read_list(script).values())
    tables = [load_vectors(f"ark:{_archive_of(script, name)}") for name in names]
    rows = {key: row for row, key in enumerate(key for keys, _ in tables for key in keys)}
    return rows, np.concatenate([vectors for _, vectors in tables]) if tables else np.zeros((0, 0))


def _entries(table: str, origins: Origins) -> Iterator[tuple[str, bytes]]:
    """As they are stored, since a compressed one would change with each rewriting."""
    with ExitStack() as stack:
        locations = cache(lambda folder: read_list(folder / f"{table}.scp"))
        archive = cache(lambda script, name: stack.enter_context(open_input(_archive_of(script, name))))
        for key in sorted(origins):
            folder, former = origins[key]
            if location := locations(folder).get(former):
                name, offset = split_offset(location)
                stream = archive(folder / f"{table}.scp", name)
                stream.seek(offset or 0)
                with located(location):
                    ObjectReader(stream).array()
                yield key, os.pread(stream.fileno(), stream.tell() - (offset or 0), offset or 0)


def _rewrite_table(folder: Path, table: str, origins: Origins) -> None:
    """Into an archive of a new name, so that the list never points into a file that has changed."""
    former = [x for x in folder.glob(f"{table}.*.ark") if x.name.split(".")[1].isdecimal()]
    number = 1 + max((int(x.name.split(".")[1]) for x in former), default=0)
    with open_table(f"ark,scp:{folder}/{table}.{number}.ark,{folder}/{table}.scp") as writer:
        for key, content in _entries(table, origins):
            writer.write_bytes(key, content)
    for path in former:
        path.unlink()


def _rewrite_lists(folder: Path, names: Sequence[str], origins: Origins) -> None:
    read = cache(read_list)
    rows = {
        x: {key: value for key, (home, old) in origins.items() if (value := read(home / x).get(old))} for x in names
    }
    write_files({folder / name: list_bytes(rows[name]) for name in names})


@dataclass(frozen=True)
class Stage:
    """The embedding of a result's *units*: the cluster recipe's clips, or the diarize recipe's recordings."""

    result: Result
    sources: Sources
    store: Store

    @property
    def folder(self) -> Path:
        return self.result.folder / "pieces" if self.result.has_turns else self.result.folder

    @property
    def units(self) -> list[Segment]:
        return [Segment(key, key) for key in self.sources] if self.result.has_turns else self.sources.data.segments

    def _identity(self, unit: Segment, settings: str) -> str | None:
        source = self.sources[unit.recording]
        text = repr((settings, source.audio, source.side, unit.start, unit.end))
        return hashlib.sha256(text.encode()).hexdigest()[:32] if source.audio else None

    def _embedded(self) -> dict[str | None, str]:
        """Keys by identity."""
        tables = ("activity", "vector") if self.result.has_turns else ("ivector", "contours")
        is_whole = all((self.folder / f"{table}.scp").exists() for table in tables)
        return {identity: key for key, identity in read_list(self.folder / EMBEDDED).items()} if is_whole else {}

    def select(self, settings: str, part: Part) -> int:
        """Write a job's share of the lists of what is to be embedded. Returns the number of its units."""
        own = [key for place, key in enumerate(self.sources) if in_part(place, part)]
        digests = "".join(self.sources.digest(own)).encode()
        embedded = self._embedded()
        recordings = set(own)
        units = [x for x in self.units if x.recording in recordings and self._identity(x, settings) not in embedded]
        units = [x for x in units if not self.sources.is_forgotten(self.store, x)]
        lists = DataFolder(self.sources.data.recordings, units, {}).lists()
        lists = {"wav.scp": lists["wav.scp"], "clips": lists.get("segments", b""), DIGESTS: digests}
        write_files({self.folder / NEW / f"{name}.{part[0]}": content for name, content in lists.items()})
        return len(units)

    def _rewrite(self, origins: Origins) -> None:
        if not self.result.has_turns:
            for table in ("ivector", "contours"):
                _rewrite_table(self.folder, table, origins)
            _rewrite_lists(self.folder, ("utt2dur", "utt2speech", "second_voice", "skipped"), origins)
            return
        cuts: dict[tuple[Path, str], list[tuple[str, str]]] = {}
        for folder in {folder for folder, _ in origins.values()}:
            for key, rest in read_list(folder / "segments").items():
                recording, times = rest.split(None, 1)
                cuts.setdefault((folder, recording), []).append((key, times))
        pieces = {}
        segments = {}
        for recording, (folder, former) in origins.items():
            for key, times in cuts.get((folder, former), ()):
                pieces[own := recording + key.removeprefix(former)] = folder, key
                segments[own] = f"{recording} {times}"
        for table in ("activity", "vector"):
            _rewrite_table(self.folder, table, pieces)
        _rewrite_lists(self.folder, ("utt2speech", "unusable"), pieces)
        _rewrite_lists(self.folder, ("skipped",), origins)
        write_bytes(self.folder / "segments", list_bytes(segments))

    def collect(self, settings: str) -> None:
        """Join what the jobs have made of the new units with what is kept of the others."""
        new = read_list(self.folder / NEW / "clips")
        embedded = self._embedded()
        origins = {}
        identities: dict[str, str] = {}
        for unit in (x for x in self.units if not self.sources.is_forgotten(self.store, x)):
            identity = self._identity(unit, settings)
            if unit.key in new or identity in embedded:
                origins[unit.key] = (
                    (self.folder / NEW, unit.key) if unit.key in new else (self.folder, embedded[identity])
                )
                identities |= {unit.key: identity} if identity else {}
        (self.folder / EMBEDDED).unlink(missing_ok=True)  # it would be wrong if this were killed half way
        self._rewrite(origins)
        write_bytes(self.folder / EMBEDDED, list_bytes(identities))
        shutil.rmtree(self.folder / NEW)

    def drop(self, keys: set[str]) -> None:
        """Take these units out."""
        embedded = read_list(self.folder / EMBEDDED)
        if self.result.has_turns:
            present = {rest.split()[0] for rest in read_list(self.folder / "segments").values()}
        else:
            present = {*read_list(self.folder / "ivector.scp"), *read_list(self.folder / "utt2dur")}
        present.update(embedded, read_list(self.folder / "skipped"))
        if present & keys:
            write_bytes(self.folder / EMBEDDED, list_bytes({key: embedded[key] for key in embedded.keys() - keys}))
            self._rewrite({key: (self.folder, key) for key in present - keys})


@contextmanager
def open_stage(folder: str) -> Iterator[Stage]:
    """For a job, which only reads the state."""
    result = Result(folder)
    with Store(result.state, read_only=True) if result.state.exists() else Store(None) as store:
        yield Stage(result, Sources(result), store)


def data_without(data: DataFolder, keys: set[str], *, are_recordings: bool) -> DataFolder:
    return replace(data, segments=[x for x in data.segments if (x.recording if are_recordings else x.key) not in keys])
