from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from helpers import STARTER
from spkclust.arrays import percentiles, unit_rows
from spkclust.features.augment import augment
from spkclust.features.cutting import cut_times, speech_spans
from spkclust.features.files import read_front_end
from spkclust.features.options import AugmentOptions
from spkclust.features.pipeline import compute_features
from spkclust.features.vad import NoSpeechError
from spkclust.model.folders import load_model

TIME = np.arange(32000) / 16000
WHITE = np.random.default_rng(0).normal(0, 2000, len(TIME))
NOT_SPEECH = {
    "silence": 0 * TIME,
    "hiss": WHITE,
    "rumble": signal.lfilter([0.1], [1, -0.99], WHITE),
    "squelch": signal.sosfilt(signal.butter(6, [300, 3000], "band", fs=16000, output="sos"), 2 * WHITE),
    "beep": 8000 * np.sin(2 * np.pi * 1200 * TIME) + WHITE / 20,
    "two tones": 4000 * (np.sin(2 * np.pi * 697 * TIME) + np.sin(2 * np.pi * 1209 * TIME)),
}
NOTHING = dict.fromkeys(
    ("clean_prob", "equalizer_db", "band_prob", "noise_prob", "reverb_prob", "clip_prob", "codec_prob"), 0
)


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_noise_and_tones_are_not_speech(name):
    for samples in (
        NOT_SPEECH[name],
        np.concatenate([WHITE[:4000] / 100, NOT_SPEECH[name][:6000], WHITE[:4000] / 100]),
    ):
        with pytest.raises(NoSpeechError):
            compute_features(samples, 16000, read_front_end(STARTER))


def test_beeps_squelch_silence_and_gain_leave_the_voice_alone(clips):
    embedder = load_model("starter").embedder
    cosines = []
    for samples in [clip for clip in clips.values() if len(clip) > 32000][::6]:
        on_air = np.concatenate([NOT_SPEECH["beep"][:3000], samples, NOT_SPEECH["squelch"][:5000], np.zeros(48000)]) / 4
        cosines.append(unit_rows(embedder.embed(samples, 16000)) @ unit_rows(embedder.embed(on_air, 16000)))
    assert np.median(cosines) > 0.93


def test_speed_changes_length_and_pitch():
    faster = augment(NOT_SPEECH["beep"], 16000, np.random.default_rng(0), speed=1.25, options=AugmentOptions(**NOTHING))
    assert len(faster) == 25600
    assert np.abs(np.fft.rfft(faster)).argmax() * 16000 / len(faster) == 1500


def test_noise_comes_at_the_asked_level():
    tone = 8000 * np.sin(2 * np.pi * 500 * TIME)
    options = AugmentOptions(**{**NOTHING, "noise_prob": 1}, min_snr=10, max_snr=10)
    noisy = augment(tone, 16000, np.random.default_rng(0), options=options)
    assert np.corrcoef(noisy, tone)[0, 1] ** 2 == pytest.approx(10 / 11, abs=0.01)


@pytest.mark.parametrize("name", ["equalizer_db", "band_prob", "reverb_prob", "clip_prob", "codec_prob"])
def test_each_distortion_changes_the_sound_and_repeats_with_its_seed(name):
    options = AugmentOptions(**{**NOTHING, name: 6 if name == "equalizer_db" else 1})
    first, again = (augment(WHITE, 16000, np.random.default_rng(3), options=options) for _ in range(2))
    assert np.array_equal(first, again)
    assert len(first) == len(WHITE)
    assert abs(np.corrcoef(first, WHITE)[0, 1]) < 0.9995


def test_cuts_follow_the_papers_lengths():
    lengths = np.diff(list(cut_times([(0, 20000)], np.random.default_rng(0))))
    assert lengths.min() > 0.699
    assert lengths.mean() == pytest.approx(2.5, abs=0.05)
    assert lengths.std() == pytest.approx(1.8, abs=0.1)


def test_speech_spans_leave_out_long_silence():
    spans = speech_spans(np.concatenate([WHITE, WHITE / 1000, WHITE]), 16000)
    assert np.allclose(spans, [(0, 2), (4, 6)], atol=0.05)


@pytest.mark.parametrize("rate", [11025, 22050])
def test_speech_spans_keep_time_where_a_frame_is_not_10_ms(rate):
    samples = np.zeros(300 * rate, np.float32)
    samples[290 * rate : 292 * rate] = np.resize(WHITE, 2 * rate)
    assert np.allclose(speech_spans(samples, rate), [(290, 292)], atol=0.05)


@pytest.mark.parametrize("name", ["low_pass_prob", "tone_prob"])
def test_band_edges_and_tones_are_where_they_belong(name):
    options = AugmentOptions(**NOTHING, **{name: 1})
    spectrum = np.abs(np.fft.rfft(augment(WHITE, 16000, np.random.default_rng(1), options=options)))
    assert (
        spectrum[-100:].max() < 1e-3 * spectrum[:6000].mean()
        if name == "low_pass_prob"
        else 100 <= spectrum.argmax() <= 600
    )


def test_a_kaldi_folder_can_say_that_it_has_no_mean_normalisation():
    Path("delta_opts").write_text("--delta-window=3 --delta-order=2\n")
    with pytest.warns(UserWarning, match="cmvn.conf"):
        assert read_front_end(".").cmvn == "mean"
    Path("cmvn.conf").write_text("--cmvn=none\n")
    assert read_front_end(".").cmvn == "none"


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_the_quick_percentiles_are_numpys(count):
    values = np.random.default_rng(count).standard_normal(count)
    np.testing.assert_allclose(percentiles(values, 0, 5, 50, 98, 100), np.percentile(values, [0, 5, 50, 98, 100]))
