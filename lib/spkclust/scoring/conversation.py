"""What a recording tells of two groups of its subsegments, besides how they sound.

Neighbours in time are likely one speaker, and so are the parts of one local speaker of a segmentation window. Two
local speakers of one window are likely two people. Each of these is a graph over the subsegments, and the inputs
for two groups are the weight of its edges between them.
"""

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.statistics import WeightedEmbeddings

_GRAPHS = ("shared", "touching", "near", "as_one", "as_two")
_TOUCHING_SECONDS = 0.1
_NEAR_SECONDS = 1.0
_WINDOW_SECONDS = 10.0
_LOCAL_SPEAKERS = 3
_MOST_NEIGHBOURS = 100  # in time; bounds the graphs where many segments lie on top of each other


def _near_pairs(recordings: Labels, starts: Vector) -> Labels:
    """(2, pairs) of segments that start within one window's length of each other."""
    order = np.lexsort((starts, recordings))
    pairs = [np.zeros((2, 0), int)]
    for step in range(1, min(len(order), _MOST_NEIGHBOURS)):
        first, second = order[:-step], order[step:]
        is_near = (recordings[first] == recordings[second]) & (starts[second] - starts[first] < _WINDOW_SECONDS)
        if not is_near.any():
            break
        pairs.append(np.array([first[is_near], second[is_near]]))
    return np.concatenate(pairs, axis=1)


class TimeGraphs:
    """The graphs of one set of subsegments."""

    def __init__(
        self, embeddings: WeightedEmbeddings, recordings: Labels, starts: Vector, ends: Vector, local: Labels | None
    ) -> None:
        self._seconds = embeddings.seconds * embeddings.weights
        local = np.full((len(starts), 1), -1) if local is None else local.reshape(len(starts), -1)
        self._has_local_speakers = bool((local >= 0).any())
        # One that two windows heard is a node in each, at half its weight.
        rows, places = np.nonzero((local >= 0) | (np.arange(local.shape[1]) == 0))
        weights = (embeddings.weights / np.bincount(rows))[rows]
        local, starts, ends = local[rows, places], starts[rows], ends[rows]
        first, second = pairs = _near_pairs(recordings[rows], starts)
        self._pairs = rows[pairs]
        shared = np.nan_to_num(np.minimum(ends[first], ends[second]) - starts[second], nan=-_WINDOW_SECONDS)
        in_one_window = (local[first] >= 0) & (local[first] // _LOCAL_SPEAKERS == local[second] // _LOCAL_SPEAKERS)
        are_two = in_one_window & (local[first] != local[second])
        counts = weights[first] * weights[second]
        shorter = embeddings.seconds[self._pairs].min(axis=0)
        self._edges = counts * np.array(
            [
                shared.clip(0) * ~are_two,
                (np.abs(shared) <= _TOUCHING_SECONDS) & ~are_two,
                (shared < -_TOUCHING_SECONDS) & (shared > -_NEAR_SECONDS),
                shorter * (in_one_window & ~are_two),
                shorter * are_two,
            ]
        )

    def _between(self, labels: Labels) -> tuple[Labels, Matrix]:
        """Both ways round: (the pairs of clusters with an edge, as rising numbers; (graphs, pairs) weights)"""
        ends = labels[self._pairs]
        codes, places = np.unique((ends * len(labels) + ends[::-1]).ravel(), return_inverse=True)
        return codes, np.array([np.bincount(places, np.tile(x, 2), len(codes)) for x in self._edges])

    def best_partners(self, labels: Labels) -> Labels:
        """For each cluster, the other with which it shares most speech and local speakers; -1 for none."""
        codes, graphs = self._between(labels)
        clusters, others = np.divmod(codes, len(labels))
        weights = (graphs[0] + graphs[3]) * (clusters != others)
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        best = order[np.unique(clusters[order], return_index=True)[1]]
        partners = np.full(labels.max() + 1, -1)
        partners[clusters[best]] = others[best]
        return partners

    def inputs(self, labels: Labels, pairs: Labels) -> Inputs:
        """For pairs of clusters. Swapping the two changes nothing."""
        seconds = np.bincount(labels, self._seconds)
        smaller, larger = np.take_along_axis(pairs, np.argsort(seconds[pairs], axis=1), 1).T
        codes, graphs = self._between(labels)
        clusters, others = np.divmod(codes, len(labels))
        asked = smaller * len(labels) + larger
        places = np.searchsorted(codes, asked)
        across = np.pad(graphs, ((0, 0), (0, 1)))[:, places] * (np.append(codes, -1)[places] == asked)
        totals = np.array([np.bincount(clusters, graph, len(seconds)) for graph in graphs])
        as_one, as_two = across[-2:]
        # How often the network has parted what is now one cluster shows what its word is worth here.
        within_one, within_two = graphs[-2:, clusters == others].sum(axis=1)
        return {
            **dict(zip(_GRAPHS, np.log1p(across), strict=True)),
            **dict(zip([f"{x}_share" for x in _GRAPHS], across / (totals[:, smaller] + 0.1), strict=True)),
            **dict(zip([f"{x}_rate" for x in _GRAPHS], np.log1p(across / seconds[smaller]), strict=True)),
            "parted": (as_two - as_one) / (as_two + as_one + 0.5),
            "smaller_seconds": np.log(seconds[smaller]),
            "larger_seconds": np.log(seconds[larger]),
            "parted_within": np.full(len(pairs), within_two / (within_one + within_two + 2)),
            "has_local_speakers": np.full(len(pairs), self._has_local_speakers, float),
        }
