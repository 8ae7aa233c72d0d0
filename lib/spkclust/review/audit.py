"""Auditing the labels that clips came with: a queue of questions about them, whose answers are judgements."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from spkclust.arrays import Labels
from spkclust.cluster.audit import LEAST_PROBABILITY
from spkclust.errors import InputError
from spkclust.formats.keys import unescape_key
from spkclust.model.second_voice import TWO_VOICES
from spkclust.review import corrections
from spkclust.review.queue import Question, Queue
from spkclust.state.given import given_labels
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Snapshot, StoredSegment
from spkclust.state.searching import existing_segments
from spkclust.state.store import Store


def labels_to_audit(store: Store, source: str | None = None, *, or_voices: bool = False) -> dict[int, str]:
    """By id, as `given_labels` finds them. With `or_voices` there need be none, if some clip has a second voice."""
    segments = store.segments()
    if segments and all(x.is_turn for x in segments):
        raise InputError(f"{store.path} holds the turns of recordings, and only clips have labels to audit")
    given = given_labels(store, source)
    labels = {x.id: given[x.key] for x in segments if x.key in given}
    if not labels and (source or not or_voices or all((x.second_voice or 0) < TWO_VOICES for x in segments)):
        raise InputError(
            f"no clip of {store.path} has a label{f' in {source}' if source else ''}: give a file of labels by key, "
            "or a column of its manifest"
        )
    return labels


class Audit(Queue):
    """Its groups are the labels as they stand, each under the id of its first clip.

    Args:
        given: by id, in place of the stored labels.
    """

    def __init__(self, store: Store, given: Mapping[int, str] | None = None) -> None:
        super().__init__(store)
        self._numbers: dict[int, int] = {}
        self._members: dict[int, list[int]] = {}
        self.labels: dict[int, str] = {}
        firsts: dict[str, int] = {}
        for x in store.segments():
            if label := x.audited or (x.given if given is None else given.get(x.id)):
                self._numbers[x.id] = number = firsts.setdefault(label, x.id)
                self._members.setdefault(number, []).append(x.id)
                self.labels[number] = label

    def numbers(self, stored: Snapshot) -> Labels:
        return np.array([self._numbers.get(x, 0) for x in stored.ids.tolist()], int)

    def number_of(self, segment: StoredSegment) -> int:
        return self._numbers.get(segment.id, 0)

    def members(self, number: int) -> list[int]:
        return self._members.get(number, [])

    def exists(self, number: int) -> bool:
        return number in self._members

    def name_of(self, number: int) -> str | None:
        return unescape_key(self.labels[number])

    def rank(self, question: Question) -> float:
        """What is likeliest to be wrong comes first."""
        return -question.probability

    def _relabel(self, question: Question, is_same: bool) -> None:
        own, other = question.speaker, question.other
        if question.kind == "same" and is_same:
            smaller, larger = sorted((own, other), key=lambda number: len(self.members(number)))
            self.store.set_audited(self.members(smaller), self.labels[larger])
        elif is_same and own != other:
            self.store.set_audited(question.ids, self.labels[other])
        elif not is_same and own == other:
            self.store.set_audited(question.ids, f"new-{question.ids[0]}-{self.store.revision()}")

    def _apply(
        self, clusterer: IncrementalClusterer, question: Question, is_same: bool, first: list[str], second: list[str]
    ) -> None:
        """What was heard is true of the speakers too."""
        ours, theirs = existing_segments(self.store, [first[0], second[0]])
        with self.store.action("answering a question of the audit"):
            self._relabel(question, is_same)
            if is_same and ours.speaker == theirs.speaker:
                corrections.confirm_segments(clusterer, first + second, are_one=True)
            elif is_same or ours.speaker == theirs.speaker:
                corrections.move_segments(clusterer, first, theirs.speaker if is_same else "new", heard=second)
            else:
                corrections.keep_apart(clusterer, ours.speaker, theirs.speaker, first + second)

    def findings(self) -> list[dict[str, Any]]:
        """The likeliest first, as `audit-labels --json` prints them."""
        mixed = (x for x in self.store.segments() if (x.second_voice or 0) >= LEAST_PROBABILITY)
        second_voices = (
            {"kind": "second-voice", "probability": round(x.second_voice or 0, 4), "key": x.key, "path": x.path}
            | {"label": self.name_of(number) if (number := self.number_of(x)) else None}
            for x in mixed
        )
        return sorted([*self._of_labels(), *second_voices], key=lambda x: -x["probability"])

    def _of_labels(self) -> Iterator[dict[str, Any]]:
        for x in self.all_questions(self.store.snapshot()):
            other = self.name_of(x.other) if x.other != x.speaker else None
            own = self.store.segments_by_id(x.ids)
            fields = {"kind": x.kind, "probability": round(x.probability, 4), "label": self.name_of(x.speaker)}
            if x.kind == "clip":
                yield fields | {"key": own[0].key, "path": own[0].path, "other": other}
            else:
                yield fields | ({"keys": [y.key for y in own]} if x.kind == "mixed" else {"other": other})
