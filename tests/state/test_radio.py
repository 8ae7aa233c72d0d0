"""Calls as recorders write them, live streams, and the events that other programs follow."""

import csv
import json
import os
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from helpers import ENV, encoded, json_of, partition, refused, sh, stored, wait_until, write_wav
from spkclust.audio.live import transmissions
from spkclust.formats.recorders import Call, KeyUp, call_in_name, read_sidecar

JOB = "label-folder --settle=0"
ANN, BOB, EVE = "so0024", "so0981", "so9617"
TIME = 1_700_000_000


@pytest.fixture
def said(long_clips):
    return lambda speaker, number: np.concatenate(long_clips[speaker][2 * number : 2 * number + 2])


def write_call(number, parts, units, talkgroup=101):
    """Returns its sidecar's (path, text), which is not yet written."""
    stem = f"in/{talkgroup}-{TIME + 100 * number}_851012500-call_{number}"
    write_wav(f"{stem}.wav", np.concatenate(parts))
    starts = np.cumsum([0, *map(len, parts)]) / 16000
    sources = [{"src": unit, "pos": round(start, 2)} for unit, start in zip(units, starts, strict=False)]
    fields = {"start_time": TIME + 100 * number, "talkgroup": talkgroup, "short_name": "county", "srcList": sources}
    return Path(f"{stem}.json"), json.dumps(fields)


def events_of(line):
    return list(map(json.loads, sh(line).stdout.splitlines()))


def replayed(events):
    """({key: speaker}, {speaker: name})"""
    labels = {x["key"]: x["speaker"] for x in events if x["event"] in ("label", "relabel") and x["key"]}
    names = {x["speaker"]: x["name"] for x in events if x["event"] == "name"}
    return {key: x for key, x in labels.items() if x}, {x: name for x, name in names.items() if name}


@pytest.mark.parametrize("sidecar_is_late", [False, True])
def test_a_call_is_cut_at_its_key_ups_and_counts_once(said, sidecar_is_late):
    parts = [said(ANN, 0), said(BOB, 0), said(ANN, 1)]
    sidecar, text = write_call(0, parts, [7, 8, 7])
    sidecar.with_suffix(".m4a").write_bytes(encoded(np.concatenate(parts), "ipod", "aac"))
    if sidecar_is_late:
        sh(f"{JOB} in state.db")
    sidecar.write_text(text)
    assert ".json" not in sh(f"{JOB} in state.db").stderr
    found = sorted(stored(), key=lambda x: x.start)
    assert [(x.talkgroup, x.unit) for x in found] == [(101, 7), (101, 8), (101, 7)]
    assert [x.heard - x.start for x in found] == pytest.approx([TIME] * 3)
    assert partition([x.speaker for x in found]) == partition([1, 2, 1])


@pytest.mark.parametrize("has_positions", [True, False])
@pytest.mark.parametrize("parts_come_first", [True, False])
def test_each_transmission_has_its_own_time_and_unit_and_counts_once(said, has_positions, parts_come_first):
    parts = [said(ANN, 0), said(BOB, 0), said(EVE, 0)]
    starts = np.cumsum([0, *map(len, parts[:-1])]) / 16000
    times = [TIME + round(start) + 4 * number for number, start in enumerate(starts)]
    for time, part in zip(times, parts, strict=True):
        write_wav(f"in/101-{time}.000_851012500.wav", 0.6 * part)
    if parts_come_first:
        sh(f"{JOB} in state.db")
    sidecar, text = write_call(0, parts, [7, 8, 9])
    fields = json.loads(text)
    for source, time in zip(fields["srcList"], times, strict=True):
        source.update(time=time, pos=source["pos"] * has_positions)
    sidecar.write_text(json.dumps(fields))
    write_wav(sidecar.with_suffix(".raw.wav"), 0.6 * np.concatenate(parts))
    sh(f"{JOB} in state.db")
    found = sorted(stored(), key=lambda x: x.start)
    assert [x.unit for x in found] == [7, 8, 9]
    assert [x.start for x in found] == pytest.approx(starts, abs=0.5)
    assert [x.heard for x in found] == pytest.approx(times, abs=1)
    sh(f"forget-voice --segment={found[0].recording} state.db; {JOB} in state.db")
    assert not stored()


