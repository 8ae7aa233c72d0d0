"""From audio files to what a state stores of them."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from spkclust.audio.decoding import open_audio
from spkclust.audio.folders import file_stamp, is_companion
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.formats.keys import escape_key
from spkclust.formats.streams import is_plain_file
from spkclust.kaldi.data import file_of
from spkclust.model.model import Model
from spkclust.model.naming import embed_named
from spkclust.state.corrections import enrol_speaker
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival, StoredSegment, readable_location
from spkclust.state.store import Store
from spkclust.wording import counted


@dataclass(frozen=True)
class HeardFile:
    """An audio file, known by what it holds."""

    path: Path
    audio: bytes
    """A digest of its samples, which a new name, new tags or a lossless conversion leave as it is."""
    length: float
    modified: float
    is_opus: bool

    @classmethod
    def read(cls, path: Path) -> "HeardFile":
        digest = hashlib.sha256()
        count = 0
        with open_audio(path) as reader:
            for block in reader.blocks():
                digest.update(np.clip(np.rint(block.astype(np.float32)), -32768, 32767).astype("<i2").tobytes())
                count += len(block)
        return cls(path, digest.digest(), count / reader.rate, path.stat().st_mtime, reader.codec == "opus")

    def arrival(self, key: str, embedding: Embedding) -> Arrival:
        """The whole file as one segment."""
        return Arrival(
            key, embedding.vector, str(self.path), embedding.seconds, key, 0.0, self.length, self.modified, self.audio
        )


def heard_file(location: str) -> HeardFile | None:
    """None unless it is a file that can be read."""
    try:
        return HeardFile.read(Path(location)) if location and is_plain_file(location) else None
    except (InputError, OSError):
        return None


def unused_key(store: Store, key: str) -> str:
    """The key itself or, if other audio has had it, the key with a number."""
    candidates = (key if number == 1 else f"{key}~{number}" for number in range(1, 1 << 30))
    return next(x for x in candidates if not store.has_recording(x))


def turn_key(recording: str, start: float, end: float) -> str:
    return f"{recording}@{start:.2f}-{end:.2f}"


def playable_location(store: Store, segment: StoredSegment) -> str | None:
    """Where its audio is now: a file that still holds what was heard, or another copy of the call."""
    audio = store.audio_of(segment.id)
    stamps = {path: stamp for path, stamp in store.files_of_segment(segment.id).items() if not is_companion(Path(path))}
    for path in filter(None, dict.fromkeys([segment.path, *stamps])):
        location = readable_location(replace(segment, path=path))
        if not location or not os.path.isfile(file := file_of(location)):
            continue
        if not audio or (stamp := file_stamp(file)) == stamps.get(path) or _digest(file, stamp) == audio:
            return location
    return None


@lru_cache(256)
def _digest(path: str, stamp: str) -> bytes | None:
    return file.audio if (file := heard_file(path)) else None


def enrol_files(
    clusterer: IncrementalClusterer, model: Model, files: Mapping[str, Sequence[Path]], *, are_names: bool = False
) -> dict[str, tuple[int, int]]:
    """Store files of known voices, as one correction. Returns each name's (number, segments).

    A file that the state already holds is moved to that speaker, and not stored again.
    """
    store = clusterer.store
    named = embed_named(model, files)
    enrolled = {}
    heard = {path: HeardFile.read(path.absolute()) for embeddings in named.values() for path in embeddings}
    with store.action(f"enrolling {counted(len(heard), 'file')}"):
        for name, embeddings in named.items():
            arrivals: dict[str, Arrival] = {}
            for path, embedding in embeddings.items():
                if len(stored := store.segments_of_audio(heard[path].audio)) == 1:
                    arrival = Arrival(stored[0].key, store.vector(stored[0].id))
                else:
                    key = escape_key(path.name)
                    arrival = heard[path].arrival(
                        unused_key(store, f"{key}~{heard[path].audio[:4].hex()}" if key in arrivals else key), embedding
                    )
                arrivals[arrival.key] = arrival
            enrolled[name] = enrol_speaker(clusterer, name, list(arrivals.values()), is_name=are_names), len(arrivals)
    return enrolled
