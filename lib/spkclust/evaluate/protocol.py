"""The mean-shift paper's experiments (4.3 to 4.5), on any labelled vectors."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, compact_labels
from spkclust.backend.model import Backend
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.evaluate.purity import Purity, score_purity
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival
from spkclust.state.store import Store

OPERATING_POINTS = ((80, 80), (80, 20), (50, 50), (20, 20))
"""Percentages of the speakers, and of their segments, that are clustered off-line."""

VIEWS = ("offline", "increment only", "incremental", "full")
_MEAN_SEGMENTS = 34
_SEGMENTS_SPREAD = 6


@dataclass(frozen=True)
class Session:
    offline: Labels
    online: Labels
    """Rows, in their order of arrival."""


def draw_session(speakers: Labels, num_speakers: int, point: tuple[int, int], rng: np.random.Generator) -> Session:
    """Section 4.4. A speaker with fewer segments than were drawn gives all it has."""
    speakers = compact_labels(speakers)
    num_offline = max(1, round(num_speakers * point[0] / 100)) if point[0] else 0
    offline, online = [], []
    for place, speaker in enumerate(rng.permutation(speakers.max() + 1)[:num_speakers]):
        rows = rng.permutation(np.flatnonzero(speakers == speaker))
        rows = rows[: max(2, round(rng.normal(_MEAN_SEGMENTS, _SEGMENTS_SPREAD)))]
        early = max(1, min(len(rows) - 1, round(len(rows) * point[1] / 100))) if point[1] else 0
        offline.append(rows[: early if place < num_offline else 0])
        online.append(rows[early:])
    return Session(np.concatenate(offline), rng.permutation(np.concatenate(online)))


def run_session(
    vectors: Matrix,
    speakers: Labels,
    session: Session,
    backend: Backend | None,
    *,
    rule: str,
    options: MeanShiftOptions | None = None,
    recluster_every: int | None = None,
) -> dict[str, Purity]:
    """The four views of Section 4.3, through the real state. Each label counts as it was first given."""
    settings = vars(options or MeanShiftOptions())
    early, late = ([Arrival(str(row), vectors[row]) for row in rows] for rows in (session.offline, session.online))
    everything = np.concatenate([session.offline, session.online])
    with Store(None) as store:
        clusterer = IncrementalClusterer(store, backend, rule=rule, options=settings, recluster_every=recluster_every)
        first = [answer.speaker for answer in clusterer.add_offline(early)] if early else []
        later = [answer.speaker for batch in clusterer.add(late) for answer in batch]
        full = clusterer.rule.cluster(vectors[everything], Constraints.none(len(everything))).labels
    views = ((session.offline, first), (session.online, later), (everything, first + later), (everything, list(full)))
    return {
        name: score_purity(speakers[rows], labels)
        for name, (rows, labels) in zip(VIEWS, views, strict=True)
        if len(rows)
    }
