"""What in a state most needs a person, and the map of its voices.

Both take a while, so they are kept until it changes.
"""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spkclust.cluster.given import assess_labels
from spkclust.errors import InputError
from spkclust.scoring.space import directions_of
from spkclust.state.store import Store
from spkclust.web.voice_map import unit_square, voice_map

_WORTH_ASKING = 0.02  # a pair less likely than this to be one voice wastes a listener's time
_MAY_BE_TWO = 0.85
_MAP_POINTS = 3000
_PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class Analysis:
    """Speakers and segments as they were at one `version` of the state."""

    version: tuple[int, int] = (-1, -1)
    pairs: list[tuple[int, int, float]] = field(default_factory=list)
    """Speakers that may be one voice, with the chance; the likeliest first."""
    mixed: list[tuple[int, float]] = field(default_factory=list)
    """Speakers that may be two, with their score for being one; the lowest first."""
    places: dict[int, list[float]] = field(default_factory=dict)
    """On the map, for a sample of the segments."""


def version_of(store: Store) -> tuple[int, int]:
    """Changes with every new segment and every edit."""
    return store.revision(), store.last_segment_id()


def analyse(store: Store) -> Analysis:
    """From the state as it stands."""
    with store.transaction(write=False):
        version = version_of(store)
        stored = store.snapshot()
        setup = store.setup()
    if not setup or not len(stored.ids):
        return Analysis(version)
    numbers, labels = np.unique(stored.speakers, return_inverse=True)
    found = assess_labels(stored.vectors, labels, setup.backend, calibration=setup.calibration, seconds=stored.seconds)
    assert found.clusters
    assert found.adaptation
    scores = found.clusters
    pairs = dict[tuple[int, int], float]()
    for own in np.argsort(-scores.same_as_nearest, kind="stable"):
        if scores.nearest[own] >= 0 and scores.same_as_nearest[own] >= _WORTH_ASKING:
            first, second = sorted(numbers[[own, scores.nearest[own]]].tolist())
            pairs.setdefault((first, second), float(scores.same_as_nearest[own]))
    may_be_two = (scores.one_voice < _MAY_BE_TWO) & (np.bincount(labels) > 1)
    may_be_two[labels[stored.voices != stored.speakers]] = False  # a person merged these, and knows
    mixed = [
        (int(numbers[x]), float(scores.one_voice[x]))
        for x in np.argsort(scores.one_voice, kind="stable")
        if may_be_two[x]
    ]
    sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:_MAP_POINTS])
    places = unit_square(
        voice_map(directions_of(stored.vectors[sample], setup.backend, found.adaptation.origin), labels[sample])
    )
    return Analysis(
        version,
        [(*pair, chance) for pair, chance in pairs.items()],
        mixed,
        dict(zip(stored.ids[sample].tolist(), places, strict=True)),
    )


class Analyst:
    """Hands out the latest analysis without long waits, and brings it up to date in the background."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._latest = Analysis()
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._failure: InputError | None = None

    def _work(self) -> None:
        try:
            with Store(self._path, read_only=True) as store:
                self._latest = analyse(store)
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
