import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from helpers import ENV, need_program, write_wav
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
    with subprocess.Popen(["spkclust", "review", "state.db"], env=ENV, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def browser():
    need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
