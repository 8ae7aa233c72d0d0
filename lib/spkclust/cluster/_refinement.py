"""The Bayesian mixture over PLDA, which refines the linkage's clusters where there is a backend.

PLDA weighs each direction by how many segments have averaged its noise away, so it tells apart large clusters that
cosines cannot. Left alone, it also joins any two voices that are nearer than it expects. So the linkage proposes, and
only what scores above its threshold is put to the mixture.
"""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, sum_by_label
from spkclust.backend.plda import Plda
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.linkage import Linkage, distinct_pairs, successors_of
from spkclust.cluster.mixture import VoiceModel, posteriors
from spkclust.cluster.neighbours import close_pairs
from spkclust.cluster.voices import Voices
from spkclust.parallel import map_blocks

_RIVALS = 3
_MOVE_STEPS = 3
_MERGE_STEPS = 3
_MOST_ROUNDS = 8
_BLOCK_VALUES = 1 << 18
_BLOCK_ROWS = 1 << 14


def masses_of(seconds: Vector) -> Vector:
    """How many segments of two seconds each one is worth; 1 where the length is not known."""
    seconds, half = np.maximum(np.nan_to_num(seconds, nan=2), 0.05), tuned.MIXTURE_HALF_SECONDS
    return (seconds / (seconds + half) * (2 + half) / 2).astype(np.float32)


def expected_length(points: Matrix, psi: Vector, masses: Vector) -> Matrix:
    """Scaled, in place, to the length that PLDA expects. A short segment is more noise, so it is stretched."""
    lengths = np.sqrt(np.einsum("nd,nd,d->n", points, points, (1 / (1 + psi) / len(psi)).astype(np.float32)))
    points /= (np.maximum(lengths, 1e-15) * masses**tuned.SHORT_STRETCH)[:, None]
    return points


def adapt_plda(points: Matrix, masses: Vector, labels: Labels, psi: Vector) -> Plda:
    """PLDA re-estimated from the clusters, held near the trained model in proportion to how few they are."""
    counts, dim = np.bincount(labels), len(psi)
    means = sum_by_label(points, labels, len(counts), masses) / np.bincount(labels, masses)[:, None].astype(np.float32)

    def scatter(rows: slice) -> Matrix:
        residuals = points[rows] - means[labels[rows]]
        return (residuals.T * masses[rows]) @ residuals

    within, freedom = (
        np.sum(map_blocks(scatter, len(labels), _BLOCK_ROWS), axis=0, dtype=np.float64),
        len(labels) - len(counts),
    )
    within *= dim * freedom / max(np.trace(within), 1e-6)  # its shape is learnt; its size is the scale's to say
    within = (within + tuned.PRIOR_SEGMENTS * np.eye(dim)) / (freedom + tuned.PRIOR_SEGMENTS)
    weights = counts / (counts + 3)  # the mean of a small cluster is mostly noise
    speakers = weights.sum()
    centre = weights @ means * speakers / (speakers**2 + tuned.VOICES_FOR_HALF_THE_MEAN**2)
    between = ((means - centre).T * weights) @ (means - centre) + tuned.PRIOR_SPEAKERS * np.diag(psi)
    return Plda.from_covariances(centre, within, between / (speakers + tuned.PRIOR_SPEAKERS))


def scale_for_sizes(scale: float, labels: Labels) -> float:
    """Many small clusters need more trust in each segment to stay apart; large ones less, to stay whole."""
    counts = np.bincount(labels)
    ratio = tuned.USUAL_CLUSTER_SIZE * counts.sum() / (counts @ counts)
    return scale * max(0.6, float(ratio ** (tuned.SIZE_POWER * len(counts) / (len(counts) + 5))))


