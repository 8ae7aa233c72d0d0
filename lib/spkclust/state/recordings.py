"""A state's audio: knowing a file by what it holds, finding it again, and embedding it again."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.decoding import open_audio, read_excerpts
from spkclust.audio.folders import file_stamp
from spkclust.audio.sources import map_data
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.formats.streams import is_plain_file
from spkclust.formats.transcripts.files import recording_names
from spkclust.kaldi.data import DataFolder, Segment, file_of
from spkclust.model.model import Model
from spkclust.state.forgotten import Stretch
from spkclust.state.records import Arrival, StoredSegment, readable_location
from spkclust.state.store import Store

NO_VECTOR = np.zeros(0, np.float32)
"""For an arrival that is only asked about."""


def digest_audio(location: str | Path) -> tuple[bytes, float, str]:
    """(a digest of its samples, its seconds, its codec). New tags or a lossless conversion leave the digest."""
    digest = hashlib.sha256()
    count = 0
    with open_audio(location) as reader:
        for block in reader.blocks():
            whole = block if block.dtype == np.int16 else np.clip(np.rint(block), -32768, 32767)
            digest.update(whole.astype("<i2", copy=False).tobytes())
            count += len(block)
    return digest.digest(), count / reader.rate, reader.codec


@dataclass(frozen=True)
class HeardFile:
    """An audio file, known by what it holds."""

    path: Path
    stamp: str
    audio: bytes
    length: float
    modified: float
    is_opus: bool

    @classmethod
    def read(cls, path: Path) -> "HeardFile":
        stamp = file_stamp(path)
        audio, length, codec = digest_audio(path)
        return cls(path, stamp, audio, length, path.stat().st_mtime, codec == "opus")

    def arrival(self, key: str, embedding: Embedding | None = None) -> Arrival:
        """The whole file as one segment."""
        whole = Arrival(key, NO_VECTOR, str(self.path), None, key, 0.0, self.length, self.modified, self.audio)
        if not embedding:
            return whole
        return replace(whole, vector=embedding.vector, seconds=embedding.seconds, second_voice=embedding.second_voice)


def unused_key(store: Store, key: str) -> str:
    """The key itself or, if other audio has had it, the key with a number."""
    candidates = (key if number == 1 else f"{key}~{number}" for number in range(1, 1 << 30))
    return next(x for x in candidates if not store.has_recording(x))


def turn_key(recording: str, start: float, end: float, taken: set[str] | None = None) -> str:
    """Two people may talk at exactly the same time, so one that is `taken` gets a number. It is taken then."""
    key = plain = f"{recording}@{start:.2f}-{end:.2f}"
    number = 1
    while taken is not None and key in taken:
        number += 1
        key = f"{plain}~{number}"
    if taken is not None:
        taken.add(key)
    return key


def side_name(segment: Arrival | StoredSegment) -> str:
    """What the keys of its turns start with: its recording, with the channel where that is one side of a file."""
    return f"{segment.recording}#{segment.channel}" if segment.side else segment.recording or segment.key


def playable_location(store: Store, segment: StoredSegment) -> str | None:
    """Where its audio is now: a file that still holds what was heard, or another copy of the call."""
    if segment.path and not is_plain_file(segment.path):
        return readable_location(segment)
    stamps = {path: stamp for path, stamp in store.files_of_audio(segment.audio).items() if not recording_names(path)}
    for path in filter(None, dict.fromkeys([segment.path, *stamps])):
        location = readable_location(segment._replace(path=path))
        if not location or not os.path.isfile(file := file_of(location)):
            continue
        if (
            not segment.audio
            or (stamp := file_stamp(file)) == stamps.get(path)
            or _digest(file, stamp) == segment.audio
        ):
            return location
    return None


@lru_cache(256)
def _digest(path: str, stamp: str) -> bytes | None:
    try:
        return digest_audio(Path(path))[0]
    except (InputError, OSError):
        return None


def silenced(samples: Vector, rate: int, start: float, stretches: Sequence[Stretch]) -> Vector:
    """Samples from `start` on, without these stretches. Another person's turn may hold a forgotten voice too."""
    samples = samples.copy()
    for stretch in stretches:
        first, stop = (max(0, round((time - start) * rate)) for time in (stretch.start, stretch.end))
        samples[first:stop] = 0
    return samples


def read_segment(store: Store, segment: StoredSegment, most_seconds: float) -> tuple[Vector, int] | None:
    """(samples, rate) to listen to, if its audio is still there."""
    if not (location := playable_location(store, segment)):
        return None
    start = segment.start or 0
    end = min(np.inf if segment.end is None else segment.end, start + most_seconds)
    ((samples, rate),) = read_excerpts(location, [Segment("", "", start, end)])
    return silenced(samples, rate, start, store.forgotten().stretches_of(segment.audio, segment.side)), rate


def embed_again(store: Store, model: Model, segments: Sequence[StoredSegment]) -> list[Embedding | InputError]:
    """For each, its embedding or the reason that there is none."""
    results: dict[str, Embedding | InputError] = {}
    cuts = []
    for place, x in enumerate(segments):
        if location := playable_location(store, x):
            cuts.append(
                Segment(str(place), location, x.start or 0, -1 if x.key == x.recording or x.end is None else x.end)
            )
        else:
            reason = f"{x.path} is gone, or holds other audio now" if x.path else "no audio is known for it"
            results[str(place)] = InputError(reason)
    data = DataFolder({cut.recording: cut.recording for cut in cuts}, cuts, {})
    found = map_data(
        lambda _, *audio: model.try_embedding(*audio), data, channel=model.embedder.channel, permissive=True
    )
    results |= {cut.key: result for cut, _, result in found}
    return [results[str(place)] for place in range(len(segments))]
