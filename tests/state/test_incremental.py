import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, k_value, keyed, partition, true_backend, voices
from spkclust.cluster.meanshift.offline import cluster_meanshift, shift_to_modes
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.cluster.rules import keep_numbers
from spkclust.errors import InputError
from spkclust.evaluate.purity import score_purity
from spkclust.ingest.upkeep import bring_up_to_date
from spkclust.review import corrections
from spkclust.review.forgetting import forget
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival
from spkclust.state.store import Store

BACKEND = true_backend()
VECTORS, SPEAKERS = voices([20] * 5)
ARRIVALS = [Arrival(key, vector) for key, vector in keyed(VECTORS).items()]


def add(clusterer, arrivals):
    return [answer.speaker for run in clusterer.add(arrivals) for answer in run]


def labels_of(clusterer):
    return {segment.key: segment.speaker for segment in clusterer.store.segments()}


@pytest.fixture(params=["posterior", "paper"])
def filled(request):
    with Store("state.db", create=True) as store:
        clusterer = IncrementalClusterer(store, BACKEND, rule=request.param)
        clusterer.add_offline(ARRIVALS)
        assert partition(list(labels_of(clusterer).values())) == partition(SPEAKERS)
        yield clusterer


@pytest.mark.parametrize("space, threshold", [("projected", 0.4), ("raw", 2.5)])
def test_algorithm_4_equals_a_plain_loop(space, threshold):
    vectors, _ = voices([14] * 6, psi=1.0)
    backend = true_backend(psi=1.0)
    options = MeanShiftOptions(k=5, threshold=threshold, merge_space=space)
    modes = list(shift_to_modes(vectors[:30], backend, options))
    labels = list(cluster_meanshift(vectors[:30], backend, options) + 1)
    for count in range(30, len(vectors)):
        point = vectors[count]
        seen = []
        while True:
            scores = backend.plda.scores(backend.to_plda_space(point[None]), backend.to_plda_space(vectors[:count]))[0]
            members = {row for row in np.argsort(-scores)[:5] if scores[row] >= 0}
            point = vectors[sorted(members)].mean(axis=0) if members else point
            if not members or members in seen:
                break
            seen.append(members)
        modes.append(point)
        places = np.array(modes) if space == "raw" else backend.project(np.array(modes)) / 30**0.5
        distances = np.linalg.norm(places[:-1] - places[-1], axis=1)
        labels.append(labels[distances.argmin()] if distances.min() < threshold else max(labels) + 1)
    arrivals = [Arrival(key, vector) for key, vector in keyed(vectors).items()]
    clusterer = IncrementalClusterer(Store(None), backend, rule="paper", options=vars(options))
    assert [answer.speaker for answer in clusterer.add_offline(arrivals[:30])] + add(clusterer, arrivals[30:]) == labels


def test_the_default_rule_starts_from_nothing():
    vectors, speakers = voices([15] * 50)
    arrivals = [Arrival(key, vector) for key, vector in keyed(vectors).items()]
    assert k_value(speakers, add(IncrementalClusterer(Store(None), BACKEND), arrivals)) > 0.97


@pytest.mark.parametrize("rule", ["posterior", "paper"])
def test_batches_and_restarts_change_no_label(rule):
    arrivals = [Arrival(key, vector) for key, vector in keyed(voices([15] * 6, psi=1.5)[0]).items()]
    at_once = add(IncrementalClusterer(Store(None), BACKEND, rule=rule, recluster_every=20), arrivals)
    in_pieces = []
    for start in range(0, len(arrivals), 7):
        with Store("state.db", create=True) as store:
            in_pieces += add(
                IncrementalClusterer(store, BACKEND, rule=rule, recluster_every=20), arrivals[start : start + 7]
            )
    assert in_pieces == at_once


def test_a_known_key_changes_nothing_and_another_vector_is_refused(filled):
    before = filled.store.segments()
    assert add(filled, [Arrival("u0003", VECTORS[3] * 1.0001)]) == [before[3].speaker]
    assert filled.store.segments() == before
    runs = filled.add([Arrival("new", VECTORS[0] + 0.1), Arrival("u0003", VECTORS[4])])
    assert [answer.key for answer in next(runs)] == ["new"]
    with pytest.raises(InputError, match="key u0003.*different vector"):
        next(runs)


