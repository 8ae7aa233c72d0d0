"""What the same-speaker model sees of two groups: their scores, what each is made of, and the set around them."""

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.scoring.background import Background, Groups

AVERAGE, FEWNESS, IS_QUERY, CORRECTED = range(4)
"""The columns that have other uses too. Fewness is 1 where the set has no other cluster, and near 0 among many."""
ADAPTED = 5
RELATIVE_TO_SET = 7
RELATIVE_SCORES = slice(6, 9)


def _other_scores(background: Background, groups: Groups, partners: Groups) -> Vector:
    """Each group's mean cosine with the clusters that hold neither it nor its partner; 0 if there are none."""
    total = groups.statistics.sums @ background.voted_sum
    votes = background.votes.sum()
    for homes in (groups.homes, np.where(partners.homes == groups.homes, -1, partners.homes)):
        left_out = background.votes[homes] * (homes >= 0)
        products = np.vecdot(groups.statistics.sums, background.clusters.sums[homes])
        total = total - left_out * products / background.clusters.weight[homes]
        votes = votes - left_out
    return np.where(votes > 1e-3, total / np.maximum(votes, 1e-3), 0) / groups.statistics.weight


def _side(background: Background, groups: Groups, partners: Groups) -> dict[str, Vector]:
    own = groups.statistics
    is_other = (groups.neighbours >= 0) & (groups.neighbours != partners.homes[:, None])
    is_other[:, -1] &= ~is_other[:, :-1].all(axis=1)  # as many, whether or not the partner is among them
    count = np.maximum(is_other.sum(axis=1), 1)
    raw, adapted = (np.where(is_other, x, 0) for x in (groups.raw_scores, groups.adapted_scores))
    pairs = own.pair_share * own.sizes
    usual = background.target_score[0] * own.reliability**2
    target = (pairs * own.target_scores + 0.5 * usual) / (pairs + 0.5)
    others = _other_scores(background, groups, partners)
    return {
        "size": np.log(own.sizes),
        "pair_share": own.pair_share,
        "seconds": own.log_seconds,
        "target": target,
        "others": others,
        "rival_raw": raw.max(axis=1),
        "neighbours_raw": raw.sum(axis=1) / count,
        "rival_adapted": adapted.max(axis=1),
        "neighbours_adapted": adapted.sum(axis=1) / count,
    }


def pair_features(background: Background, left: Groups, right: Groups, *, is_query: bool = False) -> Matrix:
    """(pairs, features) for each group of `left` with that of `right`. Swapping the two changes nothing.

    Args:
        is_query: someone chose one of the two to ask about, as in enrolment. In a set that came by itself, a speaker
            who has talked much is likely to talk again; here, a known speaker and an impostor are equally likely.
    """
    first = left.statistics
    second = right.statistics
    average = np.vecdot(first.sums, second.sums) / (first.weight * second.weight)
    sides = _side(background, left, right), _side(background, right, left)
    targets = np.sqrt(np.maximum(sides[0]["target"], 0.02) * np.maximum(sides[1]["target"], 0.02))
    others = (sides[0]["others"] + sides[1]["others"]) / 2
    homes = (left.homes >= 0).astype(int) + ((right.homes >= 0) & (right.homes != left.homes))
    other_count = len(background) - homes
    of_pair = [
        average,
        1 / np.sqrt(1 + other_count),
        np.full(len(average), is_query),
        average / (first.reliability * second.reliability),
        average / np.sqrt(first.squared_lengths * second.squared_lengths + 1e-12),
        np.vecdot(left.adapted, right.adapted),
        average / targets,
        np.clip((average - others) / np.maximum(targets - others, 0.05), -1, 2),
        np.log1p(other_count),
    ]
    of_set = [
        background.target_score[0],
        np.log1p(background.target_score[1]),
        np.log(background.clusters.sizes.mean()),
        *background.spread,
    ]
    one, other = (np.array(list(side.values())) for side in sides)
    lead = np.sign(first.weight - second.weight)  # of the larger group over the smaller
    rows = [np.array(of_pair), np.repeat(np.array(of_set)[:, None], len(average), 1), one + other, lead * (one - other)]
    return np.concatenate(rows, dtype=np.float32).T
