"""Manifests, the audit of their labels, and splits by speaker."""

import csv
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    ENV,
    ROOT,
    contents,
    files_holding,
    k_value,
    partition,
    refused,
    sh,
    true_backend,
    voices,
    wait_until,
    write_wav,
)
from spkclust import cluster_audio
from spkclust.cluster.kinship import Kinship
from spkclust.cluster.splits import draw_split
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.formats.manifests import Manifest
from spkclust.kaldi.tables import read_labels
from spkclust.model.journal import Journal
from spkclust.scoring.same_speaker import Scorer
from spkclust.web.server import make_app

RUN = f"{ROOT}/recipes/cluster/run.sh --report false"


def objects_of(text):
    return list(map(json.loads, text.splitlines()))


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, long_clips):
    """A result of a NeMo manifest of 8 clips by each of ten, with three faults in its labels and three odd rows."""
    folder = tmp_path_factory.mktemp("labelled")
    rows = []
    for speaker, own in long_clips.items():
        for number, samples in enumerate(own[:8]):
            write_wav(folder / f"wav/{speaker} {number}.wav", samples)
            label = {"so0981": "so9617", "so2355": f"twin{number % 2}"}.get(speaker, speaker)
            rows.append({"audio_filepath": f"wav/{speaker} {number}.wav", "text": "é", "speaker": label})
    rows[0]["speaker"] = "so0560"
    write_wav(folder / "wav/silence.wav", np.zeros(16000))
    write_wav(folder / "wav/again.wav", long_clips["so0560"][1] // 2)
    rows += [{"audio_filepath": f"wav/{name}.wav", "speaker": "so0560"} for name in ("again", "silence", "gone")]
    (folder / "all.jsonl").write_text("".join(f"{json.dumps(row)}\r\n\r\n" for row in rows), "utf-8-sig")
    sh(f"{RUN} {folder}/all.jsonl {folder}/exp")
    return folder / "exp", rows


def test_the_manifest_comes_back_whole_with_speakers(labelled):
    exp, rows = labelled
    found = objects_of((exp / "all.jsonl").read_text())
    assert [{name: x[name] for name in row} for x, row in zip(found, rows, strict=True)] == rows
    assert k_value([x["audio_filepath"][:10] for x in rows[:-3]], [x["spkclust_speaker"] for x in found[:-3]]) > 0.95
    assert [x["duplicate_of"] for x in found if x["duplicate_of"]] == ["wav/so0560 1.wav"]
    assert [(x["spkclust_speaker"], x["speaker_confidence"]) for x in found[-2:]] == [(None, None)] * 2
    assert "no speech" in found[-2]["skip_reason"]
    assert "no such file" in found[-1]["skip_reason"]


def test_the_audit_finds_each_kind_of_fault(labelled):
    found = objects_of(sh(f"spkclust audit-labels --json {labelled[0]}").stdout)
    first = {x["kind"]: x for x in reversed(found)}
    assert [x["probability"] for x in found] == sorted((x["probability"] for x in found), reverse=True)
    assert (Path(first["clip"]["path"]).name, first["clip"]["other"]) == ("so0024 0.wav", "so0024")
    assert {first["same"]["label"], first["same"]["other"]} == {"twin0", "twin1"}
    assert first["mixed"]["label"] == "so9617"
    assert min(x["probability"] for x in first.values()) > 0.5


def test_an_audits_answers_are_judgements_of_the_results_state(labelled):
    sh(f"cp -r {labelled[0]} exp")
    before = Path("exp/all.jsonl").read_text()
    with subprocess.Popen(
        ["spkclust", "review", "--audit", "exp"], env=ENV, stdout=subprocess.PIPE, text=True
    ) as server:
        server.stdout.readline()
        server.terminate()
    client = make_app(Path("exp/state.db").absolute(), "s", is_audit=True).test_client()
    wait_until(lambda: client.get("/s/api/queue").json["current"])
    for kind, answer in {"same": "same", "clip": "same", "mixed": "different"}.items():
        wait_until(lambda: client.get("/s/api/queue").json["current"])
        x = next(x for x in client.get("/s/api/queue").json["questions"] if x["kind"] == kind)
        pair = (
            f"first={x['first']['speaker']}&second={x['second']['speaker']}&clip={x['clip']['id'] if x['clip'] else 0}"
        )
        assert (
            client.post(f"/s/api/{answer}", json=client.get(f"/s/api/sides?{pair}").json["question"]).status_code == 200
        )
    audited = {key: label for key, label in read_labels("exp/audited-labels").items() if "again" not in key}
    assert partition(audited) == partition({key: key[:10] for key in audited})
    assert not Path("exp/audit.db").exists()
    sh("for _ in 1 2 3; do spkclust undo exp; done")
    assert set(read_labels("exp/audited-labels").values()) == {row["speaker"] for row in labelled[1]}
    assert Path("exp/all.jsonl").read_text() == before


def test_a_forgotten_speaker_leaves_the_manifest_and_the_split(labelled):
    sh(f"cp -r {labelled[0]} exp; spkclust split-by-speaker exp split")
    speaker = read_labels("exp/labels")["wav/so2355%200.wav"]
    recipe = f"{RUN} {labelled[0]}/../all.jsonl exp"
    for step in (f"forget-voice --speaker={speaker} exp", recipe, recipe, f"{recipe} --stage 5"):
        sh(step)
        assert not files_holding(".", "so2355", "twin"), step
        assert len(objects_of(Path("exp/all.jsonl").read_text())) == len(labelled[1]) - 8
    assert len(Path("split/parts").read_text().splitlines()) == len(read_labels("exp/labels"))


def test_a_split_on_a_full_disk_stays_as_it_was(labelled):
    sh(f"cp -r {labelled[0]} exp; spkclust split-by-speaker --test=0.3 exp split")
    before = contents("split")
    refused("ulimit -f 4; spkclust split-by-speaker --seed=3 --test=0.1 exp split", "full")
    assert contents("split") == before


def test_a_split_keeps_each_voice_in_one_part_and_a_leak_is_found(labelled):
    exp, rows = labelled
    sh(f"for out in split again; do spkclust split-by-speaker --test=0.2 --dev=0.1 {exp} $out; done")
    assert Path("split/parts").read_text() == Path("again/parts").read_text()
    parts = {x: objects_of(Path(f"split/{x}.jsonl").read_text()) for x in ("train", "dev", "test")}
    heard = [{Path(x["audio_filepath"]).name[:6] for x in own} - {"again."} for own in parts.values()]
    assert sum(map(len, heard)) == 10
    assert all(heard)
    assert not sh(f"spkclust split-by-speaker --check=split {exp}").stdout
    parts["train"].append(parts["test"].pop(1))
    for name, own in parts.items():
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, own)))
    (leak,) = objects_of(sh(f"spkclust split-by-speaker --json --check=. {exp}").stdout)
    assert leak["clips"]["train"] == 1
    refused(f"mkdir mine; echo x >mine/parts; spkclust split-by-speaker {exp} mine", "--overwrite")


