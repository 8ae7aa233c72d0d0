"""The report in a real browser."""

from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from helpers import voices, wait_until
from spkclust.arrays import unit_rows
from spkclust.export.clips import Clip
from spkclust.export.report import Report, encode_clip
from spkclust.kaldi.data import Segment

HOSTILE = "</script><img/src=x/onerror=window.pwned=1>{{data}}"


def written(sizes, key="clip"):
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
    return Path("report.html")


def found(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    return expect(page.locator("main"))


def test_names_stay_text_and_clips_play(show):
    page = show(written([12, 8, 5], HOSTILE))
    assert page.locator("tbody tr").count() == 3
    assert page.locator("img").count() == 0
    assert f"{HOSTILE}0 (100%)" in page.inner_text("tbody")
    assert "1.000" in page.inner_text("#figures")
    page.get_by_role("button", name="Hear").first.click()
    wait_until(lambda: page.evaluate("player.currentTime > 0"))


def test_ten_thousand_segments_can_be_searched(show):
    page = show(written([25] * 400))
    assert page.locator("tbody tr").count() == 50
    found(page, "clip9999").to_contain_text("1 clip found")
    found(page, "nobody").to_contain_text("Nothing matches")


def test_a_speaker_is_heard_beside_the_most_alike_and_cannot_be_corrected(show):
    page = show(written([8, 6, 4]))
    page.get_by_role("link", name="Speaker 1").click()
    expect(page.locator("td[data-label=time]")).to_have_count(8)
    assert not page.get_by_role("checkbox").count()
    page.get_by_role("button", name="the most alike").click()
    expect(page.locator(".side")).to_have_count(2)
    page.keyboard.press("2")
    wait_until(lambda: page.evaluate("player.currentTime > 0 && !player.paused"))


def test_search_finds_decomposed_accents_and_skipped_files(show):
    found(show(written([8, 6, 4], key="Zoe\u0308")), "zo\u00eb").to_contain_text("1 skipped file found")


def test_one_segment_with_a_long_name_in_a_narrow_window(show):
    page = show(written([1], key="x" * 200), viewport={"width": 360, "height": 700})
    assert page.evaluate("[...document.querySelectorAll('html, .play')].every(x => x.scrollWidth <= x.clientWidth)")
    assert page.inner_text("#figures").split("\n")[:4] == ["1", "speaker", "1", "clip"]


def test_all_the_clips_are_wanted_where_they_fit():
    clips = [Clip(Segment(str(n), "r"), "", str(n % 3)) for n in range(30)]
    report = Report(clips, unit_rows(voices([30])[0]))
    assert sorted(report.wanted_audio(400)) == list(range(30))
    assert {n % 3 for n in report.wanted_audio(3)} == {0, 1, 2}
