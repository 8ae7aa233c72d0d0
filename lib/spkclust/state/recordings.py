"""From audio files to what a state stores of them."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkclust.audio.decoding import open_audio
from spkclust.diarize.recordings import embed_spans
from spkclust.embed.embedding import Embedding
from spkclust.formats.keys import escape_key
from spkclust.formats.rttm import Turn
from spkclust.kaldi.data import Segment
from spkclust.model.model import Model
from spkclust.model.naming import embed_named
from spkclust.state.corrections import enrol_speaker
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival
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


def unused_key(store: Store, key: str) -> str:
    """The key itself or, if other audio has had it, the key with a number."""
    candidates = (key if number == 1 else f"{key}~{number}" for number in range(1, 1 << 30))
    return next(x for x in candidates if not store.has_recording(x))


def turn_arrivals(
    model: Model, location: str, turns: Iterable[Turn], file: HeardFile | None
) -> Iterator[tuple[Turn, Arrival]]:
    """Those of one recording's turns that have usable speech, each embedded by itself."""
    by_key = {f"{turn.recording}@{turn.start:.2f}-{turn.end:.2f}": turn for turn in turns}
    segments = [Segment(key, "", turn.start, turn.end) for key, turn in by_key.items()]
    for key, embedding in embed_spans(model, {"": location}, segments).items():
        turn = by_key[key]
        arrival = Arrival(key, embedding.vector, location, embedding.seconds, turn.recording, turn.start, turn.end)
        yield turn, replace(arrival, heard=file.modified + turn.start, audio=file.audio) if file else arrival


def enrol_files(
    clusterer: IncrementalClusterer, model: Model, files: Mapping[str, Sequence[Path]]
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
            enrolled[name] = enrol_speaker(clusterer, name, list(arrivals.values())), len(arrivals)
    return enrolled
