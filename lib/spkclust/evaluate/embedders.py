"""How well a model tells the pack's speakers apart, and how quickly."""

import time
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spkclust.embed.pack import read_pack
from spkclust.model.checking import eer_of
from spkclust.model.first_use import pack_vectors
from spkclust.model.model import Model
from spkclust.parallel import parallel_map
from spkclust.scoring.measuring import CLEAN, measure_levels, measure_space, scored_pairs

_EDGES_SECONDS = (0, 1, 2.5, np.inf)
_TIMED_CLIPS = 200


@dataclass(frozen=True)
class Measurement:
    """Equal error rates, for one clip against another of the same corpus."""

    eer: float
    """Of all the clean clips."""
    by_duration: dict[str, float]
    """By the shorter of two clean clips."""
    by_condition: dict[str, float]
    """For a clip in that condition, against one in the same or a clean one."""
    speed: float
    """Seconds of audio that are embedded in a second."""


def _speed(model: Model) -> float:
    pack, embedder = read_pack(), model.embedder
    clips = [x for _, x in pack.map(lambda samples: samples, np.arange(_TIMED_CLIPS), embedder.rate)]
    begun = time.perf_counter()
    list(parallel_map(lambda samples: model.try_embedding([samples], round(embedder.rate)), clips))
    return sum(map(len, clips)) / embedder.rate / (time.perf_counter() - begun)


def measure_model(model: Model) -> Measurement:
    points = measure_space(pack_vectors(model.embedder, is_checked=False), model.backend)[1]
    first, second, cosines = scored_pairs(points)
    reliability = measure_levels(points).reliability(points.seconds)
    scores = cosines / (reliability[first] * reliability[second])
    is_target = points.speakers[first] == points.speakers[second]

    def eer(is_kept: np.ndarray) -> float:
        return round(eer_of(scores[is_kept], is_target[is_kept]), 4)

    def both_in(*conditions: str) -> np.ndarray:
        is_in = np.isin(points.conditions, conditions)
        return is_in[first] & is_in[second]

    is_clean = both_in(CLEAN)
    shorter = np.minimum(points.seconds[first], points.seconds[second])
    by_duration = {
        f"{low:g} to {high:g} s" if high < np.inf else f"over {low:g} s": eer(
            is_clean & (low <= shorter) & (shorter < high)
        )
        for low, high in pairwise(_EDGES_SECONDS)
    }
    others = sorted(set(read_pack().conditions.tolist()) - {CLEAN})
    by_condition = {CLEAN: eer(is_clean)} | {x: eer(both_in(CLEAN, x) & ~is_clean) for x in others}
    return Measurement(eer(is_clean), by_duration, by_condition, round(_speed(model), 1))
