import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from helpers import ENV, need_program, sh, write_talk, write_wav
from spkclust.state import Arrival, IncrementalClusterer, Store

# One person under 1 and 2, two people under 3, and one under 4.
LABELS = {"so0024": [1, 2] * 4, "so0981": [3] * 6, "so9617": [3] * 5, "so2355": [4] * 6}


@pytest.fixture
def address(starter, long_clips):
    arrivals, labels = [], []
    for speaker, numbers in LABELS.items():
        for number, (samples, label) in enumerate(zip(long_clips[speaker], numbers, strict=False)):
            write_wav(path := Path(f"in/{speaker}-{number}.wav").absolute(), samples)
            found = starter.embedder.embedding(samples, 16000)
            arrivals.append(
                Arrival(path.name, found.vector, str(path), found.seconds, path.name, 0, len(samples) / 16000)
            )
            labels.append(label)
    with Store("state.db", create=True) as store:
        IncrementalClusterer(store, model=starter).add_offline(arrivals, np.array(labels))
    with serving("state.db") as found:
        yield found


@contextmanager
def serving(state):
    with subprocess.Popen(["spkclust", "review", state], env=ENV, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="session")
def diarized(tmp_path_factory, long_clips):
    job = tmp_path_factory.mktemp("interview")
    write_talk(job / "in/talk.wav", long_clips, ["so0024", "so0981"])
    sh("spkclust recipe diarize --model starter in exp", job)
    return job


@pytest.fixture
def interview(diarized):
    """The address of a result with eight turns of two words each, in ./exp."""
    sh(f"cp -r {diarized}/. .")
    with serving("exp") as found:
        yield found


@pytest.fixture
def show(browser):
    """Opens an address or a file. The page must raise no error, fetch nothing from elsewhere, and run no text."""
    pages, trouble = [], []

    def opened(where, **options):
        where = where.absolute().as_uri() if isinstance(where, Path) else where
        own = (where.partition("#")[0].rpartition("/")[0], "data:", "blob:")
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(where)
        page.locator("main h2").wait_for()
        return page

    yield opened
    assert not trouble
    for page in pages:
        assert page.evaluate("window.pwned") is None
        page.close()


@pytest.fixture(scope="module")
def browser():
    need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
