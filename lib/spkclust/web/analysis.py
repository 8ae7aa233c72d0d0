"""What in a state most needs a person, and the map of its voices.

Both take a while, so they are kept until it changes.
"""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spkclust.arrays import compact_labels
from spkclust.errors import InputError
from spkclust.export.voice_map import unit_square, voice_map
from spkclust.review.queue import Question, Queue
from spkclust.scoring.same_speaker import Scorer
from spkclust.state.store import Store

_MAP_POINTS = 3000
_PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class Analysis:
    """Speakers and segments as they were at one `version` of the state."""

    version: tuple[int, int] = (-1, -1)
    questions: list[Question] = field(default_factory=list)
    places: dict[int, list[float]] = field(default_factory=dict)
    """On the map, for a sample of the segments."""


def version_of(store: Store) -> tuple[int, int]:
    """Changes with every new segment and every edit."""
    return store.revision(), store.last_segment_id()


def analyse(store: Store, queue_of: type[Queue]) -> Analysis:
    """From the state as it stands."""
    with store.transaction(write=False):
        version = version_of(store)
        stored = store.snapshot()
        queue = queue_of(store)
        setup = store.setup()
        origin = store.adaptation().origin
    if not setup or not len(stored.ids):
        return Analysis(version)
    sample = np.sort(np.random.default_rng(0).permutation(len(stored.ids))[:_MAP_POINTS])
    points = Scorer.of(setup.backend, setup.calibration).embeddings(stored.vectors[sample], origin=origin).points
    places = unit_square(voice_map(points, compact_labels(stored.speakers[sample])))
    return Analysis(version, queue.all_questions(stored), dict(zip(stored.ids[sample].tolist(), places, strict=True)))


class Analyst:
    """Hands out the latest analysis without long waits, and brings it up to date in the background."""

    def __init__(self, path: Path, queue_of: type[Queue]) -> None:
        self._queue_of = queue_of
        self._path = path
        self._latest = Analysis()
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._failure: InputError | None = None

    def _work(self) -> None:
        try:
            with Store(self._path, read_only=True) as store:
                self._latest = analyse(store, self._queue_of)
                self._failure = None
        except InputError as error:
            self._failure = error

    def latest(self, store: Store) -> tuple[Analysis, bool]:
        """(the analysis, whether it is of the state as it stands)"""
        with self._lock:
            if self._latest.version != version_of(store) and not (self._worker and self._worker.is_alive()):
                self._worker = threading.Thread(target=self._work, daemon=True)
                self._worker.start()
        if self._worker:
            self._worker.join(_PATIENCE_SECONDS)
        if self._failure:
            raise self._failure
        return self._latest, self._latest.version == version_of(store)
