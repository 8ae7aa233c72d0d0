"""Both pages in Firefox, which Playwright cannot drive as a system installs it."""

import shutil
from pathlib import Path

import pytest
from marionette_driver import By, Keys
from marionette_driver.marionette import Marionette

from helpers import need_program, stored, wait_until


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


def follows_from(firefox, word, later):
    firefox.find_element(By.XPATH, f"//span[contains(., '{word}')]").click()
    wait_until(lambda: later in firefox.execute_script("return document.querySelector('span.now')?.textContent ?? ''"))


def said(firefox, text):
    wait_until(lambda: text in firefox.find_element(By.ID, "said").text)


def test_the_report_plays_along_and_searches(firefox, interview):
    firefox.navigate(Path("exp/report.html").absolute().as_uri())
    follows_from(firefox, "so0024b4", "so0981a5")
    firefox.find_element(By.CSS_SELECTOR, "#search input").send_keys("so0981a3", Keys.ENTER)
    assert firefox.find_element(By.CSS_SELECTOR, "main h3").text == "1 clip found"


def test_the_served_page_plays_along_names_and_gives_a_turn(firefox, interview):
    firefox.navigate(interview)
    follows_from(firefox, "so0024b4", "so0981a5")
    firefox.find_element(By.ID, "view").send_keys("p", "n")
    firefox.find_element(By.CSS_SELECTOR, "[aria-label=Name]").send_keys("Zoë", Keys.ENTER)
    said(firefox, "is now called Zoë")
    firefox.find_element(By.ID, "view").send_keys("k", "g")
    firefox.find_element(By.XPATH, "//dialog//button[. = 'Zoë']").click()
    said(firefox, "Moved 1 turn to Zoë")
    assert sum(x.name == "Zoë" for x in stored("exp/state.db")) == 5
