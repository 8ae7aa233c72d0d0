"""Opus's speech mode at the rate that it was made from.

FFmpeg decodes only to 48 kHz, and in that mode going there and back doubles the time. In the others it is as quick.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from spkclust.arrays import Matrix

_RATES = (8000, 12000, 16000, 24000, 48000)
_FULL_RATE = _RATES[-1]
_BLOCK_SAMPLES = 1 << 14
_LONGEST_PACKET = 5760
_SILK_CONFIGURATIONS = 12  # RFC 6716, section 3.1


def source_rate(header: bytes) -> int:
    """The lowest of Opus's rates that loses nothing of the source."""
    source = int.from_bytes(header[12:16], "little") or _FULL_RATE
    return next((rate for rate in _RATES if rate >= source), _FULL_RATE)


@cache
def _libopus() -> Any:
    """PyAV's own copy, which the loader finds among the libraries that PyAV links to."""
    import av._core

    return ctypes.CDLL(av._core.__file__)


def decodes_directly(header: bytes, first_packet: bytes) -> bool:
    """Whether `opus_blocks` is the better way: speech mode, a rate under 48 kHz, no gain, and at most two channels."""
    is_plain = header[9:10] in (b"\1", b"\2") and header[16:19] == bytes(3) and source_rate(header) < _FULL_RATE
    is_speech = bool(first_packet) and first_packet[0] >> 3 < _SILK_CONFIGURATIONS
    return is_plain and is_speech and hasattr(_libopus(), "opus_decode_float")


def _trims(packet: Any, rate: int) -> list[int]:
    """How many samples at the packet's start, and at its end, are the encoder's padding."""
    return [count * rate // _FULL_RATE for count in struct.unpack_from("<II", packet.get_sidedata("skip_samples"))]


def opus_blocks(packets: Iterable[Any], header: bytes, on_damage: Callable[[Any], None]) -> Iterator[Matrix]:
    """(samples, channels) in [-1, 1] at `source_rate`, about a second at a time, from PyAV's packets."""
    libopus, rate, channels = _libopus(), source_rate(header), header[9]
    state, decode = ctypes.create_string_buffer(libopus.opus_decoder_get_size(channels)), libopus.opus_decode_float
    libopus.opus_decoder_init(state, rate, channels)
    room = (ctypes.c_float * channels * (_BLOCK_SAMPLES + _LONGEST_PACKET))()
    samples, filled, to_skip = np.ctypeslib.as_array(room), 0, 0
    for packet in packets:
        if not (data := bytes(packet)):
            continue
        count = decode(state, data, len(data), ctypes.byref(room, 4 * channels * filled), _LONGEST_PACKET, 0)
        if count < 0:
            on_damage(packet)
            continue
        if packet.has_sidedata("skip_samples"):
            at_start, at_end = _trims(packet, rate)
            to_skip, count = at_start or to_skip, max(0, count - at_end)
        if to_skip:
            kept = samples[filled + to_skip : filled + count]
            samples[filled : filled + len(kept)] = kept
            to_skip, count = max(0, to_skip - count), len(kept)
        filled += count
        if filled >= _BLOCK_SAMPLES:
            yield samples[:filled].copy()
            filled = 0
    if filled:
        yield samples[:filled].copy()
