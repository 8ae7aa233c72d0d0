"""Decoding a stream that may start again, with a new header and perhaps another rate or form.

FFmpeg follows such a change in MP3 and AAC, whose every frame has a header. Other forms are cut into their *links*.
"""

import os
import re
import select
from collections.abc import Iterator
from typing import Any

from spkclust.arrays import Vector
from spkclust.audio.samples import FULL_SCALE, one_channel
from spkclust.errors import InputError

_HEADER = re.compile(
    rb"OggS\0\x02\0{8}|fLaC[\0\x80]\0\0\x22|(?:RIFF|RF64)....WAVE|FORM....AIF[FC]|caff\0\x01\0\0|\.snd\0\0\0[\x18-\x7f]"
    rb"|\x1a\x45\xdf\xa3(?:[\x80-\xff]|\x01\0{6}.)\x42\x86|\0\0\0.ftyp",
    re.DOTALL,
)
_LONGEST_HEADER = 14
_OWN_HEADERS = 256  # bytes in which a link may have several: Ogg has one for each track, and FLAC's inside it
_PATIENCE_SECONDS = 0.05  # for the rest of what may be a header
_MOST_UNHEARD_BYTES = 1 << 14  # at a link's end: tags, an index, or a frame that was cut off
_MOST_DAMAGED_BYTES = 1 << 20


class _Links:
    """A pipe that ends at each new header. It gives what has come, where a buffered file would wait for more."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._held = b""
        self._has_ended = False
        self.position = 0
        """In this link."""

    def _take_more(self) -> None:
        data = os.read(self._descriptor, 1 << 15)
        self._held += data
        self._has_ended = not data

    def read(self, size: int) -> bytes:
        while not (header := _HEADER.search(self._held, max(0, _OWN_HEADERS - self.position))):
            is_idle = self._held and not select.select([self._descriptor], [], [], _PATIENCE_SECONDS)[0]
            if self._has_ended or is_idle or len(self._held) > _LONGEST_HEADER:
                break
            self._take_more()
        held_back = _LONGEST_HEADER if len(self._held) > _LONGEST_HEADER else 0
        count = min(size, header.start() if header else len(self._held) - held_back)
        data, self._held = self._held[:count], self._held[count:]
        self.position += count
        return data

    def start_next(self) -> bool:
        """Whether there is another."""
        self.position = 0
        if not self._held and not self._has_ended:
            self._take_more()
        return bool(self._held)


def _link_blocks(link: _Links, rate: int) -> Iterator[Vector]:
    import av

    options = {"protocol_whitelist": "none", "probesize": "4096", "analyzeduration": "1", "ignore_length": "1"}
    heard = 0  # bytes, up to the end of the last packet that was of use
    resamplers: dict[tuple[int, str, str], av.AudioResampler] = {}
    with av.open(link, "r", options=options) as container:
        if not container.streams.audio:
            raise InputError("the stream has no sound")
        for packet in container.demux():
            try:
                frames: list[Any] = packet.decode() if packet.stream.index == container.streams.audio[0].index else []
            except av.FFmpegError:  # a damaged packet must not end a day's listening
                if link.position - heard > _MOST_DAMAGED_BYTES:
                    break
                continue
            # FLAC's parser hands over all that follows the last frame as part of it.
            most = sum(x.samples * len(x.layout.channels) * x.format.bytes for x in frames)
            heard = max(heard, packet.pos or 0) + min(packet.size, most or packet.size)
            for frame in frames:
                frame.pts = None
                kind = frame.sample_rate, frame.format.name, frame.layout.name
                resampler = resamplers.setdefault(kind, av.AudioResampler("fltp", rate=rate))
                yield from (FULL_SCALE * one_channel(x.to_ndarray().T) for x in resampler.resample(frame))
    if link.position - heard > _MOST_UNHEARD_BYTES:
        raise InputError(f"the stream's last {link.position - heard} bytes do not decode: it has changed its form")


def decode_stream(descriptor: int, rate: int) -> Iterator[Vector]:
    """All of a pipe's samples at this rate, as they come, or else an error."""
    import av

    links = _Links(descriptor)
    seconds = 0.0
    while True:
        try:
            for block in _link_blocks(links, rate):
                seconds += len(block) / rate
                yield block
        except av.FFmpegError as error:
            if seconds:
                raise InputError(f"the stream stops being readable after {seconds:.1f} s ({error.strerror})") from None
            raise InputError(f"not readable audio ({error.strerror}); for raw 16-bit samples, give --rate") from None
        if not links.start_next():
            return
