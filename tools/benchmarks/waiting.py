"""What users wait for: a network beside sherpa-onnx, live audio, long audio, and a large state."""

import select
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import psutil
import soundfile

from benchmarks.measure import ROOT, decode_to_wav, run, show, start
from benchmarks.scale import simulate
from calibration.speech import campplus, campplus_for_sherpa
from spkclust.audio.samples import encode_wav, resample
from spkclust.audio.sources import map_folder
from spkclust.cli import COMMANDS
from spkclust.kaldi.objects import encode_array
from spkclust.kaldi.tables import load_vectors

_PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
WAITS = ("start to first label, s", "median, ms", "99th percentile, ms", "longest, ms")


def _beside(title, peer, theirs, ours, repeats):
    seconds = np.median([[run(line).seconds for line in (theirs, ours)] for _ in range(repeats)], axis=0)
    cells = (*(f"{x:.1f}" for x in seconds), f"{seconds[0] / seconds[1]:.2f}x")
    show(title, (f"{peer}, s", "spkclust, s", "ratio"), [cells])


def network(speech):
    decode_to_wav(speech / "eval", "eval")
    peer = f"{sys.executable} {ROOT}/tools/benchmarks/sherpa.py embed {campplus_for_sherpa(speech)} eval"
    theirs = f"{peer} 0 & {peer} 1; wait $!"
    ours = f"extract-embeddings --model={campplus(speech)} --segments=eval/segments scp:eval/wav.scp ark:vectors.ark"
    _beside("CAM++ on `eval`; the median of 3", "two sherpa-onnx processes", theirs, ours, 3)


def first_use(speech):
    cost = run(f"rm -rf empty-cache copy; XDG_CACHE_HOME=$PWD/empty-cache copy-model --model={campplus(speech)} copy")
    show("Rewriting and measuring CAM++ on its first use", ("seconds", "MB"), [cost.cells()])


def live(speech):
    """The stream is sent at its own pace. A transmission ends with its last sample."""
    clips = [x[:48000] for _, x in map_folder(lambda _, x, rate: x, str(ROOT / "demo")) if len(x) > 48000][:13]
    run("rm -rf air.db*")
    command = ["spkclust", "listen", f"--model={campplus(speech)}", "--rate=16000", "air.db", "-"]
    waits = []
    with subprocess.Popen(command, **_PIPES) as listener:

        def send(samples):
            listener.stdin.write(samples.astype("<i2").tobytes())
            time.sleep(len(samples) / 16000)

        for clip in clips:
            for block in np.split(np.concatenate([np.zeros(3200), clip]), 32):
                send(block)
            ended = time.perf_counter()
            while not select.select([listener.stdout], [], [], 0)[0]:
                send(np.zeros(160))
            waits.append(time.perf_counter() - ended)
            listener.stdout.readline()
        listener.terminate()
    cells = [f"{x:.2f}" for x in np.percentile(waits[1:], [50, 100])]
    show("From the end of a live transmission of 3 s to its label", ("median, s", "longest, s"), [cells])


