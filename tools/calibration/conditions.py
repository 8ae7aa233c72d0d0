"""The recording conditions under which the same-speaker model is fitted and judged."""

import subprocess
from dataclasses import dataclass

import numpy as np
from scipy import signal

from spkclust.audio.codecs import through_codec
from spkclust.audio.samples import FULL_SCALE, resample
from spkclust.features.augment import augment
from spkclust.formats.keys import generator_for

RATE = 16000


@dataclass(frozen=True)
class Seeds:
    """A distortion is drawn for each clip, for each speaker, or once for the whole set."""

    clip: np.random.Generator
    speaker: np.random.Generator
    shared: np.random.Generator

    @classmethod
    def of(cls, *names):
        return cls(*(generator_for(name) for name in names))


def _equalised(samples, rng, spread_db):
    knots = np.append(0, np.geomspace(150, RATE / 2, 9))
    response = signal.firwin2(257, knots, 10 ** (rng.normal(0, spread_db, len(knots)) / 20), fs=RATE)
    return signal.fftconvolve(samples, response, "same")


def _band_passed(samples, low, high):
    return signal.sosfilt(signal.butter(6, [low, high], "band", fs=RATE, output="sos"), samples)


def _with_noise(samples, rng, snr_db):
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.97)], rng.standard_normal(len(samples)))
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


def _clipped(samples, gain):
    return np.clip(gain * samples / np.abs(samples).max(), -1, 1)


def _levelled(samples):
    return (samples * 0.5 / np.abs(samples).max()).astype(np.float32)


def _at_rate(samples, rate):
    return resample(resample(samples, RATE, rate), rate, RATE)


def clean(samples, seeds):
    return samples


def narrowband(samples, seeds):
    return _at_rate(samples, 8000)


def codec2(samples, seeds):
    pcm = np.clip(resample(samples, RATE, 8000) * FULL_SCALE, -32768, 32767).astype("<i2").tobytes()
    done = subprocess.run("c2enc 3200 - - | c2dec 3200 - -", shell=True, input=pcm, capture_output=True, check=True)
    return resample(np.frombuffer(done.stdout, "<i2") / np.float32(FULL_SCALE), 8000, RATE)


def rate_11025(samples, seeds):
    return _at_rate(samples, 11025)


def landline(samples, seeds):
    """A handset for each speaker, the telephone band and mu-law."""
    line = _band_passed(_equalised(samples, seeds.speaker, 3), 300, 3400)
    return through_codec(_levelled(_with_noise(line, seeds.clip, 35)), RATE, "ulaw", seeds.clip)


def mobile(samples, seeds):
    """A handset for each speaker, and GSM or AMR."""
    line = _band_passed(_equalised(samples, seeds.speaker, 2), 150, 3700)
    return through_codec(_levelled(line), RATE, seeds.speaker.choice(["gsm", "amr"]), seeds.speaker)


def radio(samples, seeds):
    """One narrow, noisy channel for all, into which each speaker's transmitter clips."""
    sent = _clipped(_band_passed(_equalised(samples, seeds.speaker, 2), 300, 3300), seeds.speaker.uniform(1, 6))
    received = _with_noise(sent, seeds.clip, seeds.speaker.uniform(10, 25))
    band = seeds.shared.uniform(250, 400), seeds.shared.uniform(2500, 3400)
    return _levelled(_at_rate(_band_passed(_equalised(received, seeds.shared, 4), *band), 8000))


def room(samples, seeds):
    """One room and one distant microphone for all, with a seat for each speaker."""
    length = int(seeds.shared.uniform(0.3, 0.7) * RATE)
    response = seeds.speaker.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-seeds.speaker.uniform(-2, 8) / 20) / np.linalg.norm(response)
    response[0] = 1
    heard = _with_noise(signal.fftconvolve(samples, response)[: len(samples)], seeds.clip, 22)
    return _levelled(_equalised(heard, seeds.shared, 5))


def noise(samples, seeds):
    return _levelled(_with_noise(samples, seeds.clip, seeds.clip.uniform(3, 18)))


def clipping(samples, seeds):
    return _levelled(_clipped(samples, seeds.clip.uniform(3, 15)))


def rumble(samples, seeds):
    """An engine: low noise that is louder than the speech. Only conversations get it."""
    engine = _band_passed(seeds.clip.standard_normal(len(samples)), 25, seeds.clip.uniform(100, 300))
    return _levelled(samples + engine * samples.std() / engine.std() * 10 ** (seeds.clip.uniform(-3, 10) / 20))


def devices(samples, seeds):
    """Another device for each clip, whoever speaks."""
    return augment(samples * FULL_SCALE, RATE, seeds.clip) / FULL_SCALE


CONDITIONS = {
    condition.__name__: condition
    for condition in (clean, narrowband, codec2, radio, landline, room, rate_11025, devices, mobile, noise, clipping)
}
"""Each takes and gives samples in [-1, 1] at RATE."""
MAIN_CONDITIONS = ("clean", "narrowband", "codec2")