def test_only_the_states_own_files_are_passed_over(said):
    write_wav("in/calls-0412.wav", said(ANN, 0))
    done = sh(f"{JOB} in in/calls")
    assert "calls-0412.wav" in done.stdout
    assert "left out" not in done.stderr


def test_forgetting_removes_the_clips_that_were_saved(said):
    gap = np.zeros(16000)
    Path("air").write_bytes(np.concatenate([gap, said(ANN, 0), gap, said(BOB, 0)]).astype("<i2").tobytes())
    sh("mkdir job; spkclust listen --rate=16000 job/state.db air; mv job moved")
    assert not sh("forget-voice --speaker=1 moved/state.db").stdout
    assert [str(x.absolute()) for x in Path("moved").rglob("*.flac")] == [x.path for x in stored("moved/state.db")]


def test_a_broken_sidecar_costs_only_what_it_would_have_told(said):
    sidecar, text = write_call(0, [said(ANN, 0)], [7])
    sidecar.write_text(text[:30])
    messages = sh(f"{JOB} in state.db").stderr
    assert "not whole JSON" in messages
    assert "audio" not in messages
    assert [(x.heard, x.talkgroup, x.unit) for x in stored()] == [(TIME, 101, None)]


def test_what_recorders_put_in_names_and_sidecars():
    time = datetime(2024, 1, 31, 14, 5, 9).timestamp()
    assert call_in_name(Path("20240131_140509County_Site1_T-Control__TO_4501_FROM_1234567.mp3")) == Call(
        None, "County", 4501, (KeyUp(0, 1234567),), end_time=time
    )
    for ids, talkgroup, unit in [
        ("P65001_[101__102]_FROM_70044", 65001, 70044),
        ("101_FROM_781824_1234_55_V2", 101, 55),
        ("781824_1234_101_FROM_56_WITH_TONES", 101, 56),
        ("101_V2", 101, None),
    ]:
        call = call_in_name(Path(f"20240131_140509_County_North__TO_{ids}.mp3"))
        assert (call.talkgroup, call.key_ups[0].unit) == (talkgroup, unit)
    assert call_in_name(Path("holiday 20240131.mp3")) is None
    Path("a.json").write_text('{"talkgroup": "9", "srcList": [{"src": 5, "pos": 2.5}, {"src": -1, "pos": 0.1}, 3]}')
    assert read_sidecar(Path("a.json")) == Call(None, None, 9, (KeyUp(0, None), KeyUp(2.5, 5)))
    Path("a.json").write_text('{"start_time": 1700000000500}')
    with pytest.warns(UserWarning, match="a.json: its start_time is in milliseconds"):
        assert read_sidecar(Path("a.json")).time == TIME + 0.5
    Path("a.json").write_text('{"segments": []}')
    assert read_sidecar(Path("a.json")) is None


def test_searches_and_exports_by_talkgroup_unit_time_and_a_number_for_a_name(said):
    for number, (speaker, unit, talkgroup) in enumerate([(ANN, 7, 101), (BOB, 8, 101), (ANN, 7, 202)]):
        Path.write_text(*write_call(number, [said(speaker, number)], [unit], talkgroup))
    sh(f"{JOB} in state.db; name-speaker state.db 2 1407")

    def listed(options):
        return {x["name"] or x["speaker"]: x["segments"] for x in json_of(f"list-speakers --json {options} state.db")}

    assert listed("--talkgroup=101") == {1: 1, "1407": 1}
    assert listed("--unit=7") == {1: 2}
    assert listed("--speaker=1407") == {"1407": 1}
    assert listed(f"--from={datetime.fromtimestamp(TIME + 150).isoformat()}") == {1: 1}
    sh("export-state --talkgroup=202 --csv=found.csv state.db")
    with open("found.csv", newline="") as file:
        assert [(x["talkgroup"], x["unit"]) for x in csv.DictReader(file)] == [("202", "7")]
    refused("list-speakers --from=yesterday state.db", "2024-01-31")


