"""From the samples of a segment to its i-vector, in one call."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from spkclust.arrays import Vector
from spkclust.audio.samples import on_pcm_scale
from spkclust.embed.embedding import Embedding
from spkclust.features.options import FeatureOptions
from spkclust.features.pipeline import features_and_fingerprint
from spkclust.ivector.extractor import Extractor
from spkclust.ivector.statistics import segment_statistics
from spkclust.ivector.ubm import Ubm


@dataclass(frozen=True)
class IvectorEmbedder:
    """A front end, a UBM and an extractor that belong together."""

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

    def embedding(self, samples: Vector, rate: float) -> Embedding:
        features, fingerprint = features_and_fingerprint([on_pcm_scale(samples)], rate, self.front_end)
        vector = self.extractor.extract(segment_statistics(self.ubm, features)[None])[0]
        return Embedding(vector, len(features) * self.front_end.frame_shift / 1000, fingerprint)

    def embed(self, samples: Vector, rate: int) -> Vector:
        """The i-vector of one segment. Raises NoSpeechError."""
        return self.embedding(samples, rate).vector
