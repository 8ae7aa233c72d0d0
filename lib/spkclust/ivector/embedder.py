"""From the samples of a segment to its i-vector, in one call."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.samples import on_pcm_scale
from spkclust.features.embedding import Embedding
from spkclust.features.options import FeatureOptions
from spkclust.features.pipeline import NoSpeechError, features_and_contour
from spkclust.ivector.extractor import Extractor
from spkclust.ivector.statistics import segment_statistics
from spkclust.ivector.ubm import Ubm
from spkclust.parallel import batched


@dataclass(frozen=True)
class Embedder:
    """The i-vector embedder: a front end, a UBM and an extractor that belong together."""

    front_end: FeatureOptions
    ubm: Ubm
    extractor: Extractor

    @property
    def rate(self) -> float:
        return self.front_end.sample_frequency

    @property
    def channel(self) -> int:
        return self.front_end.channel

    @property
    def dim(self) -> int:
        return self.extractor.ivector_dim

    @cached_property
    def fingerprint(self) -> str:
        """The extractor stands for its UBM too, whose two forms differ by rounding."""
        projections = self.extractor.projections.astype("<f4").tobytes()
        return hashlib.sha256(self.front_end.changed_options().encode() + projections).hexdigest()

    def _embeddings(self, heard: list[tuple[Matrix, Matrix | None]]) -> Iterator[Embedding]:
        """From (features, contour) pairs. A batch reads the extractor only once, and gives the same vectors."""
        from spkclust.ivector._products import FEW_SEGMENTS  # LLVM takes time to load

        for batch in batched(heard, FEW_SEGMENTS):  # more might go to BLAS, whose rounding depends on the batch
            vectors = self.extractor.extract(np.stack([segment_statistics(self.ubm, x) for x, _ in batch]))
            for vector, (features, contour) in zip(vectors, batch, strict=True):
                yield Embedding(vector, len(features) * self.front_end.frame_shift / 1000, contour)

    def embedding(self, samples: Vector, rate: float) -> Embedding:
        return next(self._embeddings([features_and_contour([on_pcm_scale(samples)], rate, self.front_end)]))

    def try_embeddings(self, segments: Sequence[Vector]) -> list[Embedding | NoSpeechError]:
        """The `embedding` of each segment, or the reason that it has none. The samples are at its own rate."""
        heard, reasons = [], {}
        for number, samples in enumerate(segments):
            try:
                heard.append(features_and_contour([on_pcm_scale(samples)], self.rate, self.front_end))
            except NoSpeechError as reason:
                reasons[number] = reason.with_traceback(None)  # which would hold on to all the samples
        found = self._embeddings(heard)
        return [reasons.get(number) or next(found) for number in range(len(segments))]

    def embed(self, samples: Vector, rate: int) -> Vector:
        """The i-vector of one segment. Raises NoSpeechError."""
        return self.embedding(samples, rate).vector
