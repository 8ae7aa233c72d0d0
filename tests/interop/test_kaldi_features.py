from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import ROOT, sh
from spkclust.audio.samples import resample
from spkclust.kaldi.tables import read_table

pytestmark = pytest.mark.usefixtures("kaldi")
KALDI_MFCC = "compute-mfcc-feats --dither=0"


def write_audio(clips, rate):
    speech = np.concatenate(list(clips.values())[:4])
    signals = {"long": speech, "short": speech[:5000], "offset": speech[:20000] // 4 + 5000}
    signals["gap"] = np.concatenate([speech[:8000], np.zeros(4000, np.int16), speech[8000:16000]])
    for key, samples in signals.items():
        soundfile.write(f"{key}.wav", resample(samples, 16000, rate), rate)
    Path("wav.scp").write_text("".join(f"{key} {key}.wav\n" for key in sorted(signals)))


def assert_same_features():
    ours, theirs = dict(read_table("ark:ours.ark")), dict(read_table("ark:theirs.ark"))
    assert list(ours) == list(theirs)
    assert ours
    spread = np.concatenate(list(theirs.values())).std(axis=0)
    for key in theirs:
        assert ours[key].shape == theirs[key].shape
        assert (np.abs(ours[key] - theirs[key]) / spread).max() < 1e-3, key


@pytest.mark.parametrize(
    "rate, options",
    [
        (16000, ""),
        (8000, "--sample-frequency=8000"),
        (16000, "--window-type=hamming --num-ceps=20 --num-mel-bins=30 --high-freq=-400 --snip-edges=false"),
        (16000, "--use-energy=false --htk-compat=true --window-type=blackman --cepstral-lifter=0 --subtract-mean"),
        (16000, "--raw-energy=false --energy-floor=1 --remove-dc-offset=false --round-to-power-of-two=false"),
        (16000, "--vtln-warp=0.9 --window-type=hanning --preemphasis-coefficient=0.9 --frame-shift=12.5"),
        (16000, f"--config={ROOT}/conf/paper/mfcc.conf"),
        (16000, f"--config={ROOT}/models/starter/mfcc.conf"),
    ],
)
def test_cepstra_match(clips, rate, options):
    write_audio(clips, rate)
    sh(f"compute-mfcc {options} scp:wav.scp ark:ours.ark; {KALDI_MFCC} {options} scp:wav.scp ark:theirs.ark")
    assert_same_features()


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (
            "--deltas=2 --cmvn=mean-var",
            "apply-cmvn-sliding --center --norm-vars --cmn-window=9999 ark:- ark:- | add-deltas",
        ),
        ("--cmvn=mean-var --cmvn-window=151", "apply-cmvn-sliding --center --norm-vars --cmn-window=151"),
        ("--cmvn=mean --cmvn-window=200 --cmvn-center=false", "apply-cmvn-sliding --cmn-window=200"),
    ],
)
def test_normalisation_and_deltas_match(clips, ours, theirs):
    write_audio(clips, 16000)
    sh(f"compute-mfcc {ours} scp:wav.scp ark:ours.ark; {KALDI_MFCC} scp:wav.scp ark:- | {theirs} ark:- ark:theirs.ark")
    assert_same_features()


@pytest.mark.parametrize("ours, window", [(f"--config={ROOT}/conf/sre.conf", 3), ("--model=extractor", 4)])
def test_the_sre_front_end_matches(clips, ours, window):
    write_audio(clips, 8000)
    Path("extractor").mkdir()
    Path("extractor/delta_opts").write_text("--delta-window=4 --delta-order=2\n")
    sh(f"""
        compute-mfcc {ours} scp:wav.scp ark:ours.ark
        compute-mfcc-feats --config={ROOT}/conf/sre/mfcc.conf scp:wav.scp ark:raw.ark
        compute-vad --config={ROOT}/conf/sre/vad.conf ark:raw.ark ark:vad.ark
        add-deltas --delta-window={window} ark:raw.ark ark:- | apply-cmvn-sliding --center --cmn-window=300 ark:- ark:- |
            select-voiced-frames ark:- ark:vad.ark ark:theirs.ark
    """)
    assert_same_features()


def test_segments_are_cut_alike_and_wave_archives_are_read(clips):
    write_audio(clips, 16000)
    Path("segments").write_text("a long 0.33 1.27\nb long 2.001 -1\n")
    sh(f"""
        extract-segments scp:wav.scp segments ark,scp:cut.ark,cut.scp
        {KALDI_MFCC} ark:cut.ark ark:theirs.ark
    """)
    for source in ("--segments=segments scp:wav.scp", "ark:cut.ark", "scp:cut.scp"):
        sh(f"compute-mfcc {source} ark:ours.ark")
        assert_same_features()


def test_kaldi_reads_augmented_audio(clips):
    write_audio(clips, 16000)
    sh(f"augment-audio --copies=2 scp:wav.scp ark:- | {KALDI_MFCC} ark:- ark:theirs.ark")
    assert len(dict(read_table("ark:theirs.ark"))) == 8
