"""Arrays and clusters that grow one segment at a time."""

import numpy as np

from spkclust.arrays import Array, Labels
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings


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


class GrowingClusters:
    """The statistics of clusters, each under its number."""

    def __init__(self, embeddings: WeightedEmbeddings, numbers: Labels) -> None:
        distinct, labels = np.unique(numbers, return_inverse=True)
        self.numbers: list[int] = distinct.tolist()
        self.rows = {number: row for row, number in enumerate(self.numbers)}
        statistics = ClusterStatistics.of(embeddings, labels, len(distinct))
        self._sums = GrowingRows(statistics.sums)
        self._totals = GrowingRows(statistics.totals)

    @property
    def statistics(self) -> ClusterStatistics:
        return ClusterStatistics(self._sums.all, self._totals.all)

    def add(self, segment: WeightedEmbeddings, number: int) -> None:
        own = ClusterStatistics.of_each(segment)
        if (row := self.rows.setdefault(number, len(self.numbers))) == len(self.numbers):
            self.numbers.append(number)
            self._sums.append(own.sums[0])
            self._totals.append(own.totals[0])
        else:
            self._sums.all[row] += own.sums[0]
            self._totals.all[row] += own.totals[0]
