"""Fetching a model by name, from a stand-in for the hub."""

import hashlib
import sys
from pathlib import Path

import pytest

from helpers import ROOT, refused, sh
from networks import hub_serving, speaker_network
from spkclust.model.hub import SPEAKER_NETWORKS

PINNED = SPEAKER_NETWORKS["campplus"]


@pytest.fixture
def content():
    return speaker_network("tiny.onnx").read_bytes()


def copy_command(address, content, words="--model=campplus out"):
    """copy-model with the pinned checksum replaced by that of `content`, and no pause between tries."""
    program = (
        "import dataclasses, time; from spkclust.model.hub import SPEAKER_NETWORKS as known; "
        "time.sleep = lambda _: None;"
        f"known['campplus'] = dataclasses.replace(known['campplus'], sha256='{hashlib.sha256(content).hexdigest()}');"
        "from spkclust.cli.stages.copy_model import main; main()"
    )
    settings = (
        f"HF_TOKEN=hf_stale HF_HUB_OFFLINE=0 HF_ENDPOINT={address} HF_HUB_CACHE=cache HF_HOME=home NO_PROXY=127.0.0.1 "
        f"PYTHONPATH={ROOT}/lib"
    )
    return f'{settings} {sys.executable} -c "{program}" {words}'


def cached():
    return [path for path in Path("cache").glob("models--*/**/*") if path.parent.name in ("blobs", PINNED.revision)]


def test_it_is_fetched_once_at_its_revision_and_mended_if_the_cache_is_damaged(content):
    with hub_serving(content, PINNED.revision) as (address, requests):
        line = copy_command(address, content)
        sh(line)
        assert Path("out/network.onnx").read_bytes() == content
        assert any(f"/resolve/{PINNED.revision}/" in x for x in requests)
        requests.clear()
        sh(line)
        assert not requests
        cached()[0].resolve().write_bytes(b"damaged")
        sh(line)
    assert sh(line).stdout == "campplus\n"  # with the hub gone


@pytest.mark.parametrize(
    "fault, words",
    [
        (401, "status 401, asking for a login"),
        (403, "status 403, forbidding it"),
        (404, "status 404, and does not have it"),
        ("untrusted", "certificate"),
        ("cut off", "cut off"),
        ("other bytes", "SHA-256"),
        ("gone", "no connection"),
        ("full disk", "disk is full"),
    ],
)
def test_a_failure_is_one_line_with_a_way_out_and_leaves_no_broken_cache(content, fault, words):
    with hub_serving(content[::-1] if fault == "other bytes" else content, PINNED.revision, fault) as (address, _):
        line = ("ulimit -f 8; " if fault == "full disk" else "") + copy_command(address, content)
        if fault != "gone":
            refused(line, "cannot fetch campplus", words, "give its path")
    if fault == "gone":
        refused(line, "cannot fetch campplus", words)
    assert not cached()
    assert not Path("out").exists()


def test_a_failure_leaves_the_download_of_another_process(content):
    blobs = Path("cache", f"models--{PINNED.repository.replace('/', '--')}", "blobs")
    blobs.mkdir(parents=True)
    theirs = blobs / f"{hashlib.sha256(content).hexdigest()}.0123abcd.incomplete"
    theirs.touch()
    with hub_serving(content, PINNED.revision, 403) as (address, _):
        refused(copy_command(address, content), "cannot fetch")
    assert theirs.exists()


def test_the_default_is_campplus_and_a_folder_keeps_the_model_that_it_has(content):
    sh("copy-model --model=starter-1 older")
    with hub_serving(content, PINNED.revision) as (address, requests):
        assert sh(copy_command(address, content, "older")).stdout == "starter-1\n"
        assert not requests
        done = sh(copy_command(address, content, "out"))
    assert (done.stdout, done.stderr) == ("campplus\n", "")
    assert Path("out/network.onnx").read_bytes() == content


@pytest.mark.parametrize("fault, cause", [(403, "status 403"), ("gone", "no connection")])
def test_a_default_that_cannot_be_had_gives_way_to_the_starter_in_one_line(content, fault, cause):
    with hub_serving(content, PINNED.revision, fault) as (address, _):
        done = None if fault == "gone" else sh(copy_command(address, content, "out"))
    done = done or sh(copy_command(address, content, "out"))
    assert done.stdout == "starter\n"
    (line,) = done.stderr.splitlines()
    assert all(words in line for words in ("starter", cause, "give its path as --model"))


def test_a_slow_or_broken_connection_does_not_choose_the_model(content):
    with hub_serving(content, PINNED.revision, "cut off") as (address, _):
        refused(copy_command(address, content, "out"), "cut off")
    with hub_serving(content, PINNED.revision, "slow") as (address, _):
        assert sh(copy_command(address, content, "out")).stdout == "campplus\n"
