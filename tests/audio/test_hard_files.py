"""Files as recorders, phones and streams leave them give what the clean file gives."""

import shutil
import struct
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import encoded, melody, need_program, refused, sh, write_wav
from spkclust.audio import _readers
from spkclust.audio.codecs import through_codec
from spkclust.audio.decoding import open_audio, read_audio, read_excerpts
from spkclust.audio.folders import scan_folder
from spkclust.audio.samples import chunks_of, encode_wav, joined
from spkclust.audio.sources import map_streams
from spkclust.errors import InputError
from spkclust.features import mfcc
from spkclust.features.options import CODECS, MfccOptions
from spkclust.kaldi.data import Segment
from spkclust.scoring.space import directions_of


def with_sizes(wav, riff, data):
    return wav[:4] + struct.pack("<I", riff) + wav[8:40] + struct.pack("<I", data) + wav[44:]


def halves(samples, *forms):
    return b"".join(encoded(half, *form) for half, form in zip(np.split(samples, 2), forms, strict=True))


VARIABLE_RATE = {"flags": "+qscale", "global_quality": "590"}
FILES = {
    "no-xing.mp3": lambda x: encoded(
        x, "mp3", "libmp3lame", 8000, None, VARIABLE_RATE, write_xing="0", id3v2_version="0"
    ),
    "joined.mp3": lambda x: halves(x, ("mp3", "libmp3lame"), ("mp3", "libmp3lame", 22050)),
    "chained.opus": lambda x: halves(x, ("ogg", "libopus"), ("ogg", "libopus")),
    "joined.flac": lambda x: halves(x, ("flac", "flac"), ("flac", "flac")),
    "joined.wav": lambda x: b"".join(encode_wav(half, 16000) for half in np.split(x, 2)),
    "joined.aac": lambda x: halves(x, ("adts", "aac"), ("adts", "aac")),
    "stale.wav": lambda x: with_sizes(encode_wav(x, 16000), 32036, 32000),
    "stale-data.wav": lambda x: with_sizes(encode_wav(x, 16000), 36 + 2 * len(x), 32000),
    "tagged.wav": lambda x: encode_wav(x, 16000) + b"ID3" + bytes(40000),
    "live.mkv": lambda x: encoded(x, "matroska", "libopus", live="1"),
    "video.mp4": lambda x: encoded(x, "mp4", "aac"),
    "no-ending": lambda x: encoded(x, "flac", "flac"),
}


@pytest.fixture
def speech(long_clips):
    return np.concatenate(long_clips["so0024"])[:160_000]


@pytest.mark.parametrize("name", FILES)
def test_all_of_it_is_read(speech, starter, name, recwarn):
    Path("in").mkdir()
    Path("in", name).write_bytes(FILES[name](speech))
    assert list(scan_folder("in").audio) == [name]
    assert 9.99 < read_audio(f"in/{name}").duration < 10.35
    assert not recwarn
    vectors = np.stack([starter.embed_file(f"in/{name}").vector, starter.embedder.embed(speech, 16000)])
    assert np.dot(*directions_of(vectors, starter.backend)) > (
        0.5 if "xing" in name else 0.7
    )  # that one is 8 kHz; other voices give about 0.2


def test_channels_that_cancel_give_the_clean_samples(speech):
    write_wav("x.wav", np.column_stack([speech, -speech.astype(int)]))
    assert np.abs(read_audio("x.wav").cut(Segment("", "")) - speech).max() <= 1


