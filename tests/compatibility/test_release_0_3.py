"""States and results that commit 2edd673 wrote, in another place than they were made. See make-release-0.3.sh."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from helpers import ROOT, STARTER, files_holding, partition, sh, stored, without_times
from spkclust.kaldi.tables import read_labels
from spkclust.state import Store


@pytest.fixture(autouse=True)
def _unpacked(_in_scratch_folder):
    sh(f"tar -xf {ROOT}/tests/fixtures/release-0.3.tar.xz")
    for result in ("diarized", "clustered", "plain"):
        shutil.copytree(STARTER, f"{result}/model", dirs_exist_ok=True)


def assert_as_exported(state, sheet):
    with open(sheet, newline="") as file:
        rows = {x["key"]: (int(x["speaker"]), x["name"] or None, int(x["confirmed"])) for x in csv.DictReader(file)}
    assert {x.key: (x.speaker, x.name, x.confirmed) for x in stored(state)} == rows


def test_a_migrated_state_has_the_tables_of_a_new_one():
    def tables(path):
        Store(path, create=True).close()
        with closing(sqlite3.connect(path)) as database:
            names = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
            return {x: [row[1:] for row in database.execute(f"PRAGMA table_info({x})")] for x in names}

    shutil.copy(ROOT / "tests/fixtures/state-v1-daily.db", "first.db")
    assert tables("daily.db") == tables("first.db") == tables("new.db")


def test_a_state_keeps_its_labels_events_tracks_undoing_and_what_was_forgotten():
    done = sh("label-folder --settle=0 --json --since=0 clips daily.db")
    assert done.stdout == Path("daily.events").read_text()
    assert not sh("label-folder --settle=0 --diarize-above=10 talk daily.db").stdout
    assert_as_exported("daily.db", "daily.csv")
    assert {x.is_turn for x in stored("daily.db") if "@" in x.key} == {True}
    assert without_times(Path("daily.db.transcripts/talk.txt").read_text()).startswith("Ann: annword0")
    assert "undid moving 1 segment" in sh("spkclust undo daily.db").stderr


def test_a_diarized_result_keeps_its_names_and_loses_the_words_that_were_forgotten():
    rttm = Path("diarized/rttm").read_text()
    assert "eveword" in Path("diarized/transcripts/talk.txt").read_text()
    for step in ("list-speakers diarized", "spkclust recipe diarize --report false --textgrid talk diarized"):
        assert "edited" not in sh(step).stderr
        assert_as_exported("diarized/state.db", "diarized.csv")
        assert Path("diarized/rttm").read_text() == rttm
        assert not files_holding("diarized", "eveword")
        assert without_times(Path("diarized/transcripts/talk.txt").read_text()).startswith(
            "Ann: annword0\n\nBob: bobword1\n\n[removed]"
        )
    sh("spkclust undo diarized")
    assert "Bob" not in Path("diarized/textgrid/talk.TextGrid").read_text()


def test_a_clustered_result_keeps_its_corrections_and_its_audit():
    labels, audited = (read_labels(f"clustered/{name}") for name in ("labels", "audited-labels"))
    recipe = "spkclust recipe cluster --speakers-from-folders --report false clips clustered"
    for step in (recipe, "recluster-state clustered"):
        sh(step)
        assert read_labels("clustered/labels") == labels
        assert read_labels("clustered/audited-labels") == audited
        assert {x.name for x in stored("clustered/state.db") if "bob" in x.key} == {"Bob"}
        assert not files_holding("clustered", "eve/0")
    assert not Path("clustered/audit.db").exists()


def test_a_result_with_no_state_gets_one():
    labels = Path("plain/labels").read_text()
    assert len(json.loads(sh("list-speakers --json plain").stdout)) == 3
    assert Path("plain/labels").read_text() == labels
    assert all(Path(x.path).is_relative_to(Path.cwd()) and x.audio for x in stored("plain/state.db"))
    sh("name-speaker plain 1 Ann")
    assert "Ann" in Path("plain/segments.csv").read_text()


def test_a_backend_with_its_own_same_speaker_file_and_its_state_go_on():
    sh(f"tar -xf {ROOT}/tests/fixtures/backend-0.3.tar.xz")
    assert Path("backend/same-speaker.npz").exists()
    sh("cluster-speakers --backend=backend test.npy fresh")
    sh("cluster-incremental --backend=backend state.db test.npy again")
    assert partition("fresh") == partition("test.utt2spk")
    assert read_labels("again") == read_labels("labels")
    sh("recluster-state state.db")
    assert {x.key: str(x.speaker) for x in stored()} == read_labels("labels")
    assert {x.name for x in stored() if x.speaker == 1} == {"Ann"}
