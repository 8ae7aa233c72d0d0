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
from spkclust.audio.samples import FULL_SCALE, one_channel, resample_blocks, sample_range
from spkclust.errors import InputError
from spkclust.kaldi.data import Segment
from spkclust.parallel import slices

MAX_HOURS = 100
_RATES = range(1000, 768_001)
_TICKS_A_SECOND = 1_000_000  # of a container's own times
_BLOCK_VALUES = 1 << 21
_READ_AHEAD_VALUES = 1 << 19
# (packets, samples) at once. Reading, decoding and copying each run quicker when they seldom take turns.
_STRIDES = (64, 60_000)
_STRIDES_FOR_EXCERPTS = (16, 15_000)
_SETTLING_SECONDS = 0.1  # a decoder needs this much sound before it is right
_KEPT_SECONDS = 60  # a segment that starts further back than this makes a compressed file start again
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_WITHOUT_TIMESTAMPS = {"mp3", "aac", "amr", "ac3", "eac3", "wav"}
_GUESSED_LENGTHS = _WITHOUT_TIMESTAMPS | {"mpeg", "mpegts"}
_LEAST_GAP_SECONDS = 0.1  # less is jitter in the timestamps
_MOST_GAP_SECONDS = 3600  # more is a clock that was set anew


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
    codec = "pcm"
    tracks = 1
    only_channel: int | None = None
    """Set where the location itself names a channel."""
    is_quick_to_reopen = False
    """Whether opening it again and seeking to any sample costs next to nothing."""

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

    rate = 16000
    channels = 1
    stated_seconds = 0.0

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Matrix]:
        return iter(())


class PcmReader(Reader):
    """Uncompressed audio through libsndfile, which seeks to the sample."""

    def __init__(self, file: soundfile.SoundFile, *, is_quick_to_reopen: bool) -> None:
        self._file = file
        self.rate = file.samplerate
        self.channels = file.channels
        self.stated_seconds = file.frames / max(1, self.rate)
        self.is_quick_to_reopen = is_quick_to_reopen
        self._is_16_bit = file.subtype in ("PCM_16", "ULAW", "ALAW")
        self._held_from = 0
        self._held = np.zeros((0, self.channels))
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
        length = self.count_samples()
        size = _BLOCK_VALUES // max(2, self.channels)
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
    # Before version 19, PyAV refuses a file for a tag that is not UTF-8 unless it is told not to.
    tags: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # With no protocol allowed, a playlist under an audio name cannot point at other files or hosts.
        container = av.open(file, "r", options={"protocol_whitelist": "none", **options}, **tags)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"not readable audio ({error.strerror})") from None
    if not container.streams.audio or not container.streams.audio[0].codec_context:
        container.close()
        raise InputError("not readable audio (it has no sound track that FFmpeg knows)")
    return container


