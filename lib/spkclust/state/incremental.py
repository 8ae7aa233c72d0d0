"""Labelling segments as they arrive. A label is handed out only after it is safely stored."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Vector, check_vectors, compact_labels, unit_rows
from spkclust.backend.model import Backend
from spkclust.cluster.options import MeanShiftOptions
from spkclust.cluster.rules import PaperRule, PosteriorRule, Rule, keep_numbers
from spkclust.errors import InputError, located
from spkclust.state.store import Store

_SAME_VECTOR_COSINE = 0.999
_LEAST_PERIOD = 200
_GROWTH_BETWEEN_RECLUSTERINGS = 0.1


@dataclass(frozen=True)
class Arrival:
    key: str
    vector: Vector
    path: str | None = None


@dataclass(frozen=True)
class Assignment:
    key: str
    speaker: int | None
    """None for a segment that was forgotten, and is not taken back."""
    confidence: float


class IncrementalClusterer:
    """A rule that works on a store.

    Args:
        backend: needed for a new state; for an old one it must be the same, or None.
        rule: posterior or paper. A new state takes posterior if it has a backend; an old one keeps its own.
        options: the fields of `MeanShiftOptions` to set, for the paper's rule. An old state keeps its own.
        recluster_every: segments between re-clusterings, or 0 for never. By default never for the
            paper's rule, and else whenever the state has grown by a tenth, and by at least 200 segments.
    """

    def __init__(
        self,
        store: Store,
        backend: Backend | None = None,
        *,
        rule: str | None = None,
        options: dict[str, Any] | None = None,
        recluster_every: int | None = None,
    ) -> None:
        self.store, options = store, options or {}
        if store._setting("rule") is None:
            self._set_up(backend, rule or ("posterior" if backend and not options else "paper"), options)
        if backend and backend.fingerprint != store._setting("fingerprint"):
            raise InputError(
                f"{store.path} was built with another backend. To rebuild it: export-state --vectors=ark:old.ark "
                "STATE, then cluster-incremental --backend=DIR --offline NEW-STATE ark:old.ark labels"
            )
        stored = {"rule": store._setting("rule"), **store._setting("options")}
        for name, value in {**options, "rule": rule or stored["rule"]}.items():
            if value != stored[name]:
                raise InputError(f"{store.path} was built with --{name.replace('_', '-')}={stored[name]}, not {value}")
        self.backend = store._load_backend()
        self._rule: Rule
        if stored.pop("rule") == "posterior" and self.backend:
            self._rule, self._period = PosteriorRule(self.backend), recluster_every
        else:
            self._rule, self._period = PaperRule(self.backend, MeanShiftOptions(**stored)), recluster_every or 0
        self._loaded_version: int | None = None

    def _set_up(self, backend: Backend | None, rule: str, options: dict[str, Any]) -> None:
        if rule == "posterior" and backend is None:
            raise InputError("--rule=posterior needs --backend")
        settings = MeanShiftOptions(**options)
        PaperRule(backend, settings)  # refuses a score that needs a backend
        with self.store._transaction():
            if self.store._setting("rule") is None:
                self.store._set("rule", rule)
                self.store._set("options", vars(settings))
                if backend:
                    self.store._save_backend(backend)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """A transaction that changes labels behind the rule's back."""
        with self.store._transaction():
            try:
                yield
            finally:
                self._loaded_version = None

    def _catch_up(self) -> None:
        """Reload if this or another process has edited the state."""
        version = self.store._one("PRAGMA data_version")
        if version != self._loaded_version:
            snapshot = self.store._snapshot()
            self._rule.load(snapshot.vectors, snapshot.voices, snapshot.modes)
            self._speaker_of_voice = snapshot.speaker_of_voice
            self._count, self._dim = len(snapshot.ids), snapshot.vectors.shape[1]
            self._fresh = self.store._setting("since_reclustering") or 0
            self._loaded_version = version

    def _due(self) -> bool:
        if self._period is None:
            return self._fresh >= max(_LEAST_PERIOD, _GROWTH_BETWEEN_RECLUSTERINGS * (self._count - self._fresh))
        return 0 < self._period <= self._fresh

    def _recall(self, arrival: Arrival) -> Assignment | None:
        """The answer for a segment seen before; also checks the vector."""
        key, vector = arrival.key, arrival.vector
        with located(f"{self.store.path}, key {key}"):
            check_vectors(vector[None])
            if self._count and len(vector) != self._dim:
                raise InputError(f"dimension {len(vector)}, but the stored vectors have {self._dim}")
            if self.backend and not self._count:
                self.backend.project(vector[None])
            if known := self.store._find(key):
                cosine = float(unit_rows(vector) @ unit_rows(known[2]))
                if cosine < _SAME_VECTOR_COSINE and not np.array_equal(vector, known[2]):
                    raise InputError(f"this key is already stored with a different vector (cosine {cosine:.4f})")
                return Assignment(key, *known[:2])
        return Assignment(key, None, 0.0) if self.store._is_forgotten(key, vector) else None

    def _admit(self, arrival: Arrival, voice: int | None = None) -> Assignment:
        decision = self._rule.decide(arrival.vector)
        voice = voice or decision.speaker or self.store._new_speaker()
        speaker = self._speaker_of_voice.get(voice, voice)
        self.store._insert(
            arrival.key, arrival.vector, decision.mode, speaker, voice, decision.confidence, arrival.path
        )
        self._rule.learn(arrival.vector, voice, decision.mode)
        self._count, self._fresh, self._dim = self._count + 1, self._fresh + 1, len(arrival.vector)
        return Assignment(arrival.key, speaker, decision.confidence)

    def add(self, arrivals: Sequence[Arrival]) -> Iterator[list[Assignment]]:
        """Label the arrivals in order, yielding each run of labels once it is committed.

        The labels do not depend on how arrivals are grouped into calls. A bad arrival raises after
        those before it have been yielded.
        """
        waiting = [replace(arrival, vector=arrival.vector.astype(np.float32)) for arrival in reversed(arrivals)]
        while waiting:
            done: list[Assignment] = []
            refusal, recalled = None, 0
            try:
                with self.store._transaction():
                    self._catch_up()
                    while waiting:
                        try:
                            known = self._recall(waiting[-1])
                        except InputError as error:
                            refusal = error
                            break
                        if known is None and self._due():
                            break
                        arrival, recalled = waiting.pop(), recalled + (known is not None)
                        done.append(known or self._admit(arrival))
                    if len(done) > recalled:
                        self.store._set("since_reclustering", self._fresh)
            except BaseException:
                self._loaded_version = None  # the rule has learnt what was rolled back
                raise
            yield done
            if refusal:
                raise refusal
            if self._due() and (waiting or len(done) > recalled):
                self.recluster()

    def add_offline(self, arrivals: Sequence[Arrival], labels: Labels | None = None) -> list[Assignment]:
        """Fill an empty state from one clustering of all the arrivals, or from `labels` made elsewhere.

        Labels that are all positive whole numbers are kept; any others become the names of confirmed speakers.
        """
        vectors = np.stack([arrival.vector for arrival in arrivals]).astype(np.float32)
        with self._editing():
            self._catch_up()
            known = [self._recall(arrival) for arrival in arrivals]
            fresh = [row for row, answer in enumerate(known) if answer is None]
            if fresh and self._count:
                raise InputError(f"{self.store.path} is not empty: an off-line start needs a new state")
            if fresh:
                names: list[str | None] = [None] * len(fresh)
                if labels is None:
                    found = self._rule.cluster(vectors[fresh], np.full(len(fresh), -1))
                    numbers = found.labels + 1
                else:
                    given = labels[fresh].astype(str)
                    if all(re.fullmatch("[1-9][0-9]{0,8}", label) for label in given):
                        numbers = given.astype(int)
                    else:
                        numbers = compact_labels(given) + 1
                        names = [f"#{label}" if label.isdecimal() else label for label in given.tolist()]
                    found = self._rule.rescore(vectors[fresh], numbers)
                used = self.store._one("SELECT seq FROM sqlite_sequence WHERE name = 'speakers'") or 0
                numbers = (numbers + used).tolist()
                self.store._db.executemany("INSERT INTO speakers VALUES (?, ?)", set(zip(numbers, names, strict=True)))
                for place, row in enumerate(fresh):
                    key, confidence = arrivals[row].key, float(found.confidences[place])
                    mode = None if found.modes is None else found.modes[place]
                    self.store._insert(
                        key, vectors[row], mode, numbers[place], numbers[place], confidence, arrivals[row].path
                    )
                    known[row] = Assignment(key, numbers[place], confidence)
                if names[0]:
                    self.store._db.execute("UPDATE segments SET confirmed = 1, confidence = 1")
        return [answer for answer in known if answer]

    def recluster(self) -> int:
        """Cluster everything afresh, keeping corrections and, where it can, numbers. Returns the labels changed."""
        with self._editing():
            stored = self.store._snapshot()
            self.store._set("since_reclustering", 0)
            if not len(stored.ids):
                return 0
            pins, speaker_of_voice = np.where(stored.confirmed, stored.voices, -1), stored.speaker_of_voice
            found = self._rule.cluster(stored.vectors, pins)
            numbers = [x or self.store._new_speaker() for x in keep_numbers(stored.voices, found.labels, pins).tolist()]
            voices = np.array(numbers)[found.labels]
            speakers = np.array([speaker_of_voice.get(voice, voice) for voice in numbers])[found.labels]
            moves = np.column_stack([stored.ids, speakers, voices])[voices != stored.voices]
            self.store._relabel(moves.tolist(), "recluster")
            self.store._rescore(stored.ids, found.confidences, found.modes)
        return int(np.count_nonzero(speakers != stored.speakers))
