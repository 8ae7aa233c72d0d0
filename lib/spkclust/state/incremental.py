"""Labelling segments as they arrive. A label is handed out only after it is safely stored."""

import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Vector, check_vectors, compact_labels, unit_rows
from spkclust.backend.model import Backend
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.rules import Clues, Context, Decision, is_time_to_recluster
from spkclust.errors import InputError, located
from spkclust.model.model import Model
from spkclust.model.naming import SURE, WORTH_SUGGESTING
from spkclust.model.second_voice import weights_for
from spkclust.state.constraints import confirm_together
from spkclust.state.memory import Memory, clues_of
from spkclust.state.reclustering import recluster, times_of
from spkclust.state.records import Arrival, Assignment, Snapshot
from spkclust.state.settings import agreed_setup, rule_of, set_scale
from spkclust.state.store import Store

_SAME_VECTOR_COSINE = 0.999
_BACKGROUND_ABOVE = 5000  # segments, which take about a second to re-cluster
_READ_IN_BACKGROUND_ABOVE = 50_000  # and these about half a second to read


class IncrementalClusterer:
    """A rule that works on a store.

    Args:
        backend: for a new state; for an old one it must be the same, or None.
        rule: posterior or paper. A new state takes posterior unless it is given `options`; an old one keeps its own.
        options: the fields of `MeanShiftOptions` to set, for the paper's rule. An old state keeps its own.
        recluster_every: segments between re-clusterings, or 0 for never. By default never for the
            paper's rule, and else whenever the state has grown by a tenth.
        model: the model of the vectors, in place of `backend`. The state remembers it, and refuses any other.
        scale: from loose to strict, for the default rule. The state keeps it.
        on_relabel: told how many stored segments a scheduled re-clustering gave another speaker, if any.
    """

    def __init__(
        self,
        store: Store,
        backend: Backend | None = None,
        *,
        rule: str | None = None,
        options: dict[str, Any] | None = None,
        recluster_every: int | None = None,
        model: Model | None = None,
        scale: float | None = None,
        on_relabel: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._on_relabel = on_relabel
        self.store = store
        self._wishes = (backend, model, rule, options or {})
        self._every = recluster_every
        self._memory: Memory | None = None
        self._reading: Future[Memory] | None = None
        self._is_behind = False
        self._background: threading.Thread | None = None
        self._agree()
        if scale is not None:
            set_scale(store, scale)
            self._agree()

    def _agree(self) -> None:
        self._setup = agreed_setup(self.store, *self._wishes)
        self.backend = self._setup.backend
        self.rule = rule_of(self._setup)
        self._period = self._every if self._setup.rule == "posterior" else self._every or 0

    @contextmanager
    def _labelling(self) -> Iterator[None]:
        try:
            with self.store.transaction():
                self.catch_up()
                yield
        except BaseException:
            self._memory = None  # the rule has learnt what was rolled back
            raise

    @property
    def _known(self) -> Memory:
        assert self._memory, "catch_up comes first"
        return self._memory

    @property
    def _snapshot(self) -> Snapshot | None:
        return self._memory.snapshot if self._memory else None

    def _read_anew(self) -> Memory:
        with Store(self.store.path, wait=self.store.wait, read_only=True) as own:
            return Memory(own, rule_of(self._setup), self._snapshot)

    def _current_memory(self) -> Memory:
        """A large state is read again in the background, and its earlier reading answers meanwhile."""
        store, memory = self.store, self._memory
        if self._reading and self._reading.done():
            reading, self._reading = self._reading, None
            memory = memory and reading.result()
        if memory and (memory.revision, memory.last_id) == (store.revision(), store.last_segment_id()):
            return memory
        if not memory or not memory.ids:  # an unused state can be set up anew
            self._agree()
        elif len(memory.ids) > _READ_IN_BACKGROUND_ABOVE and self._setup.rule == "posterior" and not store.in_memory:
            memory.learn_newer(store)
            if memory.revision != store.revision() and not self._reading:
                self._reading = (reader := ThreadPoolExecutor(1)).submit(self._read_anew)
                reader.shutdown(wait=False)
            return memory
        return Memory(store, self.rule, self._snapshot)

    def catch_up(self) -> None:
        """Take in what anyone has changed in the state."""
        with self.store.transaction(write=False):
            earlier = self._memory
            self._memory = self._current_memory()
            self.rule = self._known.rule
            self._is_behind = self._known.revision != self.store.revision()
            if self._is_behind or earlier is not self._known:
                self._names = self.store.names()
            self._fresh = self.store.since_reclustering()

    def _decide(self, vector: Vector, clues: Clues) -> Decision:
        decision = self.rule.decide(vector, clues)
        return self._known.renumbered(self.store, decision) if self._is_behind else decision

    def _due(self) -> bool:
        if self._background and self._background.is_alive():
            return False
        return (
            is_time_to_recluster(len(self._known.ids), self._fresh)
            if self._period is None
            else 0 < self._period <= self._fresh
        )

    def check_vector(self, vector: Vector) -> None:
        """Refuse a vector that cannot be of this state's model."""
        check_vectors(vector[None])
        if self._known.ids and len(vector) != self._known.dim:
            raise InputError(f"dimension {len(vector)}, but the stored vectors have {self._known.dim}")
        if self.backend and not self._known.ids:
            self.backend.project(vector[None])

    def _answer(
        self, key: str, speaker: int, confidence: float, decision: Decision | None = None, is_sure: bool = False
    ) -> Assignment:
        name = self._names.get(speaker)
        if name and (is_sure or confidence >= SURE):
            return Assignment(key, speaker, confidence, name)
        likely = (
            self._known.speaker_of_voice.get(x, x)
            for x, chance in (decision.posteriors if decision else {}).items()
            if chance > WORTH_SUGGESTING
        )
        return Assignment(
            key, speaker, confidence, None, name or next(filter(None, map(self._names.get, likely)), None)
        )

    def _recall(self, arrival: Arrival) -> Assignment | None:
        """The answer for a segment seen before; also checks the vector."""
        key, vector = arrival.key, arrival.vector
        with located(f"{self.store.path}, key {key}"):
            self.check_vector(vector)
            if known := self.store.segment(key):
                stored = self.store.vector(known.id)
                cosine = float(unit_rows(vector) @ unit_rows(stored))
                if cosine < _SAME_VECTOR_COSINE and not np.array_equal(vector, stored):
                    raise InputError(f"this key is already stored with a different vector (cosine {cosine:.4f})")
                return self._answer(key, known.speaker, known.confidence, is_sure=known.is_name_sure)
        return Assignment(key, None, 0.0) if self.store.forgotten().holds(arrival) else None

    def _admit(self, arrival: Arrival, decision: Decision) -> Assignment:
        voice = decision.speaker or self.store.new_speaker()
        speaker = self._known.speaker_of_voice.get(voice, voice)
        original = None if decision.copy_of is None else self._known.ids[decision.copy_of]
        ids = self.store.insert([arrival], [speaker], [voice], [decision.confidence])
        if decision.mode is not None:
            self.store.set_modes(ids, [decision.mode])
        if original is not None:
            self.store.set_copies({ids[0]: original})
        self._known.learn(ids[0], arrival, voice, decision)
        self._fresh += 1
        self.store.set_since_reclustering(self._fresh)
        answer = self._answer(arrival.key, speaker, decision.confidence, decision)
        self.store.announce_label(ids[0], arrival, answer)
        return answer

    def add(self, arrivals: Sequence[Arrival]) -> Iterator[list[Assignment]]:
        """Label the arrivals in order, yielding each run of labels once it is committed.

        The labels do not depend on how arrivals are grouped into calls, until the state is so large that it is
        re-clustered in the background. A bad arrival raises after those before it have been yielded.
        """
        waiting = [replace(arrival, vector=arrival.vector.astype(np.float32)) for arrival in reversed(arrivals)]
        while waiting:
            done: list[Assignment] = []
            refusal = None
            recalled = 0
            with self._labelling():
                while waiting:
                    try:
                        known = self._recall(waiting[-1])
                    except InputError as error:
                        refusal = error
                        break
                    if known is None and self._due():
                        break
                    arrival = waiting.pop()
                    recalled += known is not None
                    done.append(known or self._admit(arrival, self._decide(arrival.vector, clues_of(arrival))))
            if done or not refusal:
                yield done
            if refusal:
                raise refusal
            if waiting or len(done) > recalled:
                self.recluster_if_due()

    def _decide_whole(self, arrivals: Sequence[Arrival]) -> Decision:
        seconds = [arrival.seconds or 1.0 for arrival in arrivals]
        mean = np.average([arrival.vector for arrival in arrivals], axis=0, weights=seconds).astype(np.float32)
        return self._decide(mean, Clues(sum(seconds) if arrivals[0].seconds else None, arrivals[0].radio))

    def _decide_tracks(self, tracks: Sequence[Sequence[Arrival]]) -> list[Decision]:
        """Those of one recording are different people, so the surest gets a speaker that several match."""
        decisions = list(map(self._decide_whole, tracks))
        taken = set()
        for place in sorted(range(len(tracks)), key=lambda x: -decisions[x].confidence):
            decision = decisions[place]
            if (speaker := self._known.speaker_of_voice.get(decision.speaker or 0, decision.speaker)) in taken:
                decisions[place] = Decision(None, 1 - decision.confidence / 2, decision.mode)
            taken |= {speaker} - {None}
        return decisions

    def _admit_together(self, arrivals: Sequence[Arrival], whole: Decision, speaker: int | None) -> list[Assignment]:
        voice = speaker or whole.speaker or self.store.new_speaker()
        answers = []
        for arrival in arrivals:
            own = whole if len(arrivals) == 1 else self._decide(arrival.vector, clues_of(arrival))
            copy_of = own.copy_of if own.speaker == voice else None
            confidence = 1.0 if speaker else whole.confidence
            answers.append(self._admit(arrival, Decision(voice, confidence, own.mode, whole.posteriors, copy_of)))
        return answers

    def add_voices(self, voices: Sequence[Sequence[Arrival]], speaker: int | None = None) -> list[Assignment]:
        """Label groups of arrivals that are each known to be one voice. Groups of turns are the tracks of a recording.

        It is all one transaction, or part of the caller's. With `speaker`, they all go to that one.
        """
        with self._labelling():
            known = [[self._recall(arrival) for arrival in arrivals] for arrivals in voices]
            answers = [answer for own in known for answer in own if answer]
            fresh = (
                [x for x, answer in zip(*pair, strict=True) if not answer] for pair in zip(voices, known, strict=True)
            )
            groups = list(filter(None, fresh))
            are_tracks = groups and groups[0][0].is_turn
            # A clip is decided only once the one before it is learnt.
            decisions = self._decide_tracks(groups) if are_tracks else map(self._decide_whole, groups)
            for arrivals, decision in zip(groups, decisions, strict=True):
                answers += self._admit_together(arrivals, decision, speaker)
        return answers

    def _numbers_and_names(self, labels: Labels) -> tuple[Labels, list[str | None]]:
        given = labels.astype(str)
        if all(re.fullmatch("[1-9][0-9]{0,8}", label) for label in given):
            return given.astype(int), [None] * len(given)
        return compact_labels(given) + 1, given.tolist()

    def _fill(self, arrivals: list[Arrival], labels: Labels | None) -> list[Assignment]:
        vectors = np.stack([arrival.vector for arrival in arrivals])
        names = [None] * len(arrivals)
        seconds = np.array([arrival.seconds for arrival in arrivals], float)
        context = Context(seconds, times_of([(x.recording, x.start, x.end) for x in arrivals]))
        weights = weights_for(np.array([x.second_voice for x in arrivals], float))
        context = replace(context, radios=[x.radio for x in arrivals], weights=weights)
        if labels is None:
            found = self.rule.cluster(vectors, Constraints.none(len(arrivals)), context)
            numbers = found.labels + 1
        else:
            numbers, names = self._numbers_and_names(labels)  # type: ignore[assignment]
            found = self.rule.rescore(vectors, numbers, context)
        speakers = (numbers + self.store.highest_speaker_number()).tolist()
        confidences = found.confidences.tolist()
        for speaker, name in dict(zip(speakers, names, strict=True)).items():
            self.store.set_name(self.store.new_speaker(speaker), name)
        answers = list(map(Assignment, [arrival.key for arrival in arrivals], speakers, confidences, names))
        members: dict[int, list[int]] = {}
        ids = self.store.insert(arrivals, speakers, speakers, confidences)
        if found.modes is not None:
            self.store.set_modes(ids, found.modes)
        for number, arrival, answer, speaker in zip(ids, arrivals, answers, speakers, strict=True):
            members.setdefault(speaker, []).append(number)
            self.store.announce_label(number, arrival, answer)
        if names[0]:
            for own in members.values():
                confirm_together(self.store, own)
                self.store.set_anchors(own)
        self.store.save_adaptation(found.adaptation)
        return answers

    def add_offline(self, arrivals: Sequence[Arrival], labels: Labels | None = None) -> list[Assignment]:
        """Fill an empty state from one clustering of all the arrivals, or from `labels` made elsewhere.

        Labels that are all positive whole numbers are kept; any others become the names of confirmed speakers.
        """
        arrivals = [replace(arrival, vector=arrival.vector.astype(np.float32, copy=False)) for arrival in arrivals]
        with self._labelling():
            known = [self._recall(arrival) for arrival in arrivals]
            fresh = [row for row, answer in enumerate(known) if answer is None]
            if fresh and self._known.ids:
                raise InputError(f"{self.store.path} is not empty: an off-line start needs a new state")
            filled = iter(
                self._fill([arrivals[row] for row in fresh], None if labels is None else labels[fresh]) if fresh else ()
            )
        return [answer or next(filled) for answer in known]

    def recluster(self) -> int:
        """Cluster everything afresh, keeping corrections and, where it can, numbers. Returns the labels changed.

        Other writers go on meanwhile.
        """
        return recluster(self.store, self.rule, self._snapshot)

    def _recluster_in_background(self) -> None:
        try:
            with Store(self.store.path, wait=self.store.wait) as own:
                if changed := recluster(own, rule_of(self._setup), self._snapshot):
                    self._on_relabel(changed)
        except InputError as error:
            warnings.warn(f"re-clustering is put off: {error}", stacklevel=1)

    def recluster_if_due(self, *, may_wait: bool = False) -> None:
        """A large state is re-clustered in the background, while labelling goes on, unless that `may_wait`."""
        self.catch_up()
        if not self._due():
            return
        if may_wait or len(self._known.ids) <= _BACKGROUND_ABOVE or self.store.in_memory:
            if changed := recluster(self.store, self.rule, self._snapshot):
                self._on_relabel(changed)
        else:
            self._background = threading.Thread(target=self._recluster_in_background)
            self._background.start()

    def finish(self) -> None:
        """Wait for a re-clustering that runs in the background."""
        if self._background:
            self._background.join()