def test_another_backend_or_setting_is_refused(filled):
    with pytest.raises(InputError, match="another backend. To rebuild"):
        IncrementalClusterer(filled.store, true_backend(psi=3.0))
    with pytest.raises(InputError, match="built with --k=10"):
        IncrementalClusterer(filled.store, options={"k": 3})


def test_corrections_survive_reclustering(filled):
    number = corrections.name_speaker(filled, 1, "Robert'); DROP TABLE segments;--")
    corrections.merge_speakers(filled, 2, 3)
    moved = next(key for key, speaker in labels_of(filled).items() if speaker == 4)
    assert corrections.move_segments(filled, [moved], "new") == 6  # 3 is retired for good
    impostor = [Arrival(key, vector) for key, vector in keyed(voices([12], seed=5)[0], "s").items()]
    assert corrections.enrol_speaker(filled, "Sam", impostor[:10]) == 7
    assert add(filled, impostor[10:]) == [7, 7]
    before = labels_of(filled)
    filled.recluster()
    after = labels_of(filled)
    # The clip that was moved is truly of speaker 4, whose clips that nobody judged may go with either.
    assert {(before[key], after[key]) for key in before if before[key] != after[key]} <= {(4, 6), (6, 4)}
    assert (after[moved], 4 in after.values()) == (6, True)
    assert {x.speaker: x.name for x in filled.store.speakers() if x.name} == {
        number: "Robert'); DROP TABLE segments;--",
        7: "Sam",
    }
    causes = {change.cause for change in filled.store.changes()}
    assert causes - {"recluster"} == {"name", "merge", "retired", "move", "enrol"}


def test_reclustering_mends_labels_and_records_it():
    clusterer = IncrementalClusterer(Store(None), BACKEND)
    wrong = SPEAKERS + 1
    wrong[:3] = 9
    clusterer.add_offline(ARRIVALS, wrong)
    assert clusterer.recluster() == 3
    assert list(labels_of(clusterer).values()) == list(SPEAKERS + 1)
    assert [(x.key, x.old_speaker) for x in clusterer.store.changes()] == [
        ("u0000", 9),
        ("u0001", 9),
        ("u0002", 9),
        (None, 9),
    ]
    assert add(clusterer, [Arrival("new", voices([1], seed=5)[0][0])]) == [10]


def test_numbers_go_to_the_largest_overlap():
    assert keep_numbers(np.array([4, 4, 4, 7, 7]), np.array([1, 1, 0, 2, 1]), np.zeros(5, bool)).tolist() == [0, 4, 7]


def test_of_two_joined_speakers_the_number_that_was_given_out_more_stays():
    old = np.array([4, 4, 4, 7, 7])
    new = np.zeros(5, int)
    assert keep_numbers(old, new, np.zeros(5, bool)).tolist() == [4]
    assert keep_numbers(old, new, np.array([0, 1, 1, 0, 0], bool)).tolist() == [7]


def test_the_state_keeps_a_scale_and_the_papers_rule_takes_none():
    counts = []
    for scale in (None, 10):
        with Store(f"{scale}.db", create=True) as store:
            IncrementalClusterer(store, BACKEND, scale=scale)
            counts.append(len(set(add(IncrementalClusterer(store), ARRIVALS))))
    assert counts[0] < 8
    assert counts[1] > 20
    with pytest.raises(InputError, match="paper's rule"):
        IncrementalClusterer(Store(None), BACKEND, rule="paper", scale=0.6)


