import shutil

import pytest
from playwright.sync_api import sync_playwright

from helpers import need_program


@pytest.fixture(scope="module")
def browser():
    need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
