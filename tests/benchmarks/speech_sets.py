"""The labelled sets and their spoilt copies, the two models, and what the cluster recipe extracts from them."""

import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.measure import ROOT, run
from spkclust import InputError, cluster_speakers, load_model
from spkclust.audio.decoding import decode_audio
from spkclust.audio.samples import encode_wav, resample
from spkclust.audio.sources import map_folder
from spkclust.cli._inputs import numbers_for
from spkclust.cluster.repeats import Places
from spkclust.evaluate.purity import score_purity
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.kaldi.keys import generator_for
from spkclust.kaldi.tables import load_vectors, read_labels, read_matrices
from spkclust.model import hub

RECIPE = f"{ROOT}/recipes/cluster/run.sh --report=false"
EVERYDAY = ("wild-english", "wild-persian", "emotions", "digits")


@cache
def campplus(speech):
    """The hub's file or, where the hub refuses it, a copy that is built for measuring only."""
    try:
        return str(hub.locate("campplus", hub.SPEAKER_NETWORKS))
    except InputError as refusal:
        print(f"{refusal}\nCAM++ here is the copy that make-test-network.py builds.")
    if not Path("campplus.onnx").exists():
        run(f"""{sys.executable} -m venv torch; torch/bin/pip install --quiet torch==2.13.0 onnx numpy
            torch/bin/python {speech}/../tools/make-test-network.py campplus.onnx; rm -r torch""")
    return str(Path("campplus.onnx").absolute())


def models(speech):
    return {"starter": "starter", "CAM++": campplus(speech)}


def narrowband(key, samples):
    return resample(samples, 16000, 8000), 8000


def mp3(key, samples):
    from helpers import encoded

    return decode_audio(encoded(samples, "mp3", "libmp3lame", bit_rate=24000)).samples[:, 0], 16000


def tone(key, samples):
    hum = np.sin(2 * np.pi * 100 / 16000 * np.arange(len(samples)))
    return samples + samples.std() * 10 ** (-15 / 20) * 2**0.5 * hum, 16000


def codec2(key, samples):
    pcm = np.clip(narrowband(key, samples)[0], -32768, 32767).astype("<i2").tobytes()
    done = subprocess.run("c2enc 3200 - - | c2dec 3200 - -", shell=True, input=pcm, capture_output=True, check=True)
    return np.frombuffer(done.stdout, "<i2"), 8000


def beeps(key, samples):
    """One of four key-up beeps, the speech, a burst of band-limited noise, and up to three seconds of quiet."""
    rng, level = generator_for(key), samples.std()
    phase = 2 * np.pi * rng.choice([700, 1000, 1400, 2175]) / 16000 * np.arange(rng.integers(1600, 4800))
    band = signal.butter(4, [300, 3400], "band", fs=16000, output="sos")
    squelch = signal.sosfilt(band, rng.normal(0, 2 * level, rng.integers(2400, 8000)))
    quiet = rng.normal(0, level / 300, rng.integers(48000))
    return np.concatenate([2 * level * np.sin(phase), samples, squelch, quiet]) / 2, 16000


SPOILERS = {spoil.__name__: spoil for spoil in (mp3, tone, codec2, narrowband, beeps)}


def data_for(speech, name):
    """A set, or `eval` on mixed devices or through one of SPOILERS."""
    folder = Path(name).absolute()
    if name != "mixed" and name not in SPOILERS:
        return speech / name
    if (folder / "utt2spk").exists():
        return folder
    if name == "mixed":
        run(f"{sys.executable} {speech}/../tools/mix-devices.py {speech}/eval {folder}")
        return folder
    folder.mkdir(exist_ok=True)
    data = DataFolder({}, [], read_labels(f"{speech}/eval/utt2spk"))
    for cut, wav in map_folder(lambda key, samples, _: encode_wav(*SPOILERS[name](key, samples)), f"{speech}/eval"):
        (folder / f"{cut.key}.wav").write_bytes(wav)
        data.recordings[cut.key] = f"{cut.key}.wav"
        data.segments.append(Segment(cut.key, cut.key))
    data.write(folder)
    return folder


@dataclass(frozen=True)
class Clips:
    """The clips of a set that have a vector, and the speakers of those that were skipped."""

    exp: Path
    model: object
    vectors: np.ndarray
    seconds: np.ndarray
    speakers: np.ndarray
    contours: list
    places: Places | None
    skipped: tuple

    def __getitem__(self, rows):
        columns = {name: vars(self)[name][rows] for name in ("vectors", "seconds", "speakers")}
        contours, places = self.contours and [self.contours[x] for x in rows], self.places and self.places[rows]
        return replace(self, **columns, contours=contours, places=places, skipped=())

    def members(self):
        return [np.flatnonzero(self.speakers == name) for name in np.unique(self.speakers)]

    def cluster(self, scale=None, **options):
        calibration = replace(self.model.calibration, scale=scale or self.model.calibration.scale)
        known = {"seconds": self.seconds, "contours": self.contours, "places": self.places, **options}
        return cluster_speakers(self.vectors, self.model.backend, calibration=calibration, **known)

    def purity(self, labels):
        """Each skipped clip counts as a cluster of its own."""
        alone = -1 - np.arange(len(self.skipped))
        return score_purity([*self.speakers, *self.skipped], np.append(labels, alone))

    def summary(self, labels):
        return f"{self.purity(labels).k:.3f} ({len(set(labels))})"


@cache
def extracted(speech, name, model="starter"):
    exp = Path(f"exp-{name}-{'-'.join(Path(model).parts[-2:])}")
    run(f"{RECIPE} --speakers-from-folders true --model {model} {data_for(speech, name)} {exp}")
    keys, vectors = load_vectors(f"scp:{exp}/ivector.scp")
    speakers, contours = read_labels(f"{exp}/data/reference"), dict(read_matrices(f"scp:{exp}/contours.scp"))
    cuts = {x.key: (x.recording, x.start, x.end) for x in DataFolder.read(f"{exp}/data").segments}
    return Clips(
        exp,
        load_model(model),
        vectors,
        numbers_for(keys, f"{exp}/utt2speech"),
        np.array([speakers[key] for key in keys]),
        [contours.get(key) for key in keys],
        Places(*map(np.array, zip(*map(cuts.get, keys), strict=True))) if (exp / "data/segments").exists() else None,
        tuple(speakers[key] for key in sorted(speakers.keys() - set(keys))),
    )