def test_replayed_events_give_the_state_with_the_corrections_of_others(said):
    for number, speaker in enumerate([ANN, BOB, EVE, ANN, BOB, EVE]):
        write_wav(f"in/{number}.wav", said(speaker, number // 3))
    write_wav("in/silence.wav", np.zeros(16000))
    events = events_of(f"{JOB} --json in state.db")
    assert sorted(x["event"] for x in events) == ["label"] * 6 + ["skip"]
    sh("name-speaker state.db 1 Ann; merge-speakers state.db 2 3; spkclust undo state.db; spkclust redo state.db")
    write_wav("in/6.wav", said(ANN, 2))
    events += events_of(f"{JOB} --json --since={events[-1]['seq']} in state.db")
    assert [x["seq"] for x in events] == list(range(1, len(events) + 1))
    assert replayed(events) == ({x.key: x.speaker for x in stored()}, {1: "Ann"})
    sh("forget-voice --speaker=Ann state.db")
    events = events_of(f"{JOB} --json --since=0 in state.db")
    assert replayed(events) == ({x.key: x.speaker for x in stored()}, {})
    assert "0.wav" not in json.dumps(events)
    refused(f"{JOB} --json --since=9999 in state.db", "the last event")


def test_a_killed_run_that_is_resumed_ends_as_an_unbroken_one(clips):
    for number, key in enumerate(sorted(clips, key=lambda key: key[::-1])[:60]):
        write_wav(f"in/{key}.wav", clips[key])
        os.utime(f"in/{key}.wav", (TIME + number,) * 2)
    command = f"{JOB} --recluster-every=10 in"
    sh(f"{command} unbroken.db")
    for lines in (10, 17):
        with subprocess.Popen([*command.split(), "state.db"], env=ENV, stdout=subprocess.PIPE, text=True) as run:
            printed = [run.stdout.readline().split("\t")[0] for _ in range(lines)]
            run.kill()
        assert set(printed) <= {x.path for x in stored()}
    sh(f"{command} state.db")
    assert [(x.key, x.speaker) for x in stored()] == [(x.key, x.speaker) for x in stored("unbroken.db")]


def test_a_live_stream_is_labelled_before_it_ends_and_a_kill_loses_nothing(said):
    os.mkfifo("air")
    command = ["spkclust", "listen", "--json", "--rate=16000", "--clips=saved", "state.db", "air"]
    with open("out", "wb") as out, subprocess.Popen(command, env=ENV, stdout=out) as run, open("air", "wb", 0) as air:
        for number, speaker in enumerate([ANN, BOB, ANN]):
            air.write(np.concatenate([np.zeros(16000), said(speaker, number), np.zeros(16000)]).astype("<i2").tobytes())
            wait_until(lambda number=number: Path("out").read_text().count("\n") > number)
        run.kill()
    events = list(map(json.loads, Path("out").read_text().splitlines()))
    assert partition([x["speaker"] for x in events]) == partition([1, 2, 1])
    assert replayed(events)[0] == {x.key: x.speaker for x in stored()}
    assert all(Path(x["path"]).is_file() for x in events)
    assert not sh(f"{JOB} saved state.db").stdout


def test_an_encoded_stream_comes_from_a_pipe(said):
    gap = np.zeros(16000)
    Path("a.mp3").write_bytes(encoded(np.concatenate([gap, said(ANN, 0), gap, said(BOB, 0)]), "mp3", "mp3"))
    assert [x.split("\t")[1] for x in sh("cat a.mp3 | spkclust listen state.db -").stdout.splitlines()] == ["1", "2"]
    shutil.rmtree("state.db.clips")
    refused("yes | head -c 100000 | spkclust listen state.db -", "--rate")


@pytest.mark.parametrize("hiss", [0, 100])
def test_transmissions_end_at_pauses_and_an_open_carrier_is_cut(hiss):
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 3000, 0, 3000, 0, 3000, 0], [int(16000 * x) for x in (1, 2, 1, 0.05, 1, 40, 1)])
    samples = ((levels + hiss) * rng.standard_normal(len(levels))).astype(np.float32)
    found = [len(x.samples) / 16000 for x in transmissions(np.array_split(samples, 77)) if x]
    assert found == pytest.approx([2.4, 29.5, 10.9], abs=0.5)
