"""The state: one SQLite file, behind methods that say what they do. Its tables are known only to `_sql`."""

from pathlib import Path

from spkclust.state._sql.exports import ExportTables
from spkclust.state._sql.files import FileTables
from spkclust.state._sql.forgotten import ForgottenTables
from spkclust.state._sql.segments import SegmentTables
from spkclust.state._sql.setup import SetupTables


class Store(SetupTables, SegmentTables, FileTables, ForgottenTables, ExportTables):
    """An open state. Writers take turns, one transaction at a time; readers never wait.

    Args:
        path: None for a state that stays in memory.
        wait: seconds to wait for another writer.
        read_only: change nothing, not even the format of an older file.
    """

    def __init__(
        self, path: str | Path | None, *, create: bool = False, wait: float = 60.0, read_only: bool = False
    ) -> None:
        super().__init__(path, create=create, wait=wait, read_only=read_only)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