def test_forgetting_leaves_no_trace_and_blocks_a_replay(filled):
    corrections.name_speaker(filled, 2, "Secret Name")
    doomed = [arrival for arrival in ARRIVALS if labels_of(filled)[arrival.key] == 2]
    corrections.move_segments(filled, [doomed[0].key], 1)
    modes = filled.store.snapshot().modes
    traces = [b"Secret Name", *(x.key.encode() for x in doomed), *(x.vector[:4].tobytes() for x in doomed)]
    traces += [] if modes is None else [modes[int(x.key[1:]), :4].tobytes() for x in doomed]

    def traces_left():
        content = b"".join(path.read_bytes() for path in Path().glob("state.db*"))
        return sum(trace in content for trace in traces)

    assert traces_left() == len(traces)
    assert forget(filled, keys=[doomed[0].key], speakers=["Secret Name"]).count == 20
    bring_up_to_date(filled.store)
    assert traces_left() == 0
    assert add(filled, [doomed[1], Arrival("renamed", doomed[2].vector)]) == [None, None]
    assert len(labels_of(filled)) == 80


def test_writers_take_turns_and_readers_never_wait(filled):
    with Store("state.db", wait=0.05) as store:
        second = IncrementalClusterer(store)
        with filled.store.transaction():
            assert len(store.speakers()) == 5
            with pytest.raises(InputError, match="another writer"):
                add(second, [Arrival("x", VECTORS[0] + 0.1)])
        add(filled, [Arrival("x", VECTORS[0] + 0.1)])
        corrections.merge_speakers(second, 1 + labels_of(filled)["x"] % 5, labels_of(filled)["x"])
    assert add(filled, [Arrival("y", VECTORS[0] - 0.1)]) == [labels_of(filled)["x"]]


def test_foreign_and_future_files_are_left_alone():
    Path("text.db").write_text("some notes, long enough to pass for a header " * 5)
    sqlite3.connect("other.db").execute("CREATE TABLE t (x)").connection.close()
    Store("future.db", create=True)._db.execute("PRAGMA user_version = 99").connection.close()
    for name, cause in {
        "text.db": "not a database",
        "other.db": "not a spkclust state",
        "future.db": "format 99",
    }.items():
        before = Path(name).read_bytes()
        with pytest.raises(InputError, match=cause):
            Store(name, create=True)
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("rule", ["posterior", "paper"])
def test_a_state_of_format_1_opens_whole(rule):
    shutil.copy(ROOT / "tests" / "fixtures" / f"state-v1-{rule}.db", "state.db")
    with Store("state.db") as store:
        assert [(x.speaker, x.name, x.segments, x.confirmed) for x in store.speakers()] == [
            (1, "Zoë", 12, 12),
            (3, None, 5, 0),
        ]
        assert [change.cause for change in store.changes()].count("merge") == 6
        clusterer = IncrementalClusterer(store)
        key, vector = next(store.vectors())
        assert add(clusterer, [Arrival("near", vector + 0.05), Arrival("gone", vector)]) == [
            labels_of(clusterer)[key],
            None,
        ]
        assert clusterer.recluster() == 0


def test_algorithm_4_over_the_surroundings_gives_the_labels_of_the_exact_search():
    vectors, _ = voices([20] * 40, psi=3.0)
    backend = true_backend(psi=3.0)
    arrivals = [Arrival(key, vector) for key, vector in keyed(vectors).items()]
    labels = []
    for search in ("exact", "approximate"):
        options = {"k": 3, "search": search}
        labels.append(add(IncrementalClusterer(Store(None), backend, rule="paper", options=options), arrivals))
    assert labels[0] == labels[1]
    assert score_purity(voices([20] * 40, psi=3.0)[1], labels[0]).acp > 0.97
    assert len(set(labels[0])) < 160


def test_a_large_state_that_is_resumed_at_any_count_answers_as_an_unbroken_one():
    vectors, _ = voices([14] * 300, psi=1.5)
    arrivals = [Arrival(key, vector) for key, vector in keyed(vectors).items()]
    backend = true_backend(psi=1.5)
    answers = []
    for stops in ([4200], [4101, 4112, 4157, 4200]):
        with Store(None) as store:
            IncrementalClusterer(store, backend).add_offline(arrivals[:4090])
            for stop in stops:
                runs = list(IncrementalClusterer(store, recluster_every=0).add(arrivals[4090:stop]))
            answers.append(np.array([(x.speaker, x.confidence) for run in runs for x in run]))
    assert np.ptp(answers[0][:, 1]) > 0.3
    np.testing.assert_allclose(*answers, atol=1e-4)
