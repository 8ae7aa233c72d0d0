"""Drawing parts of a data set that are alike, and share as few speakers as can be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, sum_by_label, unit_rows
from spkclust.cluster.kinship import Kinship

_VOICE_AXES = 3  # the first mostly parts men from women
_MOST_DRAWS = 300
_GROUPS_IN_ALL_DRAWS = 300_000
_MOST_OVERSHOOT = 1.2
# The cost of a part's being off by one deviation in one trait is 1.
_SHARE_COST = 4  # of its being off by its whole share
_LEAK_COST = 2  # of leaking as much as the usual draw. No more, since parting men from women leaks least
_MOST_COST_OF_CAUTION = 2
_COLUMN_COST = 4  # since the user asked for it
_DRAWS_A_CHOICE = 8  # the best eighth are all good, and a choice among them lets seeds differ
_MOST_CHOICES = 8


def _draw(sizes: Vector, shares: Vector, rng: np.random.Generator) -> Labels:
    """In a random order, a group goes to the part that lacks most, if it brings that nearer to its share."""
    lacking = (shares * sizes.sum()).tolist()
    parts = np.full(len(sizes), len(shares))
    for group in rng.permutation(len(sizes)).tolist():
        if sizes[group] < _MOST_OVERSHOOT * (most := max(lacking)):
            parts[group] = part = lacking.index(most)
            lacking[part] -= sizes[group]
    for empty in np.flatnonzero((shares > 0) & ~np.isin(np.arange(len(shares)), parts)):
        if len(free := np.flatnonzero(parts == len(shares))) > 1:  # better too large than empty
            parts[rng.choice(free[sizes[free] <= np.median(sizes[free])])] = empty
    return parts


def _traits(points: Matrix, labels: Labels, seconds: Vector, columns: Sequence[Labels]) -> Matrix:
    """(segments, traits) in deviations: where its speaker's voice lies, how much it talks, each column's values."""
    means = unit_rows(sum_by_label(points, labels, labels.max() + 1))
    means -= means.mean(axis=0)
    axes = np.linalg.eigh(means.T @ means)[1][:, ::-1][:, :_VOICE_AXES]
    traits = np.column_stack([means @ axes, np.log(np.bincount(labels, seconds))])
    traits = ((traits - traits.mean(axis=0)) / (traits.std(axis=0) + 1e-6))[labels]
    marks = (np.arange(x.max() + 1) == x[:, None] for x in map(compact_labels, columns))
    return np.column_stack([traits, *(2 * _COLUMN_COST**0.5 * x for x in marks)])


@dataclass(frozen=True)
class Split:
    parts: Labels
    """Of each segment."""
    leaks: Vector
    """For each part, the expected share of its segments whose speaker is also in another."""
    unlikeness: float
    """The cost of the parts' being off their shares, and unlike the whole."""


def draw_split(
    kinship: Kinship,
    groups: Labels,
    points: Matrix,
    seconds: Vector,
    shares: Vector,
    *,
    columns: Sequence[Labels] = (),
    seed: int = 0,
) -> Split:
    """The last part has no share, and takes all that the others do not.

    Args:
        groups: (segments,) from 0. Each stays in one part, and holds whole clusters.
        columns: values of which each part is to have the same shares.
    """
    rng = np.random.default_rng(seed)
    sizes = np.bincount(groups, seconds)
    traits = sum_by_label(_traits(points, kinship.labels, seconds, columns), groups, len(sizes), seconds)
    wanted = np.append(shares, 1 - shares.sum())
    group_of_cluster = groups[np.unique(kinship.labels, return_index=True)[1]]

    def judged(parts: Labels) -> Split:
        own = np.bincount(parts, sizes, len(wanted)) + 1e-9
        offsets = sum_by_label(traits, parts, len(wanted)) / own[:, None] - traits.sum(axis=0) / sizes.sum()
        costs = np.square(offsets).sum(axis=1) + _SHARE_COST * (own / sizes.sum() / np.maximum(wanted, 1e-9) - 1) ** 2
        return Split(parts, kinship.leaks(parts[group_of_cluster], len(wanted)), float(costs[wanted > 0].sum()))

    count = int(np.clip(_GROUPS_IN_ALL_DRAWS // len(sizes), 2, _MOST_DRAWS))
    drawn = list(map(judged, {(x := _draw(sizes, shares, rng)).tobytes(): x for _ in range(count)}.values()))
    usual_leak = np.mean([x.leaks.sum() for x in drawn]) + 1e-9
    drawn.sort(key=lambda x: x.unlikeness + _LEAK_COST * x.leaks.sum() / usual_leak)
    chosen = drawn[rng.integers(min(_MOST_CHOICES, 1 + len(drawn) // _DRAWS_A_CHOICE))]
    return replace(chosen, parts=chosen.parts[groups])


def better_split(cautious: Split, plain: Split) -> Split:
    """Of one that keeps near neighbours together, and one that keeps only clusters so.

    Among few speakers the neighbours may chain until all the women are one group. Parting them is then the lesser harm.
    """
    return plain if cautious.unlikeness > plain.unlikeness + _MOST_COST_OF_CAUTION else cautious
