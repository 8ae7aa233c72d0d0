"""Random devices, rooms and speeds, so that training learns what is not the speaker."""

import numpy as np
import scipy

from spkclust.arrays import Vector
from spkclust.audio.codecs import through_codec
from spkclust.audio.samples import resample
from spkclust.features.options import AugmentOptions

_CURVE_POINTS = 257
_SQUELCH_TONES_HZ = (67, 254)  # the range of CTCSS
_LOW_PASS_HZ = (3400, 8000)


def _smooth_curve(frequencies: Vector, spread_db: float, rng: np.random.Generator) -> Vector:
    """A gain in dB: cosine ripples on a randomly warped axis, the slow ones strongest."""
    position = (frequencies / frequencies[-1]) ** rng.uniform(0.5, 1.0)
    orders = np.arange(1, 15)
    weights = orders ** -rng.uniform(0.2, 1.0)
    weights *= spread_db * np.sqrt(2) / np.linalg.norm(weights)
    return (weights * rng.standard_normal(len(orders))) @ np.cos(np.pi * np.outer(orders, position))


def _band_gain(frequencies: Vector, rng: np.random.Generator) -> Vector:
    low = rng.uniform(40, 420)
    high = np.exp(rng.uniform(np.log(3000), np.log(8500)))
    low_order, high_order = rng.integers(1, 7), rng.integers(2, 11)
    high_pass = 1 + (low / np.maximum(frequencies, 1)) ** (2 * low_order)
    return (high_pass * (1 + (frequencies / high) ** (2 * high_order))) ** -0.5


def _stretch(curve: Vector, length: int) -> Vector:
    return np.interp(np.linspace(0, len(curve) - 1, length), np.arange(len(curve)), curve).astype(np.float32)


def _room_response(rate: int, rng: np.random.Generator) -> Vector:
    """A direct path, then noise that dies away by 60 dB."""
    length = int(rng.uniform(0.1, 0.6) * rate)
    response = rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
    response *= 10 ** (-rng.uniform(3, 20) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _low_passed(samples: Vector, rate: int, edge: float) -> Vector:
    """As an encoder or a resampler leaves it: nothing at all above the edge."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    spectrum = scipy.fft.rfft(samples, size)
    spectrum[int(edge / rate * size) :] = 0
    return scipy.fft.irfft(spectrum, size)[: len(samples)]


def _with_tone(samples: Vector, rate: int, rng: np.random.Generator) -> Vector:
    """A radio's squelch tone, or mains hum with its harmonics, 8 to 30 dB below the speech."""
    phase = np.arange(len(samples), dtype=np.float32) * np.float32(2 * np.pi / rate)
    if rng.random() < 0.6:
        tone = np.sin(phase * np.float32(rng.uniform(*_SQUELCH_TONES_HZ)))
    else:
        harmonics = np.arange(1, 6, dtype=np.float32)
        tone = (rng.random(5, np.float32) / harmonics) @ np.sin(
            np.outer(harmonics * np.float32(rng.choice([50, 60])), phase)
        )
    return samples + tone * np.float32(samples.std() / (tone.std() + 1e-9) * 10 ** (-rng.uniform(8, 30) / 20))


def augment(
    samples: Vector, rate: int, rng: np.random.Generator, *, speed: float = 1.0, options: AugmentOptions | None = None
) -> Vector:
    """One segment as another device in another room might have recorded it.

    Args:
        samples: one channel on the 16-bit scale.
        speed: above 1, the voice is faster and higher.
    Returns:
        float32 samples at the same rate and on the same scale.
    """
    options = options or AugmentOptions()
    samples = resample(samples.astype(np.float32, copy=False), rate * speed, rate)
    length = len(samples)
    if length < 2 or not samples.any() or rng.random() < options.clean_prob:
        return samples

    def drawn(probability: float) -> bool:
        return rng.random() < probability

    room = _room_response(rate, rng) if drawn(options.reverb_prob) else None
    size = scipy.fft.next_fast_len(length + (256 if room is None else len(room)), real=True)
    frequencies = np.linspace(0, rate / 2, _CURVE_POINTS)
    device = 10 ** (_smooth_curve(frequencies, rng.uniform(0.2, 1) * options.equalizer_db, rng) / 20)
    if drawn(options.band_prob):
        device *= _band_gain(frequencies, rng)
    spectrum = scipy.fft.rfft(samples, size)
    spectrum *= _stretch(device, len(spectrum))
    if room is not None:
        spectrum *= scipy.fft.rfft(room, size)
    if drawn(options.noise_prob):
        colour = 10 ** (_smooth_curve(frequencies, rng.uniform(0, 4), rng) / 20)
        colour *= (frequencies + 100) ** -max(0, rng.uniform(-0.5, 0.8))
        if drawn(0.3):  # noise in the room passes through the device too
            colour *= device
        noise = (rng.random(2 * len(spectrum), np.float32) - 0.5).view(np.complex64) * _stretch(colour, len(spectrum))
        snr = rng.uniform(options.min_snr, options.max_snr)
        spectrum += noise * np.float32(10 ** (-snr / 20) * np.linalg.norm(spectrum) / np.linalg.norm(noise))
    samples = scipy.fft.irfft(spectrum, size)[:length]
    samples /= np.abs(samples).max()
    if drawn(options.clip_prob):
        samples = np.clip(samples * np.float32(rng.uniform(1.5, 5)), -1, 1)
    samples *= np.float32(10 ** (-rng.uniform(1, max(1, options.gain_db)) / 20))
    if options.low_pass_prob and drawn(options.low_pass_prob):
        samples = _low_passed(samples, rate, rng.uniform(*_LOW_PASS_HZ))
    if options.tone_prob and drawn(options.tone_prob):
        samples = _with_tone(samples, rate, rng)
    if drawn(options.codec_prob):
        codecs = options.codecs.split(",")
        samples = through_codec(samples, rate, codecs[rng.integers(len(codecs))], rng)
    return samples * 32767
