"""Opus's wideband speech mode, decoded by libopus at its own rate in two thirds of the time that FFmpeg takes.

FFmpeg decodes only to 48 kHz, and going there and back dulls the top of the band. A filter does the same here, so that
a voice has one vector whichever way its file is read.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from spkclust._kernels import LANES, Floats, Int, Run, Variable, in_lanes, kernel, span
from spkclust.arrays import Vector

RATE = 16000
_WIDEBAND_SILK = range(8, 12)  # a packet's configuration; RFC 6716, section 3.1
_LONGEST_PACKET = RATE * 120 // 1000
_PADDING_RATE = 48000
# Hz, and the gain there of FFmpeg's decoder and soxr together, measured against libopus on speech.
_DULLING = {
    **{5200: 1.0, 5600: 0.998, 5900: 0.991, 6200: 0.976, 6500: 0.946, 6800: 0.898, 7000: 0.853, 7200: 0.798},
    **{7400: 0.732, 7450: 0.707, 7500: 0.664, 7550: 0.589, 7600: 0.473, 7650: 0.334, 7700: 0.2, 7750: 0.096},
    **{7800: 0.036, 7850: 0.01, 7900: 0.0},
}
_REACH = 56  # of the filter, in samples on each side
_OUTPUTS = 4 * LANES  # at once, which keeps the processor's multipliers busy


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


@cache
def _taps() -> Vector:
    gains = np.interp(np.fft.rfftfreq(2048, 1 / RATE), list(_DULLING), list(_DULLING.values()))
    return np.fft.irfft(gains)[np.arange(-_REACH, _REACH + 1)].astype(np.float32)


@kernel
def _fill_filtered(samples: Floats, taps: Floats, count: Int, filtered: Floats) -> None:
    runs = [Run(start) for start in range(0, _OUTPUTS, LANES)]
    for first in span(0, count, _OUTPUTS):
        totals = [Variable(in_lanes(0)) for _ in runs]
        for n in span(0, 2 * _REACH + 1):
            for total, run in zip(totals, runs, strict=True):
                total.add(taps[n] * samples.after(first + n)[run])
        for total, run in zip(totals, runs, strict=True):
            filtered.after(first)[run] = total


def speech_blocks(batches: Iterable[list[Any]], on_damage: Callable[[Any], None]) -> Iterator[Vector]:
    """Samples in [-1, 1] at RATE, from lists of PyAV's packets."""
    held, silence, spare = (np.zeros(count, np.float32) for count in (_REACH, _REACH, _OUTPUTS))
    for block in chain(_decoded(batches, on_damage), [silence]):
        samples = np.concatenate([held, block, spare])
        count = max(0, len(held) + len(block) - 2 * _REACH)
        filtered, held = np.empty(count + _OUTPUTS, np.float32), samples[count:-_OUTPUTS]
        _fill_filtered(samples, _taps(), count, filtered)
        if count:
            yield filtered[:count]
