"""Streams that start again."""

import os
import threading
from contextlib import suppress
from itertools import permutations

import numpy as np
import pytest

from helpers import encoded
from spkclust.audio.chained import decode_stream
from spkclust.errors import InputError

NOISE = 3000 * np.random.default_rng(0).standard_normal(16000 * 5)
FORMS = {
    "ogg": ("ogg", "libopus"),
    "ogg-flac": ("ogg", "flac"),
    "flac": ("flac", "flac"),
    "wav": ("wav", "pcm_s16le"),
    "webm": ("webm", "libopus"),
    "mp3": ("mp3", "mp3"),
    "aac": ("adts", "aac"),
}


def seconds_heard(data, piece=1000):
    reading, writing = os.pipe()

    def send():
        with suppress(BrokenPipeError), open(writing, "wb", 0) as pipe:
            for start in range(0, len(data), piece):
                pipe.write(data[start : start + piece])

    threading.Thread(target=send, daemon=True).start()
    with open(reading, "rb"):
        return sum(map(len, decode_stream(reading, 16000))) / 16000


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("piece", [7, 100_000])
def test_a_stream_that_starts_again_at_other_rates_is_heard_whole(form, piece):
    links = [encoded(NOISE, *FORMS[form], rate) for rate in (16000, 48000, 24000)]
    assert seconds_heard(b"".join(links), piece) == pytest.approx(15, abs=0.5)


@pytest.mark.parametrize("first, second", list(permutations(["ogg", "flac", "webm", "mp3", "aac"], 2)))
def test_one_that_changes_its_form_is_heard_whole_or_is_an_error(first, second):
    data = encoded(NOISE, *FORMS[first]) + encoded(NOISE, *FORMS[second])
    try:
        assert seconds_heard(data) == pytest.approx(10, abs=0.5)
    except InputError:
        assert second in ("mp3", "aac")


@pytest.mark.parametrize("form", FORMS)
def test_one_that_is_cut_off_in_a_frame_gives_what_it_has(form):
    data = encoded(NOISE, *FORMS[form])
    assert 3.5 < seconds_heard(data[: len(data) * 9 // 10] + data) - 5 < 5
