"""The questions for a person that would mend most of a state, and what their answers do."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from spkclust.arrays import unit_rows
from spkclust.cluster.audit import audit_labels
from spkclust.errors import InputError
from spkclust.scoring.same_speaker import Scorer
from spkclust.state import corrections
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Snapshot, StoredSegment
from spkclust.state.store import Store


@dataclass(frozen=True)
class Question:
    """Are these the same person? They are two speakers (`same`), a speaker's two halves (`mixed`), or a `clip` and
    the speaker `other`, which may be its own.
    """

    kind: str
    speaker: int
    other: int
    ids: tuple[int, ...] = ()
    """The clip, or the smaller half."""
    probability: float = 0.0
    """That the answer changes something."""
    gain: float = 0.0

    @property
    def worth(self) -> float:
        return self.probability * self.gain


def all_questions(store: Store, stored: Snapshot) -> list[Question]:
    """What would mend most comes first. In an audit of given labels, what is likeliest to be wrong does."""
    if not (setup := store.setup()) or not len(stored.ids):
        return []
    numbers, labels = np.unique(stored.speakers, return_inverse=True)
    scorer = Scorer(setup.backend, setup.calibration)
    questions = []
    for x in audit_labels(stored.vectors, labels, scorer, seconds=stored.seconds):
        speaker, other = numbers[[x.label, x.label if x.other < 0 else x.other]].tolist()
        questions.append(
            Question(x.kind, speaker, other, tuple(stored.ids[list(x.rows)].tolist()), x.probability, x.gain)
        )
    return questions if "audit" in store.source() else sorted(questions, key=lambda x: -x.worth)


def unanswered(store: Store, questions: Sequence[Question], limit: int) -> list[Question]:
    """The first of those that still apply to the state, and that nobody has answered."""
    constraints = store.constraints()
    judged = {x.id: x for x in store.segments_by_id(list({segment for row in constraints for segment in row[:2]}))}
    apart = {frozenset((judged[a].speaker, judged[b].speaker)) for a, b, same in constraints if not same}
    refused = {(a, judged[b].speaker) for *pair, same in constraints if not same for a, b in (pair, pair[::-1])}

    def is_open(question: Question) -> bool:
        if not all(map(store.find_speaker, (question.speaker, question.other))):
            return False
        if question.kind == "same":
            return frozenset((question.speaker, question.other)) not in apart
        own = store.segments_by_id(question.ids[:1])
        if not own or own[0].speaker != question.speaker:
            return False
        if question.kind == "clip":
            return not (own[0].confirmed or own[0].copy_of or (own[0].id, question.other) in refused)
        half = set(question.ids)
        return not any(same and (a in half) != (b in half) for a, b, same in constraints)

    return list(islice(filter(is_open, questions), limit))


def sides_of(store: Store, question: Question) -> list[list[StoredSegment]]:
    """The segments of each side, the most typical first."""
    sides = []
    for number, speaker in enumerate((question.speaker, question.other)):
        stored = store.snapshot(speaker=corrections.existing_speaker(store, speaker))
        is_given = np.isin(stored.ids, question.ids)
        wants_given = number == (question.kind == "mixed") and question.kind != "same"
        rows = np.flatnonzero(is_given == wants_given)
        if not len(rows):
            raise InputError(f"speaker {speaker} has changed, or has only one clip")
        points = unit_rows(stored.vectors[rows])
        order = rows[np.argsort(-points @ points.mean(axis=0), kind="stable")]
        sides.append(store.segments_by_id(stored.ids[order].tolist()))
    return sides


def answer(clusterer: IncrementalClusterer, question: Question, is_same: bool, heard: Sequence[str] = ()) -> None:
    """Of a side from which nothing was `heard`, the most typical segment is taken for what was judged."""
    store = clusterer.store
    with store.transaction():
        first, second = ([x.key for x in side if x.key in heard] or [side[0].key] for side in sides_of(store, question))
        speaker, other = question.speaker, question.other
        if question.kind == "same" and is_same:
            names = store.names()
            kept, absorbed = sorted((speaker, other), key=lambda number: (number not in names, number))
            corrections.merge_speakers(clusterer, kept, absorbed, heard=first + second)
        elif question.kind == "mixed" and not is_same:
            corrections.split_speaker(clusterer, speaker, question.ids, first + second)
        elif is_same and speaker == other:
            corrections.confirm_segments(clusterer, first + second, are_one=True)
        elif is_same:
            corrections.move_segments(clusterer, first, other, heard=second)
        elif speaker == other:
            corrections.move_segments(clusterer, first, "new", heard=second)
        else:
            corrections.keep_apart(clusterer, speaker, other, first + second)
