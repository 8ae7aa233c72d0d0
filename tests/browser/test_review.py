"""The review page's tasks in a real browser, and what its server refuses."""

import http.client
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import soundfile
from playwright.sync_api import expect

from helpers import DEMO, refused, sh, stored, wait_until, write_wav
from spkclust.state import Arrival, IncrementalClusterer, Store
from spkclust.web.server import make_app

HOSTILE = "<img src=x onerror=window.pwned=1>"


@pytest.fixture
def page(show, address):
    return show(address)


def speakers():
    with Store("state.db", read_only=True) as store:
        return {x.name or x.speaker: x.segments for x in store.speakers()}


def said(page, text):
    expect(page.locator("#said")).to_contain_text(text)


def plays(page):
    wait_until(lambda: page.evaluate("player.currentTime > 0 && !player.paused"))


def test_the_queue_is_heard_and_answered_by_keyboard(page):
    page.get_by_role("link", name="To check").press("Enter")
    page.locator("a[href*='first=1&second=2&clip=0']").press("Enter", timeout=60_000)
    expect(page.locator(".side")).to_have_count(2)
    page.keyboard.press("2")
    plays(page)
    page.keyboard.press("s")
    said(page, "Noted: Speaker 1 and Speaker 2 are one person.")
    page.get_by_role("link", name="To check").press("Enter")
    expect(page.locator("main")).to_contain_text("1 answered")
    page.locator("a[href*='first=3&second=3&clip=0']").press("Enter")
    expect(page.get_by_role("heading", name="Is Speaker 3 one person?")).to_be_visible()
    assert page.evaluate("player.paused")
    page.keyboard.press("d")
    said(page, "Noted: Speaker 3 is two people.")
    assert speakers() == {1: 8, 3: 6, 4: 6, 5: 5}
    assert sum(x.confirmed for x in stored()) == 4
    expect(page.locator("#undo")).to_have_text("Undo splitting Speaker 3")
    page.keyboard.press("u")
    said(page, "Undid splitting Speaker 3.")
    sh("spkclust undo state.db")
    assert speakers() == {1: 4, 2: 4, 3: 11, 4: 6}
    expect(page.locator("#refresh")).to_be_visible()


