"""The report in a real browser."""

from pathlib import Path

import numpy as np
import pytest

from helpers import voices, wait_until
from spkclust.arrays import unit_rows
from spkclust.export.clips import Clip
from spkclust.export.report import Report, encode_clip
from spkclust.kaldi.data import Segment

HOSTILE = "</script><img/src=x/onerror=window.pwned=1>{{data}}"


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
    page = browser.new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.goto(Path("report.html").absolute().as_uri())
    return page, trouble


def test_names_stay_text_and_clips_play(browser):
    page, trouble = show(browser, [12, 8, 5], HOSTILE)
    assert page.locator("#speakers tr").count() == 3
    assert page.locator("img").count() == 0
    assert f"{HOSTILE}0 (100%)" in page.inner_text("#speakers")
    assert "1.000" in page.inner_text("#figures")
    page.get_by_text(f"0.30 {HOSTILE}0").click()
    for _ in range(100):
        if page.evaluate("player.currentTime") > 0:
            break
        page.wait_for_timeout(100)
    assert page.evaluate("player.currentTime") > 0
    assert page.evaluate("window.pwned") is None
    assert not trouble


def test_ten_thousand_segments_can_be_searched(browser):
    page, trouble = show(browser, [25] * 400)
    assert page.locator("#speakers .speaker").count() == 20
    assert page.locator("*").count() < 3000
    page.fill("#filter", "clip9999")
    assert page.locator("#speakers tr").count() == 1
    assert page.inner_text("#found") == "Found 1 clip of 1 speaker."
    page.fill("#filter", "nobody")
    assert "Nothing matches" in page.inner_text("#found")
    assert not trouble


def test_a_clip_with_a_number_for_a_name_is_found_before_the_speaker_with_that_number(browser):
    page, _ = show(browser, [8, 6, 4], key="")
    labels = voices([8, 6, 4])[1] + 1
    key = next(number for number in (1, 2, 3) if labels[number] != number)
    page.fill("#filter", str(key))
    assert page.locator("#speakers tr button").first.inner_text() == str(labels[key])


@pytest.mark.parametrize("plot", ["map", "timeline"])
def test_a_click_on_a_plot_plays_and_opening_a_speaker_stops_it(browser, plot):
    page, trouble = show(browser, [8, 6, 4])
    x, y, *_ = page.evaluate(f"{plot}.plot.box(clips[7])")
    page.locator(f"#{plot}").click(position={"x": x + 2, "y": y + 2})
    wait_until(lambda: page.evaluate("player.currentTime > 0 && !player.paused"))
    page.locator(".speaker").first.click()
    assert page.evaluate("player.paused")
    assert page.locator(".opened .side").count() == 2
    assert "the most alike" in page.locator(".opened option:checked").inner_text()
    starts = page.locator(".opened td[data-label=time]").all_inner_texts()
    assert len(starts) == 8
    assert starts == sorted(starts)
    assert not trouble


def test_the_timeline_zooms_and_search_finds_decomposed_accents_and_skipped_files(browser):
    page, trouble = show(browser, [8, 6, 4], key="Zoe\u0308")
    page.get_by_role("button", name="Zoom in").click()
    assert page.evaluate("timeline.plot.layout.span") == 9
    page.fill("#filter", "zo\u00eb")
    assert page.inner_text("#found").endswith("3 speakers, and 1 skipped file.")
    assert not trouble


def test_one_segment_with_a_long_name_in_a_narrow_window(browser):
    page, trouble = show(browser, [1], key="x" * 200)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("[...document.querySelectorAll('html, .play')].every(x => x.scrollWidth <= x.clientWidth)")
    assert page.inner_text("#figures").split("\n")[:4] == ["1", "speaker found", "1", "clip"]
    assert not trouble


def test_all_the_clips_are_wanted_where_they_fit():
    clips = [Clip(Segment(str(n), "r"), "", str(n % 3)) for n in range(30)]
    report = Report(clips, unit_rows(voices([30])[0]))
    assert sorted(report.wanted_audio(400)) == list(range(30))
    assert {n % 3 for n in report.wanted_audio(3)} == {0, 1, 2}
