"""What was exported from a state: where, with which digests, and at which revision."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from spkclust.state._sql.database import Database
from spkclust.state.records import Export


class ExportTables(Database):
    def exports(self) -> list[Export]:
        rows = self._all("SELECT form, path, options, source, keeper, id, revision FROM exports ORDER BY id")
        return [
            Export(form, Path(path), json.loads(options), source and Path(source), *rest)
            for form, path, options, source, *rest in rows
        ]

    def add_export(self, export: Export) -> Export:
        """It takes over the files of an earlier one of its form and path. Returns it with its id."""
        place = export.form, str(export.path)
        self._all("INSERT OR IGNORE INTO exports (form, path, options) VALUES (?, ?, '{}')", *place)
        number = self._one("SELECT id FROM exports WHERE form = ? AND path = ?", *place)
        values = json.dumps(export.options), export.source and str(export.source), export.keeper
        self._all(
            "UPDATE exports SET options = ?, source = ?, keeper = ?, revision = NULL WHERE id = ?", *values, number
        )
        return replace(export, id=number)

    def drop_export(self, export: Export) -> None:
        self._all("DELETE FROM exports WHERE id = ?", export.id)
        self._all("DELETE FROM export_files WHERE export = ?", export.id)

    def exported_files(self) -> list[tuple[int, Path, bytes]]:
        """(export, file, a digest of what was written to it)"""
        rows = self._all("SELECT id, path, name, digest FROM export_files JOIN exports ON id = export")
        return [(number, Path(os.path.normpath(f"{path}/{name}")), digest) for number, path, name, digest in rows]

    def add_exported_files(self, export: Export, files: Iterable[tuple[Path, bytes]]) -> None:
        rows = ((export.id, os.path.relpath(path, export.path), digest) for path, digest in files)
        self._db.executemany("REPLACE INTO export_files VALUES (?, ?, ?)", rows)

    def settle_export(self, export: Export, files: Iterable[tuple[Path, bytes]], revision: int | None) -> None:
        """These are now all its files."""
        self._all("DELETE FROM export_files WHERE export = ?", export.id)
        self.add_exported_files(export, files)
        self._all("UPDATE exports SET revision = ? WHERE id = ?", revision, export.id)
