"""The state of incremental clustering: one SQLite file. This module knows its tables, and no clustering."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.model import Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.errors import InputError
from spkclust.state.records import Change, StoredSegment, StoredSpeaker

FORMAT_VERSION = 1
_APPLICATION_ID = 0x53504B43  # "SPKC"
# A segment's voice is its speaker's number from before any merge. The rules model each voice apart, so one
# person on two radios stays recognisable on both.
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE backend (name TEXT PRIMARY KEY, shape TEXT NOT NULL, data BLOB NOT NULL);
CREATE TABLE speakers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, speaker INTEGER NOT NULL,
    voice INTEGER NOT NULL, first_speaker INTEGER NOT NULL, confidence REAL NOT NULL,
    confirmed INTEGER NOT NULL DEFAULT 0, added REAL NOT NULL, path TEXT);
CREATE INDEX segments_by_speaker ON segments (speaker);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL, mode BLOB);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, cause TEXT NOT NULL, key TEXT,
    old_speaker INTEGER, new_speaker INTEGER);
CREATE TABLE forgotten (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE skipped (key TEXT PRIMARY KEY, stamp TEXT NOT NULL, reason TEXT NOT NULL)
"""


@dataclass(frozen=True)
class _Snapshot:
    ids: Labels
    speakers: Labels
    voices: Labels
    confirmed: Labels
    vectors: Matrix
    modes: Matrix | None

    @property
    def speaker_of_voice(self) -> dict[int, int]:
        return dict(zip(self.voices.tolist(), self.speakers.tolist(), strict=True))


