"""From subsegments to speakers: within each recording, and then across them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, number_by_size
from spkclust.cluster.counts import members_of
from spkclust.cluster.given import link_clusters
from spkclust.cluster.options import CountOptions
from spkclust.cluster.repeats import SegmentTimes
from spkclust.cluster.speakers import Clustering, cluster_speakers
from spkclust.diarize import settings
from spkclust.diarize.subsegments import Subsegment
from spkclust.model.model import Model
from spkclust.parallel import map_in_workers


@dataclass(frozen=True)
class EmbeddedSubsegments:
    """The subsegments that have a vector, as arrays."""

    vectors: Matrix
    seconds: Vector
    weights: Vector
    """Each subsegment's share of the frames that it covers, so that speech seen twice counts once."""
    times: SegmentTimes
    files: Labels
    """Several recordings may be sides of one."""

    @classmethod
    def of(
        cls, subsegments: Sequence[Subsegment], vectors: Matrix, sides: Mapping[str, tuple[str, str]] | None = None
    ) -> "EmbeddedSubsegments":
        weights = [max(0.1, x.activity[:, 0] @ x.activity[:, 1] / x.activity[:, 1].sum()) for x in subsegments]
        recordings = [x.segment.recording for x in subsegments]
        starts, ends = np.array([(x.segment.start, x.segment.end) for x in subsegments]).T
        local_speakers = np.array([x.local_speakers for x in subsegments])
        times = SegmentTimes(compact_labels(np.array(recordings)), starts, ends, local_speakers)
        files = compact_labels(np.array([(sides or {}).get(x, (x,))[0] for x in recordings]))
        return cls(vectors, np.array([x.seconds for x in subsegments]), np.array(weights), times, files)

    def __getitem__(self, rows: Labels) -> "EmbeddedSubsegments":
        return EmbeddedSubsegments(*(column[rows] for column in vars(self).values()))

    @property
    def known(self) -> dict[str, Any]:
        """As the clustering functions take it."""
        return {"seconds": self.seconds, "weights": self.weights}


def _within_recording(subsegments: EmbeddedSubsegments, model: Model, count: CountOptions) -> tuple[Labels, Vector]:
    """(labels, confidences)"""

    def cluster(least: int, most: int) -> Clustering:
        return cluster_speakers(
            subsegments.vectors,
            model.backend,
            calibration=model.calibration,
            times=subsegments.times,
            min_clusters=least,
            max_clusters=most,
            **subsegments.known,
        )

    least, most = count.bounds(len(subsegments.seconds), refuse=False)
    found = cluster(least, most)
    talk = np.bincount(found.labels, subsegments.seconds * subsegments.weights)
    lasting = max(least, int((talk >= settings.LEAST_SPEAKER_SECONDS).sum()))
    found = found if lasting >= len(talk) else cluster(least, lasting)
    return found.labels, found.confidences


def find_speakers(
    subsegments: EmbeddedSubsegments,
    model: Model,
    *,
    link: bool = True,
    count: CountOptions | None = None,
    processes: bool = False,
) -> tuple[Labels, Vector]:
    """(a label from 0 for each subsegment, the most talkative speaker first; its confidence within its recording)

    One recording has one channel, in which speakers are easier told apart than across recordings. So each is
    clustered alone, and then their speakers are linked.

    Args:
        link: give a speaker one label in all files. Without it, no two files share a label.
        count: of the speakers in all; without `link`, in each file.
        processes: whether recordings may be clustered side by side in forked workers.
    """
    count = count or CountOptions()
    labels = np.zeros(len(subsegments.seconds), int)
    confidences = np.ones(len(labels))
    for group in [np.arange(len(labels))] if link else members_of(subsegments.files):
        own = subsegments[group]
        recordings = compact_labels(own.times.recordings)
        each = CountOptions(max_clusters=count.num_clusters or count.max_clusters) if recordings.any() else count
        local = np.zeros(len(group), int)
        members = members_of(recordings)
        parts = map(own.__getitem__, members)
        cluster = partial(_within_recording, model=model, count=each)
        found = map_in_workers(cluster, parts, True) if processes and len(members) > 2 else map(cluster, parts)
        for rows, (own_labels, chances) in zip(members, found, strict=True):
            local[rows] = rows[0] * len(local) + own_labels
            confidences[group[rows]] = chances
        local = compact_labels(local)
        if recordings.any():
            local = link_clusters(own.vectors, local, model.scorer, count, recordings, own.files, **own.known)
        labels[group] = group[0] * len(labels) + local
    return number_by_size(labels, subsegments.seconds * subsegments.weights), confidences
