"""The clustering methods as scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.lctd.clustering import cluster_lctd
from spkclust.cluster.lctd.options import LctdOptions
from spkclust.cluster.meanshift.offline import cluster_with_modes
from spkclust.cluster.meanshift.online import MeanShiftRule
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.cluster.online import PosteriorRule
from spkclust.cluster.rules import Clues, Context, is_time_to_recluster, keep_numbers
from spkclust.cluster.speakers import cluster_speakers
from spkclust.scoring.space import Adaptation


class _Clusterer(ClusterMixin, BaseEstimator):
    labels_: Labels

    def _checked(self, vectors: ArrayLike, *, reset: bool) -> Matrix:
        return validate_data(self, vectors, dtype=[np.float64, np.float32], reset=reset)

    @property
    def n_clusters_(self) -> int:
        return len(np.unique(self.labels_))


class SpeakerClustering(_Clusterer):
    """The default clustering; see `cluster_speakers`.

    Args:
        n_clusters: the number of speakers, if it is known. `partial_fit` ignores it and its bounds.
        scale: from loose to strict; by default that of the calibration.
        calibration: that of the vectors' model; by default the backend's, or that for unknown vectors.

    Attributes:
        labels_: from 0, of the rows of the last call.
        confidences_: for each of those, the chance that its cluster is mostly its speaker.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        min_clusters: int | None = None,
        max_clusters: int | None = None,
        scale: float | None = None,
        backend: Backend | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.scale = scale
        self.backend = backend
        self.calibration = calibration

    def _calibration(self) -> Calibration:
        own = self.calibration or (self.backend.calibration if self.backend else Calibration())
        return own.with_scale(self.scale)

    def _remember(self, vectors: Matrix, seconds: Vector, labels: Labels, adaptation: Adaptation | None) -> None:
        self._vectors = list(vectors)
        self._seconds = seconds.tolist()
        self._all_labels = labels.tolist()
        self._adaptation = adaptation
        self._fresh = 0
        self._next = max(getattr(self, "_next", 0), int(labels.max(initial=-1)) + 1)
        self._rule = None

    def fit(self, X: ArrayLike, y: Any = None, seconds: ArrayLike | None = None) -> "SpeakerClustering":
        """Cluster (segments, dim) vectors, with each one's `seconds` of speech if they are known."""
        vectors = self._checked(X, reset=True)
        lengths = np.full(len(vectors), np.nan) if seconds is None else np.asarray(seconds, float)
        counts = {"num_clusters": self.n_clusters, "min_clusters": self.min_clusters, "max_clusters": self.max_clusters}
        found = cluster_speakers(vectors, self.backend, calibration=self._calibration(), seconds=lengths, **counts)  # type: ignore[arg-type]
        self.labels_ = found.labels
        self.confidences_ = found.confidences
        self._next = 0
        self._first_labels: list[int] = found.labels.tolist()
        self._remember(vectors, lengths, found.labels, found.adaptation)
        return self

    def _loaded_rule(self) -> PosteriorRule:
        rule = self._rule or PosteriorRule(self.backend, self._calibration())
        if is_time_to_recluster(len(self._vectors), self._fresh):
            vectors, seconds = np.array(self._vectors), np.array(self._seconds)
            found = rule.cluster(vectors, Constraints.none(len(vectors)), Context(seconds))
            labels = np.array(self._all_labels)
            numbers = keep_numbers(labels + 1, found.labels, labels != self._first_labels) - 1
            numbers[numbers < 0] = self._next + np.arange(np.count_nonzero(numbers < 0))
            self._remember(vectors, seconds, numbers[found.labels], found.adaptation)
        if not self._rule:
            vectors = np.array(self._vectors).reshape(-1, self.n_features_in_)
            rule.load(
                vectors,
                np.array(self._all_labels, int),
                None,
                Context(np.array(self._seconds), adaptation=self._adaptation),
            )
        self._rule = rule  # type: ignore[assignment]
        return rule

    def partial_fit(self, X: ArrayLike, y: Any = None, seconds: ArrayLike | None = None) -> "SpeakerClustering":
        """Label further vectors one at a time, as a state does, with the numbers of the earlier ones."""
        is_first = not hasattr(self, "labels_")
        vectors = self._checked(X, reset=is_first)
        if is_first:
            self._first_labels = []
            self._remember(vectors[:0], np.zeros(0), np.zeros(0, int), None)
        lengths = np.full(len(vectors), np.nan) if seconds is None else np.asarray(seconds, float)
        start = len(self._first_labels)
        confidences = []
        for vector, length in zip(vectors, lengths.tolist(), strict=True):
            rule = self._loaded_rule()
            decision = rule.decide(vector, Clues(length))
            label = self._next if decision.speaker is None else decision.speaker
            confidences.append(decision.confidence)
            rule.learn(vector, label, None, Clues(length), decision.copy_of is not None)
            self._vectors.append(vector)
            self._seconds.append(length)
            self._all_labels.append(label)
            self._first_labels.append(label)
            self._fresh = self._fresh + 1
            self._next = max(self._next, label + 1)
        self.labels_ = np.array(self._first_labels[start:])
        self.confidences_ = np.array(confidences)
        return self


