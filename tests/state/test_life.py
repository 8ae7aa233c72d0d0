"""A result's whole life in random order, with the store's rules checked after every step."""

import json
import re
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from helpers import files_holding, sh, write_talk, write_wav
from spkclust.errors import InputError
from spkclust.formats.rttm import read_rttm
from spkclust.ingest.upkeep import open_state
from spkclust.kaldi.tables import read_labels
from spkclust.review import corrections
from spkclust.review.forgetting import forget
from spkclust.state import IncrementalClusterer

RUN = "spkclust recipe diarize --report false --nj 1"
CASTS = [["so0024", "so0981"], ["so0981", "so9617", "so2355"], ["so9617", "so0024"]]
CHOICE = st.integers(0, 1000)


def pick(items, choice):
    return items[choice % len(items)]


class Life(RuleBasedStateMachine):
    """The model is what people have said: each judgement as a check that must pass until it is undone."""

    def __init__(self, start, long_clips):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(dir=".")).absolute()
        self.job = shutil.copytree(start, self.home / "job")
        self.clips = long_clips
        self.talks = 2
        self.extras = 0
        self.steps = 0
        self.named = []
        """For each correction that stands, {name: [(recording, time)]} as it was before it."""
        self.names = {}
        self.before = None
        """What the last correction replaced, if only corrections have followed it."""
        self.forgotten_words = set()
        self.forgotten_times = []
        self.retired = set()
        self.numbers = set()

    @contextmanager
    def opened(self):
        with open_state(self.job / "exp") as store:
            yield IncrementalClusterer(store)

    def segments(self):
        with open_state(self.job / "exp", read_only=True) as store:
            return store.segments()

    def said(self):
        """{(recording, word): its speaker's label}"""
        documents = {x.stem: json.loads(x.read_text()) for x in (self.job / "exp/transcripts").glob("*.json")}
        words = ((name, word) for name, x in documents.items() for cue in x["segments"] for word in cue["words"])
        return {(name, x["word"].strip()): x["speaker"] for name, x in words if "removed" not in x["word"]}

    def standing(self):
        return sorted((x.key, x.speaker, x.name, x.confirmed) for x in self.segments()), self.said()

    def correct(self, correction, *words):
        """Returns whether it was accepted."""
        before = self.standing()
        try:
            with self.opened() as clusterer:
                correction(clusterer, *words)
        except InputError:
            assert self.standing() == before
            return False
        self.before = [*(self.before or []), before]
        self.named.append(self.names)
        self.names = self.anchors()
        return True

    def anchors(self):
        return {(x.recording, x.start, x.end): x.name for x in self.segments() if x.anchor}

    def by_machine(self):
        self.before = None
        for (recording, start, end), name in self.names.items():
            assert [x.name for x in self.segments() if (x.recording, x.start, x.end) == (recording, start, end)] == [
                name
            ]
        assert self.retired.isdisjoint(x.speaker for x in self.segments())

    @rule(choice=CHOICE)
    def name(self, choice):
        self.steps += 1
        self.correct(corrections.name_speaker, pick(self.segments(), choice).speaker, f"Person{self.steps}x")

    @rule(first=CHOICE, second=CHOICE)
    def merge(self, first, second):
        self.correct(corrections.merge_speakers, *(pick(self.segments(), x).speaker for x in (first, second)))

    @rule(first=CHOICE, second=CHOICE, start=st.floats(0, 2), length=st.floats(0.3, 4), is_cut=st.booleans())
    def move(self, first, second, start, length, is_cut):
        turn, target = (pick(self.segments(), x) for x in (first, second))
        key = f"{turn.recording}@{turn.start + start:.2f}-{turn.start + start + length:.2f}" if is_cut else turn.key
        words = self.said().keys()
        if self.correct(corrections.move_segments, [key], target.speaker):
            time = turn.start + start + 0.1 if is_cut else (turn.start + turn.end) / 2
            talking = {x.speaker for x in self.segments() if x.recording == turn.recording and x.start <= time <= x.end}
            assert target.speaker in talking or not talking
            assert self.said().keys() == words

    @precondition(lambda self: self.named)
    @rule()
    def undo(self):
        with self.opened() as clusterer:
            corrections.undo(clusterer)
        self.names = self.named.pop()
        assert self.anchors() == self.names
        if self.before:
            assert self.standing() == self.before.pop()
        self.retired.clear()

    @precondition(lambda self: len(self.numbers) > 2)
    @rule(choice=CHOICE)
    def forget(self, choice):
        speaker = pick(self.segments(), choice).speaker
        doomed = [x for x in self.segments() if x.speaker == speaker]
        before = self.said()
        with self.opened() as clusterer:
            forget(clusterer, speakers=[speaker])
        label = doomed[0].name or f"Speaker {speaker}"
        assert self.said() == {word: x for word, x in before.items() if x != label}
        self.forgotten_words |= {word for (_, word), x in before.items() if x == label} | {doomed[0].name} - {None}
        self.forgotten_times += [(x.recording, x.start, x.end) for x in doomed]
        self.kept_turns = {x.key for x in self.segments()}
        self.named = []
        self.names = self.anchors()
        self.before = None

    @rule()
    def recluster(self):
        def tracks():
            turns = [x for x in self.segments() if x.is_turn]
            return {
                frozenset(y.key for y in turns if (y.recording, y.speaker) == (x.recording, x.speaker)) for x in turns
            }

        before = tracks()
        with self.opened() as clusterer:
            clusterer.recluster()
        assert tracks() == before
        self.by_machine()

    @rule()
    def move_folder(self):
        before = self.standing()
        self.job = self.job.rename(self.job.with_name(self.job.name + "x"))
        assert self.standing() == before
        assert all(Path(x.path).is_relative_to(self.job) for x in self.segments())

    @rule(
        options=st.sampled_from(["", "--num-clusters 2", "--num-clusters 6", "--scale 0.9", "--model starter-1"]),
        adds=st.booleans(),
    )
    def rerun(self, options, adds):
        if adds and self.talks < len(CASTS):
            write_numbered_talk(self.job, self.clips, self.talks)
            self.talks += 1
        sh(f"{RUN} {options} in exp", self.job)
        self.by_machine()

    @rule()
    def add_clips(self):
        for _ in range(3):
            self.extras += 1
            write_wav(self.job / f"more/{self.extras}.wav", pick(self.clips["so0560"], self.extras))
        sh("label-folder --settle=0 more exp", self.job)
        self.by_machine()

    @invariant()
    def the_views_show_the_state(self):
        turns = [x for x in self.segments() if x.in_result]
        assert read_labels(str(self.job / "exp/labels")) == {x.key: str(x.speaker) for x in turns}
        shown = Counter((x.recording, x.speaker) for x in read_rttm(self.job / "exp/rttm"))
        assert shown == Counter((x.recording, x.name or str(x.speaker)) for x in turns)
        assert not list(self.job.rglob("*.new*"))

    @invariant()
    def every_word_is_there_once_unless_it_was_forgotten(self):
        present = {x.recording for x in self.segments()}
        for path in (x for x in (self.job / "in").glob("*.json") if x.stem in present):
            spoken = [x for x in json.loads(path.read_text())["text"].split() if x not in self.forgotten_words]
            assert re.findall(r"\bt\d\w+", (self.job / f"exp/transcripts/{path.stem}.txt").read_text()) == spoken
        assert not files_holding(self.job / "exp", *self.forgotten_words)

    @invariant()
    def forgotten_speech_stays_away_and_no_number_comes_back(self):
        segments = self.segments()
        for recording, start, end in self.forgotten_times:
            shares = [
                (min(end, x.end) - max(start, x.start)) / (x.end - x.start)
                for x in segments
                if x.recording == recording and x.key not in self.kept_turns
            ]
            assert max(shares, default=0) <= 0.25
        numbers = {x.speaker for x in segments}
        self.retired |= self.numbers - numbers
        self.numbers = numbers

    def teardown(self):
        with suppress(OSError):
            shutil.rmtree(self.home)


def write_numbered_talk(job, long_clips, number):
    """No word is in two of them, or is part of another."""
    path = job / f"in/talk{number}.wav"
    write_talk(path, long_clips, CASTS[number], 6, 3 * number)
    path = path.with_suffix(".json")
    path.write_text(re.sub(r"(so\w+)", rf"t{number}\1z", path.read_text()))


def test_the_rules_hold_whatever_people_do(long_clips):
    start = Path("start").absolute()
    for number in range(2):
        write_numbered_talk(start, long_clips, number)
    sh(f"{RUN} --model starter in exp", start)
    options = settings(max_examples=8, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Life(start, long_clips), settings=options)
