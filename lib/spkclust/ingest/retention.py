"""Removing what is older than a user wants to keep. A named speaker stays known, and no file of theirs is touched."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spkclust.state.records import Search, StoredSegment
from spkclust.state.store import Store
from spkclust.state.words import remove_with_words

_CLIPS_TO_PLAY = 5  # of each named speaker
_SWEEPS_A_PERIOD = 50  # each makes the rule read the state again
_LONGEST_PAUSE_SECONDS = 3600
_SEGMENTS_A_COMMIT = 5000
_NOTE = "expired"


def remove_expired_clips(store: Store) -> None:
    """The state lists them until they are gone, so a kill leaves none that it does not know."""
    if paths := store.note(_NOTE):
        for path in map(Path, paths):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
        with store.transaction():
            store.set_note(_NOTE, None)


def _to_play(old: list[StoredSegment]) -> set[int]:
    """Each named speaker's best clips."""
    named: dict[int, list[int]] = {}
    for x in sorted(
        (x for x in old if x.name), key=lambda x: (not x.path, not x.anchor, -x.confidence, -(x.seconds or 0))
    ):
        named.setdefault(x.speaker, []).append(x.id)
    return {number for ids in named.values() for number in ids[:_CLIPS_TO_PLAY]}


def _expire_some(store: Store, before: float) -> bool:
    """Returns whether more is left."""
    with store.transaction():
        old = [x for x in store.segments(Search(latest=before), order="time") if not x.in_result]
        played = _to_play(old)
        doomed = [x for x in old if x.id not in played and (not (x.anchor and x.name) or (x.is_saved and x.path))]
        first = doomed[:_SEGMENTS_A_COMMIT]
        store.set_note(_NOTE, [*(store.note(_NOTE) or ()), *(x.path for x in first if x.is_saved and x.path)] or None)
        for x in (x for x in first if x.is_saved and x.path):
            store.move_file(x.path or "", None)
        if gone := [x for x in first if not (x.anchor and x.name)]:
            remove_with_words(store, gone, "expire", keep_files=True)
        store.erase_history(before)
    remove_expired_clips(store)
    return len(doomed) > len(first)


class Retention:
    """With no `days`, everything is kept."""

    def __init__(self, store: Store, days: float | None, clock: Callable[[], float] = time.time) -> None:
        self._store = store
        self._seconds = None if days is None else 86400 * days
        self._clock = clock
        self._due = 0.0
        remove_expired_clips(store)

    def sweep(self, *, at_once: bool = False) -> bool:
        """If it is time for that. Returns whether it was."""
        if self._seconds is None or ((now := self._clock()) < self._due and not at_once):
            return False
        while _expire_some(self._store, now - self._seconds):
            pass
        # A file that is still there stays known, or it would be labelled again.
        if gone := [path for path in self._store.files_with_no_segment() if not os.path.lexists(path)]:
            with self._store.transaction():
                for path in gone:
                    self._store.move_file(path, None)
        self._due = now + min(self._seconds / _SWEEPS_A_PERIOD, _LONGEST_PAUSE_SECONDS)
        return True