@contextmanager
def ten_hours():
    """A folder with one file at 48 kHz in stereo. It takes 7 GB, and is deleted afterwards."""
    clips = np.concatenate([x for _, x in map_folder(lambda _, x, rate: resample(x, rate, 48000), str(ROOT / "demo"))])
    minutes = np.repeat(clips[: len(clips) // 2_880_000 * 2_880_000, None], 2, axis=1).astype(np.int16)
    run("rm -rf ten-hours ten-cut ten-exp; mkdir ten-hours; echo day ten-hours/day.w64 >ten.scp")
    with soundfile.SoundFile("ten-hours/day.w64", "w", 48000, 2, "PCM_16") as file:
        for minute in range(600):
            file.write(minutes[minute * 2_880_000 % len(minutes) :][:2_880_000])
    yield "ten-hours"
    run("rm -rf ten-hours ten-exp")


def long_audio(_):
    lines = {
        "compute-mfcc": "compute-mfcc scp:ten.scp ark:/dev/null",
        "cut-segments": "cut-segments --speech-only ten-hours ten-cut",
        "the cluster recipe, on those segments": f"{ROOT}/recipes/cluster/run.sh --model starter ten-cut ten-exp",
    }
    with ten_hours():
        rows = [(x, *run(line).cells()) for x, line in lines.items()]
    show("Ten hours at 48 kHz in stereo", ("", "seconds", "MB"), rows)


def _waits(command, requests):
    """Seconds to each answer; the first includes starting."""
    begun = time.perf_counter()
    times = []
    with subprocess.Popen(command, **_PIPES) as process:
        for request in requests:
            request(process)
            assert process.stdout.readline()
            times.append(time.perf_counter() - begun)
            begun = time.perf_counter()
        process.terminate()
    return f"{times[0]:.2f}", *(f"{1000 * x:.1f}" for x in np.percentile(times[1:], [50, 99, 100]))


def _view_seconds(address):
    begun = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
        answer.read()
    return time.perf_counter() - begun


def _review():
    views = ("overview", "speakers", "clips?speaker=1", "clips?query=u777", "day", "queue", "map")
    with subprocess.Popen(["spkclust", "review", "live.db"], **_PIPES) as server:
        address = server.stdout.readline().decode().split()[-1]
        rows = [(x, f"{max(_view_seconds(f'{address}api/{x}') for _ in range(3)):.2f}") for x in views]
        server.terminate()
    show("The review page's views of that state; the slowest of 3", ("view", "seconds"), rows)


def simulated_entries(count):
    """Those of an archive, with 12,000 to spare."""
    simulate("live", count + 12_000, count * 3 // 100, 100, backend=True)
    keys, vectors = load_vectors("ark:live.ark")
    return [key.encode() + b" \0B" + encode_array(vector) for key, vector in zip(keys, vectors, strict=True)]


def _sent(entries):
    requests = (lambda process, entry=entry: process.stdin.write(entry) for entry in entries)
    return _waits(["cluster-incremental", "live.db", "ark:-", "-"], requests)


def label_waits(backend, stored, sent, rule="posterior"):
    Path("stored.ark").write_bytes(b"".join(stored))
    run(
        f"rm -f live.db*; cluster-incremental --backend={backend} --rule={rule} --offline live.db ark:stored.ark labels"
    )
    return _sent(sent)


def _large_state(count, rules):
    entries = simulated_entries(count)

    def until_reclustered():
        with subprocess.Popen(["recluster-state", "live.db"], **_PIPES) as other:
            rest = iter(entries[count + 1000 :])
            for entry in takewhile(lambda _: other.poll() is None, rest):
                yield entry
                time.sleep(0.02)
        for entry in islice(rest, 300):  # while its result is taken in
            yield entry
            time.sleep(0.02)

    rows = [(rule, *label_waits("live", entries[:count], entries[count:][:1000], rule)) for rule in rules]
    rows.append(("posterior, during re-clustering, with pauses of 20 ms", *_sent(until_reclustered())))
    show(f"Vectors through a pipe, one at a time, with {count:,} stored", ("rule", *WAITS), rows)


def large_state(_):
    _large_state(100_000, ("paper", "posterior"))
    _review()


def huge_state(_):
    _large_state(500_000, ("posterior",))


def daily(_):
    wavs = (wav for _, wav in map_folder(lambda _, x, rate: encode_wav(x, rate), str(ROOT / "demo")))
    clips = [wav for wav in wavs if len(wav) > 64_000]
    command = ["label-folder", "--model=starter", "--watch", "--settle=0", "inbox", "daily.db"]

    def deliver(number):
        Path("inbox/.part").write_bytes(clips[number])
        Path("inbox/.part").rename(f"inbox/{number}.wav")

    run("rm -rf inbox daily.db*; mkdir inbox")
    waits = _waits(command, [lambda _, number=number: deliver(number) for number in range(40)])
    show("From a finished clip to its label", ("start, s", "median, ms", "99th percentile, ms", "longest, ms"), [waits])
    for number in range(20_000):
        Path(f"inbox/empty-{number}.wav").touch()
    with subprocess.Popen(command, **_PIPES) as watcher:
        deliver(40)
        assert watcher.stdout.readline()
        while psutil.Process(watcher.pid).cpu_percent(2) > 20:
            pass
        idle = psutil.Process(watcher.pid).cpu_percent(20)
        watcher.terminate()
    show("An idle watcher of 20,000 files", ("share of a core",), [(f"{idle:.1f}%",)])


def help_pages(_):
    times = [run(f"spkclust {name} --help >/dev/null").seconds for names in COMMANDS.values() for name in names]
    show("--help of every command", ("median, s", "slowest, s"), [(f"{np.median(times):.3f}", f"{max(times):.3f}")])


SECTIONS = {x.__name__: x for x in (help_pages, network, first_use, live, large_state, huge_state, daily, long_audio)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
