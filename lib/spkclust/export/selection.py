"""The part of a state that an export shows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.export.clips import Clip, stored_clip
from spkclust.scoring.same_speaker import Scorer
from spkclust.state.records import EVERYTHING, Search
from spkclust.state.result import Result
from spkclust.state.store import Store


class Selection:
    """What a search finds: a result's segments by recording and time, and any others in order of arrival."""

    def __init__(self, store: Store, search: Search = EVERYTHING) -> None:
        self.store = store
        self.search = search
        self.is_filtered = replace(search, in_result=False, last_id=None) != EVERYTHING
        self.segments = store.segments(search, order="recording" if search.in_result else "arrival")
        self.result = Result(store.path.parent) if store.is_of_result else None

    @cached_property
    def clips(self) -> list[Clip]:
        keys = {x.id: x.key for x in self.segments}
        return [stored_clip(x, keys) for x in self.segments]

    @cached_property
    def labels(self) -> dict[int, str]:
        """By each segment's id, what its speaker is called."""
        return {x.id: clip.called for x, clip in zip(self.segments, self.clips, strict=True)}

    @cached_property
    def vectors(self) -> Matrix:
        return self.store.vectors_of([x.id for x in self.segments])

    @cached_property
    def seconds(self) -> Vector:
        """Of speech; NaN where that is not known."""
        return np.array([x.seconds for x in self.segments], float)

    @cached_property
    def scorer(self) -> Scorer:
        setup = self.store.setup()
        return Scorer.of(setup.backend, setup.calibration) if setup else Scorer.of()

    def place_in_time(self, row: int) -> float:
        return row if self.search.in_result else self.segments[row].heard

    def skipped(self) -> dict[str, str]:
        """By key, why a file gave no segment."""
        if self.is_filtered:
            return {}
        own = {} if self.search.in_result else {key: reason for key, (_, reason) in self.store.skipped().items()}
        return own | (self.result.reasons() if self.result else {})
