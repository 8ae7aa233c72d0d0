"""Reading what the cluster or diarize recipe left in a folder, also after that has been moved."""

import hashlib
import json
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.preparing import MANIFEST, MANIFEST_NOTES
from spkclust.errors import InputError
from spkclust.export.clips import Clip, read_clips, with_copies
from spkclust.formats.manifests import Manifest
from spkclust.formats.streams import is_plain_file, split_offset
from spkclust.formats.text import read_keyed_lines
from spkclust.kaldi.data import DataFolder, file_of, side_command, split_side_command
from spkclust.kaldi.tables import read_numbers, read_vectors
from spkclust.model.folders import load_model, starter_in
from spkclust.model.model import Model

_SOURCES = ("labels", "names", "data/wav.scp", "turns/labels", ".done/ivectors", ".done/cluster", ".done/turns")


def is_result(folder: Path) -> bool:
    return (folder / "labels").is_file() and (folder / "model").is_dir() and (folder / "data").is_dir()


class Result:
    """Its clips are the segments of the cluster recipe, or the turns of the diarize recipe."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not is_result(self.folder):
            raise InputError(f"{folder} is not a result of the cluster or diarize recipe: it lacks labels or model")
        self.has_turns = (self.folder / "turns" / "labels").exists()
        self.lists = self.folder / "turns" if self.has_turns else self.folder
        """Where the clips' labels and confidences are."""

    def existing(self, name: str) -> str | None:
        return str(self.folder / name) if (self.folder / name).is_file() else None

    @property
    def signature(self) -> str:
        """Changes when the recipe has changed the result, and when the folder has moved."""
        parts = [Path(x).read_bytes() if (x := self.existing(name)) else b"" for name in _SOURCES]
        return hashlib.sha256(b"\0".join([os.fsencode(self.folder), *parts])).hexdigest()

    def _archives(self, script: str) -> list[str]:
        """Those that a list points into, as they were called when it was written."""
        lines = read_keyed_lines(self.folder / script) if self.existing(script) else ()
        names = list(dict.fromkeys(split_offset(location)[0] for _, _, location in lines))
        if odd := [name for name in names if not name.endswith(".ark")]:  # a result from someone else must run nothing
            raise InputError(f"{self.folder / script}: expected a place in an archive, found '{odd[0]}'")
        return names

    def archives(self, script: str) -> list[str]:
        """Specifiers of those archives where they are now, which is beside the list."""
        return [f"ark:{(self.folder / script).with_name(Path(name).name)}" for name in self._archives(script)]

    @cached_property
    def _former_folder(self) -> Path:
        script = "pieces/vector.scp" if self.has_turns else "ivector.scp"
        names = self._archives(script)
        return Path(names[0]).parents[script.count("/")] if names else self.folder

    def _relocated(self, location: str) -> str:
        """Audio that has moved along with the folder is found again."""
        file = file_of(location)
        if self._former_folder == self.folder or not is_plain_file(file) or os.path.exists(file):
            return location
        moved = os.path.normpath(self.folder / os.path.relpath(file, self._former_folder))
        if not os.path.exists(moved):
            return location
        return side_command(moved, side[1]) if (side := split_side_command(location)) else moved

    @cached_property
    def data(self) -> DataFolder:
        data = DataFolder.read(self.lists if self.has_turns else self.folder / "data")
        return replace(data, recordings={key: self._relocated(x) for key, x in data.recordings.items()})

    @cached_property
    def clips(self) -> list[Clip]:
        confidence = self.lists / "confidence"
        given = str(confidence) if confidence.exists() and confidence.stat().st_size else None
        lengths = None if self.has_turns else self.existing("utt2dur")
        clips = read_clips(self.data, str(self.lists / "labels"), given, lengths, self.existing("names"))
        return with_copies(clips, self.existing("copies"))

    @cached_property
    def model(self) -> Model:
        return load_model(starter_in(self.folder / "model") or self.folder / "model")

    @cached_property
    def _vectors(self) -> dict[str, Vector]:
        archives = [f"ark:{self.lists / 'vectors.ark'}"] if self.has_turns else self.archives("ivector.scp")
        return {key: vector for archive in archives for key, vector in read_vectors(archive)}

    def vectors_of(self, clips: list[Clip]) -> Matrix:
        if missing := [x.segment.key for x in clips if x.segment.key not in self._vectors]:
            raise InputError(f"{self.folder} has no vector for {missing[0]}; run the recipe again")
        return np.stack([self._vectors[clip.segment.key] for clip in clips])

    def seconds_of(self, clips: list[Clip]) -> Vector:
        """Of speech."""
        known = read_numbers(name) if (name := self.existing("utt2speech")) and not self.has_turns else {}
        return np.array([known.get(x.segment.key, x.segment.end - x.segment.start) for x in clips])

    def reasons(self, name: str = "skipped") -> dict[str, str]:
        return {key: reason for _, key, reason in read_keyed_lines(self.folder / name)} if self.existing(name) else {}

    @cached_property
    def _manifest_notes(self) -> dict[str, str]:
        return json.loads(Path(notes).read_bytes()) if (notes := self.existing(f"data/{MANIFEST_NOTES}")) else {}

    @property
    def audio_column(self) -> str | None:
        return self._manifest_notes.get("audio_column")

    @cached_property
    def manifest(self) -> tuple[str, Manifest] | None:
        """(its name, our copy of it), if the recipe was given one."""
        name = self._manifest_notes.get("name")
        return (Path(name).name, Manifest(self.folder / "data" / MANIFEST, self.audio_column)) if name else None
