"""Opus's wideband speech mode, which FFmpeg decodes at 48 kHz."""

import io
from pathlib import Path

import av
import numpy as np
import pytest

from helpers import encoded
from spkclust.audio.decoding import decode_audio, read_audio, read_excerpts
from spkclust.kaldi.data import Segment


@pytest.fixture
def speech(long_clips):
    return np.concatenate(long_clips["so0024"])[:50_123]


def header_and_packets(data):
    with av.open(io.BytesIO(data)) as container:
        return container.streams.audio[0].codec_context.extradata, [bytes(packet) for packet in container.demux()]


def in_speech_mode(samples, container, milliseconds="20", **options):
    settings = {"application": "voip", "frame_duration": milliseconds}
    return encoded(samples, container, "libopus", bit_rate=20000, codec_options=settings, **options)


@pytest.mark.parametrize("container, links", [("webm", 1), ("ogg", 1), ("ogg", 3)])
@pytest.mark.parametrize("milliseconds", ["10", "20", "120"])
def test_the_encoders_padding_is_left_out(speech, container, links, milliseconds):
    data = in_speech_mode(speech, container, milliseconds)
    heard = decode_audio(data * links).samples[:, 0]
    assert len(heard) == links * len(speech)
    assert np.corrcoef(heard[-len(speech) :], speech)[0, 1] > 0.9


def test_the_headers_gain_is_applied(speech):
    data = in_speech_mode(speech, "matroska", write_crc32="0")
    header = header_and_packets(data)[0]
    halved = data.replace(header, header[:16] + (-1541).to_bytes(2, "little", signed=True) + header[18:])
    assert decode_audio(halved).samples.std() / decode_audio(data).samples.std() == pytest.approx(0.5, abs=0.01)


def test_a_damaged_packet_is_a_warning_and_the_rest_is_read(speech):
    data = in_speech_mode(speech, "mp4")
    packet = header_and_packets(data)[1][40]
    with pytest.warns(UserWarning, match="1 damaged packets"):
        audio = decode_audio(data.replace(packet, b"\x03\x00" + packet[2:]))  # it claims to hold no frame
    assert len(audio.samples) == len(decode_audio(data).samples) - 320


def test_an_excerpt_comes_from_the_right_place(speech):
    Path("x.opus").write_bytes(in_speech_mode(np.tile(speech, 5), "ogg"))
    ((heard, _),) = read_excerpts("x.opus", [Segment("", "", 10, 12)])
    assert np.corrcoef(heard, read_audio("x.opus").samples[160_000:192_000, 0])[0, 1] > 0.99
