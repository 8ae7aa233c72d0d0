"""Whatever wrote a transcript, and in any script, each form that we write has every word once, in order and spaced."""

import csv
import html
import io
import json
import re
from itertools import pairwise
from pathlib import Path

import pytest
import srt
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import without_times
from spkclust.diarize.words import label_transcript, with_speakers, with_turns
from spkclust.formats.rttm import Turn
from spkclust.formats.transcripts.captions import clock
from spkclust.formats.transcripts.cues import without_words
from spkclust.formats.transcripts.files import WRITERS, read_transcripts, transcript_bytes

SPACED = [
    "a",
    "no",
    "No.",
    "42",
    "x",
    "<",
    ">",
    "-->",
    "&amp;",
    '"so"',
    "it's",
    "naïve",
    "İz",
    "Straße",
    "привет،",
    "مرحبا",
    "می\u200cروم",
    "नमस्ते",
    "한국어",
    "😀",
    "5\xa0km",
]
UNSPACED = ["你好", "世界", "。", "の", "です", "สวัสดี", "ครับ"]
TALKS = st.sampled_from([(SPACED, " "), (UNSPACED, "")]).flatmap(
    lambda x: st.tuples(
        st.lists(st.lists(st.sampled_from(x[0]), min_size=2, max_size=5), min_size=2, max_size=4), st.just(x[1])
    )
)


class Talk:
    """Two people say the lines in turn, each in its own ten seconds."""

    def __init__(self, lines, space):
        self.space = space
        self.lines = [space.join(line) for line in lines]
        self.words = [[(x, 10 * n + m / 2, 10 * n + m / 2 + 0.5) for m, x in enumerate(y)] for n, y in enumerate(lines)]
        self.spans = [(own[0][1], own[-1][2]) for own in self.words]
        self.all = [word for own in self.words for word in own]
        self.text = space.join(self.lines)
        self.turns = [Turn("r", *span, "AB"[n % 2]) for n, span in enumerate(self.spans)]

    def listed(self, before=""):
        return [{"word": before + x, "start": start, "end": end} for x, start, end in self.all]

    def segment(self, **more):
        return {"start": 0, "end": self.all[-1][2], "text": self.space + self.text, **more}

    def chunks(self, before):
        return [{"text": before + x, "timestamp": [start, end]} for x, start, end in self.all]


def offsets(text, start, end):
    return {"text": text, "offsets": {"from": round(1000 * start), "to": round(1000 * end)}}


def cue(start, end, text, mark="."):
    return f"{clock(start, mark)} --> {clock(end, mark)}\n{text}\n\n"


def rolling(talk):
    text = "WEBVTT\nKind: captions\n\n"
    for (above, line), words in zip(pairwise([" ", *map(html.escape, talk.lines)]), talk.words, strict=True):
        timed = "".join(f"<{clock(t)}><c>{talk.space}{html.escape(x)}</c>" for x, t, _ in words[1:])
        start = words[0][1]
        text += cue(start, start + 9.5, f"{above}\n{html.escape(words[0][0])}{timed}")
        text += cue(start + 9.5, start + 9.51, f"{line}\n ")
    return text


def highlighted(talk):
    def line(words, marked):
        return talk.space.join(f"<u>{x[0]}</u>" if x is marked else x[0] for x in words)

    return "".join(f"1\n{cue(*x[1:], line(words, x), ',')}" for words in talk.words for x in words)


def by_line(talk, write):
    return [write(line, *span) for line, span in zip(talk.lines, talk.spans, strict=True)]


