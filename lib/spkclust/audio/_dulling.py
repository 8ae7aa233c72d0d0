"""What FFmpeg's Opus decoder and soxr do to wideband speech on the way to 48 kHz and back, as one filter."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np

from spkclust._kernels import LANES, Floats, Int, Run, Variable, in_lanes, kernel, span
from spkclust.arrays import Vector

# Hz, and the gain there of FFmpeg's decoder and soxr together, measured against libopus on speech.
_DULLING = {
    **{5200: 1.0, 5600: 0.998, 5900: 0.991, 6200: 0.976, 6500: 0.946, 6800: 0.898, 7000: 0.853, 7200: 0.798},
    **{7400: 0.732, 7450: 0.707, 7500: 0.664, 7550: 0.589, 7600: 0.473, 7650: 0.334, 7700: 0.2, 7750: 0.096},
    **{7800: 0.036, 7850: 0.01, 7900: 0.0},
}
_REACH = 56  # of the filter, in samples on each side
_OUTPUTS = 4 * LANES  # at once, which keeps the processor's multipliers busy


@cache
def _taps(rate: int) -> Vector:
    gains = np.interp(np.fft.rfftfreq(2048, 1 / rate), list(_DULLING), list(_DULLING.values()))
    return np.fft.irfft(gains)[np.arange(-_REACH, _REACH + 1)].astype(np.float32)


@kernel
def _fill_filtered(samples: Floats, taps: Floats, count: Int, filtered: Floats) -> None:
    runs = [Run(start) for start in range(0, _OUTPUTS, LANES)]
    for first in span(0, count, _OUTPUTS):
        totals = [Variable(in_lanes(0)) for _ in runs]
        for n in span(0, 2 * _REACH + 1):
            for total, run in zip(totals, runs, strict=True):
                total.add(taps[n] * samples.after(first + n)[run])
        for total, run in zip(totals, runs, strict=True):
            filtered.after(first)[run] = total


def dulled(blocks: Iterable[Vector], rate: int) -> Iterator[Vector]:
    """As many samples as come, with no delay."""
    held, silence, spare = (np.zeros(count, np.float32) for count in (_REACH, _REACH, _OUTPUTS))
    for block in chain(blocks, [silence]):
        samples = np.concatenate([held, block, spare])
        count = max(0, len(held) + len(block) - 2 * _REACH)
        filtered, held = np.empty(count + _OUTPUTS, np.float32), samples[count:-_OUTPUTS]
        _fill_filtered(samples, _taps(rate), count, filtered)
        if count:
            yield filtered[:count]
