"""Arrays and voices that grow one segment at a time."""

import numpy as np

from spkclust.arrays import Array, Labels, Vector
from spkclust.cluster.voices import Evidence, Voices

_SHORTLIST = 5


class GrowingRows:
    """An array that grows by doubling."""

    def __init__(self, rows: Array) -> None:
        self.all = self._data = np.array(rows)

    def append(self, row: Array | float) -> None:
        count = len(self.all)
        if count == len(self._data):
            grown = np.empty((2 * count + 16, *np.shape(row)), self._data.dtype)
            grown[:count] = self.all.reshape(grown[:count].shape)
            self._data = grown
        self._data[count] = row
        self.all = self._data[: count + 1]


class KnownVoices:
    """The voices of a state, each under its number."""

    def __init__(self, evidence: Evidence, numbers: Labels, likeness: float) -> None:
        distinct, labels = np.unique(numbers, return_inverse=True)
        self.numbers: list[int] = distinct.tolist()
        self._rows, self._likeness = {number: row for row, number in enumerate(self.numbers)}, likeness
        voices = Voices.of(evidence, labels, len(distinct))
        self._columns = [GrowingRows(column.astype(np.float64)) for column in vars(voices).values()]
        self._directions = GrowingRows(voices.directions(likeness))

    def _voices(self, rows: Labels) -> Voices:
        return Voices(*(column.all[rows] for column in self._columns))

    def add(self, segment: Evidence, number: int) -> None:
        row, parts = (
            self._rows.setdefault(number, len(self.numbers)),
            vars(Voices.of(segment, np.zeros(1, int))).values(),
        )
        if row == len(self.numbers):
            self.numbers.append(number)
            for column, part in zip([*self._columns, self._directions], [*parts, segment.points], strict=True):
                column.append(np.zeros_like(part[0]))
        for column, part in zip(self._columns, parts, strict=True):
            column.all[row] += part[0]
        self._directions.all[row] = self._voices(np.array([row])).directions(self._likeness)[0]

    def best(self, query: Vector) -> tuple[Labels, Vector]:
        """(rows, scores) of the few voices that score best, the best first."""
        scores = self._directions.all @ query
        rows = np.argpartition(scores, -min(_SHORTLIST, len(scores)))[-_SHORTLIST:]
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        return rows, scores[rows]

    def score(self, query: Vector, number: int) -> float:
        """Infinity for a voice that is not here."""
        return float(self._directions.all[self._rows[number]] @ query) if number in self._rows else np.inf

    def mass(self, rows: Labels) -> Vector:
        return self._columns[1].all[rows]