def test_the_parts_of_many_speakers_get_their_shares_and_a_stray_clip_stays_with_its_speaker():
    vectors, speakers = voices([6] * 100)
    labels = np.append(100, speakers[1:])
    kinship = Kinship.of(vectors, labels, Scorer.of(true_backend()))
    assert len(set(kinship.groups[speakers == speakers[0]])) == 1
    parts = draw_split(kinship, kinship.groups, vectors, np.ones(600), np.array([0.2, 0.1])).parts
    assert np.bincount(parts) / 600 == pytest.approx([0.2, 0.1, 0.7], abs=0.03)


def test_parts_are_alike_in_their_voices_and_a_column_and_seeds_differ():
    vectors, speakers = voices([5] * 24)
    is_woman, is_child = speakers % 2, speakers % 3 == 0
    vectors[:, 0] += 20 * is_woman - 10
    kinship = Kinship.of(vectors, speakers, Scorer.of(true_backend()))
    tests = [
        draw_split(kinship, speakers, vectors, np.ones(120), np.array([0.25]), columns=[is_child], seed=seed).parts == 0
        for seed in range(10)
    ]
    assert all(abs(is_woman[x].mean() - 1 / 2) < 0.2 and abs(is_child[x].mean() - 1 / 3) < 0.2 for x in tests)
    assert len({x.tobytes() for x in tests}) == 10


@pytest.mark.parametrize(
    "name, text, column, clips",
    [
        ("metadata.csv", 'file_name,text\na.wav,"two\nlines, ""quoted"""\n', None, ["a.wav"]),
        ("train.tsv", 'client_id\tpath\tsentence\nx\ta.mp3\t"An open quote\ny\tb.mp3\t\n', None, ["a.mp3", "b.mp3"]),
        ("sheet.csv", "Sound;note\n=a.wav;1,5\n", "Sound", ["=a.wav"]),
        ("metadata.csv", "left_file_name,text\na.wav,b\n", None, ["a.wav"]),
        ("nemo.json", '{"audio_filepath": "a.wav", "offset": 1.50, "duration": 2}\n', None, ["a.wav@1.5-3.5"]),
    ],
)
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_each_form_of_manifest_keeps_its_text(name, text, column, clips, encoding, newline):
    Path(name).write_text(f"{text}\n", encoding, newline=newline)
    manifest = Manifest(name, column)
    assert [row.clip for row in manifest.rows()] == clips
    assert b"".join(manifest.lines((), lambda row: ())).decode().splitlines() == text.splitlines()
    Path(f"new-{name}").write_bytes(b"".join(manifest.lines(["added"], lambda row: ["a, b"])))
    assert [row.values["added"] for row in Manifest(f"new-{name}", column).rows()] == ["a, b"] * len(clips)


