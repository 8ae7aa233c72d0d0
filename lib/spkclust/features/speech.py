"""Which frames of radio audio are speech: not beeps, squelch, long silences or plain noise.

Speech is found by its voiced parts. The quiet frames around them say much about the speaker, so
they are kept too: an energy threshold loses accuracy.
"""

from functools import cache

import numpy as np

from spkclust.arrays import Array, Matrix, Vector, percentiles
from spkclust.features.options import MfccOptions

# The thresholds were set on the training speech, with beeps, squelch and noise as in tests/features/test_speech.py.
_PITCHES_HZ = np.geomspace(65, 450, 128)
_HARMONIC_BAND_HZ = (120, 2600)
_TONE_BAND_HZ = 4000
_VOICED = 4.8  # on noise the measure is about 2.3, and seldom passes this
_WEAKLY_VOICED = 3.2
_STEADY_CHANGE = 0.07
_PURE_SHARE = 0.985
_SWEEP_HZ = 100
_ABOVE_FLOOR_DB = 4.0
_LEAST_VARIATION_DB = 3.0
_BURST_BELOW_SPEECH_DB = 20.0
_FOREGROUND_DB = 17  # chosen on the meetings
_BELOW_TOP_DB = 6  # keeps speech in loud noise
_TINY = np.float32(1e-2)
MARGIN_SECONDS = 0.5
_BURST_SECONDS = 0.12
_ONE_WORD_SECONDS = 0.55  # a clip this short may be all speech, with no floor to rise above


@cache
def _combs(options: MfccOptions) -> Matrix:
    """(low FFT bins, pitches): ripples that match the log spectrum of a voice at each pitch."""
    frequencies = np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)
    low, high = _HARMONIC_BAND_HZ
    frequencies = frequencies[frequencies < high, None]
    taper = np.clip((frequencies - low) / 150, 0, 1) * np.cos(frequencies / high * np.pi / 2)
    ripples = np.cos(2 * np.pi * frequencies / _PITCHES_HZ)
    # Blind to the spectral envelope, so that coloured noise does not pass for a voice.
    envelopes = np.cos(np.pi * frequencies / high * np.arange(8))
    ripples -= envelopes @ np.linalg.lstsq(taper**0.5 * envelopes, taper**0.5 * ripples, rcond=None)[0]
    return (taper * ripples / (np.linalg.norm(taper * ripples, axis=0) + 1e-10)).astype(np.float32)


def _ripples(power: Matrix, options: MfccOptions) -> tuple[Matrix, Vector]:
    """(how well each frame and its two neighbours match each pitch, each frame's energy in the harmonics' band)"""
    combs = _combs(options)
    low = power[:, : len(combs)]
    energy = np.einsum("tf->t", low) + _TINY
    ripple = np.log(low + 3e-5 * energy[:, None]) @ combs
    ripple = np.concatenate([ripple[:1], ripple, ripple[-1:]])
    return ripple[:-2] + ripple[1:-1] + ripple[2:], energy


def pitches(power: Matrix, options: MfccOptions) -> tuple[Vector, Array]:
    """For each frame: (the log of its likeliest pitch, whether it is voiced)"""
    ripples = _ripples(power, options)[0]
    return np.log(_PITCHES_HZ)[ripples.argmax(axis=1)], ripples.max(axis=1) / 3 > _WEAKLY_VOICED


def measure_frames(power: Matrix, options: MfccOptions) -> Matrix:
    """(frames, 3) from power spectra: level in dB, voicing, and 1 for a frame that looks like a beep."""
    ripples, energy = _ripples(power, options)
    voicing = ripples.max(axis=1) / 3
    # A beep is steadier, or purer, than any voice.
    band = power[:, : int(_TONE_BAND_HZ * options.fft_size / options.sample_frequency)].copy()
    total = np.einsum("tf->t", band) + _TINY
    steady = np.append(False, np.einsum("tf->t", np.abs(band[1:] - band[:-1])) < _STEADY_CHANGE * total[1:])
    hertz_a_bin = options.sample_frequency / options.fft_size
    rows = np.arange(len(band))[:, None]
    peaks = band.argmax(axis=1)[:, None]

    def without(spectra: Matrix, peaks: Array, hertz: float) -> Matrix:
        reach = max(2, round(hertz / hertz_a_bin))
        spectra[rows, (peaks + np.arange(-reach, reach + 1)).clip(0, spectra.shape[1] - 1)] = 0
        return spectra

    beside_a_sweep = np.einsum("tf->t", without(band.copy(), peaks, _SWEEP_HZ))
    beside_a_tone = without(band, peaks, 0)
    beside_two_tones = np.einsum("tf->t", without(beside_a_tone, beside_a_tone.argmax(axis=1)[:, None], 0))
    pure = np.minimum(2 * beside_a_sweep, beside_two_tones) + _TINY < (1 - _PURE_SHARE) * total
    return np.column_stack([10 * np.log10(energy), voicing, (steady | pure) & (total > 1)])


def _count_near(mask: Array, reach: int) -> Array:
    """How many frames within `reach` of each frame are set."""
    return np.convolve(mask, np.ones(2 * reach + 1))[reach : reach + len(mask)]


def select_frames(measures: Matrix, options: MfccOptions, margin: float = MARGIN_SECONDS) -> Array:
    """The speech frames of one segment, as a mask: those within `margin` seconds of a voiced one."""
    level, voicing, beep_like = measures.T
    per_second = 1000 / options.frame_shift
    overlap = -(-options.window_size // options.window_shift)
    audible = level > -10
    usable = audible & (_count_near(_count_near(beep_like, 1) >= 2, overlap) == 0)
    if not usable.any():
        return usable
    raised = usable & (level > percentiles(level[usable], 5) + _ABOVE_FLOOR_DB)
    if len(level) < _ONE_WORD_SECONDS * per_second:
        raised = usable
    voiced, weakly_voiced = (
        raised & (_count_near(raised & (voicing > threshold), 1) >= 2) for threshold in (_VOICED, _WEAKLY_VOICED)
    )
    if voiced.sum() < 5:  # a deep voice in noise; unlike a burst of noise, it rises and falls
        voiced = weakly_voiced
        if (
            voiced.sum() < max(3, 0.15 * raised.sum())
            or np.ptp(percentiles(level[raised], 25, 75)) < _LEAST_VARIATION_DB
        ):
            return np.zeros_like(usable)
    # Squelch: loud, unvoiced and lasting, before the first voiced frame or after the last.
    outside = (voiced.cumsum() == 0) | (voiced[::-1].cumsum()[::-1] == 0)
    loud = outside & raised & (level > percentiles(level[voiced], 50) - _BURST_BELOW_SPEECH_DB)
    reach = round(_BURST_SECONDS * per_second / 2)
    cores = _count_near(loud & (voicing < _WEAKLY_VOICED + 0.7), reach) > 2 * reach
    usable &= ~(outside & (_count_near(cores, reach + overlap) > 0))
    return usable & (_count_near(weakly_voiced & usable, round(margin * per_second)) > 0)


def foreground(measures: Matrix, options: MfccOptions, margin: float) -> Array:
    """The frames within `margin` seconds of a clear voice. In a long recording, faint ones are people further off."""
    level, voicing, _ = measures.T
    floor, top = percentiles(level, 5, 98)
    clear = (voicing > _VOICED) & (level > min(floor + _FOREGROUND_DB, top - _BELOW_TOP_DB))
    return _count_near(clear & (_count_near(clear, 3) >= 2), round(margin * 1000 / options.frame_shift)) > 0
