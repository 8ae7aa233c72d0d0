"""Speed beside installs of earlier commits, in one run."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.accuracy import clips_of
from benchmarks.measure import ROOT, run, show, start
from benchmarks.scale import simulate
from benchmarks.waiting import WAITS, label_waits, simulated_entries, ten_hours
from spkclust.corpora.simulation import uneven_speakers
from spkclust.kaldi.tables import open_table

QUICKEST = "40ff11a"
"""Its clustering was simpler, and less accurate."""
BEFORE_STATES = "2edd673"
"""The last whose recipes left no state."""
HERE = "this checkout"


@contextmanager
def _commands_of(commit):
    """Puts them first on PATH."""
    folder = ROOT if commit == HERE else Path("releases", commit).absolute()
    if not (folder / ".venv").exists():
        run(
            f"mkdir -p {folder}; git -C {ROOT} archive {commit} | tar -x -C {folder}; PYTHONPATH= make -C {folder} setup"
        )
    before = dict(os.environ)
    os.environ.update(PATH=f"{folder}/bin:{folder}/.venv/bin:{before['PATH']}", PYTHONPATH=f"{folder}/lib")
    try:
        yield
    finally:
        os.environ.update(before)


def _beside(title, commit, measure, header=("seconds", "MB")):
    rows = []
    for own in (commit, HERE):
        with _commands_of(own):
            rows.append((own, *measure(own)))
    show(title, ("commit", *header), rows)


def million(_):
    simulate("1m", 1_000_000, 30_000, 100, backend=True)

    def measure(commit):
        run("rm -rf backend; train-plda ark:1m.train.ark 1m.train.utt2spk backend")
        command = "cluster-meanshift" if commit == QUICKEST else "cluster-speakers"
        return run(f"{command} --backend=backend ark:1m.ark labels").cells()

    _beside("1,000,000 simulated vectors from 30,000 speakers", QUICKEST, measure)


def label(_):
    def measure(_):
        run("rm -rf backend; train-plda ark:live.train.ark live.train.utt2spk backend")
        return label_waits("backend", entries[:100_000], entries[100_000:][:1000])

    entries = simulated_entries(100_000)
    _beside("A label with 100,000 stored", QUICKEST, measure, WAITS)


def long_recording(_):
    with ten_hours() as folder:
        line = f"rm -rf ten-exp; spkclust recipe diarize --model starter {folder} ten-exp"
        _beside("Ten hours diarized with the starter", QUICKEST, lambda _: run(line).cells())


def _write_vectors_of_clips(speech, exp, count):
    """As the recipe's stage 5 leaves them. Voices and their clips vary as those of `eval` do under the starter."""
    rng = np.random.default_rng(0)
    clips = clips_of(speech, "eval", "starter")
    means = np.array([clips.vectors[x].mean(axis=0) for x in clips.members()])
    residuals = np.concatenate([clips.vectors[x] - mean for x, mean in zip(clips.members(), means, strict=True)])
    voices = rng.normal(means.mean(axis=0), means.std(axis=0), (count * 3 // 100, means.shape[1]))
    noise = rng.multivariate_normal(np.zeros(means.shape[1]), np.cov(residuals.T), count)
    keys = [f"c{row:06d}" for row in range(count)]
    with open_table(f"ark,scp:{exp}/ivector.ark,{exp}/ivector.scp") as table:
        for key, vector in zip(keys, voices[uneven_speakers(count, len(voices), rng)] + noise, strict=True):
            table.write(key, vector.astype(np.float32))
    for name in ("utt2dur", "utt2speech"):
        (exp / name).write_text("".join(f"{key} 2\n" for key in keys))
    for name in ("contours.scp", "second_voice", "skipped"):
        (exp / name).touch()
    for name in (".done", "log"):
        (exp / name).mkdir()


def recipe(speech, count=100_000):
    def measure(_):
        run("rm -rf many-exp; mkdir many-exp")
        _write_vectors_of_clips(speech, Path("many-exp").absolute(), count)
        return run("spkclust recipe cluster --model starter --stage 6 many many-exp").cells()

    run("rm -rf many; mkdir many")
    soundfile.write("many/hour.wav", np.random.default_rng(0).integers(-99, 99, 8000 * 3600, np.int16), 8000)
    Path("many/wav.scp").write_text("".join(f"r{x:02d} hour.wav\n" for x in range(1 + count // 1800)))
    cuts = ((row, row // 1800, 2 * (row % 1800)) for row in range(count))
    Path("many/segments").write_text("".join(f"c{row:06d} r{x:02d} {start} {start + 2}\n" for row, x, start in cuts))
    _beside(f"The cluster recipe from {count:,} clips' vectors on", BEFORE_STATES, measure)


SECTIONS = {x.__name__: x for x in (million, label, long_recording, recipe)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
