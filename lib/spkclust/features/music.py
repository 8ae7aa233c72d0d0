"""Telling music and steady tones from speech: their partials stay where they are, and a voice's never do."""

from functools import cache

import numpy as np

from spkclust.arrays import Matrix, Vector, percentiles
from spkclust.features.options import MfccOptions

_BAND_HZ = (150, 4000)
_ENVELOPE_HZ = 230  # wider than the spacing of most harmonics
_LAG_SECONDS = 0.12  # longer than a vowel holds its pitch, shorter than most notes
# Three in four 5 s excerpts of five pieces of hold music pass these bounds, and no clip of the labelled speech does.
_STEADY = 0.31
_STEADY_FOR_A_SECOND = 0.85  # a short clip can be one long vowel
_STEADY_WITH_PAUSES = 0.75  # slow reading on one pitch is steady too, but stops between words
_PAUSE_DB = 20


@cache
def _band_and_reach(options: MfccOptions) -> tuple[slice, int]:
    bins_a_hertz = options.fft_size / options.sample_frequency
    return slice(*(round(hertz * bins_a_hertz) for hertz in _BAND_HZ)), max(1, round(_ENVELOPE_HZ * bins_a_hertz / 2))


def steadiness(power: Matrix, options: MfccOptions) -> Vector:
    """For every other frame, the correlation of its spectrum's fine structure with that of a moment before; else
    NaN.
    """
    band, reach = _band_and_reach(options)
    lag = max(1, round(500 * _LAG_SECONDS / options.frame_shift))
    spectra = power[::2, band]
    logs = np.log(spectra + (1e-3 * spectra.max(axis=1, keepdims=True) + 1e-3))
    totals = logs.cumsum(axis=1)
    width = 2 * reach + 1
    fine = logs[:, reach + 1 : -reach] - (totals[:, width:] - totals[:, :-width]) / width
    fine /= np.sqrt(np.einsum("tf,tf->t", fine, fine))[:, None] + 1e-2
    result = np.full(len(power), np.nan, np.float32)
    result[2 * lag :: 2] = np.einsum("tf,tf->t", fine[lag:], fine[:-lag])
    return result


def is_music(levels: Vector, steady: Vector, options: MfccOptions) -> bool:
    """Whether a segment's louder frames are too steady for speech. Their levels are in dB."""
    measured = (levels >= percentiles(levels[levels > levels.max() - 40], 50)) & ~np.isnan(steady)
    seconds = 4 * np.count_nonzero(measured) * options.frame_shift / 1000
    least = _STEADY_WITH_PAUSES if np.ptp(percentiles(levels, 15, 85)) > _PAUSE_DB else _STEADY
    return bool(seconds and percentiles(steady[measured], 50)[0] > max(least, _STEADY_FOR_A_SECOND / seconds**0.5))
