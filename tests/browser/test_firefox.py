"""Both pages in Firefox, which Playwright cannot drive as a system installs it."""

import shutil
from pathlib import Path

import pytest
from marionette_driver import By, Keys
from marionette_driver.marionette import Marionette

from helpers import need_program, sh, stored, wait_until


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    need_program("firefox-esr")
    workspace = str(tmp_path_factory.mktemp("firefox"))
    driver = Marionette(
        bin=shutil.which("firefox-esr"), headless=True, workspace=workspace, gecko_log=f"{workspace}/log"
    )
    driver.start_session()
    driver.timeout.implicit = 30
    yield driver
    driver.cleanup()


def plays(firefox, button):
    """The page's own player is out of a driver's reach, so it is caught as it starts."""
    catching = """const play = HTMLMediaElement.prototype.play;
        HTMLMediaElement.prototype.play = function () { window.started = this; return play.call(this); };"""
    firefox.execute_script(catching, sandbox=None)
    button.click()
    wait_until(lambda: firefox.execute_script("return window.started?.duration > 1", sandbox=None))


def test_the_report_plays_compares_and_searches(firefox, address):
    sh("export-state --report=report.html state.db")
    firefox.navigate(Path("report.html").absolute().as_uri())
    firefox.find_element(By.CSS_SELECTOR, "#speakers .speaker").click()
    plays(firefox, firefox.find_element(By.CSS_SELECTOR, ".side + .side .play"))
    firefox.find_element(By.ID, "filter").send_keys("so9617-3")
    assert firefox.find_element(By.ID, "found").text == "Found 1 clip of 1 speaker."


def test_the_review_page_names_and_answers(firefox, address):
    firefox.navigate(address)
    firefox.find_element(By.LINK_TEXT, "Speaker 4").click()
    firefox.find_element(By.CSS_SELECTOR, "[aria-label=Name]").send_keys("Zoë", Keys.ENTER)
    wait_until(lambda: "Zoë (speaker 4)" in firefox.find_element(By.ID, "view").text)
    firefox.find_element(By.LINK_TEXT, "To check").click()
    firefox.find_element(By.CSS_SELECTOR, "a[href*='first=1&second=2&clip=0']").click()
    plays(firefox, firefox.find_element(By.CSS_SELECTOR, ".side .play"))
    firefox.find_element(By.ID, "same").click()
    wait_until(lambda: "merging 2 into speaker 1" in firefox.find_element(By.ID, "said").text)
    assert {x.name or x.speaker for x in stored()} == {1, 3, "Zoë"}
