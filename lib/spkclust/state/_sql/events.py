"""The numbered events from which another program can follow a state's labels. Each is part of its change's commit."""

import json
from collections.abc import Sequence
from typing import Any

from spkclust.state._sql.database import Database
from spkclust.state.records import Arrival, Assignment, Event

_FIELDS = {"label": ("name", "suggestion"), "relabel": ("previous",), "name": ("name",), "skip": (), "gap": ()}
_IS_NEW = (
    "NOT EXISTS (SELECT 1 FROM segments AS other WHERE other.speaker = segments.speaker AND other.id < segments.id)"
)


class EventTables(Database):
    def _announce(self, event: str, details: dict[str, Any] | None = None, **columns: Any) -> None:
        columns.update(event=event, details=json.dumps(details or {}))
        self._all(
            f"INSERT INTO events ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", *columns.values()
        )

    def announce_label(self, segment_id: int, arrival: Arrival, answer: Assignment) -> None:
        ((heard, is_new),) = self._all(f"SELECT heard, {_IS_NEW} FROM segments WHERE id = ?", segment_id)
        details = {
            **{name: getattr(arrival, name) for name in ("path", "start", "end")},
            "time": heard,
            "new": bool(is_new),
            "confidence": round(answer.confidence, 4),
            **{name: x for name in ("system", "talkgroup", "unit") if (x := getattr(arrival, name)) is not None},
        }
        names = {"name": answer.name, "suggestion": answer.suggestion}
        self._announce("label", details, segment=segment_id, key=arrival.key, speaker=answer.speaker, **names)

    def announce_labels(self, ids: Sequence[int]) -> None:
        """Of stored segments, as they stand."""
        times = "'start', start, 'end', finish, 'time', heard"
        is_new = f"json(CASE WHEN {_IS_NEW} THEN 'true' ELSE 'false' END)"
        details = f"json_object('path', path, {times}, 'new', {is_new}, 'confidence', round(confidence, 4))"
        self._all(
            f"INSERT INTO events (event, segment, key, speaker, details) SELECT 'label', id, key, speaker, {details}"
            " FROM segments WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
            json.dumps(list(ids)),
        )

    def announce_gone(self, ids: Sequence[int]) -> None:
        self._db.executemany(
            "INSERT INTO events (event, segment, key, previous) SELECT 'relabel', id, key, speaker FROM segments"
            " WHERE id = ?",
            zip(ids),
        )

    def announce_skip(self, key: str, path: str | None, reason: str) -> None:
        self._announce("skip", {"path": path, "reason": reason}, key=key)

    def announce_gap(self, start: float, end: float, reason: str) -> None:
        self._announce("gap", {"start": round(start, 3), "end": round(end, 3), "reason": reason})

    def erase_events_about(self, ids: Sequence[int]) -> None:
        """For segments that were forgotten. What stays of each says only that the label of some number is gone."""
        for segment_id in ids:
            label = self._one("SELECT max(seq) FROM events WHERE segment = ? AND event = 'label'", segment_id)
            self._all("DELETE FROM events WHERE segment = ?", segment_id)
            self._announce("relabel", {"label_seq": label})
        for column in ("name", "suggestion"):
            self._all(
                f"UPDATE events SET {column} = NULL WHERE {column} NOT IN (SELECT coalesce(name, '') FROM speakers)"
            )

    def last_event(self) -> int:
        return self._one("SELECT seq FROM sqlite_sequence WHERE name = 'events'") or 0

    def events(self, *, after: int = 0, limit: int = -1) -> list[Event]:
        names = ("seq", "event", "key", "speaker", "previous", "name", "suggestion", "details")
        rows = self._all(f"SELECT {', '.join(names)} FROM events WHERE seq > ? ORDER BY seq LIMIT ?", after, limit)
        events = (dict(zip(names, row, strict=True)) for row in rows)
        return [
            {name: x[name] for name in (*names[:4], *_FIELDS[x["event"]])} | json.loads(x["details"]) for x in events
        ]

    def has_changed_since(self, seq: int, speakers: Sequence[int], keys: Sequence[str]) -> bool:
        """Whether these segments were relabelled, or these speakers were renamed or lost or gained by relabelling."""
        numbers = "(SELECT value FROM json_each(?2))"
        return bool(
            self._one(
                f"SELECT 1 FROM events WHERE seq > ?1 AND event IN ('relabel', 'name') AND (speaker IN {numbers}"
                f" OR previous IN {numbers} OR key IN (SELECT value FROM json_each(?3))) LIMIT 1",
                *(seq, json.dumps(speakers), json.dumps(keys)),
            )
        )
