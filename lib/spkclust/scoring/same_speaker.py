"""The one fitted same-speaker model, its file, and its use on a model's vectors."""

from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.backend.model import NEUTRAL_SCALE, Backend, Calibration
from spkclust.formats.archives import archive_bytes, read_archive
from spkclust.resources import SAME_SPEAKER_MODEL
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.classifier import Classifier, Inputs
from spkclust.scoring.inputs import pair_inputs
from spkclust.scoring.profile import Profile, profile_from
from spkclust.scoring.statistics import WeightedEmbeddings

QUERY_LOG_PRIOR = float(np.log(2 / 3))
"""Most voices that are tried against a known one are other people, and a wrong name does more harm than none."""
_LOG_ODDS_A_DOUBLING = 2.5  # of --scale, so that its range of 0.25 to 1 spans the useful counts
_CLASSIFIERS = ("classifier", "confidence", "conversation", "turn_confidence")


@dataclass(frozen=True)
class SameSpeakerModel:
    """All that is fitted beforehand. It serves every kind of vector."""

    classifier: Classifier
    confidence: Classifier
    """Of a segment's being well placed, from what the first classifier says of it and its cluster."""
    conversation: Classifier
    """For subsegments of a recording: it sees the first classifier's margin, and how they lie in time."""
    turn_confidence: Classifier
    """As `confidence`, for subsegments, whose overlaps would make any cluster look like two."""
    size_reward: float = 0.0
    """What the clusters' fullness counts for beside their silhouette, in `Ahc.join_sessions`."""
    pack_margin: float = 0.0
    """How much higher impostors' log-odds reach in other speech than in the pack, where each has their own device."""
    query_margin: float = 0.0
    """What the log-odds of a query lose, so that few impostors get a name in other speech."""

    def to_bytes(self) -> bytes:
        arrays = {f"{part}.{name}": x for part in _CLASSIFIERS for name, x in vars(getattr(self, part)).items()}
        return archive_bytes({**vars(self), **dict.fromkeys(_CLASSIFIERS), **arrays})

    @classmethod
    def from_bytes(cls, content: bytes) -> "SameSpeakerModel":
        arrays = read_archive(content, "the same-speaker model")
        values: dict[str, Any] = {x.name: arrays[x.name][()] for x in fields(cls) if x.name not in _CLASSIFIERS}
        for part in _CLASSIFIERS:
            values[part] = Classifier(*(arrays[f"{part}.{x.name}"] for x in fields(Classifier)))
        return cls(**values)


@cache
def packaged_model() -> SameSpeakerModel:
    return SameSpeakerModel.from_bytes(SAME_SPEAKER_MODEL.read_bytes())


@dataclass(frozen=True)
class Scorer:
    """The same-speaker model as it applies to the vectors of one model."""

    model: SameSpeakerModel
    profile: Profile
    backend: Backend | None = None
    strictness: float = 0.0
    """What --scale takes from all log-odds."""

    @classmethod
    def of(cls, backend: Backend | None = None, calibration: Calibration | None = None) -> "Scorer":
        """The calibration is by default the backend's, and without one that for vectors with no embedder."""
        calibration = calibration or (backend.calibration if backend else Calibration())
        strictness = _LOG_ODDS_A_DOUBLING * float(np.log2(calibration.scale / NEUTRAL_SCALE))
        return cls(packaged_model(), profile_from(calibration.profile), backend, strictness)

    @property
    def knows_origin(self) -> bool:
        """False for vectors with no embedder, which may share a mean that says nothing of their speakers."""
        return self.profile.space.origin is not None or self.backend is not None

    def embeddings(
        self,
        vectors: Matrix,
        seconds: Vector | None = None,
        weights: Vector | None = None,
        origin: Vector | None = None,
    ) -> WeightedEmbeddings:
        space = self.profile.space if self.knows_origin else replace(self.profile.space, origin=origin)
        return self.profile.levels.weighted(space.points(vectors, self.backend), seconds, weights)

    def inputs(self, background: Background, left: Groups, right: Groups, *, is_query: bool = False) -> Inputs:
        return pair_inputs(background, left, right, self.profile.levels, is_query=is_query)

    def log_odds(self, background: Background, left: Groups, right: Groups, *, is_query: bool = False) -> Vector:
        """That each group of `left` and that of `right` are the same speaker; see `pair_inputs`."""
        return self.log_odds_of(self.inputs(background, left, right, is_query=is_query)) + QUERY_LOG_PRIOR * is_query

    def log_odds_of(self, inputs: Inputs) -> Vector:
        return self.profile.corrected(self.model.classifier.log_odds(inputs), inputs) - self.strictness
