"""The two decoders, behind one interface that reads a stretch of a recording in blocks."""

import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from itertools import chain, dropwhile, groupby
from typing import IO, Any

import numpy as np
import soundfile

from spkclust.arrays import Matrix, Vector
from spkclust.audio import _opus
from spkclust.audio.samples import FULL_SCALE, one_channel, resample_blocks, sample_range
from spkclust.errors import InputError
from spkclust.kaldi.data import Segment

MAX_HOURS = 100
_RATES = range(1000, 768_001)
_BLOCK_VALUES = 1 << 21
_READ_AHEAD_VALUES = 1 << 19
# (packets, samples) at once. Reading, decoding and copying each run quicker when they seldom take turns.
_STRIDES, _STRIDES_FOR_EXCERPTS = (64, 60_000), (16, 15_000)
_SETTLING_SECONDS = 0.1  # a decoder needs this much sound before it is right
_KEPT_SECONDS = 60  # a segment that starts further back than this makes a compressed file start again
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_GUESSED_LENGTHS = {"mp3", "aac", "amr", "ac3", "eac3", "mpeg", "mpegts", "wav"}


def _scaled(samples: Matrix) -> Matrix:
    if not -1e6 < samples.min(initial=0) <= samples.max(initial=0) < 1e6:
        raise InputError("the samples hold NaN, infinity or values far past full scale")
    return samples * np.float32(FULL_SCALE)


class Reader(ABC):
    """An open recording."""

    rate: int
    channels: int
    stated_seconds: float
    """What the header says, or 0. Only `count_samples` is exact."""
    only_channel: int | None = None
    """Set where the location itself names a channel."""

    def _check_header(self) -> None:
        if self.rate not in _RATES:
            raise InputError(f"the sample rate {self.rate} Hz is outside {_RATES[0]} to {_RATES[-1]} Hz")
        self._check_length(self.stated_seconds)

    @staticmethod
    def _check_length(seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise InputError(f"longer than the limit of {MAX_HOURS} hours; split the recording")

    @abstractmethod
    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Matrix]:
        """(samples, channels) arrays on the 16-bit scale, int16 or float32."""

    def count_samples(self) -> int:
        return sum(map(len, self.blocks()))

    def skip_near(self, seconds: float) -> None:
        """Jump ahead by the container's own index, which is quick, and good enough to listen by."""
        return

    def segment_blocks(self, segment: Segment, channel: int = -1) -> Iterator[Vector]:
        """The segment's float32 samples, from its own channel, else `channel`; -1 averages all."""
        channel = next(x for x in (self.only_channel, segment.channel, channel) if x is not None)
        return (one_channel(block, channel) for block in self.blocks(*sample_range(segment, self.rate)))

    def close(self) -> None:
        return


class EmptyReader(Reader):
    """A file of no bytes."""

    rate, channels, stated_seconds = 16000, 1, 0.0

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Matrix]:
        return iter(())


