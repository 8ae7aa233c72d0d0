"""Listening to a recording, reading along and correcting it: served, and as a report."""

import io
import json
import urllib.request
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from helpers import sh, stored, wait_until
from spkclust.export.forms import FORMS
from spkclust.export.selection import Selection
from spkclust.state import Store
from spkclust.state.records import Export, Search

LONG_NAME = "<img src=x onerror=window.pwned=1>" + "W" * 46


def said(page, text):
    expect(page.locator("#said")).to_contain_text(text)


def dialogue():
    return [x.partition("] ")[2] for x in Path("exp/transcripts/talk.txt").read_text().strip().split("\n\n")]


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


@pytest.fixture(params=["served", "saved"])
def either(request, show, interview):
    return show(interview if request.param == "served" else Path("exp/report.html"))


def test_a_click_on_a_word_plays_on_across_turns_and_the_words_follow(either):
    page = either
    word = json.loads(Path("in/talk.json").read_text())["segments"][0]["words"][5]
    keys(page, "+", "+", "+")
    page.get_by_text(word["word"]).click()
    assert page.evaluate("player.currentTime") == pytest.approx(word["start"], abs=0.5)
    expect(page.locator("span.now")).to_have_text(" so0981a3")
    assert page.evaluate("player.playbackRate") == 2
    keys(page, "p", "j", "j", ".")
    assert page.evaluate("player.paused")
    expect(page.locator("span.now")).to_contain_text("b5")
    before = page.evaluate("player.currentTime")
    keys(page, "ArrowLeft")
    assert page.evaluate("player.currentTime") == pytest.approx(before - 5, abs=0.01)
    keys(page, "f")
    page.keyboard.type("A6 SO0024b")
    keys(page, "Enter")
    expect(page.locator("span.found")).to_have_text([" so0024a6", " so0024b6"])
    expect(page.locator("span.now")).to_contain_text("a6")
    keys(page, "Escape", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Next doubtful turn")


def test_the_keyboard_alone_names_gives_a_turn_and_gives_a_word(show, interview):
    page = show(interview)
    keys(page, "j", "n")
    page.keyboard.type("Ann\n")
    said(page, "is now called Ann.")
    keys(page, "j", "g", "Enter")
    said(page, "Moved 1 turn to Ann.")
    assert dialogue()[0] == "Ann: so0024a0 so0024b0 so0981a1 so0981b1 so0024a2 so0024b2"
    keys(page, "u")
    said(page, "Undid moving 1 clip to Ann.")
    expect(page.locator("span.now")).to_contain_text("a1")
    keys(page, ".", "i", "o")
    expect(page.locator("span.chosen")).to_have_text([" so0981b1"])
    keys(page, "g", "Enter")
    said(page, "Moved the selection to Ann.")
    assert dialogue()[2] == "Ann: so0981b1 so0024a2 so0024b2"


def test_the_mouse_selects_words_or_a_stretch_and_d_finds_a_doubt(show, interview):
    with Store("exp/state.db") as store, store.transaction():
        turns = store.segments(order="recording")
        store.set_confidences([x.id for x in turns], np.where(np.arange(len(turns)) == 5, 0.4, 1))
    page = show(interview)
    keys(page, "d")
    expect(page.locator(".turn.now")).to_contain_text("doubtful, 0.40")
    page.evaluate("scrollTo(0, 0)")
    box = page.get_by_text("so0024b0").bounding_box()
    page.mouse.move(box["x"] + 12, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 8)
    page.mouse.up()
    page.get_by_role("button", name="Give the selected").click()
    page.get_by_role("button", name="A new speaker").click()
    said(page, "Moved the selection to Speaker 3.")
    wait_until(lambda: dialogue()[1] == "Speaker 3: so0024b0")
    box = page.locator("#timeline").bounding_box()
    left, right = (
        box["x"] + page.evaluate(f"byId('timeline').plot.across({x})") for x in (turns[3].start, turns[3].start + 1.2)
    )
    page.mouse.move(left, box["y"] + 15)
    page.mouse.down()
    page.mouse.move(right, box["y"] + 15, steps=3)
    page.mouse.up()
    keys(page, "g")
    page.get_by_role("dialog").get_by_role("button", name="Speaker 3").click()
    wait_until(lambda: "Speaker 3: so0981a3" in dialogue())


def test_every_view_fits_400_pixels_with_a_long_name_and_passes_axe(show, interview):
    sh(f"name-speaker exp 1 '{LONG_NAME}'")
    views = ["", "speakers", "speaker?speaker=1", "day", "search?query=a3", "map", "compare?first=1&second=2"]
    for where, more in ((interview, ["queue", "export"]), (Path("exp/report.html"), [])):
        page = show(where, viewport={"width": 400, "height": 700}, bypass_csp=True)
        for view in [*views, *more]:
            page.evaluate("async view => { history.pushState(null, '', `#${view}`); await draw(); }", view)
            assert "Back to the speakers" not in page.inner_text("main")
            sticking_out = (
                "[...document.querySelectorAll('body *')].filter(x => x.getBoundingClientRect().right > 400.5)"
            )
            assert page.evaluate(f"{sticking_out}.map(x => x.outerHTML)") == [], view
            faults = Axe().run(page).response["violations"]
            assert [(x["id"], x["nodes"][0]["html"]) for x in faults if x["impact"] in ("serious", "critical")] == [], (
                view
            )


def level(samples, turn):
    return np.abs(samples[int(16000 * (turn.start + 0.4)) : int(16000 * (turn.end - 0.4))]).max()


def test_the_served_audio_comes_by_ranges_and_without_what_was_forgotten(interview):
    first, second = stored("exp/state.db")[:2]

    def fetched(**headers):
        return urllib.request.urlopen(urllib.request.Request(f"{interview}recording/{second.id}", headers=headers))

    whole = fetched().read()
    assert np.array_equal(soundfile.read(io.BytesIO(whole))[0], soundfile.read("in/talk.wav")[0])
    part = fetched(Range="bytes=100001-200000")
    assert (part.status, part.read()) == (206, whole[100001:200001])
    sh(f"forget-voice --speaker={first.speaker} exp")
    samples = soundfile.read(io.BytesIO(fetched().read()))[0]
    assert level(samples, first) == 0 < level(samples, second)


def test_a_long_recordings_audio_lies_beside_the_report_with_only_what_passed_the_filter(show, interview, monkeypatch):
    monkeypatch.setattr("spkclust.export.report._MOST_SECONDS_WITHIN", 5)
    first, second = stored("exp/state.db")[:2]
    path = Path("out/our #1.html").absolute()
    with Store("exp/state.db") as store:
        (audio, mp3), (_, text) = FORMS["report"](Selection(store, Search(second.speaker)), Export("report", path))
    audio.parent.mkdir(parents=True)
    audio.write_bytes(mp3)
    path.write_bytes(text)
    with av.open(str(audio)) as container:
        samples = np.concatenate([x.to_ndarray()[0] for x in container.decode(audio=0)])
    assert level(samples, first) < 1e-3 < 0.05 < level(samples, second)
    assert b"so0024" not in text
    page = show(path)
    page.get_by_text("so0981a5").click()
    expect(page.locator("span.now")).to_contain_text("b5")


def test_a_day_of_calls_plays_on_in_the_states_zone_whatever_the_browsers(show, address):
    with Store("state.db") as store, store.transaction():
        for row, x in enumerate(store.segments()):
            store.describe_call(x.id, x._replace(heard=1706709600 + 600 * row, talkgroup=101 + row % 2))
        store.skip("noise.wav", "", "no speech")
    sh("export-state --report=report.html state.db")
    for where in (address, Path("report.html")):
        page = show(where, timezone_id="America/Lima")
        expect(page.locator("main h2")).to_have_text("2024-01-31, UTC+05:30")
        expect(page.locator("tbody tr").first).to_contain_text("2024-01-31 19:30:00 UTC+05:30")
        page.get_by_label("Rows").select_option("talkgroup")
        wait_until(lambda page=page: page.evaluate("[...byId('timeline').plot.rows.keys()][0]") == "Talkgroup 101")
        page.get_by_label("Speed").select_option("3")
        page.get_by_role("button", name="Play the day").click()
        said(page, "so0024-1.wav")
        page.get_by_role("link", name="Search").click()
        page.get_by_label("From", exact=True).fill("2024-01-31T19:40")
        page.get_by_label("Until").fill("2024-01-31T20:00")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("main h3").first).to_have_text("2 clips found")
        if where == address:
            with page.expect_download() as download:
                page.get_by_role("link", name="speakers.csv").click()
            assert "2024-01-31T19:40:00+05:30" in Path(download.value.path()).read_text().splitlines()[1]
        page.get_by_role("link", name="Skipped").click()
        expect(page.locator("main")).to_contain_text("no speech")
