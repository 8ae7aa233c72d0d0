"""The file itself: opening it, and transactions."""

import errno
import fcntl
import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from spkclust.errors import InputError
from spkclust.state._sql.schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA
from spkclust.state.migration.formats import migrate
from spkclust.state.result import is_state_of_result
from spkclust.wording import folded


def _has_locks(folder: Path) -> bool:
    """Some network disks have none."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True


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
        self.is_of_result = path is not None and is_state_of_result(self.path)
        """Such a state may lie on a network disk, so it does without the write-ahead log."""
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
            return address + ("?nolock=1" if self.is_of_result and not _has_locks(self.path.parent) else "")
        # With no log beside it nobody is writing, and SQLite must not try to make one.
        return address + ("?mode=ro" if Path(f"{self.path.resolve()}-wal").exists() else "?immutable=1")

    def _prepare(self, read_only: bool) -> None:
        with self.transaction(write=False):
            blank = not self._one("SELECT count(*) FROM sqlite_master")
            if not blank and self._one("PRAGMA application_id") != APPLICATION_ID:
                raise InputError(f"{self.path} is a database, but not a spkclust state")
            if (version := self._one("PRAGMA user_version")) > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format {version}; this release reads up to {FORMAT_VERSION}: upgrade"
                )
            has_moved = not blank and not self.in_memory and self._setting("home") not in (None, self._home())
        self.is_read_only = read_only or (not self.in_memory and self._is_locked_away())
        if self.is_read_only and (version < FORMAT_VERSION or has_moved):  # a copy changes, and the file stays as it is
            with closing(self._db) as file:
                self._db = sqlite3.connect(":memory:", isolation_level=None)
                file.backup(self._db)
        self._db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
        self._db.create_function("folded", 1, lambda text: folded(text or ""), deterministic=True)
        if blank and not self.is_of_result:
            self._use_write_ahead_log()
        if version < FORMAT_VERSION:
            self._make_tables()
            if self.is_of_result:
                with suppress(sqlite3.OperationalError):  # while another process has it open, it keeps its log
                    self._db.execute("PRAGMA journal_mode = DELETE")
        if has_moved:
            with self.transaction():
                self._follow_move(Path(self._setting("home")), Path(self._home()))
                self._set("home", self._home())
        if self.is_read_only:
            self._db.execute("PRAGMA query_only = ON")

    def _home(self) -> str:
        return str(self.path.resolve())

    def follow_move(self, former: Path) -> None:
        """For a file that did not know where it was written."""
        self._follow_move(former, Path(self._home()))

    def _follow_move(self, former: Path, present: Path) -> None:
        """Make the stored paths right for a file that was written somewhere else."""
        raise NotImplementedError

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

    def _make_tables(self) -> None:
        """In one transaction, so a kill leaves an earlier format whole."""
        with self.transaction():
            if version := self._one("PRAGMA user_version"):  # another process may have been first
                migrate(self._db, version)
            else:
                for statement in SCHEMA.split(";"):
                    self._db.execute(statement)
            self._set("home", self._setting("home") or self._home())
            self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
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
        """Write the state as it stands to a new file, which belongs to no result and has exported nothing."""
        _create_private(path)
        with self._explained(), closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)
            with copy:
                copy.execute("REPLACE INTO settings VALUES ('home', ?)", [json.dumps(str(path.resolve()))])
                for table in ("exports", "export_files"):
                    copy.execute(f"DELETE FROM {table}")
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
