"""Labelling the transmissions of a live stream, each saved as a clip first."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count, pairwise
from pathlib import Path

from spkclust.audio.feeds import Gap
from spkclust.audio.live import RATE, Transmission
from spkclust.audio.samples import encode_flac
from spkclust.diarize.changes import find_key_ups
from spkclust.embed.embedding import Embedding
from spkclust.ingest.intake import Labelled
from spkclust.ingest.retention import Retention
from spkclust.model.model import Model
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import HeardFile, unused_key
from spkclust.state.store import Store

_IDLE_SECONDS = 0.25
_SAVING = "saving"


def _drop_unlabelled_clip(store: Store) -> None:
    """The state notes a clip before it is written, so a kill or a full disk leaves none that it does not know."""
    if path := store.note(_SAVING):
        if not store.segments_at(path):
            Path(path).unlink(missing_ok=True)
        with store.transaction():
            store.set_note(_SAVING, None)


def _save(store: Store, transmission: Transmission, folder: Path) -> Path:
    """Under its time, and on disk, since a label is about to point at it."""
    moment = datetime.fromtimestamp(transmission.time)
    day = folder / f"{moment:%Y-%m-%d}"
    day.mkdir(parents=True, exist_ok=True)
    stem = f"{moment:%H%M%S}-{moment.microsecond // 1000:03d}"
    path = next(x for number in count() if not (x := day / f"{stem}{f'-{number}' * bool(number)}.flac").exists())
    with store.transaction():
        store.set_note(_SAVING, str(path))
    with open(path, "xb") as file:
        file.write(encode_flac(transmission.samples, RATE))
        file.flush()
        os.fsync(file.fileno())
    os.utime(path, (transmission.time, transmission.time))
    return path


def _label(transmission: Transmission, clusterer: IncrementalClusterer, model: Model, folder: Path) -> list[Labelled]:
    store = clusterer.store
    embedding = model.try_embedding([transmission.samples], RATE)
    if not isinstance(embedding, Embedding):
        store.announce_skip(f"{transmission.time:.3f}", None, str(embedding))
        return []
    try:
        file = HeardFile.read(_save(store, transmission, folder))
        key = file.path.relative_to(folder).as_posix()
        with store.transaction():
            arrival = replace(file.arrival(unused_key(store, key), embedding), is_saved=True)
            (answer,) = clusterer.add_voices([[arrival]])
            if answer.speaker:  # else it was forgotten
                store.see_file(str(file.path), key, file.stamp, file.audio, file.length)
                store.set_note(_SAVING, None)
    finally:
        _drop_unlabelled_clip(store)
    return [Labelled(arrival, answer, False)] if answer.speaker else []


def _of_one_voice(transmission: Transmission, model: Model) -> Iterator[Transmission]:
    """A squelch may drop all the silence between key-ups."""
    edges = [round(x * RATE) for x in find_key_ups(model, transmission.samples, RATE)]
    for first, stop in pairwise([0, *edges, len(transmission.samples)]):
        yield Transmission(transmission.samples[first:stop], transmission.time + first / RATE)


def label_stream(
    heard: Iterable[Transmission | Gap | None],
    clusterer: IncrementalClusterer,
    model: Model,
    folder: Path,
    *,
    keep_days: float | None = None,
) -> Iterator[list[Labelled]]:
    """Each transmission's label once it is on disk and, between them, empty lists a few times a second."""
    store = clusterer.store
    _drop_unlabelled_clip(store)
    retention = Retention(store, keep_days)
    retention.sweep()
    clusterer.recluster_if_due()
    yielded = 0.0
    gap = None
    for item in heard:
        if isinstance(item, Gap):
            gap = None if item.end else item
            if item.end:
                store.announce_gap(item.start, item.end, item.reason)
        elif item:
            yield from (_label(x, clusterer, model, folder.absolute()) for x in _of_one_voice(item, model))
            clusterer.recluster_if_due()
        elif time.monotonic() > yielded + _IDLE_SECONDS:
            yielded = time.monotonic()
            yield []
            retention.sweep()
    if gap:
        store.announce_gap(gap.start, time.time(), gap.reason)
