"""Opus's speech mode, which libopus decodes at the source's rate."""

import io
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from helpers import encoded
from spkclust.audio._opus import decodes_directly
from spkclust.audio.decoding import decode_audio, read_audio, read_excerpts
from spkclust.kaldi.data import Segment


@pytest.fixture
def speech(long_clips):
    return np.concatenate(long_clips["so0024"])[:50_123]


def header_of(data):
    with av.open(io.BytesIO(data)) as container:
        return container.streams.audio[0].codec_context.extradata


def is_direct(data):
    with av.open(io.BytesIO(data)) as container:
        return decodes_directly(header_of(data), bytes(next(container.demux())))


def in_speech_mode(samples, container, milliseconds="20", **options):
    settings = {"application": "voip", "frame_duration": milliseconds}
    data = encoded(samples, container, "libopus", bit_rate=20000, codec_options=settings, **options)
    assert is_direct(data)
    return data


@pytest.mark.parametrize("rate, channels", [(8000, 1), (12000, 2), (16000, 1), (24000, 2)])
def test_the_samples_are_libsndfiles(speech, rate, channels):
    samples = np.column_stack([speech, speech[::-1]])[:, :channels] / 65536
    soundfile.write("x.ogg", samples, rate, "OPUS", compression_level=1)
    assert is_direct(Path("x.ogg").read_bytes())
    audio, theirs = read_audio("x.ogg"), soundfile.read("x.ogg", always_2d=True)[0] * 32768
    assert (audio.rate, audio.samples.shape) == (rate, (len(speech), channels))
    assert np.abs(audio.samples - theirs).max() < 2


@pytest.mark.parametrize("container, links", [("webm", 1), ("ogg", 1), ("ogg", 3)])
@pytest.mark.parametrize("milliseconds", ["10", "20", "120"])
def test_the_encoders_padding_is_left_out(speech, container, links, milliseconds):
    data = in_speech_mode(speech, container, milliseconds)
    heard = decode_audio(data * links).samples[:, 0]
    assert len(heard) == links * len(speech) and np.corrcoef(heard[-len(speech) :], speech)[0, 1] > 0.9


def test_the_headers_gain_is_applied(speech):
    data = in_speech_mode(speech, "matroska", write_crc32="0")
    header = header_of(data)
    halved = data.replace(header, header[:16] + (-1541).to_bytes(2, "little", signed=True) + header[18:])
    assert decode_audio(halved).samples.std() / decode_audio(data).samples.std() == pytest.approx(0.5, abs=0.01)


def test_a_damaged_packet_is_a_warning_and_the_rest_is_read(speech):
    data = in_speech_mode(speech, "mp4")
    with av.open(io.BytesIO(data)) as container:
        packet = [bytes(packet) for packet in container.demux()][40]
    with pytest.warns(UserWarning, match="1 damaged packets"):
        audio = decode_audio(data.replace(packet, b"\x03\x00" + packet[2:]))  # it claims to hold no frame
    assert len(audio.samples) == len(decode_audio(data).samples) - 320


def test_an_excerpt_comes_from_the_right_place(speech):
    Path("x.opus").write_bytes(in_speech_mode(np.tile(speech, 5), "ogg"))
    ((heard, _),) = read_excerpts("x.opus", [Segment("", "", 10, 12)])
    assert np.corrcoef(heard, read_audio("x.opus").samples[160_000:192_000, 0])[0, 1] > 0.99
