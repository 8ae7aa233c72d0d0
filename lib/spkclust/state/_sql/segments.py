"""Segments and their vectors: storing, finding and listing them."""

import json
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.errors import InputError
from spkclust.model.second_voice import weights_for
from spkclust.parallel import slices
from spkclust.settings import check_choice
from spkclust.state._sql.transcripts import TranscriptTables
from spkclust.state.records import EVERYTHING, Arrival, Change, Search, Snapshot, StoredSegment, StoredSpeaker
from spkclust.wording import folded

_COLUMNS = (
    "key, speaker, name, CASE WHEN confirmed THEN 1.0 ELSE confidence END, first_speaker, confirmed, added, path,"
    " recording, start, finish, seconds, heard, segments.id, copy_of, system, talkgroup, unit, side, anchor, audio,"
    " channel, is_turn, is_saved, in_result, given, audited, second_voice"
)
_OF_ARRIVAL = (
    "key path recording start end seconds audio system talkgroup unit side channel is_turn is_saved given second_voice"
)
_INSERTED = (
    f"{_OF_ARRIVAL.replace(' end ', ' finish ')} heard added speaker first_speaker voice confidence in_result".split()
)
_ORDERS = {
    "arrival": "segments.id",
    "time": "heard, start, segments.id",
    "recording": "recording, channel, start, key",
    "doubt": "confirmed, confidence, segments.id",
    "sure": "round(confidence, 2) DESC, seconds DESC",
}


def blob(vector: Vector) -> bytes:
    return vector.astype("<f4", copy=False).tobytes()


def _matrix(blobs: Sequence[bytes]) -> Matrix:
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), len(blobs[0]) // 4 if blobs else 0)


