"""From subsegments to speakers: within each recording, and then across them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, number_by_size
from spkclust.cluster.counts import members_of
from spkclust.cluster.given import link_clusters
from spkclust.cluster.options import CountOptions
from spkclust.cluster.speakers import cluster_speakers
from spkclust.diarize import _tuned as tuned
from spkclust.diarize.subsegments import Subsegment
from spkclust.model.model import Model


@dataclass(frozen=True)
class EmbeddedSubsegments:
    """The subsegments that have a vector, as arrays."""

    vectors: Matrix
    seconds: Vector
    weights: Vector
    """Each subsegment's share of the frames that it covers, so that speech seen twice counts once."""
    recordings: Labels

    @classmethod
    def of(cls, subsegments: Sequence[Subsegment], vectors: Matrix) -> "EmbeddedSubsegments":
        weights = np.array(
            [max(0.1, x.activity[:, 0] @ x.activity[:, 1] / x.activity[:, 1].sum()) for x in subsegments]
        )
        return cls(
            vectors,
            np.array([x.seconds for x in subsegments]),
            weights,
            compact_labels(np.array([x.segment.recording for x in subsegments])),
        )

    def __getitem__(self, rows: Labels) -> "EmbeddedSubsegments":
        return EmbeddedSubsegments(*(column[rows] for column in vars(self).values()))


def _within_recording(subsegments: EmbeddedSubsegments, model: Model, count: CountOptions) -> Labels:
    def cluster(least: int, most: int) -> Labels:
        known = {
            "seconds": subsegments.seconds,
            "weights": subsegments.weights,
            "min_clusters": least,
            "max_clusters": most,
        }
        return cluster_speakers(subsegments.vectors, model.backend, calibration=model.calibration, **known).labels  # type: ignore[arg-type]

    least, most = count.bounds(len(subsegments.seconds), refuse=False)
    labels = cluster(least, most)
    lasting = int((np.bincount(labels, subsegments.seconds * subsegments.weights) >= tuned.LEAST_SPEAKER_SECONDS).sum())
    return labels if max(lasting, least) > labels.max() else cluster(least, max(lasting, least))


def find_speakers(
    subsegments: EmbeddedSubsegments, model: Model, *, link: bool = True, count: CountOptions | None = None
) -> Labels:
    """A label from 0 for each subsegment, the most talkative speaker first.

    One recording has one channel, in which speakers are easier told apart than across recordings. So each is
    clustered alone, and then their speakers are linked.

    Args:
        link: give a speaker one label in all recordings. Without it, no two recordings share a label.
        count: of the speakers in all; without `link`, in each recording.
    """
    count = count or CountOptions()
    labels = np.zeros(len(subsegments.seconds), int)
    recordings = members_of(subsegments.recordings)
    is_linked = link and len(recordings) > 1
    each = CountOptions(max_clusters=count.num_clusters or count.max_clusters) if is_linked else count
    for rows in recordings:
        labels[rows] = rows[0] * len(labels) + _within_recording(subsegments[rows], model, each)
    labels = compact_labels(labels)
    if is_linked:
        labels = link_clusters(
            subsegments.vectors, labels, model.scorer, count, seconds=subsegments.seconds, weights=subsegments.weights
        )
    return number_by_size(labels, subsegments.seconds * subsegments.weights)
