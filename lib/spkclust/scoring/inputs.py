"""What the same-speaker model sees of two groups: their scores, what each is made of, and the set around them.

No input has a scale. Each score is divided by one that is expected: of the embedder, of the groups, or of the set.
"""

import numpy as np

from spkclust.arrays import Vector
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.profile import REPEATS, Levels

_PRIOR_SUPPORT = 0.5  # in pairs of segments: what an expected score counts for against those that are seen
_LEAST_SHARE = 0.05  # of the profile's target, in a divisor
# Within a set, scores are corrected for durations. From set to set that correction fails, since single words score
# far above it. So these are given as they would be at the pair's own durations.
_LEVELS = ("score", "cohesion", "cohesion_lead", "others", "set_cohesion", "set_mean", "set_nearest")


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


def _side(background: Background, groups: Groups, partners: Groups, levels: Levels, usual: float) -> Inputs:
    """Its scores are in units of the profile's target."""
    own = groups.statistics
    is_other = (groups.neighbours >= 0) & (groups.neighbours != partners.homes[:, None])
    is_other[:, -1] &= ~is_other[:, :-1].all(axis=1)  # as many, whether or not the partner is among them
    count = np.maximum(is_other.sum(axis=1), 1)
    adapted = np.where(is_other, groups.neighbour_scores, 0)
    unit = levels.target * own.reliability**2
    pairs = own.pair_share * own.sizes
    cohesion = (pairs * own.target_scores / unit + _PRIOR_SUPPORT * usual) / (pairs + _PRIOR_SUPPORT)
    # The share of the centred mean that is not noise: its cosine with another mean like it, of the same speaker.
    noise = (1 - own.pair_share) * (1 - cohesion * unit).clip(0)
    clarity = np.clip(1 - noise / np.maximum(background.centred_lengths(own), 1e-6), _LEAST_SHARE, 1)
    return {
        "size": np.log(own.sizes),
        "reliability": own.reliability,
        "cohesion": cohesion,
        "clarity": clarity,
        "others": _other_scores(background, groups, partners) / unit,
        "rival": adapted.max(axis=1) / np.sqrt(clarity),
        "neighbours": adapted.sum(axis=1) / count / np.sqrt(clarity),
    }


def pair_inputs(
    background: Background, left: Groups, right: Groups, levels: Levels, *, is_query: bool = False
) -> Inputs:
    """For each group of `left` with that of `right`. Swapping the two changes nothing.

    Args:
        is_query: someone chose one of the two to ask about, as in enrolment. In a set that came by itself, a speaker
            who has talked much is likely to talk again; here, a known speaker and an impostor are equally likely.
    """
    first = left.statistics
    second = right.statistics
    total, support = background.cohesion
    usual = (total / levels.target + _PRIOR_SUPPORT) / (support + _PRIOR_SUPPORT)
    one, other = _side(background, left, right, levels, usual), _side(background, right, left, levels, usual)
    reliability = first.reliability * second.reliability
    score = np.vecdot(first.sums, second.sums) / (first.weight * second.weight * reliability * levels.target)
    cohesion = np.sqrt(np.maximum(one["cohesion"], _LEAST_SHARE) * np.maximum(other["cohesion"], _LEAST_SHARE))
    others = (one["others"] + other["others"]) / 2
    adapted = np.vecdot(left.adapted, right.adapted)
    homes = (left.homes >= 0).astype(int) + ((right.homes >= 0) & (right.homes != left.homes))
    other_count = len(background) - homes
    between = background.between
    # Among N speakers, the best non-target score reaches sqrt(2 ln N) deviations.
    by_chance = (between.spread or levels.long_spread) * np.sqrt(2 * np.log(2 + other_count))
    of_set = {
        "is_query": is_query,
        "is_measured": levels.is_measured,
        REPEATS: background.repeats,
        "set_cohesion": usual,
        "set_mean": between.mean / levels.target,
        "set_nearest": between.nearest / levels.target,
        "set_spread": between.spread / levels.long_spread,
        "set_skewness": between.skewness,
    }
    lead = np.sign(first.weight - second.weight)  # of the larger group over the smaller
    inputs = {
        "score": score,
        "over_cohesion": score / cohesion,
        "beyond_others": np.clip((score - others) / np.maximum(cohesion - others, _LEAST_SHARE), -1, 2),
        "adapted": adapted / np.sqrt(one["clarity"] * other["clarity"]),
        "adapted_cosine": adapted,
        "over_chance": np.arcsinh(adapted / by_chance),
        "separation": np.log(levels.target * reliability / levels.spread(reliability)),
        "fewness": 1 / np.sqrt(1 + other_count),
        "count": np.log1p(other_count),
        **{name: np.full(len(score), x, float) for name, x in of_set.items()},
        **{name: (one[name] + other[name]) / 2 for name in one},
        **{f"{name}_lead": lead * (one[name] - other[name]) for name in ("size", "cohesion")},
    }
    return inputs | {name: inputs[name] * reliability for name in _LEVELS}
