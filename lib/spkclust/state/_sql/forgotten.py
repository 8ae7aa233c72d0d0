"""Keeping what `state.forgotten` knows."""

from collections.abc import Iterable

from spkclust.state._sql.database import Database
from spkclust.state.forgotten import Forgotten, Stretch


class ForgottenTables(Database):
    _forgotten: tuple[int, Forgotten] | None = None

    def forgotten(self) -> Forgotten:
        count = self._setting("forgettings")
        if not self._forgotten or self._forgotten[0] != count:
            stretches: dict[bytes, list[Stretch]] = {}
            for digest, *stretch in self._all("SELECT digest, side, start, finish FROM forgotten_stretches"):
                stretches.setdefault(digest, []).append(Stretch(*stretch))
            self._forgotten = count, Forgotten({x for (x,) in self._all("SELECT digest FROM forgotten")}, stretches)
        return self._forgotten[1]

    def mark_forgotten(self, more: Forgotten) -> None:
        self._db.executemany("REPLACE INTO forgotten VALUES (?)", zip(more.marks))
        rows = ((digest, *stretch) for digest, own in more.stretches.items() for stretch in own)
        self._db.executemany("INSERT INTO forgotten_stretches VALUES (?, ?, ?, ?)", rows)
        self._count("forgettings")

    def unmark(self, marks: Iterable[bytes]) -> None:
        self._db.executemany("DELETE FROM forgotten WHERE digest = ?", zip(marks))
        self._count("forgettings")

    def erase_skips(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._all("DELETE FROM skipped WHERE key = ?", key)
        self._all("DELETE FROM events WHERE event = 'skip' AND key NOT IN (SELECT key FROM skipped)")

    def gone_segments(self) -> list[int]:
        """The ids of those that only events still tell of, such as a turn that was cut."""
        stored = "SELECT id FROM segments UNION SELECT id FROM shelf"
        query = f"SELECT DISTINCT segment FROM events WHERE segment NOT IN ({stored})"
        return [number for (number,) in self._all(query) if number]
