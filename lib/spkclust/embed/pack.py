"""The pack: credited speech in the wheel, on which any embedder is measured."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from spkclust.arrays import Array, Labels, Vector, compact_labels
from spkclust.audio.samples import joined, resample
from spkclust.audio.sources import map_data
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.resources import PACK

_Result = TypeVar("_Result")
_RATE = 16000  # of the times in its table


@dataclass(frozen=True)
class Pack:
    """One entry for each clip."""

    segments: list[Segment]
    speakers: Labels
    corpora: Array
    conditions: Array
    originals: Labels
    """Clips with one number are the same speech, in several conditions."""

    def map(self, function: Callable[[Vector], _Result], rows: Labels, rate: float) -> Iterator[tuple[int, _Result]]:
        """(row, what the function makes of its samples at this rate), in any order."""
        segments = [self.segments[row] for row in rows]
        data = DataFolder({x.recording: str(PACK / x.recording) for x in segments}, segments, {})
        found = map_data(lambda key, blocks, own: function(resample(joined(blocks), own, rate)), data)
        return ((int(segment.key), result) for segment, _, result in found)  # type: ignore[misc]


@cache
def read_pack() -> Pack:
    with (PACK / "clips.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    segments = [Segment(str(n), x["file"], int(x["start"]) / _RATE, int(x["end"]) / _RATE) for n, x in enumerate(rows)]
    speakers, corpora, conditions = (np.array([x[name] for x in rows]) for name in ("speaker", "corpus", "condition"))
    originals = compact_labels(np.array([f"{x['speaker']} {x['clip']}" for x in rows]))
    return Pack(segments, compact_labels(speakers), corpora, conditions, originals)
