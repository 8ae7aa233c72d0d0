"""Measuring a model on the pack: once, for any network, and with a refusal for one that is of no use."""

import json
import re
from pathlib import Path

import pytest

from helpers import DEMO, json_of, refused, sh, stored, write_wav
from networks import speaker_network
from spkclust.embed.pack import read_pack
from spkclust.resources import PACK

ANN, BOB = "so0024", "so0981"


def test_the_pack_is_small_and_credits_each_corpus():
    assert sum(x.stat().st_size for x in PACK.iterdir()) < 10**7
    assert all(name in (PACK / "README.md").read_text() for name in set(read_pack().corpora))


def test_one_of_many_processes_measures_a_network_and_a_state_keeps_its_profile(long_clips):
    speaker_network("x.onnx", seed=7)
    write_wav("in/a.wav", long_clips[ANN][0])
    Path("count.py").write_text("""
import spkclust, spkclust.model.first_use as first_use
embed = first_use.embed_pack
first_use.embed_pack = lambda *given, **options: print("measuring") or embed(*given, **options)
spkclust.load_model("x.onnx")
""")
    at_once = "export XDG_CACHE_HOME=$PWD/cache; python count.py & python count.py & python count.py; wait"
    assert sh(at_once).stdout == "measuring\n"
    sh("XDG_CACHE_HOME=$PWD/cache label-folder --settle=0 --model=x.onnx in state.db")
    sh("export XDG_CACHE_HOME=$PWD/empty; recluster-state state.db; spkclust status state.db")
    assert len(stored()) == 1
    assert not list(Path().glob("empty/*/*.npz"))


def test_a_network_that_tells_no_one_apart_is_refused_with_its_error_rate():
    speaker_network("x.onnx", is_deaf=True)
    refused(f"extract-embeddings --model=x.onnx scp:{DEMO}/wav.scp ark:out", "x.onnx", "equal error rate")


def test_models_are_compared_on_the_pack():
    found = list(map(json.loads, sh("spkclust measure-model --json starter starter-1").stdout.splitlines()))
    assert [x["model"] for x in found] == ["starter", "starter-1"]
    assert all(0.03 < x["eer"] < 0.25 for x in found)
    assert found[0]["by_condition"]["codec2"] > found[0]["eer"]


@pytest.mark.parametrize(
    "command", ["spkclust enrol-folder {} state.db voices", "enrol-speaker {} state.db Ann voices/Ann/*"]
)
def test_two_people_under_one_name_are_refused_with_the_clips_that_go_together(long_clips, command):
    for speaker in (ANN, BOB):
        for number in range(3):
            write_wav(f"voices/Ann/{speaker}-{number}.wav", long_clips[speaker][number])
    done = sh(command.format(""), check=False)
    groups = (set(re.findall(r"(so\d+)-\d.wav", x)) for x in done.stderr.split("and these"))
    assert (done.returncode, sorted(map(sorted, groups))) == (1, [[ANN], [BOB]])
    assert "--insist" in done.stderr
    sh(command.format("--insist"))
    assert json_of("spkclust status --json state.db")["named"] == 1