class PcmReader(Reader):
    """Uncompressed audio through libsndfile, which seeks to the sample."""

    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file, self.rate, self.channels = file, file.samplerate, file.channels
        self.stated_seconds = file.frames / max(1, self.rate)
        self._is_16_bit = file.subtype in ("PCM_16", "ULAW", "ALAW")
        self._held_from, self._held = 0, np.zeros((0, self.channels))
        self._check_header()

    def _read(self, start: int, count: int) -> Matrix:
        """Reads ahead, since a call to the library costs more than the samples of a short segment."""
        if not self._held_from <= start <= self._held_from + len(self._held) - count:
            size = max(count, _READ_AHEAD_VALUES // self.channels)
            try:
                self._file.seek(start)
                self._held = self._file.read(size, "int16" if self._is_16_bit else "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                raise InputError(f"not readable audio ({error.error_string})") from None
            self._held_from = start
        return self._held[start - self._held_from :][:count]

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Matrix]:
        length, size = self.count_samples(), _BLOCK_VALUES // max(2, self.channels)
        stop = length if stop is None else min(stop, length)
        for position in range(start, stop, size):
            block = self._read(position, min(size, stop - position))
            yield block if self._is_16_bit else _scaled(block)

    def count_samples(self) -> int:
        return int(self._file.frames)

    def close(self) -> None:
        self._file.close()


def open_container(file: IO[bytes], **options: str) -> Any:
    """Raises InputError unless the file has a sound track."""
    import av

    file.seek(0)
    try:
        # With no protocol allowed, a playlist under an audio name cannot point at other files or hosts.
        container = av.open(file, "r", options={"protocol_whitelist": "none", **options}, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"not readable audio ({error.strerror})") from None
    if not container.streams.audio or not container.streams.audio[0].codec_context:
        container.close()
        raise InputError("not readable audio (it has no sound track that FFmpeg knows)")
    return container


class FfmpegReader(Reader):
    """Everything else through FFmpeg's libraries. Lengths come from decoding, never from the header."""

    def __init__(self, file: IO[bytes], name: str, **options: str) -> None:
        self._file, self._name, self._options = file, name, options
        self._packets_at_once, self._samples_at_once = _STRIDES
        self._open()
        codec, container = self._stream.codec_context, self._container
        self.rate, self.channels = codec.sample_rate, codec.channels
        if codec.name == "opus" and len(codec.extradata or b"") >= 16:  # decodes at 48 kHz, but notes its own rate
            source = int.from_bytes(codec.extradata[12:16], "little") or self.rate
            self.rate = next((rate for rate in _OPUS_RATES if rate >= source), self.rate)
        ticks = self._stream.duration
        self.stated_seconds = float(ticks * self._stream.time_base) if ticks else 0.0
        self._length_is_known = container.format.name not in _GUESSED_LENGTHS
        if not self.channels:
            raise InputError("not readable audio (its sound track holds nothing)")
        self._check_header()
        if (tracks := len(container.streams.audio)) > 1:
            self._warn(f"it has {tracks} sound tracks, and only the first is read")

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self._name}: {message}", stacklevel=1)

    def _open(self) -> None:
        self._container = open_container(self._file, **self._options)
        self._stream = self._container.streams.audio[0]
        self._kept: deque[tuple[int, Matrix]] = deque()
        self._position, self._damaged, self._jumped = 0, 0, False
        self._decoded = self._uniform_blocks()

    def _packet_batches(self, from_tick: int | None) -> Iterator[list[Any]]:
        import av

        batch, packets = [], self._container.demux(self._stream)
        if from_tick is not None:  # an index may lead to a second or more before
            packets = dropwhile(lambda x: x.pts is not None and x.duration and x.pts + x.duration <= from_tick, packets)
        try:
            for packet in packets:
                batch.append(packet)
                if len(batch) >= self._packets_at_once:
                    yield batch
                    batch = []
        except av.FFmpegError as error:
            yield batch
            self._warn(f"reading stopped at {self._position / self.rate:.1f} s ({error.strerror})")
        else:
            yield batch

    def _note_damage(self, packet: Any) -> None:
        # In an MP3 that is a tag between two joined files.
        self._damaged += not bytes(packet).startswith((b"ID3", b"TAG"))

    def _land_at(self, seconds: float | None) -> None:
        if self._jumped and seconds is not None:
            self._position, self._jumped = max(0, round(seconds * self.rate)), False

    def _frames(self, packets: list[Any]) -> list[Any]:
        import av

        decode, frames = self._stream.codec_context.decode, []
        for packet in packets:
            try:
                frames += decode(packet)
            except av.FFmpegError:
                self._note_damage(packet)
        if frames:
            self._land_at(frames[0].time)
        return frames

    def _arrays(self, frames: Iterator[Any]) -> Iterator[Matrix]:
        """Frames of one format as floats up to 1, about a second at a time."""
        import av

        def emptied() -> Matrix:
            frame: Any = fifo.read()
            if self.channels == 1 and (frame.format.name, frame.layout.name) == ("fltp", "mono"):  # saves a copy
                return np.frombuffer(frame.planes[0], np.float32, frame.samples)[:, None]
            samples = frame.to_ndarray()
            samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
            if samples.shape[1] != self.channels:
                samples = samples.mean(axis=1, keepdims=True).astype(samples.dtype).repeat(self.channels, axis=1)
            if samples.dtype.kind == "f":
                return samples.astype(np.float32, copy=False)
            offset = 128 if samples.dtype == np.uint8 else 0
            return (samples.astype(np.float32) - offset) * np.float32(2.0 ** (1 - frame.format.bits))

        fifo = av.AudioFifo()
        for frame in frames:
            frame.pts = None
            fifo.write(frame)
            if fifo.samples >= self._samples_at_once:
                yield emptied()
        if fifo.samples:
            yield emptied()

    def _decode(self, batches: Iterator[list[Any]]) -> Iterator[Matrix]:
        """Streams joined end to end may differ in rate and channels. All get those of the first."""
        codec, first = self._stream.codec_context, next(batches)
        batches = chain([first], batches)
        may_be_speech = codec.name == "opus" and self.rate == _opus.RATE
        if may_be_speech and first and _opus.is_wideband_speech(codec.extradata or b"", bytes(first[0])):
            self._land_at(first[0].pts and first[0].pts * self._stream.time_base)
            yield from (block[:, None] for block in _opus.speech_blocks(batches, self._note_damage))
            return
        decoded = chain.from_iterable(map(self._frames, batches))
        for (rate, *_), frames in groupby(decoded, lambda x: (x.sample_rate, x.format.name, x.layout.name)):
            yield from resample_blocks(self._arrays(frames), rate, self.rate)

    def _uniform_blocks(self, from_tick: int | None = None) -> Iterator[Matrix]:
        yield from map(_scaled, self._decode(self._packet_batches(from_tick)))
        seconds = self._position / self.rate
        if self._damaged and not seconds:
            raise InputError("not readable audio (no part of it decodes)")
        if self._damaged:
            self._warn(f"{self._damaged} damaged packets were left out, so later times may be early")
        elif self._length_is_known and seconds < 0.98 * self.stated_seconds - 0.5:
            self._warn(f"its header says {self.stated_seconds:.1f} s, but only {seconds:.1f} s decode")

    def skip_near(self, seconds: float) -> None:
        import av

        self._packets_at_once, self._samples_at_once = _STRIDES_FOR_EXCERPTS
        if self._length_is_known and self._position / self.rate + 4 * _SETTLING_SECONDS < seconds < self.stated_seconds:
            tick = int((seconds - _SETTLING_SECONDS) / self._stream.time_base)
            try:
                self._container.seek(tick, stream=self._stream)
            except av.FFmpegError:
                return
            self._kept.clear()
            self._jumped, self._decoded = True, self._uniform_blocks(tick)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Matrix]:
        if start < (self._kept[0][0] if self._kept else self._position):
            self.close()
            self._open()
        kept = deque(self._kept)
        while stop is None or kept or self._position < stop:
            if kept:
                first, block = kept.popleft()
            elif (fresh := next(self._decoded, None)) is None:
                return
            else:
                first, block = self._position, fresh
                self._position += len(block)
                self._check_length(self._position / self.rate)
                self._kept.append((first, block))
                while self._kept[0][0] < first - _KEPT_SECONDS * self.rate:
                    self._kept.popleft()
            if len(wanted := block[max(0, start - first) : None if stop is None else max(0, stop - first)]):
                yield wanted

    def close(self) -> None:
        self._container.close()
