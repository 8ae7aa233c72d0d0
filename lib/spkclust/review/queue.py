"""The questions for a person that would mend most of a state, and what their answers do."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from spkclust.arrays import Labels, unit_rows
from spkclust.cluster.audit import audit_labels
from spkclust.errors import InputError
from spkclust.export.clips import called
from spkclust.review import corrections
from spkclust.scoring.same_speaker import Scorer
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Search, Snapshot, StoredSegment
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
        """At half the log-odds: a person is needed where the model errs, and there it is too sure."""
        changes, stays = self.probability**0.5, (1 - self.probability) ** 0.5
        return float(self.gain * changes / (changes + stays))

    @property
    def subject(self) -> str:
        """The same whenever it is asked."""
        return f"{self.kind} {sorted((self.speaker, self.other))} {self.ids if self.kind == 'clip' else ''}"


class Queue:
    """Questions about a state's speakers."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def numbers(self, stored: Snapshot) -> Labels:
        """Each segment's group, or 0 for one that is not asked about."""
        return stored.speakers

    def number_of(self, segment: StoredSegment) -> int:
        return segment.speaker

    def members(self, number: int) -> list[int]:
        return [segment.id for segment in self.store.segments(Search(number))]

    def exists(self, number: int) -> bool:
        return bool(self.store.find_speaker(number))

    def name_of(self, number: int) -> str | None:
        return self.store.names().get(number)

    def called(self, number: int) -> str:
        return called(str(number), self.name_of(number))

    def put_aside(self, question: Question) -> None:
        """A person could not tell, so it is not asked again."""
        with self.store.transaction():
            self.store.set_note("unsure", [*(self.store.note("unsure") or ()), question.subject])

    def rank(self, question: Question) -> float:
        """What would mend most comes first."""
        return -question.worth

    def all_questions(self, stored: Snapshot) -> list[Question]:
        rows = np.flatnonzero(self.numbers(stored))
        if not (setup := self.store.setup()) or not len(rows):
            return []
        numbers, labels = np.unique(self.numbers(stored)[rows], return_inverse=True)
        scorer = Scorer.of(setup.backend, setup.calibration)
        questions = []
        for x in audit_labels(stored.vectors[rows], labels, scorer, seconds=stored.seconds[rows]):
            speaker, other = numbers[[x.label, x.label if x.other < 0 else x.other]].tolist()
            ids = tuple(stored.ids[rows[list(x.rows)]].tolist())
            questions.append(Question(x.kind, speaker, other, ids, x.probability, x.gain))
        return sorted(questions, key=self.rank)

    def unanswered(self, questions: Sequence[Question], limit: int | None = None) -> list[Question]:
        """The first of those that still apply to the state, and that nobody has answered."""
        constraints = self.store.constraints()
        judged = self.store.segments_by_id(list({segment for row in constraints for segment in row[:2]}))
        groups = {x.id: self.number_of(x) for x in judged}
        apart = {frozenset((groups[a], groups[b])) for a, b, same in constraints if not same}
        refused = {(a, groups[b]) for *pair, same in constraints if not same for a, b in (pair, pair[::-1])}

        unsure = set(self.store.note("unsure") or ())

        def is_open(question: Question) -> bool:
            if question.subject in unsure or not all(map(self.exists, (question.speaker, question.other))):
                return False
            if question.kind == "same":
                return frozenset((question.speaker, question.other)) not in apart
            own = self.store.segments_by_id(question.ids[:1])
            if not own or self.number_of(own[0]) != question.speaker:
                return False
            if question.kind == "clip":
                return not (own[0].confirmed or own[0].copy_of or (own[0].id, question.other) in refused)
            half = set(question.ids)
            return not any(same and (a in half) != (b in half) for a, b, same in constraints)

        return list(islice(filter(is_open, questions), limit))

    def sides_of(self, question: Question) -> list[list[StoredSegment]]:
        """The segments of each side, the most typical first."""
        sides = []
        for place, number in enumerate((question.speaker, question.other)):
            wants_given = place == (question.kind == "mixed") and question.kind != "same"
            given = set(question.ids)
            if not (ids := [x for x in self.members(number) if (x in given) == wants_given]):
                raise InputError(
                    f"{self.called(number) if self.exists(number) else 'That speaker'} has changed, or has one clip"
                )
            points = unit_rows(self.store.vectors_of(ids))
            order = np.argsort(-points @ points.mean(axis=0), kind="stable")
            sides.append(self.store.segments_by_id([ids[row] for row in order]))
        return sides

    def answer(self, question: Question, is_same: bool, heard: Sequence[str] = ()) -> None:
        """Of a side from which nothing was `heard`, the most typical segment is taken for what was judged."""
        with self.store.transaction():
            first, second = (
                [x.key for x in side if x.key in heard] or [side[0].key] for side in self.sides_of(question)
            )
            self._apply(IncrementalClusterer(self.store), question, is_same, first, second)

    def _apply(
        self, clusterer: IncrementalClusterer, question: Question, is_same: bool, first: list[str], second: list[str]
    ) -> None:
        speaker, other = question.speaker, question.other
        if question.kind == "same" and is_same:
            names = self.store.names()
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
