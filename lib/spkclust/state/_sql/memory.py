"""What a state remembers besides its segments: the files that it has seen, and what it was told to forget."""

import hashlib

import numpy as np

from spkclust.arrays import Vector, unit_rows
from spkclust.state._sql.events import EventTables
from spkclust.state._sql.segments import blob

_STEPS_A_DEVIATION = 32  # far coarser than rounding, and far finer than the difference between two utterances


def _digest(kind: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{kind} ".encode() + content).digest()


def _vector_digests(vector: Vector) -> list[bytes]:
    """The exact one of format 1, and three of offset grids: rounding may carry a vector across one, but hardly all."""
    steps = unit_rows(vector.astype(np.float64)) * _STEPS_A_DEVIATION * len(vector) ** 0.5
    grids = (
        np.floor(steps + offset).astype("<i4").tobytes()
        for offset in ((1 / 6, 1 / 2, 5 / 6) if len(vector) >= 16 else ())
    )
    return [_digest("vector", blob(vector)), *(_digest(f"grid{number}", cells) for number, cells in enumerate(grids))]


class MemoryTables(EventTables):
    def _holds(self, *digests: bytes) -> bool:
        return bool(self._one(f"SELECT 1 FROM forgotten WHERE digest IN ({', '.join('?' * len(digests))})", *digests))

    def is_forgotten(
        self, key: str, vector: Vector | None = None, audio: bytes | None = None, *, is_opus: bool = False
    ) -> bool:
        """Where the forgotten segment's audio can be compared with this one's, the name that they share does not count.

        Release 0.2 decoded Opus to slightly other samples, so its digests of such files cannot be compared.
        """
        if not self._one("SELECT 1 FROM forgotten LIMIT 1"):
            return False
        is_comparable = audio and self._holds(_digest("known Opus" if is_opus else "known audio", key.encode()))
        digests = [] if is_comparable else [_digest("key", key.encode())]
        digests += [] if vector is None else _vector_digests(vector)
        return self._holds(*digests, *([_digest("audio", audio)] if audio else []))

    def mark_forgotten(self, segment_id: int) -> None:
        """Keep enough to know the segment again, and nothing to rebuild it from."""
        ((key, data, audio),) = self._all(
            "SELECT key, vector, audio FROM segments JOIN vectors USING (id) WHERE id = ?", segment_id
        )
        recording = self._one("SELECT recording FROM segments WHERE id = ? AND talkgroup IS NOT NULL", segment_id)
        digests = [_digest("key", (recording or key).encode())]  # a call may come again in another format
        digests += [_digest("key", key.encode()), *_vector_digests(np.frombuffer(data, "<f4"))]
        if audio:
            digests += [_digest("audio", audio), *(_digest(x, key.encode()) for x in ("known audio", "known Opus"))]
        self._db.executemany("REPLACE INTO forgotten VALUES (?)", zip(digests))
        self._all("DELETE FROM skipped WHERE key = ?", key)
        self._all("DELETE FROM events WHERE event = 'skip' AND key = ?", key)

    def has_forgotten(self) -> bool:
        return bool(self._one("SELECT 1 FROM forgotten LIMIT 1"))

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

    def audio_at(self, path: str) -> bytes | None:
        """The digest of what the file held when it was last seen."""
        return self._one("SELECT audio FROM files WHERE path = ?", path)

    def files_of_segment(self, segment_id: int) -> dict[str, str]:
        """The path and stamp of each file that held its audio when it was last seen."""
        query = "SELECT files.path, stamp FROM files JOIN segments USING (audio) WHERE id = ? ORDER BY files.rowid"
        return dict(self._all(query, segment_id))

    def files_with_stem(self, stem: str) -> list[tuple[str, bytes]]:
        """(path, audio) of the seen files whose path starts with this and a dot."""
        return self._all("SELECT path, audio FROM files WHERE path > ?1 || '.' AND path < ?1 || '/'", stem)

    def see_file(self, path: str, key: str, stamp: str, audio: bytes) -> None:
        self._all("REPLACE INTO files VALUES (?, ?, ?, ?)", path, key, stamp, audio)
        self._all("DELETE FROM skipped WHERE key = ?", key)

    def move_file(self, old: str, new: str | None) -> None:
        """The audio that was at one path is now at another, or gone."""
        self._all("UPDATE segments SET path = ? WHERE path = ?", new, old)
        if new:
            self._all("UPDATE OR REPLACE files SET path = ? WHERE path = ?", new, old)
        else:
            self._all("DELETE FROM files WHERE path = ?", old)

    def replace_audio(self, old: bytes, new: bytes) -> None:
        """The same recording has another digest now."""
        self._all("UPDATE segments SET audio = ? WHERE audio = ?", new, old)

    def place_segment(self, segment_id: int, path: str) -> None:
        self._all("UPDATE segments SET path = ? WHERE id = ?", path, segment_id)

    def audio_of(self, segment_id: int) -> bytes | None:
        return self._one("SELECT audio FROM segments WHERE id = ?", segment_id)

    def complete_segment(self, segment_id: int, path: str, audio: bytes, length: float, heard: float) -> None:
        """Fill in what format 1 did not hold of a whole file."""
        self._all(
            "UPDATE segments SET path = ?, audio = ?, start = 0, finish = ?3, seconds = coalesce(seconds, ?3),"
            " heard = min(heard, ?) WHERE id = ?",
            *(path, audio, length, heard, segment_id),
        )
        self._count("revision")