class FfmpegReader(Reader):
    """Everything else through FFmpeg's libraries. Lengths come from decoding, never from the header.

    Times are the container's: where sound starts late or drops out, silence takes its place.
    """

    def __init__(self, file: IO[bytes], name: str, track: int | None = None, **options: str) -> None:
        self._track = track
        self._file = file
        self._name = name
        self._options = options
        self._packets_at_once, self._samples_at_once = _STRIDES
        self._open()
        codec = self._stream.codec_context
        container = self._container
        self.rate = codec.sample_rate
        self.channels = codec.channels
        self.codec = codec.name
        if codec.name == "opus" and len(codec.extradata or b"") >= 16:  # decodes at 48 kHz, but notes its own rate
            source = int.from_bytes(codec.extradata[12:16], "little") or self.rate
            self.rate = next((rate for rate in _OPUS_RATES if rate >= source), self.rate)
        ticks = self._stream.duration
        self.stated_seconds = float(ticks * self._stream.time_base) if ticks else 0.0
        self._length_is_known = container.format.name not in _GUESSED_LENGTHS
        self._has_timestamps = container.format.name not in _WITHOUT_TIMESTAMPS
        self._origin = max(0, container.start_time or 0) / _TICKS_A_SECOND
        if not self.channels:
            raise InputError("not readable audio (its sound track holds nothing)")
        self._check_header()
        self.tracks = len(container.streams.audio)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self._name}: {message}", stacklevel=1)

    def _open(self) -> None:
        self._container = open_container(self._file, **self._options)
        tracks = self._container.streams.audio
        if (self._track or 0) >= len(tracks) or not tracks[self._track or 0].codec_context:
            raise InputError(f"there is no sound track {self._track} that FFmpeg knows: it has {len(tracks)}, from 0")
        self._stream = tracks[self._track or 0]
        self._kept: deque[tuple[int, Matrix]] = deque()
        self._position = self._damaged = 0
        self._last_packets: dict[int, Any] = {}
        self._decoded = self._uniform_blocks()

    def _own_packets(self) -> Iterator[Any]:
        """Matroska states only the length of its longest track, so there the other tracks are followed too."""
        for packet in self._container.demux(*([self._stream] if self.stated_seconds else [])):
            if packet.pts is not None:
                self._last_packets[packet.stream.index] = packet
            if packet.stream.index == self._stream.index:
                yield packet

    def _packet_batches(self, from_tick: int | None) -> Iterator[list[Any]]:
        import av

        batch = []
        packets = self._own_packets()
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

    def _frames(self, packets: list[Any]) -> list[Any]:
        import av

        decode = self._stream.codec_context.decode
        frames = []
        for packet in packets:
            try:
                frames += decode(packet)
            except av.FFmpegError:
                # In an MP3 that is a tag between two joined files.
                self._damaged += not bytes(packet).startswith((b"ID3", b"TAG"))
        return frames

    def _with_silences(self, frames: Iterator[Any]) -> Iterator[tuple[float, Any]]:
        """(the seconds of silence to insert, in all so far; a frame)"""
        clock = self._position / self.rate
        origin = self._origin
        last = -np.inf
        silence = 0.0
        for frame in frames:
            if self._has_timestamps and (stamp := frame.time) is not None:
                gap = stamp - origin - clock
                if stamp < last - _LEAST_GAP_SECONDS or gap > _MOST_GAP_SECONDS:  # streams joined end to end
                    origin += gap
                elif gap > _LEAST_GAP_SECONDS:
                    silence += gap
                    clock += gap
                last = stamp
            clock += frame.samples / frame.sample_rate
            yield silence, frame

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

    def _decode(self, frames: Iterator[Any]) -> Iterator[Matrix]:
        """Streams joined end to end may differ in rate and channels. All get those of the first."""
        inserted = 0
        runs = groupby(
            self._with_silences(frames), lambda x: (x[0], x[1].sample_rate, x[1].format.name, x[1].layout.name)
        )
        for (silence, rate, *_), run in runs:
            for block in slices(round(silence * self.rate) - inserted, self._samples_at_once):
                yield np.zeros((block.stop - block.start, self.channels), np.float32)
            inserted = round(silence * self.rate)
            yield from resample_blocks(self._arrays(frame for _, frame in run), rate, self.rate)

    def _check_end(self) -> None:
        seconds = self._position / self.rate
        stated = self.stated_seconds
        if self._damaged and not seconds:
            raise InputError("not readable audio (no part of it decodes)")
        if not stated and self._container.duration and self._last_packets:
            stated = self._container.duration / _TICKS_A_SECOND
            seconds = float(max((x.pts + (x.duration or 0)) * x.time_base for x in self._last_packets.values()))
        if self._damaged:
            effect = "" if self._has_timestamps else ", so later times may be early"
            self._warn(f"{self._damaged} damaged packets were left out{effect}")
        elif self._length_is_known and seconds < 0.98 * stated - 0.5:
            self._warn(f"its header says {stated:.1f} s, but only {seconds:.1f} s decode")

    def _uniform_blocks(self, from_tick: int | None = None) -> Iterator[Matrix]:
        frames = chain.from_iterable(map(self._frames, self._packet_batches(from_tick)))
        if from_tick is not None and (first := next(frames, None)):
            landed = min(first.time or 0, float(from_tick * self._stream.time_base))
            self._position = max(0, round((landed - self._origin) * self.rate))
            frames = chain([first], frames)
        yield from map(_scaled, self._decode(frames))
        self._check_end()

    def skip_near(self, seconds: float) -> None:
        import av

        self._packets_at_once, self._samples_at_once = _STRIDES_FOR_EXCERPTS
        if self._length_is_known and self._position / self.rate + 4 * _SETTLING_SECONDS < seconds < self.stated_seconds:
            tick = int((self._origin + seconds - _SETTLING_SECONDS) / self._stream.time_base)
            try:
                self._container.seek(tick, stream=self._stream)
            except av.FFmpegError:
                return
            self._kept.clear()
            self._decoded = self._uniform_blocks(tick)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Matrix]:
        if self.tracks > 1 and self._track is None and not self._position:
            self._warn(f"it has {self.tracks} sound tracks, and only the first is read")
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
                first = self._position
                block = fresh
                self._position += len(block)
                self._check_length(self._position / self.rate)
                self._kept.append((first, block))
                while self._kept[0][0] < first - _KEPT_SECONDS * self.rate:
                    self._kept.popleft()
            if len(wanted := block[max(0, start - first) : None if stop is None else max(0, stop - first)]):
                yield wanted

    def close(self) -> None:
        self._container.close()
