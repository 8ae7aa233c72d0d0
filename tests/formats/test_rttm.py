from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import sh
from spkclust.errors import InputError
from spkclust.formats.rttm import Turn, read_rttm, read_speech_marks, rttm_bytes, turns_from_windows

WORDS = st.text("abé語_-1", min_size=1, max_size=5)
TURNS = st.lists(
    st.builds(
        lambda name, start, length, who: Turn(name, start / 8, (start + length) / 8, who),
        WORDS,
        st.integers(0, 999),
        st.integers(0, 99),
        WORDS,
    )
)


@given(TURNS, st.sampled_from([" ", "\t", "  "]), st.sampled_from(["\n", "\r\n"]))
def test_turns_come_back_however_they_are_spaced(turns, space, ending):
    extras = ";; a comment\n\nSPKR-INFO a 1 <NA> <NA> <NA> unknown x <NA>\n# another\n"
    Path("x").write_bytes(
        (extras + rttm_bytes(turns).decode()).replace(" ", space).replace("\n", ending).encode("utf-8-sig")
    )
    assert read_rttm("x") == sorted(turns)


@pytest.mark.parametrize(
    "line",
    [
        "SPEAKER a 1 0.5",
        "SPEAKER a 1 x 1 <NA> <NA> s",
        "SPEAKER a 1 1 -2 <NA> <NA> s",
        "a b 0 1",
        "SPEAKER a 1 nan 1 <NA> <NA> s",
    ],
)
def test_a_malformed_line_is_named(line):
    Path("x").write_text(f"SPEAKER a 1 0 1 <NA> <NA> s <NA> <NA>\n{line}\n")
    with pytest.raises(InputError, match="x, line 2"):
        read_rttm("x")


@pytest.mark.parametrize(
    "name, text, recording",
    [
        ("m", "SPEAKER r 1 1 1.5 <NA> <NA> s <NA> <NA>", "r"),
        ("m", "u r 1 2.5", "r"),
        ("m.uem", "r 1 1 2.5", "r"),
        ("m", "1,0\t2,5\tmy label\n\\\t0\t8000", ""),
    ],
)
def test_speech_marks_in_every_form(name, text, recording):
    Path(name).write_text(text)
    assert read_speech_marks(name) == {recording: [(1, 2.5)]}


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=30))
def test_sliding_windows_become_turns_that_tile_their_span(labels):
    turns = turns_from_windows(Turn("r", 0.25 * n, 0.25 * n + 1.5, label) for n, label in enumerate(labels))
    assert turns[0].start == 0
    assert turns[-1].end == 0.25 * len(labels) + 1.25
    assert all(x.end == y.start and x.speaker != y.speaker for x, y in zip(turns, turns[1:], strict=False))


def test_export_cuts_at_midpoints_and_honours_files_and_channels():
    Path("data").mkdir()
    Path("data/segments").write_text("a r 0 1.5\nb r 0.75 2.25\nc r 1.5 3\n")
    Path("labels").write_text("a 1\nb 1\nc 2\n")
    lines = "SPEAKER {0} 0.000 1.875 <NA> <NA> 1 <NA> <NA>\nSPEAKER {0} 1.875 1.125 <NA> <NA> 2 <NA> <NA>\n"
    assert sh("export-labels --rttm=- --rttm-channel=0 data/segments labels").stdout == lines.format("r 0")
    Path("data/reco2file_and_channel").write_text("r call B\n")
    assert sh("export-labels --rttm=- data labels").stdout == lines.format("call B")
