"""Audio in memory, on Kaldi's 16-bit scale."""

import io
from dataclasses import dataclass

import numpy as np
import soundfile

from spkclust.arrays import Matrix, Vector
from spkclust.errors import InputError
from spkclust.kaldi.data import Segment

FULL_SCALE = 32768


@dataclass(frozen=True)
class Audio:
    samples: Matrix
    """(samples, channels), int16 or float32."""
    rate: int

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate

    def cut(self, segment: Segment, channel: int = -1) -> Vector:
        """The segment's float32 samples, from its own channel, else `channel`; -1 averages all."""
        channel = channel if segment.channel is None else segment.channel
        channels = self.samples.shape[1]
        if channel >= channels:
            raise InputError(f"there is no channel {channel}: the audio has {channels}, counted from 0")
        end = None if segment.end < 0 else int(segment.end * self.rate + 0.5)
        samples = self.samples[int(segment.start * self.rate + 0.5) : end]
        if channel < 0 and channels > 1:
            return samples.mean(axis=1, dtype=np.float32)
        return samples[:, max(channel, 0)].astype(np.float32)


def resample(samples: Vector, rate: float, new_rate: float) -> Vector:
    if rate == new_rate or not len(samples):
        return samples
    import soxr

    return soxr.resample(samples, rate, new_rate)


def encode_wav(samples: Vector, rate: int) -> bytes:
    """One channel as 16-bit WAV, the only audio that Kaldi reads."""
    wav = io.BytesIO()
    pcm = np.clip(np.rint(samples), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    soundfile.write(wav, pcm, rate, format="WAV")
    return wav.getvalue()
