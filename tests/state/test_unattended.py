"""Radio that is left alone: retention, feeds that drop, signals, and what a monitor reads."""

import base64
import json
import os
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from helpers import ENV, ROOT, encoded, files_holding, json_of, need_program, refused, sh, stored, wait_until, write_wav
from spkclust.audio import feeds
from spkclust.audio.live import Transmission, live_blocks
from spkclust.formats.recorders import call_in_name
from spkclust.ingest.retention import Retention
from spkclust.ingest.stream import label_stream
from spkclust.state import IncrementalClusterer, Store

ANN, BOB = "so0024", "so0981"
DAY = 86400
PASSWORD = "hunter%2F2"


def saved_clips():
    return {str(x.absolute()) for x in Path("clips").rglob("*.flac")}


def hear(starter, heard, **options):
    """(samples, days ago) as `listen` gets them."""
    items = (Transmission(x.astype(np.float32), time.time() - DAY * age) for x, age in heard)
    with Store("state.db", create=True) as store:
        list(label_stream(items, IncrementalClusterer(store, model=starter), starter, Path("clips"), **options))


@pytest.fixture
def month(starter, long_clips):
    """Ann, who has a name, and Bob each spoke eight times ten days ago. Bob spoke again today."""
    hear(starter, [(x, 10) for speaker in (ANN, BOB) for x in long_clips[speaker][:8]])
    sh(f"name-speaker state.db {stored()[0].speaker} Ann")
    hear(starter, [(long_clips[BOB][8], 0)])


def assert_only_the_old_is_gone():
    left = stored()
    assert [x.heard > time.time() - DAY for x in left if not x.name] == [True]
    assert len([x for x in left if x.name and x.anchor]) == 8
    assert len([x for x in left if x.name and x.path]) == 5
    assert saved_clips() == {x.path for x in left if x.path}


def test_old_clips_go_and_a_name_stays_known(month, starter, long_clips):
    hear(starter, [])
    assert len(saved_clips()) == len(stored()) == 17
    hear(starter, [], keep_days=7)
    assert_only_the_old_is_gone()
    with Store("state.db") as store:
        assert {x["key"] for x in store.events() if x["key"]} == {x.key for x in store.segments()}
    hear(starter, [(np.concatenate(long_clips[ANN][8:10]), 0)], keep_days=7)
    assert stored()[-1].name == "Ann"


def test_a_kill_during_clean_up_leaves_no_clip_that_the_state_does_not_know(month, starter, monkeypatch):
    unlink = Path.unlink

    def killed_at_the_third(path, **options):
        if len(saved_clips()) == 15:
            raise KeyboardInterrupt
        unlink(path, **options)

    with monkeypatch.context() as patch, Store("state.db") as store:
        patch.setattr(Path, "unlink", killed_at_the_third)
        with pytest.raises(KeyboardInterrupt):
            Retention(store, 7).sweep()
    hear(starter, [])
    assert_only_the_old_is_gone()


def test_a_recorders_files_stay_and_are_not_labelled_again(long_clips):
    for number, age in enumerate([10, 10, 0]):
        write_wav(f"in/{number}.wav", long_clips[ANN][number])
        os.utime(f"in/{number}.wav", (time.time() - DAY * age,) * 2)
    Path("in/3.tmp").write_bytes(Path("in/0.wav").read_bytes())
    job = "spkclust recipe daily --settle 0 --keep-days 7 in state.db"
    assert len(sh(job).stdout.splitlines()) == 3
    assert not sh(job).stdout
    assert [x.key for x in stored()] == ["2.wav"]
    assert len(list(Path("in").iterdir())) == 4


@contextmanager
def feed_serving(*connections):
    """Yields the address. Each connection gets its bytes at once and is dropped, but the last and any None stall."""
    waiting = list(connections)
    stopping = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {base64.b64encode(b'scanner:hunter/2').decode()}":
                self.send_error(401)
                return
            content = waiting.pop(0) if waiting else None
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content or b"")
            if not (content and waiting):
                stopping.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://scanner:{PASSWORD}@127.0.0.1:{server.server_port}/feed.mp3"
        finally:
            stopping.set()
            server.shutdown()


