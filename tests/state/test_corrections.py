"""Undoing, binding answers, re-clustering beside other writers, and the migration from format 1."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers import (
    ENV,
    ROOT,
    json_of,
    k_value,
    keyed,
    partition,
    refused,
    sh,
    true_backend,
    voices,
    wait_until,
    write_table,
)
from spkclust.arrays import unit_rows
from spkclust.backend.files import write_backend
from spkclust.cluster.units import reliability_of
from spkclust.errors import InputError
from spkclust.ingest.upkeep import bring_up_to_date
from spkclust.review import corrections
from spkclust.review.forgetting import forget
from spkclust.review.queue import Queue
from spkclust.state import Arrival, IncrementalClusterer, Store, incremental
from spkclust.state.records import Search

VECTORS, SPEAKERS = voices([20] * 5)
ARRIVALS = [Arrival(key, vector) for key, vector in keyed(VECTORS).items()]


def add(clusterer, arrivals):
    return [answer for run in clusterer.add(arrivals) for answer in run]


def standing(store):
    return [(x.key, x.speaker, x.name, x.confirmed, x.confidence) for x in store.segments()], store.constraints()


@pytest.fixture
def clusterer():
    with Store("state.db", create=True) as store:
        clusterer = IncrementalClusterer(store, true_backend(), recluster_every=0)
        clusterer.add_offline(ARRIVALS, SPEAKERS + 1)
        yield clusterer


def test_every_correction_is_undone_in_turn_and_changes_the_confidence_only_of_what_it_confirms(clusterer):
    impostor = [Arrival(key, vector) for key, vector in keyed(voices([3], seed=5)[0], "s").items()]
    steps = [
        lambda: corrections.name_speaker(clusterer, 2, "Ann"),
        lambda: corrections.merge_speakers(clusterer, 1, "Ann", 3),
        lambda: corrections.split_speaker(clusterer, "Ann"),
        lambda: corrections.move_segments(clusterer, ["u0000", "u0001"], "new"),
        lambda: corrections.keep_apart(clusterer, 4, 5),
        lambda: corrections.enrol_speaker(clusterer, "Sam", [*impostor, ARRIVALS[7]]),
        lambda: corrections.name_speaker(clusterer, "Sam", ""),
    ]
    history = [standing(clusterer.store)]
    for step in steps:
        step()
        assert standing(clusterer.store) != history[-1]
        history.append(standing(clusterer.store))
    last = history[-1][0][:100]
    assert [row[-1] for row in last] == [1 if now[3] else row[-1] for now, row in zip(last, history[0][0], strict=True)]
    for earlier in reversed(history[:-1]):
        corrections.undo(clusterer)
        assert standing(clusterer.store) == earlier
    refused("spkclust undo state.db", "no correction to undo")
    for later in history[1:]:
        corrections.redo(clusterer)
        assert standing(clusterer.store) == later


def test_what_came_after_a_merge_follows_its_voice_when_that_is_undone(clusterer):
    corrections.merge_speakers(clusterer, 1, 2)
    assert add(clusterer, [Arrival("late", VECTORS[SPEAKERS == 1].mean(axis=0))])[0].speaker == 1
    forget(clusterer, speakers=[5])
    assert "merging 2 into speaker 1" in sh("spkclust undo state.db").stderr
    assert clusterer.store.segment("late").speaker == 2
    assert not clusterer.store.find_speaker(5)


def test_different_binds_later_clustering():
    clusterer = IncrementalClusterer(Store(None), true_backend())
    clusterer.add_offline(ARRIVALS, np.where((SPEAKERS == 0) & (np.arange(100) % 2 == 0), 9, SPEAKERS + 1))
    corrections.keep_apart(clusterer, 1, 9)
    clusterer.recluster()
    assert clusterer.store.count_speakers() == 6
    corrections.undo(clusterer)
    clusterer.recluster()
    assert clusterer.store.count_speakers() == 5


def test_only_what_was_heard_is_confirmed_and_an_answer_outlives_a_merge(clusterer):
    store = clusterer.store
    first, second, third = ([x.key for x in store.segments(Search(speaker))] for speaker in (1, 2, 3))
    corrections.name_speaker(clusterer, 1, "Ann")
    corrections.move_segments(clusterer, third[:1], 4)
    corrections.keep_apart(clusterer, 1, 2, heard=[first[0], second[0]])
    corrections.merge_speakers(clusterer, 5, 2)
    assert {x.key for x in store.segments() if x.confirmed} == {first[0], second[0], third[0]}
    assert (store.segment(first[0]).id, store.segment(second[0]).id, False) in store.constraints()
    clusterer.recluster()
    assert [store.segment(key).speaker for key in (first[0], second[0], third[0], third[1])] == [1, 5, 4, 3]


def test_a_large_state_is_labelled_by_its_present_numbers_while_it_is_read_again(monkeypatch):
    monkeypatch.setattr(incremental, "_READ_IN_BACKGROUND_ABOVE", 10)
    may_read = threading.Event()
    read = IncrementalClusterer._read_anew
    monkeypatch.setattr(IncrementalClusterer, "_read_anew", lambda self: may_read.wait(60) and read(self))
    clusterer = IncrementalClusterer(Store("state.db", create=True), true_backend(), recluster_every=0)
    clusterer.add_offline(ARRIVALS[:70], SPEAKERS[:70] + 1)
    list(clusterer.add(ARRIVALS[70:71]))
    sh("merge-speakers state.db 2 3; name-speaker state.db 2 Ann; forget-voice --speaker=1 state.db")
    answers = [x for run in clusterer.add(ARRIVALS[71:90]) for x in run]
    may_read.set()
    wait_until(lambda: clusterer.catch_up() or not clusterer._is_behind)
    answers += [x for run in clusterer.add(ARRIVALS[90:]) for x in run]
    truth = np.where(SPEAKERS[71:] == 2, 1, SPEAKERS[71:])
    assert partition([x.speaker for x in answers]) == partition(truth)
    merged = [x for x, own in zip(answers, truth, strict=True) if own == 1]
    assert {(x.speaker, x.name or x.suggestion) for x in merged} == {(2, "Ann")}
    assert any(x.name for x in merged)
    assert 1 not in {x.speaker for x in answers}


def test_the_queue_asks_first_what_mends_most_and_never_twice():
    clusterer = IncrementalClusterer(store := Store(None), true_backend())
    wrong = SPEAKERS + 1
    wrong[np.flatnonzero(SPEAKERS == 0)[::2]] = 9
    wrong[np.flatnonzero(SPEAKERS == 1)[0]] = 3
    clusterer.add_offline(ARRIVALS, wrong)
    queue = Queue(store)
    questions = queue.all_questions(store.snapshot())
    assert (questions[0].speaker, questions[0].other) == (1, 9)
    questions = [x for x in questions if x.probability > 0.5]
    assert [(x.kind, x.speaker, x.other) for x in questions] == [("same", 1, 9), ("clip", 3, 2)]
    queue.answer(questions[0], is_same=False)
    queue.answer(questions[1], is_same=True)
    assert not queue.unanswered(questions[:2], 2)


@pytest.mark.parametrize("share, least, most", [(0.9, 0.7, 0.95), (0, 0, 0)])
def test_unit_ids_are_trusted_as_far_as_they_follow_the_voices(share, least, most):
    vectors, speakers = voices([20] * 20)
    rng = np.random.default_rng(0)
    units = np.where(rng.random(400) < share, speakers, rng.integers(20, size=400))
    assert least <= reliability_of(unit_rows(vectors), units) <= most


def test_a_newcomer_is_not_printed_under_a_name_after_merges(clusterer):
    corrections.merge_speakers(clusterer, 1, 2, 3)
    corrections.name_speaker(clusterer, 1, "Ann")
    rng = np.random.default_rng(3)
    ann = VECTORS[SPEAKERS == 0].mean(axis=0)
    # It starts halfway to Ann's voice and drifts off, as it would draw an unanchored voice with it.
    drifting = (
        np.linspace(0.5, 1, 65)[:, None] * (voices([9], seed=8)[0].mean(axis=0) - ann) + ann + rng.normal(size=(65, 30))
    )
    assert not any(
        x.name for x in add(clusterer, [Arrival(key, vector) for key, vector in keyed(drifting, "n").items()])[20:]
    )
    assert add(clusterer, [Arrival("ann", ann)])[0].name == "Ann"


def test_a_doubtful_clip_gets_a_suggestion_in_place_of_the_name(clusterer):
    corrections.name_speaker(clusterer, 1, "Ann")
    ann, other = (VECTORS[x == SPEAKERS].mean(axis=0) for x in (0, 1))
    clusterer.catch_up()
    between = np.linspace(ann, other, 200, dtype=np.float32)
    doubtful = next(x for x in between if clusterer.rule.decide(x).posteriors.get(1, 0) < 0.7)
    (answer,) = add(clusterer, [Arrival("between", doubtful)])
    assert (answer.name, answer.suggestion) == (None, "Ann")
    assert answer.confidence < 0.9


def test_a_forgotten_vector_is_known_through_rounding(clusterer):
    forget(clusterer, speakers=[1])
    replayed = VECTORS[SPEAKERS == 0] * (1 + np.random.default_rng(0).normal(0, 3e-6, (20, 30)))
    assert not any(
        x.speaker for x in add(clusterer, [Arrival(key, vector) for key, vector in keyed(replayed, "r").items()])
    )


def test_forgetting_that_cannot_rewrite_the_file_has_still_succeeded(clusterer, monkeypatch):
    def full_disk():
        raise InputError("state.db: database or disk is full")

    monkeypatch.setattr(clusterer.store, "scrub", full_disk)
    assert forget(clusterer, keys=["u0000"]).count == 1
    with pytest.warns(UserWarning, match="forgotten, but .*disk is full"):
        bring_up_to_date(clusterer.store)
    assert clusterer.store.segment("u0000") is None


def test_labels_and_corrections_made_during_reclustering_stand(clusterer, monkeypatch):
    corrections.move_segments(clusterer, ["u0000"], "new")
    corrections.undo(clusterer)
    cluster = clusterer.rule.cluster
    meanwhile = []

    def interrupted(*arguments):
        if not meanwhile:
            with Store("state.db", wait=0) as other:
                meanwhile.extend(
                    add(second := IncrementalClusterer(other, recluster_every=0), [Arrival("late", VECTORS[5] + 0.8)])
                )
                meanwhile.append(corrections.move_segments(second, ["u0001"], "new"))
        return cluster(*arguments)

    monkeypatch.setattr(clusterer.rule, "cluster", interrupted)
    clusterer.recluster()
    assert (clusterer.store.segment("late").speaker, clusterer.store.segment("u0001").speaker) == (
        meanwhile[0].speaker,
        meanwhile[1],
    )


def test_a_large_state_is_reclustered_in_the_background(monkeypatch):
    monkeypatch.setattr(incremental, "_BACKGROUND_ABOVE", 10)
    with Store("state.db", create=True) as store:
        clusterer = IncrementalClusterer(store, true_backend(), recluster_every=10)
        clusterer.add_offline(ARRIVALS[:80], np.arange(1, 81))
        assert len(add(clusterer, ARRIVALS[80:])) == 20
        clusterer.finish()
        assert k_value(SPEAKERS, [x.speaker for x in store.segments()]) > 0.9


def test_search_does_not_choose_the_papers_rule_and_a_failed_first_run_binds_nothing():
    write_table("x.ark", keyed(VECTORS))
    write_backend("right", true_backend())
    write_backend("wrong", true_backend(dim=20))
    for number, corrected in enumerate(("--backend=right", "")):
        refused(f"cluster-incremental --backend=wrong {number}.db ark:x.ark -", "dimension")
        sh(f"cluster-incremental --search=exact {corrected} {number}.db ark:x.ark -")
        with Store(f"{number}.db") as store:
            assert store.setup().rule == "posterior"


def format_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("statement", ["ADD seconds", "CREATE TABLE answers", "CREATE TABLE events", "shelf", "COMMIT"])
def test_a_kill_during_the_migration_leaves_format_1_whole(statement):
    shutil.copy(ROOT / "tests/fixtures/state-v1-daily.db", "state.db")
    before = json_of("list-speakers --json state.db")
    program = f"""
