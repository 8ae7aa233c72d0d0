import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import refused, sh
from spkclust.audio.decoding import check_readable, open_audio, read_audio
from spkclust.audio.folders import data_from_audio
from spkclust.audio.samples import resample
from spkclust.errors import InputError
from spkclust.features.options import FeatureOptions
from spkclust.features.pipeline import compute_features
from spkclust.kaldi.data import Segment
from spkclust.kaldi.tables import read_table

WHOLE = Segment("a", "a")


@pytest.fixture
def speech(clips):
    samples = clips["so0024-000"]
    soundfile.write("a.wav", samples, 16000)
    return samples


def assert_sounds_like(audio, speech, least):
    heard = resample(audio.cut(WHOLE), audio.rate, 16000)[: len(speech)]
    assert abs(audio.duration - len(speech) / 16000) < 0.15
    assert 0.8 < heard.std() / speech.std() < 1.1
    assert np.corrcoef(heard, speech[: len(heard)])[0, 1] > least


@pytest.mark.parametrize(
    "name, subtype, rate",
    [
        ("x.wav", "PCM_U8", 16000),
        ("x.WAV", "PCM_24", 44100),
        ("x.wav", "PCM_32", 48000),
        ("x.wav", "FLOAT", 22050),
        ("x.flac", "PCM_16", 16000),
        ("x.ogg", "OPUS", 48000),
        ("x.mp3", None, 16000),
        ("x.nist", "ULAW", 8000),
    ],
)
def test_every_format_comes_out_on_one_scale(speech, name, subtype, rate):
    soundfile.write(name, resample(speech / 32768, 16000, rate), rate, subtype)
    assert_sounds_like(read_audio(name), speech, 0.9)


def test_shorten_that_nothing_reads_names_the_program():
    header = b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nchannel_count -i 2\nend_head\n"
    Path("a.sph").write_bytes(header.ljust(1024) + b"ajkg" + bytes(500))
    with pytest.raises(InputError, match="a.sph.*install sph2pipe"):
        check_readable([Path("a.sph")])


@pytest.mark.parametrize("length", [0, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("location", ["cat b.wav |", "b.wav"])
def test_a_wav_with_a_bogus_length_is_read_whole(speech, length, location):
    data = Path("a.wav").read_bytes()
    bogus = struct.pack("<I", length)
    Path("b.wav").write_bytes(data[:4] + bogus + data[8:40] + bogus + data[44:])
    assert np.array_equal(read_audio(location).cut(WHOLE), speech)


def test_channels_are_chosen_or_averaged(speech):
    soundfile.write("s.wav", np.column_stack([speech, 0 * speech]), 16000)
    audio = read_audio("s.wav")
    assert np.array_equal(audio.cut(WHOLE, 0), speech)
    assert np.array_equal(audio.cut(WHOLE), speech / 2)
    assert not audio.cut(Segment("a", "a", channel=1), 0).any()
    with pytest.raises(InputError, match="no channel 2"):
        audio.cut(WHOLE, 2)


def test_python_speech_features_sees_the_whole_of_a_long_frame():
    options = FeatureOptions(front_end="python_speech_features", sample_frequency=44100, window_type="hamming")
    late_click = np.zeros(options.window_size, np.float32)
    late_click[900] = 1000  # past its default FFT of 512
    assert compute_features(late_click, 44100, options)[0, 0] > 5


def test_unusable_segments_are_skipped_with_their_reasons(speech):
    soundfile.write("short.wav", speech[:100], 16000)
    soundfile.write("silent.wav", 0 * speech, 16000)
    soundfile.write("clipped.wav", np.clip(speech / 1000, -1, 1), 16000)
    Path("empty.wav").touch()
    names = ["a", "short", "silent", "clipped", "empty"]
    Path("wav.scp").write_text("".join(f"{name} {name}.wav\n" for name in names))
    Path("segments").write_text("".join(f"{name} {name} 0 -1\n" for name in names) + "over a 3 9\npast a 8 9\n")
    done = sh("compute-mfcc --vad --segments=segments --write-skipped=skipped scp:wav.scp ark:x.ark")
    assert list(dict(read_table("ark:x.ark"))) == ["a", "over", "clipped"]
    assert (
        Path("skipped").read_text()
        == "past no samples\nshort shorter than one frame\nsilent no speech\nempty no samples\n"
    )
    assert "over ends at 9 s" in done.stderr


def test_unreadable_audio_is_an_error_unless_permitted(speech):
    Path("b.wav").write_text("not audio at all")
    Path("wav.scp").write_text("a a.wav\nb b.wav\n")
    refused("compute-mfcc scp:wav.scp ark:x.ark", "wav.scp", "key b", "not readable audio")
    assert not Path("x.ark").exists()
    assert "computed 1 segments, skipped 1" in sh("compute-mfcc scp,p:wav.scp ark:x.ark").stderr


def test_folder_keys_are_distinct_words():
    names = [
        "a/x.wav",
        "b/x.WAV",
        "b/x y é.flac",
        "b/x%20y é.flac",
        "c/z.wav",
        "c/z.mp3",
        "c/notes.txt",
        "c/n\nl.wav",
        ".h/y.wav",
    ]
    for name in names:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).touch()
    Path("in/c/loop").symlink_to("..")
    data, others = data_from_audio(Path("in"), True, None)
    assert data.speakers == {
        "a/x": "a",
        "b/x": "b",
        "b/x%20y%20é": "b",
        "b/x%2520y%20é": "b",
        "c/z.wav": "c",
        "c/z.mp3": "c",
    }
    assert set(others) == {"c/notes.txt", "c/n%0Al.wav"}


def test_stretches_of_a_wav_file_are_exact_in_any_order():
    rng = np.random.default_rng(0)
    samples = rng.integers(-30000, 30000, (700_000, 2), np.int16)
    soundfile.write("long.wav", samples, 16000)
    with open_audio("long.wav") as reader:
        for start, length in zip(rng.integers(700_000, size=80), rng.integers(1, 300_000, 80), strict=True):
            assert np.array_equal(np.concatenate(list(reader.blocks(start, start + length))), samples[start:][:length])


def test_a_command_may_give_any_format_and_have_spaces_after_its_bar(speech):
    soundfile.write("a.flac", speech, 16000)
    assert np.array_equal(read_audio("cat a.flac | ").samples, read_audio("a.flac").samples)
