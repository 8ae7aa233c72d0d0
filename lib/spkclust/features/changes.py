"""How the sound before each moment of a clip differs from that after it: cheap signs that the speaker changes."""

from functools import cache

import numpy as np

from spkclust.arrays import Array, Matrix, Vector, percentiles
from spkclust.features import mfcc, speech
from spkclust.features.options import MfccOptions

STEP_SECONDS = 0.1
LEAST_PART_SECONDS = 0.7
_FRAMES_A_STEP = 5
_CEPSTRA = 10
_REACHES = {"near": 10, "far": 30}  # in steps, to each side
_LOUD_DB = 25  # below the clip's top


@cache
def _options(rate: float) -> MfccOptions:
    """The band that every telephone and radio passes, in frames that show a voice's harmonics."""
    shift = 1000 * STEP_SECONDS / _FRAMES_A_STEP
    return MfccOptions(sample_frequency=rate, frame_length=50, frame_shift=shift, high_freq=3800, use_energy=False)


def _frames(samples: Vector, rate: float) -> tuple[Matrix, Vector, Vector, Array]:
    """(cepstra, level in dB below the top, log pitch, whether it is voiced)"""
    options = _options(rate)
    filters = mfcc.mel_filters(options)
    parts = [(x @ filters, *speech.pitches(x, options)) for x, _ in mfcc.power_spectra([samples], options)]
    energies, log_pitch, is_voiced = map(np.concatenate, zip(*parts, strict=True))
    level = 10 * np.log10(energies.sum(axis=1) + 1)
    (top,) = percentiles(level, 95)
    # The floor makes digital silence like any other.
    cepstra = mfcc.cepstra_of(energies + np.float32(10 ** (top / 10 - 8)), level, options)[:, 1 : _CEPSTRA + 1]
    return cepstra, np.maximum(level - top, -70), log_pitch, is_voiced


class _Sides:
    """Weighted means and covariances of some columns, over a stretch before each place and one after it."""

    def __init__(self, values: Matrix, weights: Vector, edges: Array) -> None:
        """`edges` is (3, places): the steps at which the first stretch starts, the two meet, and the second ends."""
        steps = len(values) // _FRAMES_A_STEP
        values = np.column_stack([values - values.mean(axis=0), np.ones(len(values))])
        grouped, weighted = (x[: steps * _FRAMES_A_STEP].reshape(steps, _FRAMES_A_STEP, -1) for x in (values, weights))
        moments = (grouped * weighted).transpose(0, 2, 1) @ grouped
        sums = np.cumsum(np.concatenate([np.zeros_like(moments[:1]), moments]), axis=0)
        # Each side also gets one frame's worth of the whole clip, so that an empty one shows no difference.
        whole = sums[-1] / (sums[-1, -1, -1] + 1e-3) + 1e-3 * np.eye(values.shape[1])
        sides = np.diff(sums[edges], axis=0) + whole
        sides = np.concatenate([sides, sides.sum(axis=0, keepdims=True)])
        self.counts = sides[..., -1, -1]
        self.means = sides[..., -1, :-1] / self.counts[..., None]
        self.covariances = sides[..., :-1, :-1] / self.counts[..., None, None]
        self.covariances -= self.means[..., None] * self.means[..., None, :]

    @property
    def gaps(self) -> Matrix:
        return np.abs(self.means[0] - self.means[1])

    @property
    def deviations(self) -> Matrix:
        return np.sqrt(np.diagonal(self.covariances[:2], axis1=-2, axis2=-1).mean(axis=0))

    @property
    def least_log_count(self) -> Vector:
        return np.log(self.counts[:2].min(axis=0))

    @property
    def likelihood_ratio(self) -> Vector:
        """Of two Gaussians against one, for each frame (the GLR)."""
        ridge = 0.05 * np.diag(np.diagonal(self.covariances[2], axis1=-2, axis2=-1).mean(axis=0))
        first, second, both = self.counts * np.linalg.slogdet(self.covariances + ridge)[1]
        return (both - first - second) / self.counts[2]


def change_inputs(samples: Vector, rate: float) -> tuple[Vector, dict[str, Vector]]:
    """(times, the named inputs at each) for samples on the 16-bit scale. A clip too short for two parts has none."""
    least = round(LEAST_PART_SECONDS / STEP_SECONDS)
    if len(samples) / rate < (2 * least + 2) * STEP_SECONDS:
        return np.zeros(0), {}
    cepstra, level, log_pitch, is_voiced = _frames(samples, rate)
    steps = len(level) // _FRAMES_A_STEP
    places = np.arange(least, steps - least + 1)
    loud = np.clip((level + _LOUD_DB) / 10 + 0.5, 0, 1)
    inputs: dict[str, Vector] = {}
    for name, reach in _REACHES.items():
        edges = np.array([places - reach, places, places + reach]).clip(0, steps)
        voice = _Sides(cepstra, loud, edges)
        pitch = _Sides(np.column_stack([log_pitch, level]), loud * is_voiced, edges)
        floor = _Sides(np.column_stack([level, cepstra]), 1 - loud, edges)
        own = {f"cepstrum_{number + 1}": x for number, x in enumerate(voice.gaps.T)}
        own |= {"glr": voice.likelihood_ratio, "loud_frames": voice.least_log_count}
        own |= {"pitch": pitch.gaps[:, 0], "pitch_spread": pitch.deviations[:, 0], "level": pitch.gaps[:, 1]}
        own |= {"voiced_frames": pitch.least_log_count, "quiet_frames": floor.least_log_count}
        own |= {"floor_level": floor.gaps[:, 0], "floor_shape": np.linalg.norm(floor.gaps[:, 1:], axis=1)}
        inputs |= {f"{key}_{name}": x for key, x in own.items()}
    centres = places * _FRAMES_A_STEP - 1
    for reach in (3, 8, 16):
        near = level[centres[:, None] + np.arange(-reach, reach + 1)]
        inputs |= {f"mean_level_{reach}": near.mean(axis=1), f"least_level_{reach}": near.min(axis=1)}
    # A difference counts for more where it is the greatest nearby.
    for name in ("glr_near", "glr_far", "pitch_near"):
        padded = np.pad(inputs[name], 4, mode="edge")
        inputs[f"{name}_peak"] = inputs[name] - np.lib.stride_tricks.sliding_window_view(padded, 9).max(axis=1)
    inputs["edge_seconds"] = np.minimum(places, steps - places).clip(0, _REACHES["far"]) * STEP_SECONDS
    return places * STEP_SECONDS, inputs