FORMS = {
    "whisper.json": lambda x: {"text": x.text, "segments": [x.segment(words=x.listed(x.space), tokens=[1, 2])]},
    "whisperx.json": lambda x: {"segments": [x.segment(words=x.listed())], "word_segments": x.listed()},
    "openai.json": lambda x: {"text": x.text, "segments": [x.segment()], "words": x.listed()},
    "words.json": lambda x: {"text": x.text, "words": x.listed()},
    "vosk.json": lambda x: {"result": x.listed(), "text": x.text},
    "pipeline.json": lambda x: {"text": x.text, "chunks": x.chunks(x.space)},
    "ctc.json": lambda x: {"text": x.text, "chunks": x.chunks("")},
    "bare-ctc.json": lambda x: {"chunks": x.chunks("")},
    "cpp.json": lambda x: {"result": {}, "transcription": by_line(x, lambda y, *t: offsets(x.space + y, *t))},
    "cpp-full.json": lambda x: {
        "transcription": [
            offsets(x.text, 0, x.all[-1][2])
            | {"tokens": [offsets("[_BEG_]", 0, 0), *(offsets(x.space + y, *t) for y, *t in x.all)]}
        ]
    },
    "plain.srt": lambda x: "".join(by_line(x, lambda y, *t: f"7\n{cue(*t, y, ',')}")),
    "short.srt": lambda x: "".join(
        by_line(x, lambda y, a, b: f"7\n{clock(a, ',')[3:]} --> {clock(b, ',')[3:]}\n{y}\n\n")
    ),
    "plain.vtt": lambda x: "WEBVTT\n\n" + "".join(by_line(x, lambda y, *t: f"NOTE a\n\nid\n{cue(*t, html.escape(y))}")),
    "bare.vtt": lambda x: "WEBVTT\n\n" + "".join(by_line(x, lambda y, *t: cue(*t, y.replace("&", "&amp;")))),
    "rolling.vtt": rolling,
    "highlighted.srt": highlighted,
    "words.ctm": lambda x: "".join(f"r 1 {start} 0.5 {word}\n" for word, start, _ in x.all),
}


def read(name, talk):
    content = FORMS[name](talk)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return read_transcripts(Path(name))[0]


def said_in(text, ending, space):
    """(speaker, text) of each run of a speaker, as other programs read the file."""
    if ending == ".srt":
        parts = [x.content.split(": ", 1) for x in srt.parse(text)]
    elif ending == ".vtt":
        parts = [(x.voice, html.unescape(x.text)) for x in webvtt.from_string(text).captions]
    elif ending == ".txt":
        parts = [x.split(": ", 1) for x in without_times(text).removesuffix("\n").split("\n\n")]
    elif ending == ".csv":
        rows = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
        parts = [(x["speaker"], re.sub("^'(?=[=+@-])", "", x["text"])) for x in rows]
    else:
        lists = (json.loads(text).get(x) for x in ("segments", "chunks", "transcription", "words", "result"))
        parts = [(x["speaker"], x.get("text", x.get("word")).strip(" ")) for x in next(filter(None, lists))]
    runs = []
    for speaker, words in parts:
        runs.append((speaker, runs.pop()[1] + space + words if runs and runs[-1][0] == speaker else words))
    return runs


@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=60)
@given(TALKS)
def test_every_word_comes_once_in_order_and_with_its_spacing(name, drawn):
    talk = Talk(drawn[0], " " if name.endswith(".ctm") else drawn[1])
    labelled = label_transcript(read(name, talk), talk.turns)
    wanted = [(turn.speaker, line) for turn, line in zip(talk.turns, talk.lines, strict=True)]
    for ending in WRITERS:
        assert said_in(transcript_bytes(labelled, ending).decode(), ending, talk.space) == wanted, ending


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("leave_mark", [False, True])
def test_removed_words_are_in_no_field(name, leave_mark):
    talk = Talk([["open", "words"], ["secret", "plan"], ["more", "words"]], " ")
    left = without_words(with_turns(read(name, talk), talk.turns), lambda x: x.turn == 1, leave_mark=leave_mark)
    labelled = with_speakers(left, {0: "A", 2: "A"})
    texts = {ending: transcript_bytes(labelled, ending).decode() for ending in WRITERS}
    assert not any(word in text for text in (*texts.values(), str(left.as_values())) for word in ("secret", "plan"))
    between = "\n\n[removed]\n\nA:" if leave_mark else ""
    assert without_times(texts[".txt"]) == f"A: open words{between} more words\n"
