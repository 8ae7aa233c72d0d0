"""The files that a state has met, and finding them again after it has moved."""

import os
from collections.abc import Iterable
from pathlib import Path

from spkclust.state._sql.events import EventTables


def _size(path: str) -> int | None:
    return os.path.getsize(path) if os.path.exists(path) else None


class FileTables(EventTables):
    def skipped(self) -> dict[str, tuple[str, str]]:
        """Files that gave no vector: key to (stamp of the file as it then was, reason)."""
        return {key: (stamp, reason) for key, stamp, reason in self._all("SELECT * FROM skipped")}

    def skip(self, key: str, stamp: str, reason: str, path: str | None = None) -> None:
        with self.transaction():
            self.announce_skip(key, path, reason)
            self._all("REPLACE INTO skipped VALUES (?, ?, ?)", key, stamp, reason)

    def clear_skipped(self) -> None:
        self._all("DELETE FROM skipped")

    def seen_files(self) -> list[tuple[str, str, str]]:
        """(path, key, stamp) of each file whose audio is stored."""
        return self._all("SELECT path, key, stamp FROM files")

    def files_with_no_segment(self) -> list[str]:
        query = "SELECT path FROM files WHERE NOT EXISTS (SELECT 1 FROM segments WHERE audio = files.audio)"
        return [path for (path,) in self._all(query)]

    def drop_skipped(self, keys: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM skipped WHERE key = ?", zip(keys))

    def audio_at(self, path: str) -> bytes | None:
        """The digest of what the file held when it was last seen."""
        return self._one("SELECT audio FROM files WHERE path = ?", path)

    def files_of_audio(self, audio: bytes | None) -> dict[str, str]:
        """The path and stamp of each file that held it, or told of it, when it was last seen."""
        return dict(self._all("SELECT path, stamp FROM files WHERE audio = ? ORDER BY rowid", audio))

    def length_of(self, audio: bytes | None) -> float | None:
        return self._one("SELECT max(length) FROM files WHERE audio = ?", audio)

    def files_with_stem(self, stem: str) -> list[tuple[str, bytes]]:
        """(path, audio) of the seen files whose path is this, or starts with this and a dot."""
        return self._all(
            "SELECT path, audio FROM files WHERE path = ?1 OR (path > ?1 || '.' AND path < ?1 || '/')", stem
        )

    def see_files(self, rows: Iterable[tuple[str, str, str, bytes, float | None]]) -> None:
        """Each as (path, key, stamp, audio, seconds)."""
        self._db.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", rows)

    def see_file(self, path: str, key: str, stamp: str, audio: bytes, length: float | None = None) -> None:
        self.see_files([(path, key, stamp, audio, length)])
        self._all("DELETE FROM skipped WHERE key = ?", key)

    def move_file(self, old: str, new: str | None) -> None:
        """The audio that was at one path is now at another, or gone."""
        for table in ("segments", "shelf"):
            self._all(f"UPDATE {table} SET path = ? WHERE path = ?", new, old)
        if new:
            self._all("UPDATE OR REPLACE files SET path = ? WHERE path = ?", new, old)
        else:
            self._all("DELETE FROM files WHERE path = ?", old)

    def replace_audio(self, old: bytes, new: bytes) -> None:
        """The same recording has another digest now."""
        self._all("UPDATE segments SET audio = ? WHERE audio = ?", new, old)

    def place_segment(self, segment_id: int, path: str) -> None:
        self._all("UPDATE segments SET path = ? WHERE id = ?", path, segment_id)

    def complete_segment(self, segment_id: int, path: str, audio: bytes, length: float, heard: float) -> None:
        """Fill in what was not known of a whole file."""
        self._all(
            "UPDATE segments SET path = ?, audio = ?, start = 0, finish = ?3, seconds = coalesce(seconds, ?3),"
            " heard = min(heard, ?) WHERE id = ?",
            *(path, audio, length, heard, segment_id),
        )
        self._count("revision")

    def _follow_move(self, former: Path, present: Path) -> None:
        """Each path goes with the state if its file has: a folder may move with or without its audio."""

        def beside(path: str) -> str:
            return os.path.normpath(present.parent / os.path.relpath(path, former.parent))

        def followed(path: str) -> str:
            is_lost_inside = Path(path).is_relative_to(former.parent) and not os.path.exists(path)
            return beside(path) if os.path.exists(beside(path)) or is_lost_inside else path

        query = "SELECT path FROM segments UNION SELECT path FROM shelf UNION SELECT path FROM files"
        for (path,) in self._all(query) if former.parent != present.parent else ():
            if path and os.path.isabs(path) and (size := _size(beside(path))) and _size(path) in (None, size):
                self.move_file(path, beside(path))
        is_copy = former.exists() and present.exists() and not former.samefile(present)
        for number, path, source in self._all("SELECT id, path, source FROM exports"):
            if is_copy and followed(path) == path:  # the original's own
                self._all("DELETE FROM exports WHERE id = ?", number)
                self._all("DELETE FROM export_files WHERE export = ?", number)
            else:
                places = followed(path), source and followed(source)
                self._all("UPDATE OR REPLACE exports SET path = ?, source = ? WHERE id = ?", *places, number)
        if (model := self._setting("model")) and os.path.isabs(model["name"]):
            self._set("model", model | {"name": followed(model["name"])})
        for note in ("forgetting", "expired"):
            if doomed := self._setting(note):
                self._set(note, list(map(followed, doomed)))
        self._count("revision")
