"""Segments and their vectors: storing, finding and listing them."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.settings import check_choice
from spkclust.state._sql.database import Database
from spkclust.state.records import Arrival, Change, Snapshot, StoredSegment, StoredSpeaker

_COLUMNS = (
    "key, speaker, name, confidence, first_speaker, confirmed, added, path, recording, start, finish, seconds, heard,"
    " segments.id, copy_of FROM segments JOIN speakers ON speakers.id = speaker"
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


def _filter(speaker: int | None, text: str) -> tuple[str, list[Any]]:
    conditions = ["1"]
    values = list[Any]()
    if speaker is not None:
        conditions.append("speaker = ?")
        values.append(speaker)
    if text:
        conditions.append("instr(folded(key || char(10) || coalesce(path, '')), ?)")
        values.append(text.casefold())
    return " AND ".join(conditions), values


class SegmentTables(Database):
    def is_unused(self) -> bool:
        """Whether no segment was ever stored."""
        return not self._one("SELECT seq FROM sqlite_sequence WHERE name = 'segments'")

    def last_segment_id(self) -> int:
        return self._one("SELECT max(id) FROM segments") or 0

    def _segments(self, condition: str, *values: Any) -> list[StoredSegment]:
        return [StoredSegment(*row) for row in self._all(f"SELECT {_COLUMNS} WHERE {condition}", *values)]

    def segments(
        self, *, speaker: int | None = None, text: str = "", order: str = "arrival", limit: int = -1, offset: int = 0
    ) -> list[StoredSegment]:
        """All of them, or a page of those of one speaker or with `text` in their key or path.

        Args:
            order: arrival, time (of recording), doubt (the least confident first) or sure.
        """
        check_choice("order", order, _ORDERS)
        condition, values = _filter(speaker, text)
        return self._segments(f"{condition} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?", *values, limit, offset)

    def count_segments(self, *, speaker: int | None = None, text: str = "") -> int:
        condition, values = _filter(speaker, text)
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

    def doubtful_segments(self, below: float, limit: int) -> list[StoredSegment]:
        """The least confident ones that nobody has confirmed."""
        return self._segments(
            "NOT confirmed AND copy_of IS NULL AND confidence < ? ORDER BY confidence LIMIT ?", below, limit
        )

    def speakers(self, *, only: int | None = None) -> list[StoredSpeaker]:
        condition, values = _filter(only, "")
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

    def find_speaker(self, speaker: int | str) -> int | None:
        """The number of a speaker given by number or by name."""
        if str(speaker).isdecimal():
            return self._one("SELECT id FROM speakers WHERE id = ?", min(int(speaker), 1 << 62))
        return self._one("SELECT id FROM speakers WHERE name = ?", speaker)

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
        condition, values = _filter(speaker, "")
        with self.transaction(write=False):
            query = "SELECT id, speaker, voice, confirmed, copy_of IS NOT NULL, speaker != first_speaker"
            query += ", coalesce(seconds, -1) FROM segments"
            table = np.array(self._all(f"{query} WHERE {condition} ORDER BY id", *values), float).reshape(-1, 7)
            ids, speakers, voices, confirmed, is_copy, relabelled = table[:, :6].astype(int).T
            known = earlier.vectors[np.isin(earlier.ids, ids)] if earlier and earlier.modes is None else _matrix([])
            query = (
                f"SELECT vector, mode FROM segments JOIN vectors USING (id) WHERE {condition} AND id > ? ORDER BY id"
            )
            rows = self._all(query, *values, int(ids[len(known) - 1]) if len(known) else 0)
        vectors = _matrix([row[0] for row in rows])
        if len(known):
            vectors = np.concatenate([known, vectors]) if rows else known
        modes = _matrix([row[1] for row in rows]) if rows and rows[0][1] else None
        seconds = np.where(table[:, 6] < 0, np.nan, table[:, 6])
        return Snapshot(ids, speakers, voices, confirmed > 0, is_copy > 0, relabelled > 0, seconds, vectors, modes)

    def copies(self) -> list[tuple[int, int]]:
        """The ids of each copy and its original."""
        return self._all("SELECT id, copy_of FROM segments WHERE copy_of IS NOT NULL")

    def voices_after(self, segment_id: int) -> list[tuple[int, int]]:
        """(id, voice) of the segments that came after this one."""
        return self._all("SELECT id, voice FROM segments WHERE id > ?", segment_id)

    def times(self) -> list[tuple[str | None, float | None, float | None]]:
        """(recording, start, end) in order of arrival."""
        return self._all("SELECT recording, start, finish FROM segments ORDER BY id")

    def new_speaker(self, number: int | None = None, name: str | None = None) -> int:
        """By default with a number that was never used."""
        return int(self._db.execute("INSERT INTO speakers VALUES (?, ?)", (number, name)).lastrowid or 0)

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
        given = (
            arrival.key,
            arrival.path,
            arrival.recording,
            arrival.start,
            arrival.end,
            arrival.seconds,
            arrival.audio,
        )
        row = self._db.execute(
            "INSERT INTO segments (key, path, recording, start, finish, seconds, audio, heard, "
            "added, speaker, first_speaker,"
            " voice, confidence, copy_of) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *given,
                now if arrival.heard is None else arrival.heard,
                now,
                speaker,
                speaker,
                voice,
                confidence,
                copy_of,
            ),
        ).lastrowid
        self._db.execute(
            "INSERT INTO vectors VALUES (?, ?, ?)", (row, blob(arrival.vector), None if mode is None else blob(mode))
        )
        return int(row or 0)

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
