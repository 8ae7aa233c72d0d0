"""An embedder's profile: what makes its vectors and scores look like any other's.

A segment of d seconds is taken as a unit vector r v + noise, where v is its speaker and r^2 = d / (d + half_seconds)
its reliability. Two segments of one speaker then have the mean cosine target * r1 * r2.
"""

from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from spkclust.arrays import Matrix, Vector, unit_rows
from spkclust.backend.model import Backend
from spkclust.errors import InputError
from spkclust.formats.archives import archive_bytes, read_archive
from spkclust.parallel import map_blocks
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.space import directions_of
from spkclust.scoring.statistics import WeightedEmbeddings

USUAL_SECONDS = 3.0
"""Taken for segments whose durations are not given."""
REPEATS = "repeats"
"""The input that is the share of a set's segments that are not alone. Only the corrections see it."""
FALSE_ACCEPT_RATES = np.geomspace(0.001, 0.5, 28)
_LEAST_SECONDS = 0.05
_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True)
class Levels:
    """The usual cosines. The defaults are only units, for vectors whose set must show their levels by itself."""

    target: float = 0.7
    half_seconds: float = 1.0
    long_spread: float = 0.1
    short_spread: float = 0.1
    """The standard deviations of non-target cosines, at a reliability of 1 and of 0."""
    is_measured: bool = False

    def reliability(self, seconds: Vector) -> Vector:
        return np.sqrt(seconds / (seconds + self.half_seconds))

    def spread(self, reliabilities: Vector) -> Vector:
        """For pairs of segments whose reliabilities have these products."""
        return self.short_spread + (self.long_spread - self.short_spread) * reliabilities

    def weighted(
        self, points: Matrix, seconds: Vector | None = None, weights: Vector | None = None
    ) -> WeightedEmbeddings:
        """A duration that is not known is NaN."""
        seconds = np.full(len(points), np.nan) if seconds is None else seconds
        seconds = np.maximum(np.nan_to_num(seconds, nan=USUAL_SECONDS), _LEAST_SECONDS)
        weights = np.ones(len(points)) if weights is None else weights
        return WeightedEmbeddings(points, seconds, weights, self.reliability(seconds))


@dataclass(frozen=True)
class Space:
    """Where one embedder's vectors are compared."""

    origin: Vector | None = None
    """The mean of its vectors. A backend has its own."""
    centre: Vector | None = None
    """The mean of their directions."""
    projection: Matrix | None = None
    """Shrinks the directions in which channels differ, and in which one speaker varies."""

    def points(self, vectors: Matrix, backend: Backend | None) -> Matrix:
        """(segments, dim) float32 rows of unit length."""
        if self.origin is not None and vectors.shape[1] != len(self.origin):
            raise InputError(f"the vectors have dimension {vectors.shape[1]}, not their model's {len(self.origin)}")
        return self.projected(directions_of(vectors, backend, self.origin))

    def projected(self, directions: Matrix) -> Matrix:
        """In place."""
        if (projection := self.projection) is None:
            return directions
        if directions.shape[1] != len(projection):
            raise InputError(f"the vectors have dimension {directions.shape[1]}, not their model's {len(projection)}")

        def project(rows: slice) -> None:
            directions[rows] = unit_rows((directions[rows] - self.centre) @ projection)

        map_blocks(project, len(directions), _BLOCK_ROWS)
        return directions


def singleness(inputs: Inputs) -> Vector:
    """1 where a pair's smaller group is one segment, and towards 0 as it grows: one over the root of its size."""
    return np.exp(-np.maximum(inputs["size"] - np.abs(inputs["size_lead"]) / 2, 0) / 2)


def _slope(log_odds: Vector) -> Vector:
    """What is sure already gets no surer."""
    return np.clip(log_odds, -4, 4) / 3


def _ramp(values: Vector, zero: float, one: float, least: float = 0) -> Vector:
    return np.clip((values - zero) / (one - zero), least, 1)


def _likeness_to_pack(inputs: Inputs) -> Vector:
    """How far the pack's offset holds: for scores near the target, in sets where people are heard more than once.

    Among strangers it would make wrong merges, and each of those lowers the level that the next has to reach.
    The ramps were chosen by K with the starter and Resemblyzer, on whole sets, on few speakers and on strangers.
    """
    score, set_mean = (inputs[name] / inputs["reliability"] ** 2 for name in ("score", "set_mean"))
    has_repeats = _ramp(inputs[REPEATS], 0, 2 / 3) + _ramp(set_mean, 0.3, 0.7)
    is_too_small_to_tell = _ramp(inputs["fewness"], 1 / 3, 1)
    return _ramp(score, 0.4, 0.9, least=-1) * np.minimum(has_repeats + is_too_small_to_tell, 1)


def correction_inputs(log_odds: Vector, inputs: Inputs) -> Matrix:
    """(pairs, 2): for an offset and a steeper slope.

    The pack shows how an embedder's single segments vary, and little of its sessions. So both fade as the
    smaller group grows, and do not join two large ones.
    """
    return singleness(inputs)[:, None] * np.column_stack([_likeness_to_pack(inputs), _slope(log_odds)])


def query_correction_inputs(log_odds: Vector, inputs: Inputs) -> Matrix:
    """(pairs, 2): for a further offset and slope in queries."""
    return np.column_stack([inputs["is_query"], inputs["is_query"] * _slope(log_odds)])


@dataclass(frozen=True)
class Profile:
    """The default is that of vectors with no embedder."""

    space: Space = Space()
    levels: Levels = Levels()
    corrections: tuple[float, ...] = (0.0, 0.0)
    """What each of the `correction_inputs` adds to the same-speaker model's log-odds."""
    query_corrections: tuple[float, ...] = (0.0, 0.0)
    non_target_log_odds: Vector | None = None
    """Those that two different speakers pass at each of FALSE_ACCEPT_RATES."""
    embedder: str = ""
    backend: str = ""
    """The fingerprints of what was measured."""

    def corrected(self, log_odds: Vector, inputs: Inputs) -> Vector:
        log_odds = log_odds + correction_inputs(log_odds, inputs) @ self.corrections
        return log_odds + query_correction_inputs(log_odds, inputs) @ self.query_corrections

    def threshold_for(self, false_accept: float) -> float:
        """The log-odds that this share of the pairs of different speakers pass."""
        if self.non_target_log_odds is None:
            return -float(np.log(false_accept))  # no more than 1 / t of them have a likelihood ratio above t
        return float(np.interp(np.log(false_accept), np.log(FALSE_ACCEPT_RATES), self.non_target_log_odds))

    def to_bytes(self) -> bytes:
        return archive_bytes({**vars(self.space), **vars(self.levels), **vars(self), "space": None, "levels": None})


@lru_cache(8)
def profile_from(content: bytes | None) -> Profile:
    """From what `Calibration.profile` holds."""
    if content is None:
        return Profile()
    arrays = read_archive(content, "the model's profile")
    try:
        (offset, slope), (query_offset, query_slope) = arrays["corrections"], arrays["query_corrections"]
        return Profile(
            Space(*(arrays.get(x.name) for x in fields(Space))),
            Levels(*(arrays[x.name].item() for x in fields(Levels))),
            (float(offset), float(slope)),
            (float(query_offset), float(query_slope)),
            arrays.get("non_target_log_odds"),
            str(arrays["embedder"]),
            str(arrays["backend"]),
        )
    except (KeyError, ValueError):
        raise InputError("the model's profile is damaged") from None