class PldaMeanShift(_Clusterer):
    """The paper's mean shift: Algorithm 2, and Algorithm 4 in `partial_fit`. With no backend it scores by cosine.

    Attributes:
        labels_: from 0, of the rows of the last call.
    """

    def __init__(self, k: int = 10, *, threshold: float = 0.4, backend: Backend | None = None) -> None:
        self.k = k
        self.threshold = threshold
        self.backend = backend

    def _start(self, vectors: Matrix, labels: Labels, modes: Matrix | None) -> None:
        self._rule = MeanShiftRule(self.backend, self._options())
        self._next = int(labels.max(initial=-1)) + 1
        self._rule.load(vectors, labels, modes)

    def _options(self) -> MeanShiftOptions:
        return MeanShiftOptions(k=self.k, threshold=self.threshold)

    def fit(self, X: ArrayLike, y: Any = None) -> "PldaMeanShift":
        """Cluster (segments, dim) vectors."""
        vectors = self._checked(X, reset=True)
        self.labels_, modes = cluster_with_modes(vectors, self.backend, self._options())
        self._start(vectors, self.labels_, modes)
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> "PldaMeanShift":
        """Label further vectors one at a time, with the numbers of the earlier ones."""
        is_first = not hasattr(self, "labels_")
        labels = []
        vectors = self._checked(X, reset=is_first)
        if is_first:
            self._start(vectors[:0], np.zeros(0, int), None)
        for vector in vectors:
            decision = self._rule.decide(vector)
            labels.append(self._next if decision.speaker is None else decision.speaker)
            self._rule.learn(vector, labels[-1], decision.mode)
            self._next = max(self._next, labels[-1] + 1)
        self.labels_ = np.array(labels)
        return self


class LctdClustering(_Clusterer):
    """Locality constrained transitive distance clustering; see `cluster_lctd` and `LctdOptions`.

    Args:
        n_clusters: by default, estimated.

    Attributes:
        labels_: from 0, the largest cluster first.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        distance: str = "lctd1",
        alpha: float = 0.5,
        num_eigenvectors: int = 0,
        whiten: bool = False,
        backend: Backend | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance = distance
        self.alpha = alpha
        self.num_eigenvectors = num_eigenvectors
        self.whiten = whiten
        self.backend = backend
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> "LctdClustering":
        """Cluster (segments, dim) vectors."""
        options = LctdOptions.from_values({**self.get_params(deep=False), "seed": self.random_state or 0})
        self.labels_ = cluster_lctd(
            self._checked(X, reset=True), self.backend, num_clusters=self.n_clusters, options=options
        )
        return self