def on_air(*clips):
    return encoded(
        np.concatenate([x for clip in clips for x in (np.zeros(16000), clip, np.zeros(16000))]), "mp3", "mp3"
    )


def test_a_feed_that_drops_is_heard_again_and_its_burst_is_dated_in_the_past(long_clips):
    with feed_serving(on_air(*long_clips[ANN][:3]), on_air(long_clips[BOB][0])) as address:
        command = ["spkclust", "listen", "--json", "state.db", address]
        with open("out", "wb") as out, subprocess.Popen(command, env=ENV, stdout=out, stderr=open("log", "wb")) as run:
            wait_until(lambda: Path("out").read_text().count('"label"') == 4)
            now = time.time()
            run.terminate()
        refused(f"spkclust listen other.db {address.replace('scanner', 'stranger')}", "401")
    events = list(map(json.loads, Path("out").read_text().splitlines()))
    assert run.returncode == 0
    assert [x["event"] for x in events] == ["label"] * 3 + ["gap", "label"]
    labels = [x for x in events if x["event"] == "label"]
    assert [x["new"] for x in labels] == [True, False, False, True]
    assert labels[0]["time"] + 8 < labels[2]["time"] < events[3]["start"] <= events[3]["end"] <= now
    assert not files_holding(".", "hunter")


def test_a_feed_that_stalls_is_connected_again(long_clips, monkeypatch):
    monkeypatch.setattr(feeds, "_SILENT_SECONDS", 1)
    with feed_serving(None, on_air(long_clips[ANN][0])) as address, pytest.warns(UserWarning, match="sent nothing"):
        heard = (x for x in live_blocks(address, None) if x is not None)
        began, ended, samples = next(heard), next(heard), next(heard)
    assert began.end is None
    assert ended.end - ended.start > 1
    assert len(samples) > 16000


def test_sigterm_finishes_the_transmission_in_hand_and_status_tells_of_it(long_clips):
    command = ["spkclust", "listen", "--rate=16000", "state.db", "-"]
    with subprocess.Popen(command, env=ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        parts = [np.zeros(16000), long_clips[ANN][0], np.zeros(32000), long_clips[BOB][0]]
        run.stdin.write(np.concatenate(parts).astype("<i2").tobytes())
        assert run.stdout.readline()
        run.terminate()
        assert run.wait() == 0
    status = json_of("spkclust status --json state.db")
    assert (status["model"], status["segments"], status["speakers"]) == ("starter", 2, 2)
    assert status["last_heard"] == pytest.approx(time.time(), abs=120)
    assert status["clips_bytes"] == sum(x.stat().st_size for x in Path("state.db.clips").rglob("*.flac"))


def test_with_a_port_the_review_page_keeps_its_address_until_the_secret_is_renewed(month):
    def address_of(*options):
        command = ["spkclust", "review", *options, "state.db"]
        with subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, text=True) as server:
            address = server.stdout.readline().strip()
            assert urllib.request.urlopen(address).status == 200
            server.terminate()
        assert server.returncode == 0
        return address

    port = f"--port={address_of().split(':')[2].split('/')[0]}"
    assert address_of(port) == address_of(port) != address_of(port, "--renew-secret") == address_of(port)
    assert Path("state.db.secret").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["tower_20240131_140509.mp3", "tower_20240131_140509_118100000.mp3"])
def test_airbands_names_give_the_time(name):
    assert call_in_name(Path(name)).time == datetime(2024, 1, 31, 14, 5, 9, tzinfo=timezone.utc).timestamp()


def test_systemd_accepts_the_example_units():
    need_program("systemd-analyze")
    units = sorted((ROOT / "conf" / "systemd").glob("*.service"))
    done = sh(f"systemd-analyze verify {' '.join(map(str, units))}")
    assert len(units) == 2
    assert "spkclust" not in done.stderr
