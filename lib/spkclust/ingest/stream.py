"""Labelling the transmissions of a live stream, each saved as a clip first."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path

from spkclust.audio.live import RATE, Transmission
from spkclust.audio.samples import encode_wav
from spkclust.embed.embedding import Embedding
from spkclust.ingest.intake import Labelled
from spkclust.model.model import Model
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import HeardFile, unused_key

_IDLE_SECONDS = 0.25


def _save(transmission: Transmission, folder: Path) -> Path:
    """Under its time, and on disk, since a label is about to point at it."""
    moment = datetime.fromtimestamp(transmission.time)
    day = folder / f"{moment:%Y-%m-%d}"
    day.mkdir(parents=True, exist_ok=True)
    stem = f"{moment:%H%M%S}-{moment.microsecond // 1000:03d}"
    path = next(x for number in count() if not (x := day / f"{stem}{f'-{number}' * bool(number)}.wav").exists())
    with open(path, "xb") as file:
        file.write(encode_wav(transmission.samples, RATE))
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
    file = HeardFile.read(_save(transmission, folder))
    key = file.path.relative_to(folder).as_posix()
    with store.transaction():
        arrival = replace(file.arrival(unused_key(store, key), embedding), is_saved=True)
        (answer,) = clusterer.add_voices([[arrival]])
        if answer.speaker:
            store.see_file(str(file.path), key, file.stamp, file.audio, file.length)
    if not answer.speaker:  # it was forgotten
        file.path.unlink()
    return [Labelled(arrival, answer, False)] if answer.speaker else []


def label_stream(
    transmissions: Iterable[Transmission | None], clusterer: IncrementalClusterer, model: Model, folder: Path
) -> Iterator[list[Labelled]]:
    """Each transmission's label once it is on disk and, between them, empty lists a few times a second."""
    clusterer.recluster_if_due()
    yielded = 0.0
    for transmission in transmissions:
        if transmission:
            yield _label(transmission, clusterer, model, folder.absolute())
            clusterer.recluster_if_due()
        elif time.monotonic() > yielded + _IDLE_SECONDS:
            yielded = time.monotonic()
            yield []
