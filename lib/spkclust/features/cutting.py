"""Cutting long recordings into segments like those of push-to-talk traffic."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkclust.arrays import Vector, stacked_rows
from spkclust.features.mfcc import power_spectra
from spkclust.features.options import MfccOptions
from spkclust.features.postprocess import energy_vad

_BRIDGED_FRAMES = 60  # pauses within a sentence are shorter than 0.6 s
_SRE_THRESHOLD = 5.5  # that of Kaldi's SRE recipes


def speech_spans(samples: Vector, rate: int) -> list[tuple[float, float]]:
    """(start, end) in seconds of the stretches that the energy VAD keeps, with short pauses bridged."""
    return speech_spans_of_blocks([samples], rate)


def speech_spans_of_blocks(blocks: Iterable[Vector], rate: int) -> list[tuple[float, float]]:
    """`speech_spans` for a recording that comes in blocks."""
    options = MfccOptions(sample_frequency=rate, num_ceps=1, num_mel_bins=3)
    energies = stacked_rows((energies for _, energies in power_spectra(blocks, options)), 1)[:, 0]
    if not len(energies):
        return []
    voiced = np.flatnonzero(energy_vad(np.log(np.maximum(energies, 1)), threshold=_SRE_THRESHOLD, context=2))
    runs = np.split(voiced, np.flatnonzero(np.diff(voiced) > _BRIDGED_FRAMES) + 1)
    shift = options.window_shift  # a whole number of samples, so not always 10 ms
    return [(int(run[0]) * shift / rate, int(run[-1] + 2) * shift / rate) for run in runs if len(run)]


def cut_times(
    spans: Iterable[tuple[float, float]], rng: np.random.Generator, *, least: float = 0.7, mean: float = 2.5
) -> Iterator[tuple[float, float]]:
    """(start, end) of consecutive segments, each `least` plus an exponential time; a span's end cuts one short."""
    for start, limit in spans:
        while limit - start >= least:
            end = min(round(start + least + rng.exponential(mean - least), 2), limit)
            yield start, end
            start = end
