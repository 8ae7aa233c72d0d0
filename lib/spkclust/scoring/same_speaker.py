"""The fitted same-speaker model, its file, and its use on a model's vectors."""

import io
import zipfile
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from spkclust.arrays import Matrix, Vector, unit_rows
from spkclust.backend.model import NEUTRAL_SCALE, Backend, Calibration
from spkclust.errors import InputError
from spkclust.resources import SAME_SPEAKER_MODELS
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.classifier import Classifier
from spkclust.scoring.pair_features import FEWNESS, pair_features
from spkclust.scoring.space import directions_of, weighted_embeddings
from spkclust.scoring.statistics import WeightedEmbeddings

FALSE_ACCEPT_RATES = np.geomspace(0.001, 0.5, 28)
QUERY_LOG_PRIOR = float(np.log(2 / 3))
"""Most voices that are tried against a known one are other people, and a wrong name does more harm than none."""
_FORMAT = 1
_LOG_ODDS_A_DOUBLING = 2.5  # of --scale, so that its range of 0.25 to 1 spans the useful counts
_COHORT_DRAWS = 100


@dataclass(frozen=True)
class SameSpeakerModel:
    """All that is fitted for one kind of vector."""

    classifier: Classifier
    cohort: Matrix | None
    """(conditions, dim) the mean direction of other voices in each condition. None for vectors of unknown origin."""
    has_backend: bool
    """Whether the cohort's directions are those after a backend."""
    merge_allowance: float
    """How far below even odds two clusters still merge if the set has no other. Among many, that falls to nothing.

    Among few clusters, a merge that looks unsure is often the first of several that make one speaker.
    """
    confidence: Classifier
    """Of a segment's being well placed, from what the first classifier says of it and its cluster."""
    non_target_log_odds: Vector
    """Those that two different speakers pass at each of FALSE_ACCEPT_RATES."""
    conversation: Classifier | None = None
    """For subsegments of a recording: it sees the first classifier's margin and inputs, and how they lie in time.

    It is fitted last, and is None until then.
    """

    def to_bytes(self) -> bytes:
        """A NumPy archive of plain arrays, the same for the same model."""
        arrays = {**vars(self), "format": _FORMAT}
        for part in (name for name, value in vars(self).items() if isinstance(value, Classifier)):
            arrays |= {f"{part}.{name}": x for name, x in vars(arrays.pop(part)).items()}
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name in sorted(name for name, value in arrays.items() if value is not None):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, np.asarray(arrays[name], np.float32))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "SameSpeakerModel":
        def classifier(part: str) -> Classifier:
            return Classifier(*(arrays[f"{part}.{item.name}"] for item in fields(Classifier)))

        try:
            arrays = np.load(io.BytesIO(content), allow_pickle=False)
            if arrays["format"] == _FORMAT:
                return cls(
                    classifier("classifier"),
                    arrays.get("cohort"),
                    bool(arrays["has_backend"]),
                    float(arrays["merge_allowance"]),
                    classifier("confidence"),
                    arrays["non_target_log_odds"],
                    classifier("conversation") if "conversation.bounds" in arrays else None,
                )
        except (ValueError, LookupError, EOFError, zipfile.BadZipFile):
            raise InputError("same-speaker.npz is damaged; train the backend again") from None
        raise InputError("same-speaker.npz is from a later release: upgrade")

    def margins(self, features: Matrix) -> Vector:
        """Above 0 for the pairs that are to merge."""
        return self.classifier.log_odds(features) + self.merge_allowance * features[:, FEWNESS]

    def threshold_for(self, false_accept: float) -> float:
        """The log-odds that this share of the pairs of different speakers passed in fitting."""
        return float(np.interp(np.log(false_accept), np.log(FALSE_ACCEPT_RATES), self.non_target_log_odds))


@lru_cache(8)
def load_same_speaker(source: str | bytes) -> SameSpeakerModel:
    """What `Calibration.same_speaker` holds or names."""
    return SameSpeakerModel.from_bytes(
        source if isinstance(source, bytes) else (SAME_SPEAKER_MODELS / f"{source}.npz").read_bytes()
    )


def _through_backend(cohort: Matrix, backend: Backend) -> Matrix:
    """A backend scales vectors by their length, so each mean goes through it as unit vectors that have that mean."""
    noise = unit_rows(np.random.default_rng(0).standard_normal((_COHORT_DRAWS, cohort.shape[1])))
    noise = np.concatenate([noise, -noise])
    return np.array([directions_of(x + noise * np.sqrt(1 - x @ x), backend).mean(axis=0) for x in cohort])


class Scorer:
    """The same-speaker model as it applies to the vectors of one model.

    Args:
        calibration: by default the backend's, and without one that for vectors of unknown origin.
    """

    def __init__(self, backend: Backend | None = None, calibration: Calibration | None = None) -> None:
        calibration = calibration or (backend.calibration if backend else Calibration())
        self.backend = backend
        self.model = load_same_speaker(calibration.same_speaker)
        self._offset = _LOG_ODDS_A_DOUBLING * float(np.log2(calibration.scale / NEUTRAL_SCALE))
        self._cohort = None if self.model.has_backend and not backend else self.model.cohort
        if self._cohort is not None and backend and not self.model.has_backend:
            self._cohort = _through_backend(self._cohort, backend)

    @property
    def knows_origin(self) -> bool:
        """False for vectors of unknown origin, which may share a mean that says nothing of their speakers."""
        return self._cohort is not None or self.backend is not None

    def embeddings(
        self,
        vectors: Matrix,
        seconds: Vector | None = None,
        weights: Vector | None = None,
        origin: Vector | None = None,
    ) -> WeightedEmbeddings:
        points = directions_of(vectors, self.backend, origin)
        if self._cohort is not None and points.shape[1] != self._cohort.shape[1]:
            raise InputError(f"the vectors have dimension {points.shape[1]}, not their model's {self._cohort.shape[1]}")
        return weighted_embeddings(points, self._cohort, seconds, weights)

    def log_odds(self, background: Background, left: Groups, right: Groups, *, is_query: bool = False) -> Vector:
        """That each group of `left` and that of `right` are the same speaker; see `pair_features`."""
        features = pair_features(background, left, right, is_query=is_query)
        return self.log_odds_of(features) + (QUERY_LOG_PRIOR if is_query else 0)

    def log_odds_of(self, features: Matrix) -> Vector:
        return self.model.classifier.log_odds(features) - self._offset

    def margins(self, features: Matrix) -> Vector:
        """Above 0 for the pairs that are to merge."""
        return self.model.margins(features) - self._offset

    def conversation_margins(self, features: Matrix) -> Vector:
        """The same for subsegments, from the features that `ConversationAhc` makes."""
        by_sound = features[:, 0]
        if not self.model.conversation:
            return by_sound
        unshifted = np.column_stack([by_sound + self._offset, features[:, 1:]])
        return self.model.conversation.log_odds(unshifted) - self._offset
