"""What the benchmarks share: timing whole processes, and printing tables."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from spkclust.wording import markdown_table

ROOT = Path(__file__).resolve().parents[2]
os.environ["PATH"] = os.pathsep.join([str(ROOT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
# A child inherits its parent's peak memory, so a small process in between does the measuring.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnlp(os.P_NOWAIT, "bash", "bash", "-o", "pipefail", "-ec", sys.argv[1]), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""

    def cells(self):
        return f"{self.seconds:.1f}", f"{self.megabytes:.0f}"


def run(line):
    with open("log", "a") as log:
        done = subprocess.run([sys.executable, "-S", "-c", _METER, line], stdout=subprocess.PIPE, stderr=log, text=True)
    if done.returncode:
        sys.exit(f"failed, see {Path('log').absolute()}: {line}")
    return Cost(*map(float, done.stdout.split()[-2:]))


def purity(reference, labels, *options):
    command = ["score-purity", "--json", *options, str(reference), str(labels)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def show(title, header, rows):
    print(f"\n## {title}\n\n{markdown_table(header, rows)}", flush=True)


def start(description, sections=(), **options):
    """Parses the command line and moves into the work folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("speech", type=lambda name: Path(name).absolute(), help="the labelled speech")
    parser.add_argument("work", type=Path)
    if sections:
        parser.add_argument("--only", nargs="+", choices=list(sections), default=list(sections))
    for name, default in options.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    return arguments


def decode_to_wav(source, target):
    """A copy of a data folder in 16-bit WAV, which is all that Kaldi reads."""
    from spkclust.audio.decoding import read_audio
    from spkclust.audio.samples import encode_wav
    from spkclust.kaldi.data import DataFolder

    if Path(target, "wav.scp").exists():
        return
    data = DataFolder.read(source)
    Path(target).mkdir(exist_ok=True)
    for key, location in data.recordings.items():
        audio = read_audio(location)
        path = Path(target, f"{key}.wav").absolute()
        path.write_bytes(encode_wav(audio.samples[:, 0], audio.rate))
        data.recordings[key] = str(path)
    data.write(target)


def matrix_product_rate():
    """Floating-point operations a second of a large float32 product on all cores; the best of five."""
    import numpy as np

    matrix = np.ones((3000, 3000), np.float32)
    times = []
    for _ in range(5):
        begun = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - begun)
    return 2 * 3000**3 / min(times)
