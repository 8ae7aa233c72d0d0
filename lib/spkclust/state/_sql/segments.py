"""Segments and their vectors: storing, finding and listing them."""

import re
import time
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.errors import InputError
from spkclust.settings import check_choice
from spkclust.state._sql.database import Database
from spkclust.state.records import EVERYTHING, Arrival, Change, Search, Snapshot, StoredSegment, StoredSpeaker
from spkclust.wording import folded

_COLUMNS = (
    "key, speaker, name, confidence, first_speaker, confirmed, added, path, recording, start, finish, seconds, heard,"
    " segments.id, copy_of, system, talkgroup, unit, side, anchor FROM segments JOIN speakers ON speakers.id = speaker"
)
_ORDERS = {
    "arrival": "segments.id",
    "time": "heard, start, segments.id",
    "doubt": "confidence, segments.id",
    "sure": "round(confidence, 2) DESC, seconds DESC",
}


def blob(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()


def _matrix(blobs: Sequence[bytes]) -> Matrix:
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), len(blobs[0]) // 4 if blobs else 0)


def _filter(search: Search) -> tuple[str, list[Any]]:
    tests = {
        "speaker = ?": search.speaker,
        "instr(folded(key || char(10) || coalesce(path, '')), ?)": folded(search.text) or None,
        "talkgroup = ?": search.talkgroup,
        "unit = ?": search.unit,
        "heard >= ?": search.earliest,
        "heard < ?": search.latest,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(["1", *given]), list(given.values())


class SegmentTables(Database):
    def is_unused(self) -> bool:
        """Whether no segment was ever stored."""
        return not self._one("SELECT seq FROM sqlite_sequence WHERE name = 'segments'")

    def last_segment_id(self) -> int:
        return self._one("SELECT max(id) FROM segments") or 0

    def _segments(self, condition: str, *values: Any) -> list[StoredSegment]:
        return [StoredSegment(*row) for row in self._all(f"SELECT {_COLUMNS} WHERE {condition}", *values)]

    def segments(
        self, search: Search = EVERYTHING, *, order: str = "arrival", limit: int = -1, offset: int = 0
    ) -> list[StoredSegment]:
        """All that the search finds, or a page of them.

        Args:
            order: arrival, time (of recording), doubt (the least confident first) or sure.
        """
        check_choice("order", order, _ORDERS)
        condition, values = _filter(search)
        return self._segments(f"{condition} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?", *values, limit, offset)

    def count_segments(self, search: Search = EVERYTHING) -> int:
        condition, values = _filter(search)
        return int(self._one(f"SELECT count(*) FROM segments WHERE {condition}", *values))

    def segment(self, key: str) -> StoredSegment | None:
        return next(iter(self._segments("key = ?", key)), None)

    def has_recording(self, key: str) -> bool:
        """Whether a segment has this key, or is a turn of a recording with it."""
        return bool(
            self._one("SELECT 1 FROM segments WHERE key = ?1 OR key BETWEEN ?1 || '@' AND ?1 || '@:' LIMIT 1", key)
        )

    def segments_by_id(self, ids: Sequence[int]) -> list[StoredSegment]:
        """Those that are still there, in the order asked for."""
        return [segment for number in ids for segment in self._segments("segments.id = ?", number)]

    def segments_at(self, path: str) -> list[StoredSegment]:
        return self._segments("path = ? ORDER BY segments.id", path)

    def segments_of_audio(self, audio: bytes) -> list[StoredSegment]:
        return self._segments("audio = ? ORDER BY segments.id", audio)

    def speakers(self, search: Search = EVERYTHING) -> list[StoredSpeaker]:
        """Those with segments that the search finds, and the totals of those segments."""
        condition, values = _filter(search)
        rows = self._all(
            "SELECT speaker, name, size, confirmed, first, last, seconds FROM speakers JOIN (SELECT "
            "speaker, count(*) size,"
            " sum(confirmed) confirmed, min(heard) first, max(heard) last, total(coalesce(finish - "
            "start, seconds)) seconds"
            f" FROM segments WHERE {condition} GROUP BY speaker) ON id = speaker ORDER BY speaker",
            *values,
        )
        return [StoredSpeaker(*row) for row in rows]

    def count_speakers(self) -> int:
        return int(self._one("SELECT count(*) FROM speakers"))

    def names(self) -> dict[int, str]:
        """The speakers that have one."""
        return dict(self._all("SELECT id, name FROM speakers WHERE name IS NOT NULL"))

    def speaker_called(self, name: str) -> int | None:
        forms = (unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
        return self._one("SELECT id FROM speakers WHERE name IN (?, ?, ?)", name, *forms)

    def find_speaker(self, speaker: int | str) -> int | None:
        """The number of a speaker given by number or by name. `speaker 3` and `name 3` say which of the two it is."""
        match = re.fullmatch(r"(speaker |name )?(\d{1,18})", str(speaker), re.IGNORECASE)
        by_name = None if isinstance(speaker, int) else self.speaker_called(speaker)
        if not match or (match[1] and by_name):
            return by_name
        if (match[1] or "").lower() == "name ":
            return self.speaker_called(match[2])
        by_number = self._one("SELECT id FROM speakers WHERE id = ?", int(match[2]))
        if by_name and by_number and by_name != by_number:
            raise InputError(
                f"{speaker} is one speaker's number and another's name: write 'speaker {speaker}' or 'name {speaker}'"
            )
        return by_name or by_number

    def changes(self, *, after: int = 0) -> list[Change]:
        return [Change(*row) for row in self._all("SELECT * FROM changes WHERE id > ? ORDER BY id", after)]

    def vector(self, segment_id: int) -> Vector:
        return np.frombuffer(self._one("SELECT vector FROM vectors WHERE id = ?", segment_id), "<f4")

    def vectors(self) -> Iterator[tuple[str, Vector]]:
        rows = self._all("SELECT key, vector FROM segments JOIN vectors USING (id) ORDER BY id")
        return ((key, np.frombuffer(data, "<f4")) for key, data in rows)

    def snapshot(self, earlier: Snapshot | None = None, *, speaker: int | None = None) -> Snapshot:
        """Every segment, or those of one speaker.

        Vectors never change, so those of an `earlier` one are not read again.
        """
        condition, values = _filter(Search(speaker))
        with self.transaction(write=False):
            columns = "id, speaker, voice, confirmed, copy_of IS NOT NULL, speaker != first_speaker, anchor, seconds"
            rows = self._all(f"SELECT {columns}, system, unit FROM segments WHERE {condition} ORDER BY id", *values)
            table = np.array([row[:8] for row in rows], float).reshape(-1, 8)
            radios = [None if row[9] is None else row[8:] for row in rows]
            ids, speakers, voices = table[:, :3].astype(int).T
            known = earlier.vectors[np.isin(earlier.ids, ids)] if earlier and earlier.modes is None else _matrix([])
            query = (
                f"SELECT vector, mode FROM segments JOIN vectors USING (id) WHERE {condition} AND id > ? ORDER BY id"
            )
            rows = self._all(query, *values, int(ids[len(known) - 1]) if len(known) else 0)
        vectors = _matrix([row[0] for row in rows])
        if len(known):
            vectors = np.concatenate([known, vectors]) if rows else known
        modes = _matrix([row[1] for row in rows]) if rows and rows[0][1] else None
        confirmed, is_copy, relabelled, anchors = table[:, 3:7].T > 0
        return Snapshot(
            ids, speakers, voices, confirmed, is_copy, relabelled, anchors, table[:, 7], radios, vectors, modes
        )

    def copies(self) -> list[tuple[int, int]]:
        """The ids of each copy and its original."""
        return self._all("SELECT id, copy_of FROM segments WHERE copy_of IS NOT NULL")

    def voices_after(self, segment_id: int) -> list[tuple[int, int]]:
        """(id, voice) of the segments that came after this one."""
        return self._all("SELECT id, voice FROM segments WHERE id > ?", segment_id)

    def segment_times(self) -> list[tuple[str | None, float | None, float | None]]:
        """(recording, start, end) in order of arrival."""
        return self._all("SELECT recording, start, finish FROM segments ORDER BY id")

    def new_speaker(self, number: int | None = None) -> int:
        """By default with a number that was never used."""
        return int(self._db.execute("INSERT INTO speakers VALUES (?, NULL)", (number,)).lastrowid or 0)

    def highest_speaker_number(self) -> int:
        return self._one("SELECT seq FROM sqlite_sequence WHERE name = 'speakers'") or 0

    def insert(
        self,
        arrival: Arrival,
        speaker: int,
        voice: int,
        confidence: float,
        mode: Vector | None,
        copy_of: int | None = None,
    ) -> int:
        """Returns the segment's id."""
        now = time.time()
        given = ("key", "path", "recording", "start", "seconds", "audio", "system", "talkgroup", "unit", "side")
        columns = {
            **{name: getattr(arrival, name) for name in given},
            "finish": arrival.end,
            "heard": now if arrival.heard is None else arrival.heard,
            "added": now,
            "speaker": speaker,
            "first_speaker": speaker,
            "voice": voice,
            "confidence": confidence,
            "copy_of": copy_of,
        }
        query = f"INSERT INTO segments ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        row = self._db.execute(query, list(columns.values())).lastrowid
        self._db.execute(
            "INSERT INTO vectors VALUES (?, ?, ?)", (row, blob(arrival.vector), None if mode is None else blob(mode))
        )
        return int(row or 0)

    def describe_call(self, segment_id: int, arrival: Arrival) -> None:
        """Take the time, talkgroup and unit of a segment that is stored already."""
        self._all(
            "UPDATE segments SET heard = ?, system = ?, talkgroup = ?, unit = ? WHERE id = ?",
            *(arrival.heard, arrival.system, arrival.talkgroup, arrival.unit, segment_id),
        )
        self._count("revision")

    def set_confidences(self, ids: Labels, confidences: Vector) -> None:
        rows = zip(confidences.tolist(), ids.tolist(), strict=True)
        self._db.executemany("UPDATE segments SET confidence = ?1 WHERE id = ?2 AND abs(confidence - ?1) > 0.002", rows)

    def set_modes(self, ids: Labels, modes: Matrix) -> None:
        self._db.executemany(
            "UPDATE vectors SET mode = ? WHERE id = ?", zip(map(blob, modes), ids.tolist(), strict=True)
        )
        self._count("revision")

    def replace_vector(self, segment_id: int, vector: Vector, seconds: float) -> None:
        """Only for a file that no other process has open: see `snapshot`."""
        self._db.execute("UPDATE vectors SET vector = ?, mode = NULL WHERE id = ?", (blob(vector), segment_id))
        self._db.execute("UPDATE segments SET seconds = ? WHERE id = ?", (seconds, segment_id))
