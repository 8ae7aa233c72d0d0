"""Opus's wideband speech mode, decoded by libopus at its own rate in two thirds of the time that FFmpeg takes.

FFmpeg decodes only to 48 kHz, and going there and back dulls the top of the band. A filter does the same here, so that
a voice has one vector whichever way its file is read.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from spkclust.arrays import Vector

RATE = 16000
_WIDEBAND_SILK = range(8, 12)  # a packet's configuration; RFC 6716, section 3.1
_LONGEST_PACKET = RATE * 120 // 1000
_PADDING_RATE = 48000


@cache
def _libopus() -> Any:
    """PyAV's own copy, which the loader finds among the libraries that PyAV links to."""
    import av._core

    return ctypes.CDLL(av._core.__file__)


def is_wideband_speech(header: bytes, first_packet: bytes) -> bool:
    """Whether `speech_blocks` can read the stream, and is the quicker way."""
    is_plain = header[9:10] == b"\1" and header[16:19] == bytes(3)  # one channel, with no gain or channel map
    is_speech = bool(first_packet) and first_packet[0] >> 3 in _WIDEBAND_SILK
    return is_plain and is_speech and hasattr(_libopus(), "opus_decode_float")


def _padding(packet: Any) -> list[int]:
    """How many samples at the packet's start, and at its end, the encoder added."""
    return [count * RATE // _PADDING_RATE for count in struct.unpack_from("<II", packet.get_sidedata("skip_samples"))]


def _decoded(batches: Iterable[list[Any]], on_damage: Callable[[Any], None]) -> Iterator[Vector]:
    libopus, to_skip = _libopus(), 0
    state, decode = ctypes.create_string_buffer(libopus.opus_decoder_get_size(1)), libopus.opus_decode_float
    libopus.opus_decoder_init(state, RATE, 1)
    for packets in batches:
        samples, filled = np.empty(len(packets) * _LONGEST_PACKET, np.float32), 0
        room = (ctypes.c_float * len(samples)).from_buffer(samples.data)
        for packet in packets:
            if not (data := bytes(packet)):
                continue
            count = decode(state, data, len(data), ctypes.byref(room, 4 * filled), _LONGEST_PACKET, 0)
            if count < 0:
                on_damage(packet)
                continue
            if packet.has_sidedata("skip_samples"):
                at_start, at_end = _padding(packet)
                to_skip, count = at_start or to_skip, max(0, count - at_end)
            if to_skip:
                kept = samples[filled + to_skip : filled + count]
                samples[filled : filled + len(kept)] = kept
                to_skip, count = max(0, to_skip - count), len(kept)
            filled += count
        yield samples[:filled]


def speech_blocks(batches: Iterable[list[Any]], on_damage: Callable[[Any], None]) -> Iterator[Vector]:
    """Samples in [-1, 1] at RATE, from lists of PyAV's packets."""
    from spkclust.audio._dulling import dulled  # LLVM takes time to load

    return dulled(_decoded(batches, on_damage), RATE)
