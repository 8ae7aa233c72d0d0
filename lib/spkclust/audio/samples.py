"""Audio in memory, on Kaldi's 16-bit scale."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soundfile

from spkclust.arrays import Array, Matrix, Vector
from spkclust.errors import InputError
from spkclust.kaldi.data import Segment

FULL_SCALE = 32768
_MOST_UNIT_PEAK = 4  # decoders and filters overshoot 1; on the 16-bit scale, this little holds no speech
_CANCELLED = 0.5  # power of the sum over the sum of powers: 1 for unrelated channels, 0 for opposite ones


@dataclass(frozen=True)
class Audio:
    """A whole recording."""

    samples: Matrix
    """(samples, channels), int16 or float32."""
    rate: int

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate

    def cut(self, segment: Segment, channel: int = -1) -> Vector:
        """The segment's float32 samples, from its own channel, else `channel`; -1 averages all."""
        start, stop = sample_range(segment, self.rate)
        return one_channel(self.samples[start:stop], channel if segment.channel is None else segment.channel)


def sample_range(segment: Segment, rate: int) -> tuple[int, int | None]:
    """The segment's first sample and the one after its last; None for the recording's end."""
    return int(segment.start * rate + 0.5), None if segment.end < 0 else int(segment.end * rate + 0.5)


def one_channel(samples: Matrix, channel: int = -1) -> Vector:
    """From (samples, channels) to float32: that channel, or for -1 the mean of all.

    Where the channels cancel, as when one is wired in reverse, those that oppose the first are turned over.
    """
    channels = samples.shape[1]
    if channel >= channels:
        raise InputError(f"there is no channel {channel}: the audio has {channels}, counted from 0")
    if channel >= 0 or channels == 1:
        return samples[:, max(channel, 0)].astype(np.float32)
    floats = np.ascontiguousarray(samples.T, np.float32)
    products = np.vecdot(floats[:, None], floats)
    signs = np.where((products.sum() < _CANCELLED * products.trace()) & (products[0] < 0), -1, 1)
    return (signs / channels).astype(np.float32) @ floats


def on_pcm_scale(samples: Array) -> Vector:
    """One channel on the 16-bit scale, from samples that are on it or are floats in [-1, 1]."""
    samples = np.asarray(samples)
    is_unit_scale = samples.dtype.kind == "f" and np.abs(samples).max(initial=0) < _MOST_UNIT_PEAK
    samples = one_channel(samples) if samples.ndim == 2 else samples.astype(np.float32, copy=False)
    return samples * np.float32(FULL_SCALE) if is_unit_scale else samples


def joined(blocks: Iterable[Vector]) -> Vector:
    """The blocks of one channel as one array."""
    parts = list(blocks)
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.zeros(0, np.float32)])


def resample_blocks(blocks: Iterable[Array], rate: float, new_rate: float) -> Iterator[Array]:
    """`resample` for a stream of float32 blocks."""
    if rate == new_rate:
        yield from blocks
        return
    import soxr

    stream = None
    for block in blocks:
        stream = stream or soxr.ResampleStream(rate, new_rate, block.shape[1] if block.ndim > 1 else 1)
        yield stream.resample_chunk(np.ascontiguousarray(block))
    if stream:
        yield stream.resample_chunk(block[:0], last=True)


def chunks_of(blocks: Iterable[Vector], size: int) -> Iterator[Vector]:
    """The same samples in chunks of `size`.

    The last takes what is left, up to half as much again; there is always one.
    """
    waiting = list[Vector]()
    count = 0
    for block in blocks:
        waiting.append(block)
        count += len(block)
        while count > size * 3 // 2:
            samples = joined(waiting)
            yield samples[:size]
            waiting = [samples[size:]]
            count = count - size
    yield joined(waiting)


def resample(samples: Vector, rate: float, new_rate: float) -> Vector:
    """One channel at another rate."""
    if rate == new_rate or not len(samples):
        return samples
    import soxr

    return soxr.resample(samples, rate, new_rate)


def _pcm(samples: Vector) -> Vector:
    return np.clip(np.rint(samples), -FULL_SCALE, FULL_SCALE - 1).astype("<i2")


def encode_wav(samples: Vector, rate: int) -> bytes:
    """One channel as 16-bit WAV, the only audio that Kaldi reads."""
    wav = io.BytesIO()
    soundfile.write(wav, _pcm(samples), rate, format="WAV")
    return wav.getvalue()


def encode_flac(samples: Vector, rate: int) -> bytes:
    """The same samples in about half the room."""
    flac = io.BytesIO()
    soundfile.write(flac, _pcm(samples), rate, format="FLAC")
    return flac.getvalue()


def stream_wav(blocks: Iterable[Vector], rate: int) -> Iterator[bytes]:
    """The same for a pipe, with the sizes by which Kaldi knows to read to the end."""
    header = encode_wav(np.zeros(0), rate)
    unknown = b"\xff" * 4
    yield header[:4] + unknown + header[8:-4] + unknown
    yield from (_pcm(block).tobytes() for block in blocks)