import os, sqlite3
connect, writing = sqlite3.connect, []
def watch(text):
    writing.extend(["ALTER"] if "ALTER" in text else [])
    if writing and {statement!r} in text:
        os.kill(os.getpid(), 9)
def traced(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(watch)
    return database
sqlite3.connect = traced
from spkclust.state import Store
Store("state.db")
"""
    assert (
        subprocess.run([sys.executable, "-c", program], env={**ENV, "PYTHONPATH": str(ROOT / "lib")}).returncode == -9
    )
    assert format_of("state.db") == 1
    with Store("state.db") as store:
        assert [vars(x) for x in store.speakers()] == before
    assert format_of("state.db") == 4
    assert Path("state.db").stat().st_size


NAMES = ["Annabel", "Boris", "Carmen", "Dmitri"]
SPEAKER, KEYS = st.integers(1, 8), st.lists(st.sampled_from([x.key for x in ARRIVALS[:15]]), min_size=1, max_size=6)
CORRECTIONS = st.one_of(
    st.tuples(st.just(corrections.name_speaker), SPEAKER, st.sampled_from([*NAMES, ""])),
    st.tuples(st.just(corrections.merge_speakers), SPEAKER, SPEAKER),
    st.tuples(st.just(corrections.move_segments), KEYS, SPEAKER | st.just("new")),
    st.tuples(st.just(corrections.keep_apart), SPEAKER, SPEAKER),
    st.tuples(st.just(corrections.undo)),
)
OF_THREE = [x.key for x, speaker in zip(ARRIVALS[:15], SPEAKERS, strict=False) if speaker == 2]


@settings(max_examples=50)
@given(st.lists(CORRECTIONS, min_size=4, max_size=25), st.integers(0, 7))
@example(
    [
        (corrections.name_speaker, 4, "Annabel"),
        (corrections.merge_speakers, 4, 3),
        (corrections.move_segments, OF_THREE, "new"),
    ],
    2,
)
def test_nothing_of_a_forgotten_person_comes_back(steps, choice):
    with TemporaryDirectory() as folder, Store(Path(folder, "state.db"), create=True) as store:
        clusterer = IncrementalClusterer(store, true_backend(), recluster_every=0)
        clusterer.add_offline(ARRIVALS[:15], SPEAKERS[:15] + 1)
        names_of_key = {x.key: set() for x in ARRIVALS}
        for correct, *words in steps:
            with suppress(InputError):
                correct(clusterer, *words)
            for segment in store.segments():
                names_of_key[segment.key] |= {segment.name} - {None}
        speaker = store.speakers()[choice % store.count_speakers()].speaker
        keys = {x.key for x in store.segments(Search(speaker))}
        forget(clusterer, speakers=[speaker])
        bring_up_to_date(store)
        gone = keys | set().union(*map(names_of_key.get, keys)) - set(store.names().values())
        stored = b"".join(path.read_bytes() for path in Path(folder).iterdir())
        assert not [word for word in gone if word.encode() in stored]
        while store.next_to_undo():
            corrections.undo(clusterer)
            assert not gone & {word for x in store.segments() for word in (x.key, x.name)}