class SegmentTables(TranscriptTables):
    def _answering(self, query: str) -> list[Any]:
        """(the folded text, its speakers, the turns that say it)"""
        text = folded(query)
        number = re.fullmatch(r"(?:speaker\s*|#)?(\d{1,18})", text)
        speakers = [x for x, name in self.names().items() if text in folded(name)]
        speakers += [int(number[1])] if number else []
        return [text, json.dumps(speakers), json.dumps(self.turns_saying(text))]

    def _filter(self, search: Search) -> tuple[str, list[Any]]:
        # Folding is a call into Python, which most keys and paths do not need.
        place = "key || char(10) || coalesce(path, '')"
        is_ascii = f"length({place}) = length(CAST({place} AS BLOB))"
        has_text = f"instr(CASE WHEN {is_ascii} THEN lower({place}) ELSE folded({place}) END, ?)"
        tests = {
            "speaker = ?": search.speaker,
            has_text: folded(search.text) or None,
            "talkgroup = ?": search.talkgroup,
            "unit = ?": search.unit,
            "heard >= ?": search.earliest,
            "heard < ?": search.latest,
            "in_result = ?": search.in_result or None,
            "segments.id <= ?": search.last_id,
        }
        given = {test: [value] for test, value in tests.items() if value is not None}
        if search.query:
            listed = "IN (SELECT value FROM json_each(?))"
            given[f"({has_text} OR speaker {listed} OR segments.id {listed})"] = self._answering(search.query)
        return " AND ".join(["1", *given]), [value for values in given.values() for value in values]

    def recordings(self) -> list[tuple[str, int, int, float, bool]]:
        """(key, speakers, segments, the last end, whether it has turns) of those that have turns, words or parts."""
        return self._all(
            "SELECT recording, count(DISTINCT speaker), count(*), max(finish),"
            " max(is_turn) OR recording IN (SELECT recording FROM transcripts) AS has_turns FROM segments"
            " WHERE recording IS NOT NULL AND finish IS NOT NULL GROUP BY recording"
            " HAVING has_turns OR (count(*) > 1 AND max(talkgroup) IS NULL) ORDER BY has_turns DESC, recording"
        )

    def days(self) -> list[tuple[str, int]]:
        """Each local date on which segments were recorded, and how many."""
        quarters = self._all("SELECT CAST(heard / 900 AS INTEGER), count(*) FROM segments GROUP BY 1")
        counts: Counter[str] = Counter()
        for quarter, count in quarters:  # every zone's day starts on a quarter of an hour
            counts[date.fromtimestamp(900 * quarter).isoformat()] += count
        return sorted(counts.items())

    def saved_paths(self) -> list[str]:
        """Of the clips that spkclust wrote."""
        return [path for (path,) in self._all("SELECT path FROM segments WHERE is_saved AND path IS NOT NULL")]

    def has_calls(self) -> bool:
        return bool(self._one("SELECT 1 FROM segments WHERE talkgroup IS NOT NULL OR is_saved LIMIT 1"))

    def is_unused(self) -> bool:
        """Whether no segment was ever stored."""
        return not self._one("SELECT seq FROM sqlite_sequence WHERE name = 'segments'")

    def last_segment_id(self) -> int:
        return self._one("SELECT max(id) FROM segments") or 0

    def _segments(self, condition: str, *values: Any) -> list[StoredSegment]:
        query = f"SELECT {_COLUMNS} FROM segments JOIN speakers ON speakers.id = speaker WHERE {condition}"
        return list(map(StoredSegment._make, self._all(query, *values)))

    def shelved_segments(self) -> list[StoredSegment]:
        """Those that undoing or redoing would bring back."""
        query = f"SELECT {_COLUMNS} FROM shelf AS segments LEFT JOIN speakers ON speakers.id = speaker"
        return list(map(StoredSegment._make, self._all(query)))

    def segments(
        self, search: Search = EVERYTHING, *, order: str = "arrival", limit: int = -1, offset: int = 0
    ) -> list[StoredSegment]:
        """All that the search finds, or a page of them.

        Args:
            order: arrival, time (of recording), recording, doubt (the least confident first) or sure.
        """
        check_choice("order", order, _ORDERS)
        condition, values = self._filter(search)
        return self._segments(f"{condition} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?", *values, limit, offset)

    def count_segments(self, search: Search = EVERYTHING) -> int:
        condition, values = self._filter(search)
        return int(self._one(f"SELECT count(*) FROM segments WHERE {condition}", *values))

    def segment(self, key: str) -> StoredSegment | None:
        return next(iter(self._segments("key = ?", key)), None)

    def has_recording(self, key: str) -> bool:
        """Whether a segment or a recording has this key."""
        return bool(self._one("SELECT 1 FROM segments WHERE key = ?1 OR recording = ?1 LIMIT 1", key))

    def segments_of_recording(self, recording: str) -> list[StoredSegment]:
        return self._segments("recording = ? ORDER BY start, segments.id", recording)

    def segments_on_air(self, talkgroup: int, earliest: float, latest: float) -> list[StoredSegment]:
        return self._segments("talkgroup = ? AND heard BETWEEN ? AND ? ORDER BY heard", talkgroup, earliest, latest)

    def segments_by_id(self, ids: Sequence[int]) -> list[StoredSegment]:
        """Those that are still there, in the order asked for."""
        return [segment for number in ids for segment in self._segments("segments.id = ?", number)]

    def segments_at(self, path: str) -> list[StoredSegment]:
        return self._segments("path = ? ORDER BY segments.id", path)

    def segments_of_audio(self, audio: bytes) -> list[StoredSegment]:
        return self._segments("audio = ? ORDER BY segments.id", audio)

    def speakers(self, search: Search = EVERYTHING) -> list[StoredSpeaker]:
        """Those with segments that the search finds, and the totals of those segments."""
        condition, values = self._filter(search)
        rows = self._all(
            "SELECT speaker, name, size, confirmed, first, last, seconds FROM speakers JOIN (SELECT "
            "speaker, count(*) size,"
            " sum(confirmed) confirmed, min(heard) first, max(heard) last, total(coalesce(finish - "
            "start, seconds)) seconds"
            f" FROM segments WHERE {condition} GROUP BY speaker) ON id = speaker ORDER BY speaker",
            *values,
        )
        suggestions = self.suggestions()
        return [StoredSpeaker(*row, suggestions.get(row[0])) for row in rows]  # type: ignore[call-arg]

    def suggestions(self) -> dict[int, str]:
        """The names that a recipe's --enrol found likely for speakers who have none, and that nobody has."""
        names = self.names()
        noted = (self._setting("suggestions") or {}).items()
        return {int(x): name for x, name in noted if int(x) not in names and name not in names.values()}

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

    def existing_speaker(self, speaker: int | str) -> int:
        """The number of a speaker that must be there."""
        if (number := self.find_speaker(speaker)) is None:
            raise InputError(f"{self.path} has no speaker {speaker}")
        return number

    def changes(self, *, after: int = 0) -> list[Change]:
        return [Change(*row) for row in self._all("SELECT * FROM changes WHERE id > ? ORDER BY id", after)]

    def vector(self, segment_id: int) -> Vector:
        return np.frombuffer(self._one("SELECT vector FROM vectors WHERE id = ?", segment_id), "<f4")

    def vectors(self) -> Iterator[tuple[str, Vector]]:
        rows = self._all("SELECT key, vector FROM segments JOIN vectors USING (id) ORDER BY id")
        return ((key, np.frombuffer(data, "<f4")) for key, data in rows)

    def vectors_of(self, ids: Sequence[int]) -> Matrix:
        query = (
            "SELECT vector FROM json_each(?) AS wanted JOIN vectors ON vectors.id = wanted.value ORDER BY wanted.key"
        )
        return _matrix([data for (data,) in self._all(query, json.dumps(ids))])

    def snapshot(self, earlier: Snapshot | None = None, *, speaker: int | None = None) -> Snapshot:
        """Every segment, or those of one speaker. The vectors of an `earlier` one are not read again."""
        condition, values = self._filter(Search(speaker))
        with self.transaction(write=False):
            columns = "id, speaker, voice, confirmed, copy_of IS NOT NULL, speaker != first_speaker, anchor, seconds"
            columns += ", system, unit, CASE WHEN is_turn THEN recording END, second_voice"
            rows = self._all(f"SELECT {columns} FROM segments WHERE {condition} ORDER BY id", *values)
            # In parts, since other threads wait for each.
            parts = (np.array([row[:8] for row in rows[part]], float) for part in slices(len(rows), 1 << 14))
            table = np.concatenate([np.zeros((0, 8)), *parts])
            ids, speakers, voices = table[:, :3].astype(int).T
            embedding = self._setting("embedding") or 0
            vectors = self._vectors_beside(ids, earlier if earlier and earlier.embedding == embedding else None)
            modes = None
            if self._one("SELECT mode IS NOT NULL FROM vectors LIMIT 1"):
                query = f"SELECT mode FROM segments JOIN vectors USING (id) WHERE {condition} ORDER BY id"
                modes = _matrix([mode for (mode,) in self._all(query, *values)])
        radios = [None if row[9] is None else row[8:10] for row in rows]
        numbers = {None: -1}
        recordings = np.array([numbers.setdefault(row[10], len(numbers) - 1) for row in rows], int)
        marks = table[:, 3:7].T > 0
        measures = table[:, 7], weights_for(np.array([row[11] for row in rows], float))
        return Snapshot(ids, speakers, voices, *marks, recordings, *measures, radios, vectors, modes, embedding)  # type: ignore[call-arg]

    def _vectors_beside(self, ids: Labels, earlier: Snapshot | None) -> Matrix:
        is_known = np.isin(ids, earlier.ids if earlier else [])
        if not earlier or not is_known.any():
            return self.vectors_of(ids.tolist())
        vectors = earlier.vectors[earlier.rows_of(np.where(is_known, ids, earlier.ids[0]))]
        if not is_known.all():
            vectors[~is_known] = self.vectors_of(ids[~is_known].tolist())
        return vectors

    def copies(self) -> list[tuple[int, int]]:
        """The ids of each copy and its original."""
        return self._all("SELECT id, copy_of FROM segments WHERE copy_of IS NOT NULL")

    def voices_after(self, segment_id: int) -> list[tuple[int, int]]:
        """(id, voice) of the segments that came after this one."""
        return self._all("SELECT id, voice FROM segments WHERE id > ?", segment_id)

    def voices_of(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        """(voice, speaker) of those that are still stored."""
        query = "SELECT voice, speaker FROM segments WHERE id IN (SELECT value FROM json_each(?))"
        return self._all(query, json.dumps(list(ids)))

    def segment_times(self) -> list[tuple[str | None, float | None, float | None]]:
        """(recording, start, end) in order of arrival. Turns are no windows, and get no recording."""
        return self._all("SELECT CASE WHEN NOT is_turn THEN recording END, start, finish FROM segments ORDER BY id")

    def new_speaker(self, number: int | None = None) -> int:
        """By default with a number that was never used."""
        return int(self._db.execute("INSERT INTO speakers VALUES (?, NULL)", (number,)).lastrowid or 0)

    def highest_speaker_number(self) -> int:
        return self._one("SELECT seq FROM sqlite_sequence WHERE name = 'speakers'") or 0

    def insert(
        self,
        arrivals: Sequence[Arrival],
        speakers: Iterable[int],
        voices: Iterable[int],
        confidences: Iterable[float],
        *,
        in_result: bool = False,
    ) -> range:
        """Returns the segments' ids."""
        now = time.time()
        own = attrgetter(*_OF_ARRIVAL.split())
        rows = (
            (*own(x), now if x.heard is None else x.heard, now, speaker, speaker, voice, confidence, in_result)
            for x, speaker, voice, confidence in zip(arrivals, speakers, voices, confidences, strict=True)
        )
        first = 1 + (self._one("SELECT seq FROM sqlite_sequence WHERE name = 'segments'") or 0)
        ids = range(first, first + len(arrivals))
        query = f"INSERT INTO segments ({', '.join(_INSERTED)}) VALUES ({', '.join('?' * len(_INSERTED))})"
        self._db.executemany(query, rows)
        vectors = (blob(x.vector) for x in arrivals)
        self._db.executemany("INSERT INTO vectors VALUES (?, ?, NULL)", zip(ids, vectors, strict=True))
        return ids

    def describe_segments(self, segments: Sequence[StoredSegment]) -> None:
        """Stored and shelved segments take the keys, places and given labels of these. Keys may change hands."""
        self._db.executemany("UPDATE segments SET key = ' ' || id WHERE id = ?", ([x.id] for x in segments))
        names = "key path recording start end seconds audio side channel given second_voice".split()  # noqa: SIM905
        columns = ", ".join(f"{'finish' if name == 'end' else name} = ?" for name in names)
        for table in ("segments", "shelf"):
            self._db.executemany(f"UPDATE {table} SET {columns} WHERE id = ?", map(attrgetter(*names, "id"), segments))

    def stored_audio(self) -> set[bytes]:
        return {audio for (audio,) in self._all("SELECT DISTINCT audio FROM segments WHERE audio IS NOT NULL")}

    def set_result(self, outside: Iterable[int]) -> None:
        """All segments but these are those of the folder's result."""
        listed = "id NOT IN (SELECT value FROM json_each(?1))"
        self._all(f"UPDATE segments SET in_result = {listed} WHERE in_result != ({listed})", json.dumps(list(outside)))

    def set_copies(self, originals: Mapping[int, int | None]) -> None:
        self._db.executemany("UPDATE segments SET copy_of = ?2 WHERE id = ?1", originals.items())

    def set_given_labels(self, labels: Mapping[int, str | None]) -> None:
        self._db.executemany("UPDATE segments SET given = ?2 WHERE id = ?1", labels.items())
        self._count("revision")

    def describe_call(self, segment_id: int, arrival: Arrival) -> None:
        """Take the time, talkgroup and unit of a segment that is stored already."""
        self._all(
            "UPDATE segments SET heard = ?, system = ?, talkgroup = ?, unit = ? WHERE id = ?",
            *(arrival.heard, arrival.system, arrival.talkgroup, arrival.unit, segment_id),
        )
        self._count("revision")

    def set_confidences(self, ids: ArrayLike, confidences: ArrayLike) -> None:
        rows = zip(np.asarray(confidences).tolist(), np.asarray(ids).tolist(), strict=True)
        self._db.executemany("UPDATE segments SET confidence = ?1 WHERE id = ?2 AND abs(confidence - ?1) > 0.002", rows)

    def set_modes(self, ids: Iterable[int], modes: Iterable[Vector]) -> None:
        self._db.executemany("UPDATE vectors SET mode = ? WHERE id = ?", zip(map(blob, modes), ids, strict=True))

    def copy_modes(self, originals: Mapping[int, int]) -> None:
        """Segments, by id, take those of others until the next re-clustering."""
        query = "UPDATE vectors SET mode = (SELECT mode FROM vectors WHERE id = ?2) WHERE id = ?1"
        self._db.executemany(query, originals.items())

    def replace_vectors(self, vectors: Mapping[int, Vector]) -> None:
        rows = ((number, blob(vector)) for number, vector in vectors.items())
        if self._db.executemany("UPDATE vectors SET vector = ?2 WHERE id = ?1 AND vector != ?2", rows).rowcount > 0:
            self._count("embedding")

    def set_seconds(self, seconds: Mapping[int, float]) -> None:
        self._db.executemany("UPDATE segments SET seconds = ?2 WHERE id = ?1", seconds.items())
