"""Changing labels and names, with the history that lists each change and the notes that can undo one."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from spkclust.model.second_voice import TWO_VOICES
from spkclust.state._sql.events import EventTables
from spkclust.state.records import NAMED, Action

_NOTES = ("undo_segments", "undo_speakers", "undo_words")


class EditTables(EventTables):
    _action: int | None = None

    @contextmanager
    def action(self, description: str) -> Iterator[None]:
        """A transaction that `undo` can take back. The description must hold no name or key: those can be forgotten."""
        if self._action:
            yield
            return
        with self.transaction():
            self.drop_undone_actions()
            self._action = self._db.execute("INSERT INTO actions VALUES (NULL, ?, 0)", (description,)).lastrowid
            try:
                yield
            finally:
                self._action = None
            self._count("revision")

    def drop_undone_actions(self) -> None:
        """Nothing can then be redone."""
        for table in (*_NOTES, "constraints"):
            self._all(f"DELETE FROM {table} WHERE action IN (SELECT id FROM actions WHERE undone)")
        self._all("DELETE FROM actions WHERE undone")
        self._clear_shelf()

    def _clear_shelf(self) -> None:
        """Of the segments that nothing can bring back any more."""
        for (number,) in self._all("SELECT id FROM shelf WHERE id NOT IN (SELECT id FROM undo_segments)"):
            for table in ("shelf", "vectors"):
                self._all(f"DELETE FROM {table} WHERE id = ?", number)

    def _note_segments(self, column: str, values: Sequence[int]) -> None:
        if self._action:
            columns = "id, speaker, voice, confirmed, anchor, audited"
            query = f"INSERT OR IGNORE INTO undo_segments SELECT ?, {columns} FROM segments WHERE {column} = ?"
            self._db.executemany(query, ((self._action, value) for value in values))

    def _note_speaker(self, speaker: int) -> None:
        if self._action:
            self._all(
                "INSERT OR IGNORE INTO undo_speakers SELECT ?, id, name FROM speakers WHERE id = ?",
                self._action,
                speaker,
            )

    def note_added(self, ids: Iterable[int]) -> None:
        """Undoing the present action takes these segments away again."""
        query = "INSERT OR IGNORE INTO undo_segments (action, id) VALUES (?, ?)"
        self._db.executemany(query, ((self._action, number) for number in ids))

    def shelve(self, ids: Sequence[int]) -> None:
        """Take segments away until the present action is undone. Call `relabel` afterwards, as for removing them."""
        self._note_segments("id", ids)
        self.announce_gone(ids)
        self._db.executemany("INSERT INTO shelf SELECT * FROM segments WHERE id = ?", zip(ids))
        self._db.executemany("DELETE FROM segments WHERE id = ?", zip(ids))

    def _unshelve(self, ids: Sequence[int]) -> None:
        self.note_added(ids)
        self._db.executemany("INSERT INTO segments SELECT * FROM shelf WHERE id = ?", zip(ids))
        self._db.executemany("DELETE FROM shelf WHERE id = ?", zip(ids))
        self.announce_labels(ids)

    def inherit(self, heir: int, former: int) -> None:
        """A new segment gets all that people have said of the one that it was cut from."""
        columns = "confirmed, anchor, audited, first_speaker"
        self._all(
            f"UPDATE segments SET ({columns}) = (SELECT {columns} FROM segments WHERE id = ?) WHERE id = ?",
            former,
            heir,
        )
        self._all(
            "INSERT INTO constraints SELECT ?1, first + second - ?2, same, ?3 FROM constraints"
            " WHERE ?2 IN (first, second)",
            *(heir, former, self._action),
        )

    def set_in_result(self, ids: Sequence[int]) -> None:
        self._db.executemany("UPDATE segments SET in_result = 1 WHERE id = ?", zip(ids))

    def set_audited(self, ids: Sequence[int], label: str) -> None:
        self._note_segments("id", ids)
        self._db.executemany("UPDATE segments SET audited = ? WHERE id = ?", ((label, x) for x in ids))

    def judged_ids(self) -> set[int]:
        """The segments that a person has said something of, or that a correction has changed."""
        standing = "(action IS NULL OR action NOT IN (SELECT id FROM actions WHERE undone))"
        rows = self._all(
            f"SELECT id FROM segments WHERE confirmed OR anchor = {NAMED} OR audited IS NOT NULL"
            f" UNION SELECT id FROM undo_segments WHERE {standing}"
            f" UNION SELECT first FROM constraints WHERE {standing}"
            f" UNION SELECT second FROM constraints WHERE {standing}"
        )
        return {number for (number,) in rows}

    def follow_tracks(self, moves: Iterable[Sequence[int]]) -> None:
        """Before these turns, as (id, speaker), are relabelled: one that undoing gives back then rejoins its track."""
        noted = self._all(
            "SELECT undo_segments.rowid, recording, undo_segments.speaker FROM undo_segments"
            " JOIN (SELECT id, recording FROM segments WHERE is_turn UNION SELECT id, recording FROM shelf) USING (id)"
        )
        query = "SELECT recording, speaker FROM segments WHERE id = ? AND is_turn"
        heirs = {track: move[1] for move in (moves if noted else ()) for track in self._all(query, move[0])}
        rows = (
            (heirs[recording, old], row) for row, recording, old in noted if heirs.get((recording, old), old) != old
        )
        self._db.executemany("UPDATE undo_segments SET speaker = ?1, voice = ?1 WHERE rowid = ?2", rows)

    def record(self, cause: str, old: int | None, new: int | None) -> None:
        """Add something that happened to a speaker to the history."""
        self._all("INSERT INTO changes VALUES (NULL, ?, ?, NULL, ?, ?)", time.time(), cause, old, new)

    def set_name(self, speaker: int, name: str | None) -> None:
        self._note_speaker(speaker)
        if name != self._one("SELECT name FROM speakers WHERE id = ?", speaker):
            self._all("UPDATE speakers SET name = ? WHERE id = ?", name, speaker)
            self._announce("name", speaker=speaker, name=name)

    def set_anchors(self, ids: Sequence[int], kind: int = NAMED) -> None:
        """A clip of two people is no anchor, unless there is no other."""
        query = "SELECT id FROM segments WHERE id IN (SELECT value FROM json_each(?)) AND second_voice >= ?"
        mixed = {x for (x,) in self._all(query, json.dumps(list(ids)), TWO_VOICES)} if kind else ()
        ids = [x for x in ids if x not in mixed] or ids
        self._note_segments("id", ids)
        self._db.executemany("UPDATE segments SET anchor = ? WHERE id = ?", ((kind, x) for x in ids))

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
        self._db.executemany(
            "INSERT INTO events (event, segment, key, speaker, previous)"
            " SELECT 'relabel', id, key, ?2, speaker FROM segments WHERE id = ?1 AND speaker != ?2",
            (move[:2] for move in moves),
        )
        self._db.executemany(
            "UPDATE segments SET anchor = anchor * (speaker = ?2), speaker = ?2, voice = ?3 WHERE id = ?1", moves
        )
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

    def add_constraints(self, pairs: Iterable[tuple[int, int]], *, same: bool) -> None:
        """A person has said that the segments of each pair are one speaker, or that they are not."""
        rows = ((first, second, same, self._action) for first, second in pairs if first != second)
        self._db.executemany("INSERT INTO constraints VALUES (?, ?, ?, ?)", rows)

    def constraints(self) -> list[tuple[int, int, bool]]:
        """(segment, segment, whether they are one speaker). One that a later correction contradicts is left out.

        One that no action made stands for a confirmation, and goes when that is undone.
        """
        return self._all(
            "SELECT first, second, same FROM constraints"
            " JOIN segments a ON a.id = first JOIN segments b ON b.id = second"
            " WHERE same = (a.speaker = b.speaker) AND CASE WHEN action IS NULL THEN a.confirmed AND b.confirmed"
            " ELSE action NOT IN (SELECT id FROM actions WHERE undone) END ORDER BY constraints.rowid"
        )

    def remove_segments(self, ids: Sequence[int], *, keep_files: bool = False) -> None:
        """With all that names them. Call `relabel` afterwards, to retire the speakers left empty."""
        self.announce_gone(ids)
        query = "SELECT DISTINCT audio FROM segments WHERE id IN (SELECT value FROM json_each(?))"
        emptied = [] if keep_files else self._all(query, json.dumps(list(ids)))
        self._db.executemany("DELETE FROM vectors WHERE id = ?", zip(ids))
        self._db.executemany("DELETE FROM segments WHERE id = ?", zip(ids))
        self._db.execute("UPDATE segments SET copy_of = NULL WHERE copy_of NOT IN (SELECT id FROM segments)")
        self._db.execute("DELETE FROM changes WHERE key IS NOT NULL AND key NOT IN (SELECT key FROM segments)")
        self._db.executemany("DELETE FROM shelf WHERE id = ?", zip(ids))
        self._db.execute(
            "DELETE FROM undo_segments WHERE id NOT IN (SELECT id FROM segments UNION SELECT id FROM shelf)"
        )
        query = "DELETE FROM files WHERE audio = ?1 AND NOT EXISTS (SELECT 1 FROM segments WHERE audio = ?1)"
        self._db.executemany(query, emptied)

    def erase_history(self, before: float) -> None:
        """All but what tells of the present segments and names, so that the events still add up to the state."""
        present = "(SELECT id FROM segments UNION ALL SELECT id FROM shelf)"
        self._all("DELETE FROM changes WHERE time < ?", before)
        self._all(f"DELETE FROM constraints WHERE first NOT IN {present} OR second NOT IN {present}")
        # Events have no time. Those before the first label that is young enough are older than it.
        first = self._one("SELECT min(id) FROM segments WHERE heard >= ?", before)
        since = self._one("SELECT min(seq) FROM events WHERE segment = ?", first) or self.last_event() + 1
        old = "SELECT segment FROM events WHERE event = 'label' AND (seq < ?1 OR json_extract(details, '$.time') < ?2)"
        self._all(
            f"DELETE FROM events WHERE segment IN ({old}) AND segment NOT IN (SELECT id FROM segments)", since, before
        )
        self._all(
            "DELETE FROM events WHERE seq < ? AND segment IS NULL AND NOT (event = 'name' AND speaker IN"
            " (SELECT id FROM speakers))",
            since,
        )

    def drop_notes_about(self, ids: Sequence[int]) -> None:
        """Before these segments are forgotten, so that no undoing brings back a name that they ever had.

        Actions are undone in order, so all go up to the last that touched a speaker who ever held one of them.
        """
        self.drop_undone_actions()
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
        last = max(
            last or 0, self._one(f"SELECT max(action) FROM undo_segments WHERE id IN {marks}", json.dumps(ids)) or 0
        )
        for table in _NOTES:
            self._all(f"DELETE FROM {table} WHERE action <= ?", last)
        self._all("DELETE FROM actions WHERE id <= ?", last)
        self._clear_shelf()

    def drop_dead_notes(self) -> None:
        """Remove the former names of speakers that no undoing can bring back, and the actions left with nothing to
        undo.
        """
        self._db.execute(
            "DELETE FROM undo_speakers WHERE id NOT IN (SELECT id FROM speakers)"
            " AND id NOT IN (SELECT speaker FROM undo_segments WHERE speaker IS NOT NULL)"
        )
        self._db.execute(
            "DELETE FROM actions WHERE id NOT IN"
            " (SELECT action FROM undo_segments UNION SELECT action FROM undo_speakers UNION"
            " SELECT action FROM constraints WHERE action IS NOT NULL)"
        )

    def next_to_undo(self) -> Action | None:
        rows = self._all("SELECT id, description FROM actions WHERE NOT undone ORDER BY id DESC LIMIT 1")
        return Action(*rows[0]) if rows else None

    def next_to_redo(self) -> Action | None:
        rows = self._all("SELECT id, description FROM actions WHERE undone ORDER BY id LIMIT 1")
        return Action(*rows[0]) if rows else None

    def _restore_segments(self, notes: list[tuple[int, int, int, bool, int, str | None]], cause: str) -> None:
        """Segments that came since follow their voice."""
        moves = {row[0]: row[:3] for row in notes}
        speaker_of_voice = {voice: speaker for _, speaker, voice in moves.values()}
        for segment, speaker, voice in self._all("SELECT id, speaker, voice FROM segments"):
            if speaker_of_voice.get(voice, speaker) != speaker:
                moves.setdefault(segment, (segment, speaker_of_voice[voice], voice))
        self.relabel(moves.values(), cause)
        marks = ((*row[3:], row[0]) for row in notes)
        self._db.executemany("UPDATE segments SET confirmed = ?, anchor = ?, audited = ? WHERE id = ?", marks)

    def _restore_words(self, action: int) -> None:
        query = "SELECT recording, ending, undo_words.turns, transcripts.turns FROM undo_words"
        for *place, noted, now in self._all(
            f"{query} JOIN transcripts USING (recording, ending) WHERE action = ?", action
        ):
            self._all("UPDATE transcripts SET turns = ? WHERE recording = ? AND ending = ?", noted, *place)
            self._all("REPLACE INTO undo_words VALUES (?, ?, ?, ?)", action, *place, now)

    def _restore(self, action: int, cause: str) -> None:
        """Exchange what the action's notes hold with what stands now."""
        names = self._all("SELECT id, name FROM undo_speakers WHERE action = ?", action)
        columns = "id, speaker, voice, confirmed, anchor, audited"
        notes = self._all(f"SELECT {columns} FROM undo_segments WHERE action = ?", action)
        for table in ("undo_segments", "undo_speakers"):
            self._all(f"DELETE FROM {table} WHERE action = ?", action)
        added = [row[0] for row in notes if row[1] is None]
        notes = [row for row in notes if row[1] is not None]
        shelved = {number for (number,) in self._all("SELECT id FROM shelf")}
        speakers = {row[0] for row in names} | {row[1] for row in notes}
        self._db.executemany("INSERT OR IGNORE INTO speakers VALUES (?, NULL)", zip(speakers))
        self._action = action
        try:
            for speaker, _ in names:  # a name may go from one to another
                self.set_name(speaker, None)
            for speaker, name in names:
                if holder := self._one("SELECT id FROM speakers WHERE name = ?", name):  # as --enrol may have given it
                    self.set_name(holder, None)
                self.set_name(speaker, name)
            self.shelve(added)
            self._unshelve([row[0] for row in notes if row[0] in shelved])
            self._restore_segments(notes, cause)
            self._restore_words(action)
        finally:
            self._action = None
        self.record(cause, None, None)

    def undo(self, action: Action) -> None:
        self._all("UPDATE actions SET undone = 1 WHERE id = ?", action.id)
        self._restore(action.id, "undo")

    def redo(self, action: Action) -> None:
        self._all("UPDATE actions SET undone = 0 WHERE id = ?", action.id)
        self._restore(action.id, "redo")
