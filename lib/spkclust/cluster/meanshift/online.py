"""Incremental mean shift: Algorithm 4."""

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, compact_labels
from spkclust.backend.model import Backend
from spkclust.cluster._growing import GrowingRows
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.meanshift.offline import cluster_with_modes, merge_points, shift_to_modes, similarity_for
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.cluster.rules import NO_CLUES, Clues, Context, Decision, Offline
from spkclust.parallel import map_blocks
from spkclust.scoring.neighbours import is_exact

_SURROUNDINGS_PER_NEIGHBOUR = 100  # gave the labels of the exact search on every set tried


def _scan(rows: Matrix, vector: Vector) -> Vector:
    """rows @ vector, on all threads: one alone cannot read a large state fast enough."""
    return np.concatenate(map_blocks(lambda block: rows[block] @ vector, len(rows), 1 << 14))


class MeanShiftRule:
    """Algorithm 4: shift the vector over the stored originals, and join the nearest stored mode if it is near.

    The paper has no confidence. The one given here grows from 0.5 with the distance from the threshold.
    """

    def __init__(self, backend: Backend | None, options: MeanShiftOptions) -> None:
        self._backend = backend
        self._options = options
        self._similarity = similarity_for(backend, options)

    def _place(self, modes: Matrix) -> Matrix:
        return merge_points(modes, self._similarity, self._options).astype(np.float32)

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None, context: Context | None = None) -> None:
        self._speakers: list[int] = speakers.tolist()
        self._vectors = GrowingRows(vectors.astype(np.float32))
        self._targets = GrowingRows(self._vectors.all if modes is None else self._similarity.targets(vectors))
        self._modes = GrowingRows(self._vectors.all if modes is None else self._place(modes))
        self._squares = GrowingRows((self._modes.all**2).sum(axis=1))

    def _surroundings(self, vector: Vector) -> Array | slice:
        """The stored rows to shift over. A shift goes only a short way, so one pass over a large state is enough."""
        options = self._options
        count = len(self._speakers)
        size = _SURROUNDINGS_PER_NEIGHBOUR * options.k
        if options.bandwidth or count <= size or is_exact(count, options.exact):
            return slice(None)
        scores = _scan(self._targets.all, self._similarity.queries(vector[None])[0])
        return np.sort(np.argpartition(scores, -size)[-size:])

    def _shift(self, vector: Vector) -> Vector:
        options = self._options
        seen = set()
        rows = self._surroundings(vector)
        originals = self._vectors.all[rows]
        targets = self._targets.all[rows]
        least = self._similarity.least_score(options.bandwidth or None)
        for _ in range(options.max_iters):
            scores = _scan(targets, self._similarity.queries(vector[None])[0])
            members = np.flatnonzero(scores >= least)
            if not options.bandwidth and len(members) > options.k:
                members = np.sort(members[np.argpartition(scores[members], -options.k)[-options.k :]])
            if not len(members):
                break
            vector = originals[members].mean(axis=0)
            if members.tobytes() in seen:
                break
            seen.add(members.tobytes())
        return vector

    def decide(self, vector: Vector, clues: Clues = NO_CLUES) -> Decision:
        if not self._speakers:
            return Decision(None, 1.0, vector)
        mode = self._shift(vector)
        place = self._place(mode[None])[0]
        threshold = self._options.threshold
        nearest = int((self._squares.all - 2 * _scan(self._modes.all, place)).argmin())
        distance = float(np.linalg.norm(self._modes.all[nearest] - place))
        confidence = max(distance, threshold) / (distance + threshold) if distance + threshold else 0.5
        return Decision(self._speakers[nearest] if distance < threshold else None, confidence, mode)

    def learn(
        self, vector: Vector, speaker: int, mode: Vector | None, clues: Clues = NO_CLUES, is_copy: bool = False
    ) -> None:
        place = self._place((vector if mode is None else mode)[None])[0]
        self._speakers.append(speaker)
        self._vectors.append(vector)
        self._targets.append(self._similarity.targets(vector[None])[0])
        self._modes.append(place)
        self._squares.append(place @ place)

    def cluster(self, vectors: Matrix, constraints: Constraints, context: Context | None = None) -> Offline:
        labels, modes = cluster_with_modes(vectors, self._backend, self._options)
        # A cluster that holds constrained segments goes, with its free ones, to the group that it holds most of.
        groups = constraints.groups
        pairs, counts = np.unique(np.column_stack([labels, groups])[groups >= 0], axis=0, return_counts=True)
        owners = -1 - np.arange(labels.max() + 1)
        for label, group in pairs[np.argsort(counts, kind="stable")]:
            owners[label] = group
        if len(pairs):
            labels = compact_labels(np.where(groups >= 0, groups, owners[labels]))
        return Offline(labels, np.ones(len(labels)), modes)

    def rescore(self, vectors: Matrix, speakers: Labels, context: Context | None = None) -> Offline:
        return Offline(speakers, np.ones(len(vectors)), shift_to_modes(vectors, self._backend, self._options))
