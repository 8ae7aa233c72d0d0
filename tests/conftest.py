import os
import tempfile
import time

# Of the machine's variables, tests get only those that say where programs are, so that none can change a result.
for name in set(os.environ) - {"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "CI", "SLURM_CONF"}:
    if not name.startswith("PYTEST_"):
        del os.environ[name]
_CACHE = tempfile.TemporaryDirectory()
# The workers of one run share a cache, so that each network is measured once.
os.environ["XDG_CACHE_HOME"] = os.environ.setdefault("PYTEST_CACHE_HOME", _CACHE.name)
os.environ.update(OPENBLAS_NUM_THREADS="1", LANG="C.UTF-8")
os.environ["TZ"] = "TEST-5:30"  # not UTC, which would hide a local time that is taken for it
time.tzset()
# With no connection and an empty cache, the default model is the starter on every machine.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.path.join(os.devnull, "hub"))

import pytest
from hypothesis import HealthCheck, settings

from helpers import DEMO, need_program, sh, write_short_demo

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def kaldi():
    need_program("ivector-extract")


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A folder with the demo's features, a small model of them, and their i-vectors."""
    folder = tmp_path_factory.mktemp("small")
    sh(
        f"""
        compute-mfcc --num-ceps=20 --segments={DEMO}/segments scp:{DEMO}/wav.scp ark,scp:$PWD/feats.ark,feats.scp
        train-ubm --num-gauss=32 scp:feats.scp final.dubm
        train-tv --ivector-dim=20 final.dubm scp:feats.scp final.ie
        extract-ivectors final.dubm final.ie scp:feats.scp ark,scp:$PWD/ivector.ark,ivector.scp
        train-plda scp:ivector.scp {DEMO}/utt2spk .
        """,
        folder,
    )
    return folder


@pytest.fixture(scope="session")
def clips():
    """The demo's segments as {key: int16 samples at 16 kHz}."""
    import numpy as np

    from spkclust.audio.sources import map_folder

    pieces = map_folder(lambda key, samples, rate: np.clip(samples, -32768, 32767).astype(np.int16), str(DEMO))
    return {segment.key: samples for segment, samples in pieces}


@pytest.fixture(scope="session")
def short_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short-demo")
    write_short_demo(folder)
    return folder


@pytest.fixture(scope="session")
def starter():
    from spkclust import load_model

    return load_model("starter")


@pytest.fixture(scope="session")
def embeddings(starter, clips):
    """The starter's embeddings of the demo's segments that have speech."""
    results = {key: starter.try_embedding([samples], 16000) for key, samples in clips.items()}
    return {key: result for key, result in results.items() if not isinstance(result, Exception)}


@pytest.fixture(scope="session")
def long_clips(clips):
    """{speaker: its segments of over two seconds}"""
    speakers = {}
    for key, samples in clips.items():
        if len(samples) > 32000:
            speakers.setdefault(key[:6], []).append(samples)
    return speakers
