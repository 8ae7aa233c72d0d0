"""Diarization error rate and time, beside sherpa-onnx on the same two ONNX files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import soundfile

from benchmarks.measure import ROOT, run, show, start
from calibration.speech import campplus
from spkclust.model import hub

RECIPE = f"{ROOT}/recipes/diarize/run.sh --report=false"
CONVERSATIONS = ("wild-persian", "wild-english", "emotions")
SETS = ("meetings", *CONVERSATIONS)
HEADER = ("system", *SETS, "mean of the conversations", "seconds")
SHERPA_THRESHOLDS = (0.5, 0.8)
SHERPA_METADATA = {
    "sample_rate": 16000,
    "window_size": 160000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


def recordings(speech, name, seed=0):
    """A folder with audio/ and ref.rttm."""
    folder = speech / name if name == "meetings" else Path(f"talks-{name}-{seed}")
    if not (folder / "ref.rttm").exists():
        run(f"{sys.executable} {speech}/../tools/make-conversations.py {speech}/{name} {folder} {seed}")
    return folder


def der(folder, rttm, linked=False):
    command = ["score-der", "--json", "--collar=0.25", f"--linked={linked}", "--missing-as-silence"]
    command += [f"{folder}/ref.rttm", str(rttm)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["der"]


def row(title, rates, seconds=None):
    return title, *(f"{x:.1%}" for x in (*rates, np.mean(rates[1:]))), f"{seconds:.0f}" if seconds else ""


def _recipe_rows(title, options, folders):
    exps = [f"diarized-{number}" for number in range(len(folders))]
    run(f"rm -rf {' '.join(exps)}")
    seconds = sum(run(f"{RECIPE} {options} {x}/audio {exp}").seconds for x, exp in zip(folders, exps, strict=True))
    each, linked = ([der(x, f"{exp}/rttm", how) for x, exp in zip(folders, exps, strict=True)] for how in (False, True))
    return row(title, each, seconds), row(f"{title}, linked", linked)


def ours(speech, seed):
    folders = [recordings(speech, name, seed) for name in SETS]
    systems = {
        "CAM++": f"--model {campplus(speech)}",
        "starter with pyannote's segmentation": "--model starter --segmentation pyannote",
        "starter, with no download": "--model starter",
    }
    show("DER", HEADER, [x for title, options in systems.items() for x in _recipe_rows(title, options, folders)])


def sherpa(speech, seed):
    folders = [recordings(speech, name, seed) for name in SETS]
    rows = []
    segmentation = onnx.load(hub.locate("pyannote", hub.SEGMENTATION_NETWORKS))
    onnx.helper.set_model_props(segmentation, {name: str(value) for name, value in SHERPA_METADATA.items()})
    onnx.save(segmentation, "segmentation.onnx")
    for threshold in SHERPA_THRESHOLDS:
        line = f"{sys.executable} {ROOT}/tools/benchmarks/sherpa.py diarize {campplus(speech)} segmentation.onnx {threshold}"
        results = [(run(f"{line} {x}/audio >sherpa.rttm").seconds, der(x, "sherpa.rttm")) for x in folders]
        seconds, rates = zip(*results, strict=True)
        rows.append(row(f"sherpa-onnx at {threshold}", rates, sum(seconds)))
    show("DER of sherpa-onnx", HEADER, rows)


def long_recording(speech, seed):
    """The conversations end to end, again and again. Each round has other noise, so that none is a copy."""
    paths = [path for name in CONVERSATIONS for path in sorted((recordings(speech, name, seed) / "audio").iterdir())]
    talk = np.concatenate([soundfile.read(x, dtype="int16")[0] for x in paths])
    rng = np.random.default_rng(0)
    rows = []
    for minutes in (18, 180):
        run("rm -rf long long-exp; mkdir long")
        with soundfile.SoundFile("long/talk.flac", "w", 16000, 1) as file:
            for minute in range(minutes):
                samples = talk.take(960_000 * minute + np.arange(960_000), mode="wrap")
                file.write(samples // 2 + rng.integers(-30, 30, len(samples), np.int16))
        rows.append((minutes, *run(f"{RECIPE} --model {campplus(speech)} long long-exp").cells()))
    show("One long recording, with CAM++", ("minutes", "seconds", "MB"), rows)


SECTIONS = {section.__name__: section for section in (ours, sherpa, long_recording)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS, seed=0)
    for section in arguments.only:
        SECTIONS[section](arguments.speech, arguments.seed)