def test_naming_merging_moving_searching_forgetting_and_exporting_in_a_narrow_window(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Speaker 4").click()
    page.get_by_label("Name", exact=True).fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator("main h2")).to_have_text(f"{HOSTILE} (speaker 4)")
    page.get_by_label("Select so2355-0.wav").check()
    page.get_by_role("button", name="Move selected").click()
    said(page, "Moved 1 clip to Speaker 5.")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="Speakers", exact=True).click()
    for name in ("Speaker 1", "Speaker 5", HOSTILE):
        page.get_by_label(f"Select {name}").check()
    page.get_by_role("button", name="Merge selected").click()
    said(page, f"Merged Speaker 1, Speaker 5 into {HOSTILE}.")
    for text, found in (("nobody", "Nothing matches"), ("IN/SO9617-3", "1 clip found")):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(found)
    page.get_by_label("Select so9617-3.wav").check()
    page.get_by_role("button", name="Forget selected").click()
    page.get_by_role("button", name="Forget for good").click()
    said(page, "Forgot 1 clip.")
    assert speakers() == {2: 4, 3: 10, HOSTILE: 10}
    page.get_by_role("link", name="Export").click()
    for name in ("speakers.csv", "report.html"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert "so0024-0.wav" in Path(download.value.path()).read_text()


def test_an_action_applies_once_and_to_what_the_page_showed(page):
    page.get_by_role("link", name="Speaker 4").click()
    page.get_by_label("Select so2355-0.wav").check()
    page.get_by_role("button", name="Move selected").dblclick()
    said(page, "Moved 1 clip to Speaker 5.")
    sh("name-speaker state.db 1 Ann")
    page.locator("#undo").click()
    said(page, "changed since the page showed it")
    page.reload()
    page.locator("#undo").dblclick()
    said(page, "Undid naming Speaker 1.")
    page.locator("#redo").click()
    said(page, "Redid naming Ann.")
    assert speakers() == {"Ann": 4, 2: 4, 3: 11, 4: 5, 5: 1}
    with Store("state.db") as store:
        late = Arrival("late", store.vector(1)[::-1].copy())
        IncrementalClusterer(store).add_voices([[late]], 4)
    page.get_by_role("button", name="Forget this speaker").click()
    page.get_by_role("button", name="Forget for good").click()
    said(page, "Forgot 5 clips.")
    assert speakers()[4] == 1


def test_the_move_field_offers_names_and_explains(page):
    sh("name-speaker state.db 1 Ann")
    page.get_by_role("searchbox").fill("speaker 3")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Speaker 3").first.click()
    expect(page.locator("#names option")).to_have_attribute("value", "Ann")
    expect(page.locator("main h2")).to_contain_text("Speaker 3")
    page.get_by_label("Select all").check()
    page.get_by_placeholder("Name or number").fill("Anne")
    page.keyboard.press("Enter")
    said(page, "Nobody is called Anne")
    page.get_by_placeholder("Name or number").fill("Ann")
    page.keyboard.press("Enter")
    said(page, "Moved 11 clips to Ann.")


def test_a_replaced_file_does_not_play_under_the_old_clip():
    write_wav("in/a.wav", soundfile.read(DEMO / "audio/so0024.opus", 64000, dtype="int16")[0])
    sh("label-folder --settle=0 in state.db")
    client = make_app(Path("state.db"), "s").test_client()
    assert client.get("/s/audio/1").status_code == 200
    write_wav("in/a.wav", soundfile.read(DEMO / "audio/so0981.opus", 64000, dtype="int16")[0])
    assert client.get("/s/audio/1").status_code == 404


def test_not_sure_leaves_all_as_it_is_and_the_queue_ends(page):
    before = speakers()
    page.get_by_role("link", name="To check").click()
    page.get_by_role("link", name="Listen and answer").first.click(timeout=60_000)
    for answered in range(1, 40):
        page.get_by_role("button", name="Not sure").click()
        expect(page.locator("main")).to_contain_text(f"{answered} answered")
        if " 0 left" in page.inner_text("main"):
            break
    page.reload()
    expect(page.locator("main")).to_contain_text("That is all")
    assert speakers() == before


def test_a_search_by_name_exports_just_what_it_showed(page):
    sh("name-speaker state.db 4 Zoë")
    page.get_by_role("searchbox").fill("zoe\u0308")
    page.keyboard.press("Enter")
    expect(page.locator("main h3").first).to_have_text("6 clips found")
    with Store("state.db") as store:
        IncrementalClusterer(store).add_voices([[Arrival("late", store.vector(1)[::-1].copy())]], 4)
    with page.expect_download() as download:
        page.get_by_role("link", name="speakers.csv").click()
    rows = Path(download.value.path()).read_text().splitlines()[1:]
    assert [x.split(",")[0] for x in rows] == [f"so2355-{x}.wav" for x in range(6)]


def test_the_map_plays(page):
    page.get_by_role("link", name="Map").click()
    wait_until(lambda: page.evaluate("byId('map')?.plot.clips.length && byId('map').plot.width"))
    x, y, *_ = page.evaluate("byId('map').plot.box(byId('map').plot.clips[3])")
    page.locator("#map").click(position={"x": x + 2, "y": y + 2})
    plays(page)
    page.keyboard.press("Escape")
    assert page.evaluate("player.paused")


def test_the_server_answers_only_its_own_page(address):
    url = urlsplit(address)

    def status(path, body=None, **headers):
        connection = http.client.HTTPConnection(url.hostname, url.port)
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json", **headers})
        return connection.getresponse().status

    naming = f"{url.path}api/name", '{"speakers": [1], "text": "Ann"}'
    assert url.hostname == "127.0.0.1"
    assert status(url.path) == status(f"{url.path}audio/1") == status(url.path, Host="localhost:9") == 200
    assert status("/") == status("/wrong/api/speakers") == status(url.path, Host=f"other.example:{url.port}") == 403
    assert status(*naming, Origin="http://other.example") == status(*naming, Origin="null") == 403
    assert (
        status(f"{url.path}recording/999")
        == status(f"{url.path}audio/999")
        == status(f"{url.path}audio/../../state.db")
        == 404
    )
    assert status(naming[0], '{"speakers": "1"}') == status(f"{url.path}api/merge", '{"speakers": [1]}') == 400
    assert status(naming[0], "[" * 200_000) == 400
    assert "Ann" not in speakers()
    assert status(*naming, Origin=f"http://{url.netloc}") == 200
    assert "Ann" in speakers()
    refused(f"spkclust review --port={url.port} state.db", "already in use", "--port")
