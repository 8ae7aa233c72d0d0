"""From pieces to speakers: within each recording, and then across them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, number_by_size
from spkclust.cluster.counts import members_of
from spkclust.cluster.given import link_clusters
from spkclust.cluster.options import CountOptions
from spkclust.cluster.speakers import cluster_speakers
from spkclust.diarize import _tuned as tuned
from spkclust.diarize.pieces import Piece
from spkclust.model.model import Model


@dataclass(frozen=True)
class EmbeddedPieces:
    """The pieces that have a vector, as arrays."""

    vectors: Matrix
    seconds: Vector
    weights: Vector
    """Each piece's share of the frames that it covers, so that speech seen twice counts once."""
    recordings: Labels

    @classmethod
    def of(cls, pieces: Sequence[Piece], vectors: Matrix) -> "EmbeddedPieces":
        weights = np.array([max(0.1, x.activity[:, 0] @ x.activity[:, 1] / x.activity[:, 1].sum()) for x in pieces])
        return cls(
            vectors,
            np.array([x.seconds for x in pieces]),
            weights,
            compact_labels(np.array([x.segment.recording for x in pieces])),
        )

    def __getitem__(self, rows: Labels) -> "EmbeddedPieces":
        return EmbeddedPieces(*(column[rows] for column in vars(self).values()))


def _within_recording(pieces: EmbeddedPieces, model: Model, count: CountOptions) -> Labels:
    def cluster(least: int, most: int) -> Labels:
        known = {"seconds": pieces.seconds, "weights": pieces.weights, "min_clusters": least, "max_clusters": most}
        return cluster_speakers(pieces.vectors, model.backend, calibration=model.calibration, **known).labels  # type: ignore[arg-type]

    least, most = count.bounds(len(pieces.seconds), refuse=False)
    labels = cluster(least, most)
    lasting = int((np.bincount(labels, pieces.seconds * pieces.weights) >= tuned.LEAST_SPEAKER_SECONDS).sum())
    return labels if max(lasting, least) > labels.max() else cluster(least, max(lasting, least))


def find_speakers(
    pieces: EmbeddedPieces, model: Model, *, link: bool = True, count: CountOptions | None = None
) -> Labels:
    """A label from 0 for each piece, the most talkative speaker first.

    One recording has one channel, in which speakers are easier told apart than across recordings. So each is
    clustered alone, and then their speakers are linked.

    Args:
        link: give a speaker one label in all recordings. Without it, no two recordings share a label.
        count: of the speakers in all; without `link`, in each recording.
    """
    count, labels = count or CountOptions(), np.zeros(len(pieces.seconds), int)
    recordings = members_of(pieces.recordings)
    is_linked = link and len(recordings) > 1
    each = CountOptions(max_clusters=count.num_clusters or count.max_clusters) if is_linked else count
    for rows in recordings:
        labels[rows] = rows[0] * len(labels) + _within_recording(pieces[rows], model, each)
    labels = compact_labels(labels)
    if is_linked:
        labels = link_clusters(
            pieces.vectors, labels, model.scorer, count, seconds=pieces.seconds, weights=pieces.weights
        )
    return number_by_size(labels, pieces.seconds * pieces.weights)
