"""Ways to label a vector on arrival. They hold arrays, and know nothing of storage."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.repeats import SegmentTimes
from spkclust.scoring.space import Adaptation

RULES = ("posterior", "paper")
_LEAST_RECLUSTERING_PERIOD = 10  # segments; WCCN is learnt by re-clustering, so a young state needs it soon
_GROWTH_BETWEEN_RECLUSTERINGS = 0.1  # all the re-clusterings together then cost about eleven times the last
_RELABELLED_WEIGHT = 0.1  # it only keeps a few first labels from outvoting a whole cluster


@dataclass(frozen=True)
class Decision:
    """What a rule makes of an arrival."""

    speaker: int | None
    """None for a new speaker."""
    confidence: float
    mode: Vector | None = None
    posteriors: dict[int, float] = field(default_factory=dict)
    """The likeliest speakers, best first, each with the chance that this is that voice."""
    copy_of: int | None = None
    """The row of a remembered vector that holds the same speech."""


@dataclass(frozen=True)
class Offline:
    """What a rule makes of all the vectors at once."""

    labels: Labels
    confidences: Vector
    modes: Matrix | None = None
    adaptation: Adaptation | None = None


@dataclass(frozen=True)
class Context:
    """What is known of a set of segments besides their vectors. The paper's rule uses none of it."""

    seconds: Vector | None = None
    times: SegmentTimes | None = None
    anchors: Array | None = None
    """True for the segments by which a named speaker is known."""
    is_copy: Array | None = None
    adaptation: Adaptation | None = None
    radios: Sequence[Hashable | None] | None = None
    weights: Vector | None = None


@dataclass(frozen=True)
class Clues:
    """What is known of one segment besides its vector."""

    seconds: float | None = None
    radio: Hashable | None = None
    weight: float = 1.0


NO_CLUES = Clues()


class Rule(Protocol):
    """A way to label vectors one at a time, and all at once."""

    def load(self, vectors: Matrix, speakers: Labels, modes: Matrix | None, context: Context | None = None) -> None:
        """Replace what the rule remembers."""

    def decide(self, vector: Vector, clues: Clues = NO_CLUES) -> Decision: ...

    def learn(
        self, vector: Vector, speaker: int, mode: Vector | None, clues: Clues = NO_CLUES, is_copy: bool = False
    ) -> None: ...

    def cluster(self, vectors: Matrix, constraints: Constraints, context: Context | None = None) -> Offline:
        """Everything at once."""

    def rescore(self, vectors: Matrix, speakers: Labels, context: Context | None = None) -> Offline:
        """Confidences and modes computed afresh, for labels that stay."""


def is_time_to_recluster(count: int, fresh: int) -> bool:
    """The default schedule, for `count` stored vectors of which `fresh` came since the last time."""
    return fresh >= max(_LEAST_RECLUSTERING_PERIOD, _GROWTH_BETWEEN_RECLUSTERINGS * (count - fresh))


def keep_numbers(old: Labels, new: Labels, relabelled: Array, priority: Vector | None = None) -> Labels:
    """For each new cluster, the old speaker whose number it takes by the largest overlap, or 0 if it needs a new one.

    Args:
        relabelled: marks the segments that count little: users know a number by those that got it on arrival.
        priority: for each segment, what it counts for beyond that.
    """
    numbers = np.zeros(new.max() + 1, int)
    taken = set()
    pairs, members = np.unique(old * len(numbers) + new, return_inverse=True)
    overlaps = np.bincount(members, np.where(relabelled, _RELABELLED_WEIGHT, 1) + (0 if priority is None else priority))
    for speaker, cluster in zip(*np.divmod(pairs[np.argsort(-overlaps, kind="stable")], len(numbers)), strict=True):
        if not numbers[cluster] and speaker not in taken:
            numbers[cluster] = speaker
            taken.add(speaker)
    return numbers
