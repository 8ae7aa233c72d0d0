"""Where the voice changes in radio audio that has no pause between its key-ups."""

from collections.abc import Sequence

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.samples import on_pcm_scale, resample
from spkclust.embed.embedding import Embedding
from spkclust.model.model import Model
from spkclust.model.second_voice import voice_changes
from spkclust.parallel import parallel_map
from spkclust.scoring.space import directions_of

_STEP_SECONDS = 0.25
_WINDOW_SECONDS = 1.0
_FRAME_SECONDS = 0.02


def _best_edges(points: Vector, longest: Sequence[float]) -> list[int]:
    """The first row of each later part, such that the parts' rows are most alike. No part has more than its rows."""
    sums = np.cumsum(np.pad(points, ((1, 0), (0, 0))), axis=0)
    squares = np.vecdot(sums, sums)
    places = np.arange(len(sums))
    sizes = places - places[:, None]
    cohesion = np.sqrt(np.maximum(squares + squares[:, None] - 2 * sums @ sums.T, 0))
    best = np.where(places == 0, 0, -np.inf)
    choices = []
    for most in longest:
        # The recorder's times may be wrong, so a part that is too long is only unlikely.
        totals = np.where(sizes > 0, best[:, None] + cohesion - np.maximum(sizes - most, 0), -np.inf)
        choices.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    edges = [len(points)]
    for choice in reversed(choices[1:]):
        edges.append(int(choice[edges[-1]]))
    return edges[:0:-1]


def _quietest_near(samples: Vector, rate: int, seconds: float) -> float:
    size = round(_FRAME_SECONDS * rate)
    first = max(0, round((seconds - _STEP_SECONDS) * rate))
    near = samples[first : round((seconds + _STEP_SECONDS) * rate)]
    powers = near[: len(near) // size * size].reshape(-1, size).var(axis=1)
    return (first + size * (int(powers.argmin()) + 0.5)) / rate


def find_changes(model: Model, samples: Vector, rate: int, longest: Sequence[float]) -> list[float]:
    """The times that cut the samples into parts of one voice each; none if they are too short for so many.

    Args:
        longest: the most seconds that each part can last.
    """
    centres = np.arange(_STEP_SECONDS / 2, len(samples) / rate, _STEP_SECONDS)
    if len(centres) < 2 * len(longest):
        return []

    def point_at(centre: float) -> Vector:
        start, stop = (max(0, round((centre + side * _WINDOW_SECONDS / 2) * rate)) for side in (-1, 1))
        found = model.try_embedding([samples[start:stop]], rate)
        return directions_of(found.vector[None], model.backend)[0] if isinstance(found, Embedding) else np.zeros(1)

    points = np.array(np.broadcast_arrays(*parallel_map(point_at, centres)))
    edges = _best_edges(points, [seconds / _STEP_SECONDS for seconds in longest])
    return [round(_quietest_near(samples, rate, edge * _STEP_SECONDS), 2) for edge in edges]


def find_key_ups(model: Model, samples: Vector, rate: int) -> list[float]:
    """The times at which another person starts, when their number is not known."""
    at_rate = resample(on_pcm_scale(samples), rate, model.embedder.rate)
    return voice_changes(model.embedder, model.scorer, at_rate)
