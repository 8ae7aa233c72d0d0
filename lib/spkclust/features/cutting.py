"""Cutting long recordings into segments like those of push-to-talk traffic."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkclust.arrays import Vector
from spkclust.features.mfcc import compute_mfcc
from spkclust.features.options import MfccOptions
from spkclust.features.postprocess import energy_vad

_BRIDGED_FRAMES = 60


def speech_spans(samples: Vector, rate: int) -> list[tuple[float, float]]:
    """(start, end) in seconds of the stretches that the energy VAD keeps, with short pauses bridged."""
    energies = compute_mfcc(samples, MfccOptions(sample_frequency=rate, num_ceps=1, num_mel_bins=3))[:, 0]
    voiced = (
        np.flatnonzero(energy_vad(np.maximum(energies, 0), threshold=5.5, context=2)) if len(energies) else energies
    )
    runs = np.split(voiced, np.flatnonzero(np.diff(voiced) > _BRIDGED_FRAMES) + 1)
    return [(int(run[0]) / 100, int(run[-1] + 2) / 100) for run in runs if len(run)]


def cut_times(
    spans: Iterable[tuple[float, float]], rng: np.random.Generator, *, least: float = 0.7, mean: float = 2.5
) -> Iterator[tuple[float, float]]:
    """(start, end) of consecutive segments, each `least` plus an exponential time; a span's end cuts one short."""
    for start, limit in spans:
        while limit - start >= least:
            end = min(round(start + least + rng.exponential(mean - least), 2), limit)
            yield start, end
            start = end