@pytest.mark.parametrize(
    "text, cause",
    [("sound,text\na.wav,b\n", "--audio-column"), ('{"path": "a"}\n{"path"\n', "line 2"), ("path,a\nb,c,d\n", "cells")],
)
def test_a_bad_manifest_is_refused_with_its_cause(text, cause):
    Path("bad.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        list(Manifest("bad.csv").rows())


@pytest.mark.parametrize("name", ["list.json", "list.jsonl"])
def test_a_json_list_is_told_from_json_lines(name):
    Path(name).write_text('[\n{"audio_filepath": "a.wav"}\n]\n')
    with pytest.raises(InputError, match="one JSON list"):
        Manifest(name)


def test_common_voice_has_its_audio_under_clips(long_clips):
    rows = [(speaker, f"{speaker}{number}.wav") for speaker in ("so0024", "so0981") for number in range(4)]
    for speaker, name in rows:
        write_wav(f"cv/clips/{name}", long_clips[speaker][int(name[6])])
    Path("cv/test.tsv").write_text("client_id\tpath\n" + "".join(f"{a}\t{b}\n" for a, b in rows))
    sh(f"{RUN} cv/test.tsv exp")
    with open("exp/test.tsv", newline="") as file:
        found = list(csv.DictReader(file, delimiter="\t"))
    assert partition([x["speaker"] for x in found]) == partition([x["client_id"] for x in found])


def test_ljspeechs_list_comes_back_with_its_bars_and_its_parts_work_where_they_lie(long_clips):
    rows = [f'{speaker}-{number}|He said, "so|so' for speaker in ("so0024", "so0981") for number in range(4)]
    for row in rows:
        write_wav(f"lj/wavs/{row[:8]}.wav", long_clips[row[:6]][int(row[7])])
    Path("lj/metadata.csv").write_text("\n".join(rows) + "\n")
    table = sh(f"{RUN} lj/metadata.csv exp; spkclust split-by-speaker --test=0.5 --dev=0 exp parts").stdout
    found = [x.split("|") for x in Path("exp/metadata.csv").read_text().splitlines()]
    assert ["|".join(x[:3]) for x in found] == rows
    assert partition([x[3] for x in found]) == partition([x[:6] for x in rows])
    assert "expected leak" in table
    assert "4 segments, 1 speaker" in sh(f"{RUN} parts/test.csv again").stderr


def test_a_killed_extraction_goes_on_from_its_journal(long_clips):
    for number in range(60):
        write_wav(f"in/{number}.wav", np.roll(np.concatenate(long_clips["so0024"]), 999 * number))
    extract = "extract-embeddings --model=starter --journal=journal scp:data/wav.scp"
    sh(f"prepare-data in data; {extract} ark,t:whole")
    kill = 'until [[ $(python -c "$count" 2>/dev/null) -gt 0 ]]; do sleep 0.1; done; kill -9 $!'
    count = "import sqlite3; print(*sqlite3.connect('journal').execute('SELECT count(*) FROM embeddings').fetchone())"
    sh(f'count="{count}"; {extract} ark,t:resumed & {kill}', timeout=100)
    assert "were in the journal" in sh(f"{extract} ark,t:resumed").stderr
    assert Path("resumed").read_text() == Path("whole").read_text()
    assert not Path("journal").exists()


def test_a_journal_of_other_settings_is_dropped(monkeypatch):
    monkeypatch.setattr("spkclust.model.journal._COMMIT_SECONDS", -1)
    Journal("journal", "first").add("a", 1.0, Embedding(np.ones(3), 1.0))
    assert Journal("journal", "first").keys() == {"a"}
    assert not Journal("journal", "second").keys()


def test_one_call_takes_paths_arrays_and_audio_dicts(long_clips, starter):
    ann, bob = long_clips["so0024"], long_clips["so0981"]
    write_wav("a.wav", ann[0])
    clips = ["a.wav", (ann[1], 16000), {"array": ann[2] / 32768, "sampling_rate": 16000}, (np.zeros(9000), 8000)]
    clips += [*((x, 16000) for x in bob[:3]), {"bytes": Path("a.wav").read_bytes(), "path": None}]
    with pytest.warns(UserWarning, match="clip 3"):
        found = cluster_audio(iter(clips), starter)
    assert partition(found.labels) == partition([0, 0, 0, -1, 1, 1, 1, 0])
    assert found.duplicates.tolist() == [-1] * 7 + [0]
    assert np.isnan(found.confidences).tolist() == (found.labels < 0).tolist()
