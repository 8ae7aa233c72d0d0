"""Speed beside installs of earlier commits, in one run."""

import os
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import ROOT, run, show, start
from benchmarks.scale import simulate
from benchmarks.waiting import WAITS, label_waits, simulated_entries, ten_hours

QUICKEST = "40ff11a"
"""Its clustering was simpler, and less accurate."""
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


SECTIONS = {x.__name__: x for x in (million, label, long_recording)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
