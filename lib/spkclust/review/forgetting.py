"""Forgetting: speech leaves the state in one transaction, and `ingest.upkeep` then takes it out of every file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spkclust.formats.transcripts.files import TranscriptFinder
from spkclust.state.forgotten import Forgotten, mark
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.reclustering import rescore
from spkclust.state.recordings import NO_VECTOR
from spkclust.state.records import Arrival, Search, StoredSegment
from spkclust.state.searching import existing_segments, segments_called
from spkclust.state.store import Store
from spkclust.state.words import forget_words, rehome_words


@dataclass(frozen=True)
class Forgetting:
    count: int
    """Of the segments that were removed."""
    users_files: list[str]
    """Those that still hold the voice or its words."""


def _with_copies(store: Store, ids: set[int]) -> list[StoredSegment]:
    copies = store.copies()
    while more := {x for pair in copies if not ids.isdisjoint(pair) for x in pair} - ids:
        ids = ids | more
    return store.segments_by_id(sorted(ids))


def _files_of(store: Store, segments: Sequence[StoredSegment]) -> set[str]:
    """Their audio, and what lies beside that."""
    paths = {
        path for x in segments for path in (x.path, *store.files_of_audio(x.audio)) if path and os.path.isfile(path)
    }
    finder = TranscriptFinder()
    return paths | {str(beside) for path in paths for beside in finder.beside(Path(path))}


def _remove(store: Store, doomed: Sequence[StoredSegment]) -> None:
    ids = [x.id for x in doomed]
    traces = Forgotten()
    by_recording: dict[str, list[StoredSegment]] = {}
    for segment in doomed:
        traces.add(segment, store.vector(segment.id))
        by_recording.setdefault(segment.recording or "", []).append(segment)
    for recording in by_recording.keys() & store.transcribed().keys():
        forget_words(store, recording, by_recording[recording])
    store.drop_notes_about(ids)
    store.remove_segments(ids)
    store.relabel((), "forget")
    rehome_words(store)
    store.drop_dead_notes()
    store.erase_events_about(store.gone_segments())
    store.set_note("suggestions", None)
    store.erase_skips(x.key for x in doomed)
    traces.marks.update(mark("name", x.name) for x in doomed if x.name and not store.speaker_called(x.name))
    store.mark_forgotten(traces)


def forget(
    clusterer: IncrementalClusterer, *, keys: Sequence[str] = (), speakers: Sequence[int | str] = ()
) -> Forgetting:
    """Remove segments and their copies, or whole speakers. The other segments keep their labels."""
    store = clusterer.store
    with store.transaction():
        keys = [x for x in keys if segments_called(store, x) or not store.forgotten().holds(Arrival(x, NO_VECTOR))]
        ids = {x.id for x in existing_segments(store, keys)}
        ids.update(x.id for speaker in speakers for x in store.segments(Search(store.existing_speaker(speaker))))
        doomed = _with_copies(store, ids)
        saved = {x.path for x in doomed if x.is_saved and x.path}
        users_files = sorted(_files_of(store, doomed) - saved)
        if doomed:
            _remove(store, doomed)
            rescore(store, clusterer.rule)
        store.set_note("forgetting", sorted({*saved, *(store.note("forgetting") or ())}))
    return Forgetting(len(doomed), users_files)
