"""What every speaker model offers, whatever is inside it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.samples import chunks_of, resample_blocks
from spkclust.features.vad import NoSpeechError

CHUNK_SECONDS = 120  # bounds the memory; a vector gains nothing from more at once


@dataclass(frozen=True)
class Embedding:
    """What a model makes of one segment."""

    vector: Vector
    seconds: float
    """Of speech."""
    fingerprint: Matrix | None = None
    """By which copies are known; see `features.fingerprints`."""
    second_voice: float | None = None
    """The chance that it holds two people, if that was checked."""


class Embedder(Protocol):
    """Samples in; a vector and the seconds of speech out. Several threads may call it at once."""

    @property
    def rate(self) -> float:
        """The sample rate that it works at."""

    @property
    def channel(self) -> int:
        """The channel to give it; -1 for the mean of all."""

    @property
    def dim(self) -> int:
        """The length of its vectors."""

    @property
    def fingerprint(self) -> str:
        """Changes with anything that changes the vectors."""

    def embedding(self, samples: Vector, rate: float) -> Embedding:
        """From samples on the 16-bit scale, or floats in [-1, 1]. Raises NoSpeechError."""


def mean_embedding(parts: list[Embedding]) -> Embedding:
    """One embedding for the parts of a segment, each weighted by its speech."""
    if len(parts) == 1:
        return parts[0]
    seconds = [part.seconds for part in parts]
    vector = np.average([part.vector for part in parts], axis=0, weights=seconds).astype(np.float32)
    chances = [x.second_voice for x in parts if x.second_voice is not None]
    return Embedding(vector, sum(seconds), parts[0].fingerprint, max(chances, default=None))


def embed_blocks(
    embedder: Embedder, blocks: Iterable[Vector], rate: float, second_voice: Callable[[Vector], float] | None = None
) -> Embedding:
    """The embedding of a segment of any length that comes in blocks. Raises NoSpeechError."""
    parts = []
    reason = NoSpeechError("no samples")
    for chunk in chunks_of(resample_blocks(blocks, rate, embedder.rate), int(CHUNK_SECONDS * embedder.rate)):
        try:
            part = embedder.embedding(chunk, embedder.rate)
            parts.append(replace(part, second_voice=second_voice(chunk)) if second_voice else part)
        except NoSpeechError as error:
            reason = error
    if not parts:
        raise reason
    return mean_embedding(parts)
