"""The report in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from helpers import need_program, voices
from spkclust.arrays import unit_rows
from spkclust.kaldi.data import Segment
from spkclust.report.page import Clip, Report, encode_clip

HOSTILE = "</script><img/src=x/onerror=window.pwned=1>{{data}}"


@pytest.fixture(scope="module")
def browser():
    need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


def show(browser, sizes, key="clip"):
    vectors, speakers = voices(sizes)
    clips = [
        Clip(
            Segment(f"{key}{row}", "r", row, row + 1),
            f"/{key}.wav",
            str(speaker + 1),
            0.3 if row == 0 else 1.0,
            key + str(speaker),
        )
        for row, speaker in enumerate(speakers)
    ]
    report = Report(clips, unit_rows(vectors))
    tone = encode_clip(np.sin(np.arange(32000, dtype=np.float32) / 4), 16000)
    Path("report.html").write_text(report.render(dict.fromkeys(report.wanted_audio(20), tone), {key: key}), "utf-8")
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.goto(Path("report.html").absolute().as_uri())
    return page, trouble


def test_names_stay_text_and_clips_play(browser):
    page, trouble = show(browser, [12, 8, 5], HOSTILE)
    assert page.locator("#speakers tr").count() == 3 and page.locator("img").count() == 0
    assert f"{HOSTILE}0 (100%)" in page.inner_text("#speakers") and "1.000" in page.inner_text("#figures")
    page.get_by_text(f"0.30 {HOSTILE}0").click()
    for _ in range(100):
        if page.evaluate("player.currentTime") > 0:
            break
        page.wait_for_timeout(100)
    assert page.evaluate("player.currentTime") > 0
    assert page.evaluate("window.pwned") is None and not trouble


def test_ten_thousand_segments_can_be_searched_and_pointed_at(browser):
    page, trouble = show(browser, [25] * 400)
    assert page.locator("#speakers tr").count() == 100 and page.locator("*").count() < 3000
    page.fill("#filter", "clip9999")
    assert page.locator("#speakers tr").count() == 1
    x, y, *_ = page.evaluate("plots.map(clips[7], byId('map').clientWidth, byId('map').clientHeight)")
    page.locator("#map").click(position={"x": x + 1, "y": y + 1})
    assert (
        f"speaker {page.locator('#speakers button').first.inner_text()}," in page.inner_text("#pointed") and not trouble
    )


def test_one_segment(browser):
    page, trouble = show(browser, [1])
    assert page.locator("#speakers tr").count() == 1 and not trouble
