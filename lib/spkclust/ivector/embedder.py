"""From the samples of a segment to its i-vector, in one call."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Vector
from spkclust.features.options import FeatureOptions
from spkclust.features.pipeline import compute_features
from spkclust.ivector.extractor import Extractor
from spkclust.ivector.statistics import collect_statistics
from spkclust.ivector.ubm import Ubm


@dataclass(frozen=True)
class Embedder:
    front_end: FeatureOptions
    ubm: Ubm
    extractor: Extractor

    def embed(self, samples: Vector, rate: int) -> Vector:
        """The i-vector of one segment, from samples on the 16-bit scale. Raises NoSpeechError."""
        ((_, statistics),) = collect_statistics(self.ubm, [("", compute_features(samples, rate, self.front_end))])
        return self.extractor.extract(statistics[np.newaxis])[0]