@dataclass(frozen=True)
class Mixture:
    """Coordinate ascent on one set of points. Each segment and cluster meets only what the linkage proposes."""

    points: Matrix
    masses: Vector
    model: VoiceModel
    proposer: Linkage

    def run(self, labels: Labels) -> Labels:
        for _ in range(_MOST_ROUNDS):
            moved = self.move(labels)
            labels = self._merge(moved)
            if moved.max() - labels.max() <= labels.max() // 500:
                break
        return moved if labels.max() == moved.max() else self.move(labels)

    def move(self, labels: Labels) -> Labels:
        """Let segments change cluster, or found one. They belong to several at once until the last step."""
        rows, scores, rivals = self.proposer.rivals(labels, _RIVALS)
        free = ~self.proposer.pinned[rows]
        rows, scores, rivals = rows[free], scores[free], rivals[free]
        if not len(rows):
            return labels
        least = self.proposer.threshold - tuned.PROPOSAL_SLACK / self.proposer.evidence.reliability[rows, None]
        candidates, count = np.column_stack([labels[rows], np.where(scores > least, rivals, -1)]), labels.max() + 1
        points, masses, width = self.points[rows], self.masses[rows], candidates.shape[1]
        shares, settled = (candidates == labels[rows, None]).astype(np.float32), np.ones(len(labels), np.float32)
        settled[rows] = 0
        weighted = self.masses * settled
        fixed_sums = sum_by_label(self.points, labels, count, weighted)
        fixed_totals, fixed_sizes, homes = (
            np.bincount(labels, weighted),
            np.bincount(labels, settled),
            candidates.clip(0),
        )

        def leave_one_out(block: slice) -> Matrix:
            chosen, own = candidates[block], shares[block] * masses[block, None]
            rest, others = (
                np.maximum(totals[chosen] - own, 1e-3).astype(np.float32),
                np.where(chosen < 0, 0, sizes[chosen] - shares[block]),
            )
            means = (sums[chosen] - own[:, :, None] * points[block, None]) / rest[:, :, None]
            return posteriors(
                self.model.same_voice(means, rest, points[block, None], masses[block, None]), others * (others > 1e-3)
            )

        for _ in range(_MOVE_STEPS):
            carried = shares * masses[:, None]
            sums = sum((sum_by_label(points, homes[:, n], count, carried[:, n]) for n in range(width)), fixed_sums)
            totals = fixed_totals + np.bincount(homes.ravel(), carried.ravel(), count)
            sizes = fixed_sizes + np.bincount(homes.ravel(), shares.ravel(), count)
            chances = np.concatenate(map_blocks(leave_one_out, len(rows), _BLOCK_VALUES // (width * points.shape[1])))
            shares += 0.5 * (chances[:, :-1] - shares)  # half steps, or two segments would swap clusters for ever
        labels = labels.copy()
        labels[rows] = np.column_stack([candidates, count + rows])[np.arange(len(rows)), chances.argmax(axis=1)]
        return compact_labels(labels)

    def _gains(self, pairs: Labels, labels: Labels) -> Vector:
        masses, counts = np.bincount(labels, self.masses).astype(np.float32), np.bincount(labels)
        means = sum_by_label(self.points, labels, len(counts), self.masses) / masses[:, None]

        def score(block: slice) -> Vector:
            left, right = pairs[block].T
            evidence = self.model.same_voice(means[left], masses[left], means[right], masses[right])
            return evidence + tuned.MERGING_PRIOR * self.model.merging_prior(counts[left], counts[right])

        return np.concatenate([[], *map_blocks(score, len(pairs), _BLOCK_VALUES // means.shape[1])])

    def _merge(self, labels: Labels) -> Labels:
        """Join clusters that are each other's best match, while the evidence is for one voice."""
        proposer = self.proposer
        for _ in range(_MERGE_STEPS):
            voices, pinned = Voices.of(proposer.evidence, labels), np.bincount(labels, proposer.pinned) > 0
            directions = voices.directions(proposer.likeness)
            pairs = distinct_pairs(close_pairs(directions, 4, least=proposer.threshold, exact=proposer.exact), pinned)
            gains = self._gains(pairs, labels)
            gains[np.einsum("nd,nd->n", *directions[pairs.T]) > tuned.ONE_VOICE_FOR_SURE] += 1e3
            if not (gains > 0).any():
                break
            before, labels = (
                len(voices),
                successors_of(
                    pairs[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]], voices.mass, pinned
                )[labels],
            )
            if before - labels.max() - 1 <= before // 500:
                break
        return labels
