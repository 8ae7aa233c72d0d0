"""A state that lasts: a year of radio, a long recording on the page, and one more recording in a result."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile
from playwright.sync_api import sync_playwright

from benchmarks.measure import ROOT, run, show, start
from calibration.speech import campplus
from calibration.talks import talk_folder
from spkclust import load_model
from spkclust.corpora.simulation import VoiceSimulator
from spkclust.formats.transcripts.files import TranscriptFinder
from spkclust.ingest.retention import Retention
from spkclust.state import Arrival, IncrementalClusterer, Store
from spkclust.state.recordings import HeardFile, turn_key
from spkclust.state.words import attach_transcripts

DAY = 86400
_CALLS_A_DAY, _TIMED_CALLS, _KEPT_DAYS = 2000, 300, 30
_PEOPLE, _NEWCOMERS_A_DAY, _NAMED = 500, 3, 20
_HOURS, _WORDS, _TURN_SECONDS = 3, 30_000, 6


def _days(rng):
    """(each day's arrivals, their people). A few people leave each day, and as many come."""
    simulator = VoiceSimulator(192, rng)
    voices = simulator.voices(_PEOPLE + 365 * _NEWCOMERS_A_DAY)
    for day in range(365):
        people = rng.integers(_PEOPLE, size=_CALLS_A_DAY)
        people += day * _NEWCOMERS_A_DAY * (people >= _NAMED)
        vectors = simulator.segments(voices[people])[0].astype(np.float32)
        times = DAY * (day + np.arange(_CALLS_A_DAY) / _CALLS_A_DAY) + 1e9
        yield [Arrival(f"{x:.0f}", y, seconds=3, heard=x) for x, y in zip(times, vectors, strict=True)], people + 1


def year(_):
    """Labelling every call would take hours. So most are stored under their true speakers and the state is swept once
    a day. At each month's end it is re-clustered, and some calls are labelled one by one."""
    run("rm -f year.db*")
    rows = []
    with Store("year.db", create=True) as store:
        clusterer = IncrementalClusterer(store, recluster_every=0)
        now = [0.0]
        retention = Retention(store, _KEPT_DAYS, lambda: now[0])
        numbers = {}
        for day, (arrivals, people) in enumerate(_days(np.random.default_rng(0)), 1):
            timed = _TIMED_CALLS * (day % 30 == 0)
            with store.transaction():
                present = {x.speaker for x in store.speakers()}
                numbers |= {x: store.new_speaker() for x in set(people[timed:]) if numbers.get(x) not in present}
                speakers = [numbers[x] for x in people[timed:]]
                store.announce_labels(store.insert(arrivals[timed:], speakers, speakers, [1.0] * len(speakers)))
            for person in numbers.keys() & range(1, _NAMED + 1) if day == 1 else ():
                run(f"name-speaker year.db {numbers[person]} 'Unit {person}'")
            now[0] = arrivals[-1].heard
            retention.sweep()
            if timed:
                clusterer.recluster()
                clusterer.catch_up()
                begun = time.perf_counter()
                for arrival in arrivals[:timed]:
                    list(clusterer.add([arrival]))
                label = 1000 * (time.perf_counter() - begun) / timed
                sizes = sum(x.stat().st_size for x in Path().glob("year.db*")), psutil.Process().memory_info().rss
                rows.append((day // 30, store.count_segments(), *(f"{x / 1e6:.0f}" for x in sizes), f"{label:.1f}"))
    show("A year with --keep-days=30", ("month", "segments", "on disk, MB", "in memory, MB", "a label, ms"), rows)


def _three_hours(speech):
    """A state of one recording with its transcript."""
    run("rm -rf hours; mkdir hours")
    talk = soundfile.read(next((speech / "meetings/audio").iterdir()), dtype="int16")[0]
    soundfile.write(path := Path("hours/talk.flac").absolute(), np.resize(talk, 16000 * 3600 * _HOURS), 16000)
    step = 3600 * _HOURS / _WORDS
    words = [{"word": f" word{x}", "start": x * step, "end": (x + 0.8) * step} for x in range(_WORDS)]
    parts = (words[x : x + 20] for x in range(0, _WORDS, 20))
    segments = [
        {"start": x[0]["start"], "end": x[-1]["end"], "text": "".join(y["word"] for y in x), "words": x} for x in parts
    ]
    Path("hours/talk.json").write_text(json.dumps({"segments": segments}))
    file, rng = HeardFile.read(path), np.random.default_rng(0)
    whole = vars(file.arrival("talk")) | {"seconds": _TURN_SECONDS, "is_turn": True}
    spans = [(x, x + _TURN_SECONDS) for x in range(0, 3600 * _HOURS, _TURN_SECONDS)]
    turns = [
        Arrival(**whole | {"key": turn_key("talk", *x), "vector": rng.normal(size=200), "start": x[0], "end": x[1]})
        for x in spans
    ]
    with Store("hours/state.db", create=True) as store:
        IncrementalClusterer(store, model=load_model("starter")).add_offline(turns, np.arange(len(turns)) % 4 + 1)
        with store.transaction():
            store.see_file(str(path), "talk", file.stamp, file.audio, file.length)
            attach_transcripts(store, "talk", path, TranscriptFinder())


def _opened(browser, address):
    """Seconds: (until the words show, until it plays from a word that was clicked; the slowest of five)"""
    page = browser.new_page(bypass_csp=True)  # which forbids waiting for an expression
    begun = time.perf_counter()
    page.goto(address)
    page.wait_for_function("document.querySelector('#transcript p span')")
    opening = time.perf_counter() - begun
    seek = """to => new Promise(done => {
        const begun = performance.now();
        player.addEventListener('seeked', () => requestAnimationFrame(() => done(performance.now() - begun)), {once: true});
        player.currentTime = to;
    })"""
    page.wait_for_function("player.readyState > 0")
    seeking = max(page.evaluate(seek, x) for x in (9000, 300, 10500, 4000, 7000)) / 1000
    page.close()
    return f"{opening:.2f}", f"{seeking:.2f}"


def page(speech):
    _three_hours(speech)
    writing = run("export-state --report=hours/report.html hours/state.db").seconds
    with (
        sync_playwright() as playwright,
        subprocess.Popen(["spkclust", "review", "hours/state.db"], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            served, saved = server.stdout.readline().strip(), Path("hours/report.html").absolute().as_uri()
            rows = [("served", *_opened(browser, served)), ("saved", *_opened(browser, saved))]
        finally:
            server.terminate()
    show(f"Three hours with 30,000 words; the report took {writing:.0f} s", ("page", "opens, s", "seeks, s"), rows)


def one_more(speech):
    paths = sorted((talk_folder(speech, "eval", "testing") / "audio").iterdir(), key=lambda x: x.stat().st_size)[:21]
    added = paths.pop(10)
    run(f"rm -rf twenty twenty-exp; mkdir twenty; cp {' '.join(map(str, paths))} twenty")
    recipe = f"{ROOT}/recipes/diarize/run.sh --model {campplus(speech)} twenty twenty-exp"
    first, second = (run(x).seconds for x in (recipe, f"cp {added} twenty; {recipe}"))
    show(
        "The diarize recipe",
        ("20 talks, s", "and one more, s", "share"),
        [(f"{first:.1f}", f"{second:.1f}", f"{second / first:.0%}")],
    )


SECTIONS = {x.__name__: x for x in (year, page, one_more)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
