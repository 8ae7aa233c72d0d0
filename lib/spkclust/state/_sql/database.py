"""The file itself: its format, migration from earlier ones, and transactions."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from spkclust.errors import InputError
from spkclust.wording import folded

FORMAT_VERSION = 3
_APPLICATION_ID = 0x53504B43  # "SPKC"
# Step n makes format n + 1, for a new file as for an old one. A released step never changes.
_STEPS = [
    """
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
    """,
    """
    ALTER TABLE segments ADD recording TEXT;
    ALTER TABLE segments ADD start REAL;
    ALTER TABLE segments ADD finish REAL;
    ALTER TABLE segments ADD seconds REAL;
    ALTER TABLE segments ADD heard REAL;
    ALTER TABLE segments ADD audio BLOB;
    ALTER TABLE segments ADD copy_of INTEGER;
    UPDATE segments SET heard = added, recording = CASE WHEN path IS NOT NULL THEN key END;
    CREATE INDEX segments_by_audio ON segments (audio) WHERE audio IS NOT NULL;
    CREATE INDEX segments_by_path ON segments (path) WHERE path IS NOT NULL;
    CREATE TABLE space (name TEXT PRIMARY KEY, shape TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE files (path TEXT PRIMARY KEY, key TEXT NOT NULL, stamp TEXT NOT NULL, audio BLOB NOT NULL);
    CREATE INDEX files_by_audio ON files (audio);
    CREATE TABLE actions (id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL);
    CREATE TABLE undo_segments (
        action INTEGER, id INTEGER, speaker INTEGER, voice INTEGER, confirmed INTEGER, PRIMARY KEY (action, id));
    CREATE TABLE undo_speakers (action INTEGER, id INTEGER, name TEXT, PRIMARY KEY (action, id));
    CREATE TABLE answers (action INTEGER, speaker INTEGER NOT NULL, other INTEGER NOT NULL)
    """,
    # What earlier formats confirmed was one speaker, apart from every other such. Names say the second by themselves.
    """
    ALTER TABLE segments ADD system TEXT;
    ALTER TABLE segments ADD talkgroup INTEGER;
    ALTER TABLE segments ADD unit INTEGER;
    ALTER TABLE segments ADD side TEXT;
    ALTER TABLE segments ADD anchor INTEGER NOT NULL DEFAULT 0;
    UPDATE segments SET anchor = confirmed;
    ALTER TABLE undo_segments ADD anchor INTEGER;
    UPDATE undo_segments SET anchor = confirmed;
    ALTER TABLE actions ADD undone INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE constraints (first INTEGER NOT NULL, second INTEGER NOT NULL, same INTEGER NOT NULL, action INTEGER);
    CREATE TEMP TABLE firsts AS SELECT speaker, name, min(segments.id) AS first FROM segments
        JOIN speakers ON speakers.id = speaker WHERE confirmed GROUP BY speaker;
    INSERT INTO constraints SELECT first, id, 1, NULL FROM segments JOIN firsts USING (speaker)
        WHERE confirmed AND id != first;
    INSERT INTO constraints SELECT a.first, b.first, 0, NULL FROM firsts a JOIN firsts b ON a.first < b.first
        WHERE a.name IS NULL OR b.name IS NULL;
    DROP TABLE firsts;
    DROP TABLE answers;
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, event TEXT NOT NULL, segment INTEGER, key TEXT, speaker INTEGER,
        previous INTEGER, name TEXT, suggestion TEXT, details TEXT NOT NULL DEFAULT '{}');
    CREATE INDEX events_by_segment ON events (segment) WHERE segment IS NOT NULL;
    INSERT INTO events (event, segment, key, speaker, details) SELECT 'label', id, key, speaker, json_object(
        'path', path, 'start', start, 'end', finish, 'time', heard, 'confidence', round(confidence, 4))
        FROM segments ORDER BY id;
    INSERT INTO events (event, speaker, name) SELECT 'name', id, name FROM speakers WHERE name IS NOT NULL
    """,
]


def _create_private(path: Path) -> None:
    """Voices are personal data. SQLite gives its log the mode of this file."""
    try:
        with suppress(FileExistsError):
            path.resolve().touch(0o600, exist_ok=False)
    except OSError as error:  # SQLite would not say what is wrong
        raise InputError(f"{path}: {error.strerror}") from None


class Database:
    """One connection. Writers take turns, one transaction at a time; readers never wait."""

    def __init__(self, path: str | Path | None, *, create: bool, wait: float, read_only: bool) -> None:
        self.path = Path(path or "the state")
        self.in_memory = path is None
        self.wait = wait
        if path is not None and not create and not self.path.is_file():
            raise InputError(f"{path}: no such state file")
        if path is not None:
            _create_private(self.path)
        with self._explained():
            self._db = sqlite3.connect(self._address(), timeout=wait, isolation_level=None, uri=True)
            try:
                self._prepare(read_only)
            except BaseException:
                self._db.close()
                raise

    def _is_locked_away(self) -> bool:
        return self.path.exists() and not all(os.access(x, os.W_OK) for x in (self.path, self.path.resolve().parent))

    def _address(self) -> str:
        if self.in_memory:
            return ":memory:"
        address = self.path.absolute().as_uri()
        if not self._is_locked_away():
            return address
        # With no log beside it nobody is writing, and SQLite must not try to make one.
        return address + ("?mode=ro" if Path(f"{self.path.resolve()}-wal").exists() else "?immutable=1")

    def _prepare(self, read_only: bool) -> None:
        with self.transaction(write=False):
            blank = not self._one("SELECT count(*) FROM sqlite_master")
            if not blank and self._one("PRAGMA application_id") != _APPLICATION_ID:
                raise InputError(f"{self.path} is a database, but not a spkclust state")
            if (version := self._one("PRAGMA user_version")) > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format {version}; this release reads up to {FORMAT_VERSION}: upgrade"
                )
        read_only |= not self.in_memory and self._is_locked_away()
        if read_only and version < FORMAT_VERSION:  # a copy is migrated, and the file stays as it is
            with closing(self._db) as file:
                self._db = sqlite3.connect(":memory:", isolation_level=None)
                file.backup(self._db)
        self._db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
        self._db.create_function("folded", 1, lambda text: folded(text or ""), deterministic=True)
        if blank:
            self._use_write_ahead_log()
        if version < FORMAT_VERSION:
            self._migrate()
        if read_only:
            self._db.execute("PRAGMA query_only = ON")

    def _use_write_ahead_log(self) -> None:
        deadline = time.monotonic() + self.wait
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:  # SQLite does not wait for this lock itself
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _migrate(self) -> None:
        """In one transaction, so a kill leaves the old format whole."""
        with self.transaction():
            for step in _STEPS[self._one("PRAGMA user_version") :]:  # another process may have been first
                for statement in step.split(";"):
                    self._db.execute(statement)
            self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if "locked" in str(error):
                raise InputError(f"{self.path}: another writer held it for {self.wait:g} s (see --wait)") from None
            hint = "; is the disk full?" if "I/O" in str(error) else ""
            raise InputError(f"{self.path}: {error}{hint}") from None

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing, and on disk when it ends. One inside another is part of the outer one."""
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

    def _all(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._db.execute(query, values).fetchall()

    def _one(self, query: str, *values: Any) -> Any:
        rows = self._all(query, *values)
        return rows[0][0] if rows else None

    def _setting(self, name: str) -> Any:
        return json.loads(self._one("SELECT value FROM settings WHERE name = ?", name) or "null")

    def _set(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def _count(self, name: str) -> None:
        self._set(name, (self._setting(name) or 0) + 1)

    def writes(self) -> tuple[int, int]:
        """Changes whenever this connection or another has written."""
        return self._db.total_changes, self._one("PRAGMA data_version")

    def copy_to(self, path: Path) -> None:
        """Write the state as it stands to a new file."""
        _create_private(path)
        with self._explained(), closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)
            copy.execute("PRAGMA journal_mode = WAL")

    def scrub(self) -> None:
        """Rewrite the file and empty the write-ahead log, so that deleted bytes are nowhere in either."""
        with self._explained():
            try:
                self._db.execute("VACUUM")
            finally:
                is_held = self._one("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_held:
            raise InputError(f"{self.path}: a reader keeps the old data in the log")
