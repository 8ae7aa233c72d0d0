from pathlib import Path

import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

from helpers import json_of, refused, sh
from spkclust.evaluate.diarization import score_diarization
from spkclust.formats.rttm import Turn, join_neighbours, read_speech_marks, rttm_bytes


def random_turns(rng, recording, speakers):
    starts = rng.uniform(0, 60, 25).round(3)
    return join_neighbours(
        Turn(recording, x, round(x + rng.exponential(2) + 0.01, 3), str(rng.integers(speakers))) for x in starts
    )


def annotation(turns, shifts):
    made = Annotation()
    for number, turn in enumerate(turns):
        if turn.recording in shifts:
            made[Segment(turn.start + shifts[turn.recording], turn.end + shifts[turn.recording]), number] = turn.speaker
    return made


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "collar, overlap, linked, span", [(0, True, False, None), (0.25, True, True, (5, 50)), (0.1, False, False, (0, 40))]
)
def test_it_agrees_with_pyannote(seed, collar, overlap, linked, span):
    rng = np.random.default_rng(seed)
    reference, found = ([x for name in "ab" for x in random_turns(rng, name, count)] for count in (3, 2 + seed))
    ours = score_diarization(
        reference, found, collar=collar, overlap=overlap, linked=linked, uem=span and dict.fromkeys("ab", [span])
    )
    der, jer = (kind(collar=2 * collar, skip_overlap=not overlap) for kind in (DiarizationErrorRate, JaccardErrorRate))
    for shifts in [{"a": 0, "b": 200}] if linked else [{"a": 0}, {"b": 0}]:
        uem = Timeline([Segment(*(np.add(span or (0, 150), shift))) for shift in shifts.values()])
        for metric in (der, jer):
            metric(annotation(reference, shifts), annotation(found, shifts), uem=uem)
    parts = [der[name] / der["total"] for name in ("missed detection", "false alarm", "confusion")]
    assert [ours.der, ours.missed, ours.false_alarm, ours.confusion, ours.jer] == pytest.approx(
        [abs(der), *parts, abs(jer)], abs=1e-4
    )


def test_names_that_differ_are_reported_and_not_scored():
    for name, recordings in {"ref": "ab", "found": "ac", "other": "xy"}.items():
        Path(name).write_bytes(rttm_bytes(Turn(x, 0, 4, "s") for x in recordings))
    done = sh("score-der ref found")
    assert "0.00%" in done.stdout
    assert "not in found" in done.stderr
    assert "not in ref" in done.stderr
    assert json_of("score-der --json --missing-as-silence ref found")["missed"] == 0.5
    refused("score-der ref other", "no recording name in common", "a, b", "x, y")


def test_the_channels_of_a_call_are_scored_apart():
    Path("ref").write_bytes(rttm_bytes([Turn("call", 0, 4, "s", "A"), Turn("call", 4, 8, "t", "B")]))
    Path("found").write_bytes(rttm_bytes([Turn("call", 0, 4, "1", "1"), Turn("call", 4, 8, "1", "2")]))
    assert json_of("score-der --json ref found")["der"] == 0


def test_each_channel_is_scored_where_the_uem_says():
    def write(name, *turns):
        Path(name).write_bytes(rttm_bytes(Turn("call", *turn) for turn in turns))

    write("ref", (0, 20, "a", "1"), (0, 20, "b", "2"))
    write("found", (0, 10, "x", "A"), (10, 20, "y", "B"))
    Path("x.uem").write_text("call 1 0 10\ncall 2 10 20\n")
    errors = json_of("score-der --json --uem=x.uem ref found")
    assert (errors["der"], errors["seconds"]) == (0, 20)
    sides = {"left": ("call", "A"), "right": ("call", "B")}
    assert read_speech_marks("x.uem", sides) == {"left": [(0, 10)], "right": [(10, 20)]}