@pytest.mark.parametrize(
    "name, words", [("x.wav", "cut off"), ("x.flac", "header says 10.0 s|damaged"), ("x.caf", "leaves out")]
)
def test_less_than_the_file_holds_or_promises_is_a_warning(speech, name, words):
    write_wav(name, speech)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole + whole if name == "x.caf" else whole[: len(whole) // 2])
    with pytest.warns(UserWarning, match=words):
        assert read_audio(name).duration > 3


def test_a_file_past_the_limit_is_refused_by_its_header(speech, monkeypatch):
    write_wav("x.flac", speech)
    monkeypatch.setattr(_readers, "MAX_HOURS", 0.001)
    with pytest.raises(InputError, match="limit of"), open_audio("x.flac"):
        pass


def test_a_playlist_under_an_audio_name_reads_no_other_file(speech):
    write_wav("secret.wav", speech)
    Path("x.mp3").write_text("ffconcat version 1.0\nfile secret.wav\n")
    with pytest.raises(InputError, match="not readable"):
        read_audio("x.mp3")


@pytest.mark.parametrize("name", ["x.wav", "x.flac"])
def test_segments_in_any_order_are_cut_to_the_sample_without_holding_the_recording(name):
    samples = np.random.default_rng(0).integers(-99, 99, 8000 * 2400, np.int16)
    soundfile.write(name, samples, 8000)
    spans = [(2000.5, 2003), (0, 1), (5, 400), (6, 7), *((start, start + 10) for start in range(100, 2300, 7))]
    Path("wav.scp").write_text(f"r {name}\n")
    Path("segments").write_text("".join(f"{n} r {a} {b}\n" for n, (a, b) in enumerate(spans)))
    tracemalloc.start()
    sums = {
        int(x.key): total
        for x, _, total in map_streams(
            lambda _, blocks, rate: sum(x.sum(dtype=float) for x in blocks), "wav.scp", "segments"
        )
    }
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sums == {n: samples[int(8000 * a) : 8000 * b].sum() for n, (a, b) in enumerate(spans)}
    assert peak < samples.nbytes


def test_a_long_recording_that_is_cut_off_says_so_once():
    Path("x.wav").write_bytes(encode_wav(np.zeros(8000 * 1000), 8000)[:-8000])
    Path("wav.scp").write_text("r x.wav\n")
    Path("segments").write_text("".join(f"{start} r {start} {start + 10}\n" for start in range(0, 900, 10)))
    with pytest.warns(UserWarning, match="cut off") as said:
        assert len(list(map_streams(lambda _, blocks, rate: len(joined(blocks)), "wav.scp", "segments"))) == 90
    assert len(said) == 1


@pytest.mark.parametrize("form", ["ogg libopus", "webm libopus", "mp4 aac", "flac flac", "mp3 libmp3lame"])
def test_excerpts_of_compressed_audio_come_from_the_right_places(long_clips, form):
    Path("x").write_bytes(encoded(np.concatenate(long_clips["so0024"]), *form.split()))
    whole = read_audio("x")
    cuts = [Segment("", "", x, x + 2) for x in (0.2, 2.3, 5.21, 6, 9.55, 15, 3)]
    for cut, (heard, _) in zip(cuts, read_excerpts("x", cuts), strict=True):
        assert np.corrcoef(heard, whole.cut(cut))[0, 1] > 0.98


@settings(max_examples=30)
@given(st.integers(0, 9000), st.integers(1, 9), st.booleans())
def test_cepstra_do_not_depend_on_how_the_samples_come(length, parts, snip_edges):
    samples = np.random.default_rng(0).normal(0, 999, length).astype(np.float32)
    options = MfccOptions(snip_edges=snip_edges)
    whole = mfcc.compute_mfcc(samples, options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mfcc, "_CHUNK_SAMPLES", 1111)
        assert np.allclose(mfcc.mfcc_of_blocks(np.array_split(samples, parts), options), whole, atol=2e-3)
    assert np.array_equal(joined(chunks_of(np.array_split(samples, parts), 500)), samples)


def test_music_and_tones_are_skipped_with_the_reason_and_speech_over_music_is_not(speech):
    time = np.arange(64000) / 16000
    hum = 3000 * sum(np.sin(2 * np.pi * 120 * n * time) / n for n in range(1, 9))
    behind = melody(10) * speech.std() / melody(10).std() / 4
    for name, samples in {"slow": melody(), "quick": melody(note=0.25), "hum": hum, "talk": speech + behind}.items():
        write_wav(f"{name}.wav", samples)
    sh("for x in *.wav; do echo $x $x; done >wav.scp; extract-embeddings --write-skipped=skipped scp:wav.scp ark:out")
    assert Path("skipped").read_text() == "".join(
        f"{x}.wav no speech, but music or a steady tone\n" for x in ("hum", "quick", "slow")
    )


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_changes_the_samples_and_keeps_the_speech(speech, codec):
    need_program("c2enc") if codec in ("amr", "codec2") else None
    samples = speech[:48000].astype(np.float32) / 32768
    heard = through_codec(samples, 16000, codec, np.random.default_rng(0))
    given, levels = (np.abs(x).reshape(-1, 400).mean(axis=1) for x in (samples, heard))
    matches = (np.corrcoef(given, np.roll(levels, -delay))[0, 1] for delay in range(4))
    assert not np.allclose(heard, samples, atol=1e-3)
    assert max(matches) > 0.8


def test_errors_name_the_real_cause(speech):
    Path("q.mp3").write_bytes(encoded(speech, "mp3", "libmp3lame"))
    refused("compute-mfcc q.mp3 ark:out", "q.mp3", "this is audio", "wav.scp")
    refused("head -c 70000000 /dev/zero | tr '\\0' a >long; compute-mfcc long ark:out", "longer than the limit")
    Path("in").mkdir()
    shutil.copy("q.mp3", "in")
    assert "segments of" in sh("cut-segments in out").stderr


def test_a_command_in_a_list_gets_the_users_environment_and_none_of_our_input(speech):
    write_wav("a.wav", speech)
    Path("wav.scp").write_text(
        f"a {sys.executable} -c \"import sys; open('input', 'w').write(sys.stdin.read())\"; env >env; cat a.wav |\n"
    )
    sh("unset OPENBLAS_NUM_THREADS; compute-mfcc --num-threads=2 scp:wav.scp ark:out", input="typed")
    assert Path("input").read_text() == ""
    assert not {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"} & set(Path("env").read_text().replace("=", " ").split())
    assert "OPENBLAS_NUM_THREADS" not in sh("unset OPENBLAS_NUM_THREADS; run-jobs log env; cat log").stdout
