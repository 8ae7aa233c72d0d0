"""Changing labels and names, with the history that lists each change and the notes that can undo one."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from spkclust.state._sql.database import Database


class EditTables(Database):
    _action: int | None = None

    @contextmanager
    def action(self, description: str) -> Iterator[None]:
        """A transaction that `undo` can take back. The description must hold no name or key: those can be forgotten."""
        if self._action:
            yield
            return
        with self.transaction():
            self._action = self._db.execute("INSERT INTO actions VALUES (NULL, ?)", (description,)).lastrowid
            try:
                yield
            finally:
                self._action = None
            self._count("revision")

    def _note_segments(self, column: str, values: Sequence[int]) -> None:
        if self._action:
            query = (
                "INSERT OR IGNORE INTO undo_segments SELECT ?, id, speaker, voice, confirmed FROM "
                f"segments WHERE {column} = ?"
            )
            self._db.executemany(query, ((self._action, value) for value in values))

    def _note_speaker(self, speaker: int) -> None:
        if self._action:
            self._all(
                "INSERT OR IGNORE INTO undo_speakers SELECT ?, id, name FROM speakers WHERE id = ?",
                self._action,
                speaker,
            )

    def note_added(self, segment_id: int) -> None:
        """Undoing the present action removes this segment again."""
        self._all("INSERT INTO undo_segments VALUES (?, ?, NULL, NULL, NULL)", self._action, segment_id)

    def record(self, cause: str, old: int | None, new: int | None) -> None:
        """Add something that happened to a speaker to the history."""
        self._all("INSERT INTO changes VALUES (NULL, ?, ?, NULL, ?, ?)", time.time(), cause, old, new)

    def set_name(self, speaker: int, name: str | None) -> None:
        self._note_speaker(speaker)
        self._all("UPDATE speakers SET name = ? WHERE id = ?", name, speaker)

    def confirm_speakers(self, *speakers: int) -> None:
        self._note_segments("NOT confirmed AND speaker", speakers)
        self._db.executemany("UPDATE segments SET confirmed = 1 WHERE speaker = ? AND NOT confirmed", zip(speakers))

    def confirm_segments(self, ids: Sequence[int]) -> None:
        self._note_segments("id", ids)
        self._db.executemany("UPDATE segments SET confirmed = 1 WHERE id = ?", zip(ids))

    def relabel(self, moves: Iterable[Sequence[int]], cause: str) -> None:
        """Give segments, as (id, speaker, voice), new labels; record them, and retire the speakers left empty."""
        now = time.time()
        moves = list(moves)
        self._note_segments("id", [move[0] for move in moves])
        self._db.executemany(
            "INSERT INTO changes SELECT NULL, ?, ?, key, speaker, ?3 FROM segments WHERE id = ? AND speaker != ?3",
            ((now, cause, speaker, segment) for segment, speaker, _ in moves),
        )
        self._db.executemany("UPDATE segments SET speaker = ?2, voice = ?3 WHERE id = ?1", moves)
        for (speaker,) in self._all(
            "SELECT id FROM speakers WHERE NOT EXISTS (SELECT 1 FROM segments WHERE speaker = speakers.id)"
        ):
            self._note_speaker(speaker)
            self._all("DELETE FROM speakers WHERE id = ?", speaker)
            self.record("retired", speaker, None)
        self._count("revision")

    def absorb(self, speaker: int, into: int) -> None:
        """Move all of a speaker's segments, which keep their voices."""
        self.relabel(self._all("SELECT id, ?, voice FROM segments WHERE speaker = ?", into, speaker), "merge")

    def add_answer(self, speaker: int, other: int) -> None:
        """A person has said that the two differ or, if they are the same speaker, that it is one voice."""
        self._all("INSERT INTO answers VALUES (?, ?, ?)", self._action, min(speaker, other), max(speaker, other))

    def answers(self) -> set[tuple[int, int]]:
        return set(self._all("SELECT speaker, other FROM answers"))

    def remove_segments(self, ids: Sequence[int]) -> None:
        """With all that names them. Call `relabel` afterwards, to retire the speakers left empty."""
        self._db.executemany("DELETE FROM vectors WHERE id = ?", zip(ids))
        self._db.executemany("DELETE FROM segments WHERE id = ?", zip(ids))
        self._db.execute("UPDATE segments SET copy_of = NULL WHERE copy_of NOT IN (SELECT id FROM segments)")
        self._db.execute("DELETE FROM changes WHERE key IS NOT NULL AND key NOT IN (SELECT key FROM segments)")
        self._db.execute("DELETE FROM undo_segments WHERE id NOT IN (SELECT id FROM segments)")
        self._db.execute("DELETE FROM files WHERE NOT EXISTS (SELECT 1 FROM segments WHERE audio = files.audio)")

    def drop_notes_about(self, ids: Sequence[int]) -> None:
        """Before these segments are forgotten, so that no undoing brings back a name that they ever had.

        Actions are undone in order, so all go up to the last that touched a speaker who ever held one of them.
        """
        marks = "(SELECT value FROM json_each(?1))"
        speakers = self._all(
            f"SELECT speaker FROM segments WHERE id IN {marks}"
            f" UNION SELECT speaker FROM undo_segments WHERE id IN {marks}"
            f" UNION SELECT old_speaker FROM changes JOIN segments USING (key) WHERE segments.id IN {marks}",
            json.dumps(ids),
        )
        numbers = json.dumps([speaker for (speaker,) in speakers if speaker is not None])
        self._all(
            f"UPDATE undo_speakers SET name = NULL WHERE name IN (SELECT name FROM speakers WHERE id IN {marks}"
            f" UNION SELECT name FROM undo_speakers WHERE id IN {marks})",
            numbers,
        )
        last = self._one(
            f"SELECT max(action) FROM (SELECT action FROM undo_speakers WHERE id IN {marks}"
            f" UNION SELECT action FROM undo_segments WHERE speaker IN {marks})",
            numbers,
        )
        for table, column in (("undo_segments", "action"), ("undo_speakers", "action"), ("actions", "id")):
            self._all(f"DELETE FROM {table} WHERE {column} <= ?", last or 0)

    def drop_dead_notes(self) -> None:
        """Remove the former names of speakers that no undoing can bring back, and the actions left with nothing to
        undo.
        """
        self._db.execute(
            "DELETE FROM undo_speakers WHERE id NOT IN (SELECT id FROM speakers)"
            " AND id NOT IN (SELECT speaker FROM undo_segments WHERE speaker IS NOT NULL)"
        )
        self._db.execute(
            "DELETE FROM answers WHERE speaker NOT IN (SELECT id FROM speakers UNION SELECT id FROM undo_speakers)"
        )
        self._db.execute(
            "DELETE FROM actions WHERE id NOT IN"
            " (SELECT action FROM undo_segments UNION SELECT action FROM undo_speakers UNION SELECT "
            "action FROM answers)"
        )

    def last_action(self) -> str | None:
        """The description of what `undo` would take back."""
        return self._one("SELECT description FROM actions ORDER BY id DESC LIMIT 1")

    def undo(self) -> None:
        """Take back the last action. Segments that came since follow their voice."""
        action = self._one("SELECT max(id) FROM actions")
        names = self._all("SELECT id, name FROM undo_speakers WHERE action = ?", action)
        self._db.executemany("UPDATE speakers SET name = NULL WHERE id = ?", (row[:1] for row in names))
        self._db.executemany("REPLACE INTO speakers VALUES (?, ?)", names)
        notes = self._all("SELECT id, speaker, voice, confirmed FROM undo_segments WHERE action = ?", action)
        self.remove_segments([row[0] for row in notes if row[1] is None])
        notes = [row for row in notes if row[1] is not None]
        self._db.executemany("INSERT OR IGNORE INTO speakers VALUES (?, NULL)", {row[1:2] for row in notes})
        self._db.executemany("UPDATE segments SET confirmed = ? WHERE id = ?", ((row[3], row[0]) for row in notes))
        moves = {row[0]: row[:3] for row in notes}
        speaker_of_voice = {voice: speaker for _, speaker, voice in moves.values()}
        for segment, speaker, voice in self._all("SELECT id, speaker, voice FROM segments"):
            if speaker_of_voice.get(voice, speaker) != speaker:
                moves.setdefault(segment, (segment, speaker_of_voice[voice], voice))
        self.relabel(moves.values(), "undo")
        for table in ("undo_segments", "undo_speakers", "answers"):
            self._all(f"DELETE FROM {table} WHERE action = ?", action)
        self._all("DELETE FROM actions WHERE id = ?", action)
        self.record("undo", None, None)
