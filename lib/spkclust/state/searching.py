"""Searches of a state, from the words that users type."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.keys import escape_key, unescape_cell
from spkclust.formats.sheets import plain_key
from spkclust.state.records import Search, StoredSegment
from spkclust.state.store import Store


def _identifier(what: str, text: str) -> int | None:
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise InputError(f"a {what} is a whole number, not '{text}'")
    return int(text) if text else None


def _time(text: str, *, is_end: bool) -> float | None:
    """A date alone takes in the whole of that day."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return (moment + timedelta(days=is_end and len(text) <= len("2024-01-31"))).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"expected a time such as 2024-01-31 or 2024-01-31T14:05, not '{text}'") from None


def search_of(store: Store, typed: Mapping[str, Any]) -> Search:
    """From any of speaker, text, query, talkgroup, unit, from and until. A time with no zone is this computer's."""
    names = ("speaker", "text", "talkgroup", "unit", "from", "until")
    speaker, text, talkgroup, unit, earliest, latest = (str(typed.get(name) or "").strip() for name in names)
    return Search(
        store.existing_speaker(speaker) if speaker else None,
        text,
        _identifier("talkgroup", talkgroup),
        _identifier("unit", unit),
        _time(earliest, is_end=False),
        _time(latest, is_end=True),
        query=" ".join(str(typed.get("query") or "").split()),
        last_id=_identifier("segment", str(typed.get("upto") or "")),
    )


def segments_called(store: Store, name: str) -> list[StoredSegment]:
    """By a segment's key, a recording's key or a file's path, as typed or as a page or sheet shows it."""
    for key in dict.fromkeys([name, escape_key(name), plain_key(name)]):
        if found := [x] if (x := store.segment(key)) else store.segments_of_recording(key):
            return found
    paths = (form(text) for text in (name, unescape_cell(name)) for form in (str, os.path.abspath, os.path.realpath))
    return next(filter(None, map(store.segments_at, paths)), [])


def existing_segments(store: Store, names: Iterable[str]) -> list[StoredSegment]:
    found: dict[int, StoredSegment] = {}
    for name in names:
        if not (segments := segments_called(store, name)):
            raise InputError(f"{store.path} has no segment {name}")
        found |= {segment.id: segment for segment in segments}
    return list(found.values())
