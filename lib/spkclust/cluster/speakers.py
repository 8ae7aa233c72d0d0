"""The default clustering: AHC in which the same-speaker model decides each merge."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, as_vectors, number_by_size
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.confidence import ClusterScores, assess
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.conversation import allowance_share
from spkclust.cluster.counts import fit_count
from spkclust.cluster.options import CountOptions, SearchOptions
from spkclust.cluster.prepared import PreparedSet
from spkclust.cluster.repeats import SegmentTimes
from spkclust.cluster.resegmentation import resegment
from spkclust.cluster.units import UnitIds, number_radios, reliability_of
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.space import Adaptation


class Clustering:
    """The result of the default clustering, from labels of the items and the numbers that their clusters get.

    Confidences take long in a large set, and are worked out when they are first asked for.
    """

    def __init__(self, prepared: PreparedSet, labels: Labels, numbers: Labels) -> None:
        self._prepared, self._item_labels, self._numbers = prepared, labels, numbers
        self._background = prepared.ahc.background(labels)
        self.labels: Labels = numbers[labels][prepared.items]
        """From 0, the largest cluster first."""
        self.copies: Labels = prepared.copies
        """For each segment, the first row that holds the same speech; its own row if it is no copy."""
        self.adaptation = Adaptation(prepared.origin, self._background.wccn)

    @cached_property
    def _assessment(self) -> tuple[Vector, ClusterScores]:
        ahc, times = self._prepared.ahc, self._prepared.times
        are_subsegments = bool(times and times.are_subsegments)
        return assess(ahc.scorer, ahc.embeddings, self._background, self._item_labels, are_subsegments=are_subsegments)

    @cached_property
    def confidences(self) -> Vector:
        """For each segment, the chance that more than half of its cluster is its speaker."""
        return self._assessment[0][self._prepared.items]

    @cached_property
    def clusters(self) -> ClusterScores:
        return self._assessment[1].reordered(np.argsort(self._numbers))


def cluster_speakers(
    vectors: Matrix,
    backend: Backend | None = None,
    *,
    adapt: bool = True,
    constraints: Constraints | None = None,
    search: str = "auto",
    seconds: Vector | None = None,
    times: SegmentTimes | None = None,
    weights: Vector | None = None,
    fingerprints: Sequence[Matrix | None] | None = None,
    radios: Sequence[Hashable | None] | None = None,
    calibration: Calibration | None = None,
    num_clusters: int | None = None,
    min_clusters: int | None = None,
    max_clusters: int | None = None,
) -> Clustering:
    """Group segments by speaker, with no count or threshold needed.

    Args:
        vectors: (segments, dim) from any model, before projection. Their order does not matter.
        backend: the PLDA backend of their model, if it has one.
        adapt: learn from the set's own clusters how one speaker varies (WCCN).
        constraints: what is known already. `Constraints(numbers)` keeps equal numbers together and different ones
            apart, and leaves -1 free.
        search: auto, exact or approximate.
        seconds: (segments,) of speech, NaN where not known; by default the lengths of the `times`.
        times: each segment's recording and times.
        weights: (segments,) what each counts for; by default the share of it that the `times` show no other to hold.
        fingerprints: those of the embeddings, by which one call from two receivers is known as a copy.
        radios: the unit id of the radio that sent each, or None. The set shows how far they follow the speakers.
        calibration: that of the model; by default the backend's, and without one that for vectors with no embedder.
        num_clusters: the number of speakers, if it is known; `min_clusters` and `max_clusters` bound it.
    """
    vectors = as_vectors(vectors)
    exact = SearchOptions(search=search).exact
    count = CountOptions(num_clusters=num_clusters or 0, min_clusters=min_clusters or 0, max_clusters=max_clusters or 0)
    least, most = count.bounds(len(vectors))
    prepared = PreparedSet.of(
        vectors,
        Scorer.of(backend, calibration),
        seconds=seconds,
        times=times,
        weights=weights,
        fingerprints=fingerprints,
        constraints=constraints,
        adapt=adapt,
        exact=exact,
    )
    if radios is not None and (units := number_radios(radios)).max() >= 0:
        units = units[np.unique(prepared.items, return_index=True)[1]]
        if reliability := reliability_of(prepared.ahc.embeddings.points, units):
            prepared.ahc = replace(prepared.ahc, evidence=(*prepared.ahc.evidence, UnitIds(units, reliability)))
    labels = prepared.ahc.run(prepared.ahc.constraints.start(), unchecked_share=allowance_share(prepared.times))
    if prepared.times:
        labels = resegment(prepared.ahc, labels, prepared.times)
    labels = fit_count(prepared.ahc, labels, least, most)
    numbers = np.empty(labels.max() + 1, int)
    numbers[labels] = number_by_size(labels, np.bincount(prepared.items))
    return Clustering(prepared, labels, numbers)
