"""Times are the container's, and its tags do not matter."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from helpers import encoded
from spkclust.audio.decoding import read_audio, read_excerpts
from spkclust.audio.samples import resample
from spkclust.kaldi.data import Segment

FORMS = [("matroska", "aac"), ("matroska", "libopus"), ("mp4", "aac"), ("mpegts", "aac")]


@pytest.fixture
def speech(long_clips):
    return np.concatenate(long_clips["so0024"])[:160_000]


def video(samples, container, codec, *, start=0.0, lost=(0, 0), film_seconds=15):
    """A film from time 0. Its sound begins at `start`, and the packets between the seconds of `lost` never came."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        film = output.add_stream("mpeg4", rate=2)
        film.width = film.height = 32
        sound = output.add_stream(codec, rate=48000, layout="mono")
        packets = []
        for number in range(2 * film_seconds):
            picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            picture.pts = number
            picture.time_base = Fraction(1, 2)
            packets += film.encode(picture)
        packets += film.encode()
        floats = resample(samples.astype(np.float32) / 32768, 16000, 48000)
        frame = av.AudioFrame.from_ndarray(floats[None], format="fltp", layout="mono")
        frame.sample_rate = 48000
        frame.time_base = Fraction(1, 48000)
        frame.pts = int(48000 * start)
        packets += (x for x in [*sound.encode(frame), *sound.encode()] if not lost[0] <= x.pts * x.time_base < lost[1])
        output.mux(sorted(packets, key=lambda x: x.dts * x.time_base))
    return file.getvalue()


def time_of(part, samples, rate):
    """Where these 16 kHz samples lie, in seconds."""
    return np.correlate(resample(samples, rate, 2000), resample(part.astype(np.float32), 16000, 2000)).argmax() / 2000


@pytest.mark.parametrize("container, codec", FORMS)
@pytest.mark.filterwarnings("error::UserWarning")
def test_sound_that_starts_late_keeps_the_videos_times(speech, container, codec):
    Path("x").write_bytes(video(speech, container, codec, start=4))
    audio = read_audio("x")
    assert time_of(speech[16000:48000], audio.samples[:, 0], audio.rate) == pytest.approx(5, abs=0.05)
    for start in (3, 8):
        (excerpt,) = read_excerpts("x", [Segment("", "", start, start + 5)])
        assert time_of(speech[16000 * (start - 2) :][:32000], *excerpt) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("container, codec", [form for form in FORMS if form[0] != "mp4"])
def test_a_dropout_leaves_later_times_as_they_are(speech, container, codec):
    Path("x").write_bytes(video(speech, container, codec, lost=(2, 5)))
    audio = read_audio("x")
    assert time_of(speech[112_000:144_000], audio.samples[:, 0], audio.rate) == pytest.approx(7, abs=0.05)


@pytest.mark.parametrize("has_film", [False, True])
def test_matroska_cut_in_half_is_a_warning(speech, has_film):
    whole = video(speech, "matroska", "libopus", film_seconds=10) if has_film else encoded(speech, "webm", "libopus")
    Path("x").write_bytes(whole[: len(whole) // 2])
    with pytest.warns(UserWarning, match="header says 10.0 s"):
        assert 4 < read_audio("x").duration < 6


@pytest.mark.parametrize("container, codec", [("flac", "flac"), ("mp4", "aac")])
def test_a_tag_that_is_not_utf8_does_not_stop_a_file(speech, container, codec):
    data = encoded(speech, container, codec)
    assert b"Lavf" in data
    tagged = data.replace(b"Lavf", b"L\xe4\xfff")
    Path("x").write_bytes(tagged)
    assert read_audio("x").duration == pytest.approx(10, abs=0.1)
