"""Speakers on transcripts. The files are real output of openai/whisper-tiny for the demo's first meeting."""

import json
from pathlib import Path

import pytest
import srt
import webvtt

from helpers import DEMO, ROOT, without_times
from spkclust.diarize.words import label_transcript
from spkclust.errors import InputError
from spkclust.formats.rttm import Turn, read_rttm
from spkclust.formats.transcripts.files import TranscriptFinder, read_beside, read_transcripts, transcript_bytes

WHISPER = [DEMO / "meeting/dev00.json", *sorted((ROOT / "tests/fixtures/whisper").iterdir())]
MEETING = [turn for turn in read_rttm(DEMO / "meeting.rttm") if turn.recording == "dev00"]
TWO = [Turn("a", 0, 2, "Ann"), Turn("a", 2, 4, "Bob <b>")]


def written(path, ending, turns=MEETING):
    text = transcript_bytes(label_transcript(read_transcripts(Path(path))[0], turns), ending).decode()
    return without_times(text) if ending == ".txt" else text


def words_of(texts):
    """Joined, since some of Whisper's words are parts with no space between them."""
    return "".join(word for text in texts for word in text.split() if not word.startswith("MEE0"))


@pytest.mark.parametrize("path", WHISPER, ids=lambda path: path.name)
def test_no_word_is_lost_changed_or_reordered(path):
    spoken = words_of(cue.text for cue in read_transcripts(path)[0].cues)
    assert len(spoken) > 200
    document = json.loads(written(path, ".json"))
    assert words_of(x["text"] for x in document.get("chunks") or document["segments"]) == spoken
    assert words_of(x.content for x in srt.parse(written(path, ".srt"))) == spoken
    captions = webvtt.from_string(written(path, ".vtt")).captions
    assert words_of(x.text for x in captions) == spoken
    assert {x.voice for x in captions} == {"MEE009", "MEE012"}
    assert words_of([written(path, ".txt")]) == spoken
    assert "MEE012: I'm the marketing expert." in written(path, ".txt")


def test_json_keeps_its_fields():
    before = json.loads(WHISPER[0].read_text())
    after = json.loads(written(WHISPER[0], ".json", [Turn("dev00", 0, 30, "Ann")]))
    for segment in after["segments"]:
        assert {x.pop("speaker") for x in (segment, *segment["words"])} == {"Ann"}
    assert after == before


def test_a_cue_of_whisperx_is_cut_at_a_change_and_a_word_with_no_times_follows_the_last():
    words = [{"word": "Gate", "start": 0.5, "end": 1}, {"word": "12."}, {"word": "Thanks.", "start": 2.5, "end": 3}]
    segment = {"start": 0.5, "end": 3, "text": " Gate 12. Thanks.", "words": words}
    Path("a.json").write_text(json.dumps({"segments": [segment], "word_segments": words}))
    found = json.loads(written("a.json", ".json", TWO))
    assert [(x["start"], x["end"], x["text"], x["speaker"]) for x in found["segments"]] == [
        (0.5, 1, " Gate 12.", "Ann"),
        (2.5, 3, " Thanks.", "Bob <b>"),
    ]
    assert [x["speaker"] for x in found["word_segments"]] == ["Ann", "Ann", "Bob <b>"]
    assert "<v Bob &lt;b&gt;>Thanks." in written("a.json", ".vtt", TWO)


def test_a_ctm_gives_dialogue():
    Path("a.ctm").write_text(";; made by hand\na 1 0.5 0.4 hello\na 1 1.5 0.4 there 0.9\na 1 2.1 0.4 hi\n")
    assert written("a.ctm", ".txt", TWO).split("\n\n") == ["Ann: hello there", "Bob <b>: hi\n"]


@pytest.mark.parametrize("path", WHISPER, ids=lambda path: path.name)
def test_a_transcript_as_windows_saves_it_reads_the_same(path):
    Path(path.name).write_text(f"{path.read_text()}\n\n", "utf-8-sig", newline="\r\n")
    assert read_transcripts(Path(path.name)) == read_transcripts(path)


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.json", '{"text": "no times"}', "neither segments nor chunks"),
        ("a.json", '{"segments": [{"text": "a", "start": "soon"}]}', "in seconds"),
        ("a.srt", "plain words", "not SRT"),
        ("a.vtt", "plain words", "not WebVTT"),
        ("a.ctm", "a 1 0.5 word", "line 1"),
        ("a.ctm", "a 1 -0.5 1 word", "line 1.*-0.5"),
        *(
            ("a.json", f'[{{"text": "a", "start": {x}}}]', "from 0 to 100 hours")
            for x in ("1.7e15", "-2", "NaN", "9" * 400)
        ),
        ("a.srt", "1\n-00:00:01,000 --> 00:00:02,000\nearly\n", "from 0 to 100 hours"),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> soon\nwords\n", "line 3"),
    ],
)
def test_a_bad_transcript_is_refused_with_its_cause(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_transcripts(Path(name))


def test_a_number_that_opens_a_sentence_goes_with_that_sentence():
    words = [{"word": "When?", "start": 0.5, "end": 1}, {"word": "12"}, {"word": "sharp.", "start": 2.5, "end": 3}]
    Path("a.json").write_text(json.dumps([{"start": 0.5, "end": 3, "text": "When? 12 sharp.", "words": words}]))
    assert written("a.json", ".txt", TWO) == "Ann: When?\n\nBob <b>: 12 sharp.\n"


def test_a_line_that_is_said_twice_is_not_taken_for_rolling_captions():
    Path("a.srt").write_text("".join(f"{n}\n00:00,{n}00 --> 00:00,{n + 1}00\nNo.\n\n" for n in (1, 2, 3)))
    assert written("a.srt", ".txt", TWO) == "Ann: No. No. No.\n"


def test_a_transcript_past_the_limit_is_refused_unread():
    with open("a.json", "wb") as file:
        file.truncate(10**9)
    with pytest.raises(InputError, match="limit of 50 MB"):
        read_transcripts(Path("a.json"))


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("rec.json", '{"results": {"channels": []}}', "neither segments"),
        ("rec.wav.json", '{"segments": [{"start": 500, "end": 900, "text": "a"}]}', "recording ends at 10.0 s"),
        ("rec.en-GB.vtt", "plain words", "not WebVTT"),
        ("rec.txt", "plain words", "only with times"),
    ],
)
def test_a_file_that_looks_like_a_transcript_and_is_no_use_gets_a_line(name, text, cause):
    Path(name).write_text(text)
    with pytest.warns(UserWarning, match=f"{name}.*{cause}"):
        assert not read_beside(TranscriptFinder().beside(Path("rec.wav").absolute()), ("rec",), 10)
