"""A recipe's result folder: the files of its stages, its state, and the views of that."""

import json
from functools import cached_property
from pathlib import Path

from spkclust.audio.preparing import MANIFEST, MANIFEST_NOTES
from spkclust.errors import InputError
from spkclust.formats.manifests import Manifest
from spkclust.formats.text import read_keyed_lines

STATE = "state.db"


def is_result(folder: Path) -> bool:
    return (folder / "model").is_dir() and (folder / "data").is_dir()


def is_state_of_result(path: Path) -> bool:
    return path.name == STATE and is_result(path.absolute().parent)


class Result:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not is_result(self.folder):
            raise InputError(f"{folder} is not a result of the cluster or diarize recipe: it lacks data or model")
        self.state = self.folder / STATE
        self.has_turns = (self.folder / "pieces").is_dir()
        self.clustering = self.folder / "clustering"
        """Where the clustering stage leaves its opinion."""

    def reasons(self, name: str = "skipped") -> dict[str, str]:
        path = self.folder / name
        return {key: reason for _, key, reason in read_keyed_lines(path)} if path.is_file() else {}

    @cached_property
    def _manifest_notes(self) -> dict[str, str]:
        notes = self.folder / "data" / MANIFEST_NOTES
        return json.loads(notes.read_bytes()) if notes.is_file() else {}

    @property
    def audio_column(self) -> str | None:
        return self._manifest_notes.get("audio_column")

    @property
    def manifest_name(self) -> str | None:
        """That of the file that the recipe was given, if it was given one."""
        return Path(name).name if (name := self._manifest_notes.get("name")) else None

    def manifest(self) -> Manifest | None:
        """Our copy of it, unless every row of that was forgotten."""
        copy = self.folder / "data" / MANIFEST
        return Manifest(copy, self.audio_column) if self.manifest_name and copy.stat().st_size else None