def _blob(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()


def _digests(key: str, vector: Vector | None) -> list[bytes]:
    """What is kept of a forgotten segment: enough to know it again, and nothing to rebuild it from."""
    parts = [b"key " + key.encode()] + ([] if vector is None else [b"vector " + _blob(vector)])
    return [hashlib.sha256(part).digest() for part in parts]


class Store:
    """Writers take turns, one transaction at a time; readers never wait. A path of None stays in memory."""

    def __init__(self, path: str | Path | None, *, create: bool = False, wait: float = 60.0) -> None:
        self.path = Path(path or "the state")
        self._wait = wait
        if path is not None and not create and not self.path.is_file():
            raise InputError(f"{path}: no such state file")
        with self._explained():
            name = ":memory:" if path is None else self.path.absolute()
            self._db = sqlite3.connect(name, timeout=wait, isolation_level=None)
            with self._transaction(write=False):
                blank = not self._one("SELECT count(*) FROM sqlite_master")
                if not blank and self._one("PRAGMA application_id") != _APPLICATION_ID:
                    raise InputError(f"{path} is a database, but not a spkclust state")
                if (version := self._one("PRAGMA user_version")) > FORMAT_VERSION:
                    raise InputError(f"{path} has format {version}; this release reads up to {FORMAT_VERSION}: upgrade")
            self._db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
            if blank:
                self._create()

    def _create(self) -> None:
        deadline = time.monotonic() + self._wait
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # SQLite does not wait for this lock itself
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        with self._transaction():
            if not self._one("SELECT count(*) FROM sqlite_master"):  # another process may have been first
                for statement in _SCHEMA.split(";"):
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if "locked" in str(error):
                raise InputError(f"{self.path}: another writer held it for {self._wait:g} s (see --wait)") from None
            hint = "; is the disk full?" if "I/O" in str(error) else ""
            raise InputError(f"{self.path}: {error}{hint}") from None

    @contextmanager
    def _transaction(self, *, write: bool = True) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        with self._explained():
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self._db.commit()
            finally:
                self._db.rollback()

    def _one(self, query: str, *values: Any) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None

    def _all(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._db.execute(query, values).fetchall()

    def _setting(self, name: str) -> Any:
        with self._explained():
            return json.loads(self._one("SELECT value FROM settings WHERE name = ?", name) or "null")

    def _set(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def _save_backend(self, backend: Backend) -> None:
        """A copy, so that corrections and re-clustering need no other file."""
        arrays = {"mean": backend.mean, "transform": backend.transform}
        arrays.update({f"plda_{name}": array for name, array in vars(backend.plda).items()})
        rows = [(name, json.dumps(x.shape), x.astype("<f8").tobytes()) for name, x in arrays.items() if x is not None]
        self._db.executemany("INSERT INTO backend VALUES (?, ?, ?)", rows)
        self._set("fingerprint", backend.fingerprint)
        self._set("calibration", vars(backend.calibration))

    def _load_backend(self) -> Backend | None:
        rows = self._all("SELECT name, shape, data FROM backend")
        arrays = {name: np.frombuffer(data, "<f8").reshape(json.loads(shape)) for name, shape, data in rows}
        if not arrays:
            return None
        plda = Plda(arrays["plda_mean"], arrays["plda_transform"], arrays["plda_psi"])
        return Backend(plda, arrays.get("mean"), arrays.get("transform"), Calibration(**self._setting("calibration")))

    def _snapshot(self) -> _Snapshot:
        rows = self._all(
            "SELECT id, speaker, voice, confirmed, vector, mode FROM segments JOIN vectors USING (id) ORDER BY id"
        )
        ids, speakers, voices, confirmed = np.array([row[:4] for row in rows], int).reshape(-1, 4).T

        def matrix(column: int) -> Matrix:
            data = b"".join(row[column] for row in rows)
            return np.frombuffer(data, "<f4").reshape(len(rows), len(rows[0][column]) // 4 if rows else 0)

        return _Snapshot(ids, speakers, voices, confirmed > 0, matrix(4), matrix(5) if rows and rows[0][5] else None)

    def _find(self, key: str) -> tuple[int, float, Vector] | None:
        """(speaker, confidence, vector)"""
        rows = self._all("SELECT speaker, confidence, vector FROM segments JOIN vectors USING (id) WHERE key = ?", key)
        return (rows[0][0], rows[0][1], np.frombuffer(rows[0][2], "<f4")) if rows else None

    def _is_forgotten(self, key: str, vector: Vector | None = None) -> bool:
        return any(self._all("SELECT 1 FROM forgotten WHERE digest = ?", digest) for digest in _digests(key, vector))

    def _new_speaker(self) -> int:
        return int(self._db.execute("INSERT INTO speakers DEFAULT VALUES").lastrowid or 0)

    def _insert(
        self,
        key: str,
        vector: Vector,
        mode: Vector | None,
        speaker: int,
        voice: int,
        confidence: float,
        path: str | None,
    ) -> None:
        row = self._db.execute(
            "INSERT INTO segments (key, speaker, voice, first_speaker, confidence, added, path)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (key, speaker, voice, speaker, confidence, time.time(), path),
        ).lastrowid
        self._db.execute(
            "INSERT INTO vectors VALUES (?, ?, ?)", (row, _blob(vector), None if mode is None else _blob(mode))
        )

    def _record(self, cause: str, old: int | None, new: int | None) -> None:
        self._db.execute("INSERT INTO changes VALUES (NULL, ?, ?, NULL, ?, ?)", (time.time(), cause, old, new))

    def _relabel(self, moves: Iterable[tuple[int, int, int]], cause: str) -> None:
        """Give segments, as (id, speaker, voice), new labels; record them, and retire the speakers left empty."""
        now = time.time()
        for segment, speaker, voice in moves:
            self._db.execute(
                "INSERT INTO changes SELECT NULL, ?, ?, key, speaker, ?3 FROM segments WHERE id = ? AND speaker != ?3",
                (now, cause, speaker, segment),
            )
            self._db.execute("UPDATE segments SET speaker = ?, voice = ? WHERE id = ?", (speaker, voice, segment))
        for (speaker,) in self._all("SELECT id FROM speakers WHERE id NOT IN (SELECT speaker FROM segments)"):
            self._db.execute("DELETE FROM speakers WHERE id = ?", (speaker,))
            self._record("retired", speaker, None)

    def _rescore(self, ids: Labels, confidences: Vector, modes: Matrix | None) -> None:
        self._db.executemany(
            "UPDATE segments SET confidence = max(?, confirmed) WHERE id = ?",
            zip(confidences.tolist(), ids.tolist(), strict=True),
        )
        if modes is not None:
            rows = zip(map(_blob, modes), ids.tolist(), strict=True)
            self._db.executemany("UPDATE vectors SET mode = ? WHERE id = ?", rows)

    def _erase(self, key: str) -> None:
        vector = np.frombuffer(
            self._one("SELECT vector FROM segments JOIN vectors USING (id) WHERE key = ?", key), "<f4"
        )
        self._db.executemany("REPLACE INTO forgotten VALUES (?)", ((digest,) for digest in _digests(key, vector)))
        self._db.execute("DELETE FROM vectors WHERE id = (SELECT id FROM segments WHERE key = ?)", (key,))
        self._db.execute("DELETE FROM segments WHERE key = ?", (key,))
        self._db.execute("DELETE FROM skipped WHERE key = ?", (key,))

    def _scrub(self) -> None:
        """Rewrite the file and empty the write-ahead log, so that deleted bytes are nowhere in either."""
        with self._explained():
            self._db.execute("VACUUM")
            if self._one("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise InputError(f"{self.path}: a reader keeps the old data in the log; close it and forget again")

    def segments(self) -> list[StoredSegment]:
        """In order of arrival."""
        rows = self._all(
            "SELECT key, speaker, name, confidence, first_speaker, confirmed, added, path"
            " FROM segments JOIN speakers ON speakers.id = speaker ORDER BY segments.id"
        )
        return [StoredSegment(*row) for row in rows]

    def speakers(self) -> list[StoredSpeaker]:
        rows = self._all(
            "SELECT speaker, name, count(*), sum(confirmed), min(added), max(added)"
            " FROM segments JOIN speakers ON speakers.id = speaker GROUP BY speaker ORDER BY speaker"
        )
        return [StoredSpeaker(*row) for row in rows]

    def changes(self, *, after: int = 0) -> list[Change]:
        return [Change(*row) for row in self._all("SELECT * FROM changes WHERE id > ? ORDER BY id", after)]

    def vectors(self) -> Iterator[tuple[str, Vector]]:
        rows = self._all("SELECT key, vector FROM segments JOIN vectors USING (id) ORDER BY id")
        return ((key, np.frombuffer(data, "<f4")) for key, data in rows)

    def skipped(self) -> dict[str, tuple[str, str]]:
        """Files that gave no vector: key to (stamp of the file as it then was, reason)."""
        return {key: (stamp, reason) for key, stamp, reason in self._all("SELECT * FROM skipped")}

    def skip(self, key: str, stamp: str, reason: str) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO skipped VALUES (?, ?, ?)", (key, stamp, reason))
