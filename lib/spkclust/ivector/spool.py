"""Segments' statistics in a temporary file, where they wait between the iterations of training."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np

from spkclust.arrays import Array, Matrix
from spkclust.parallel import slices


@dataclass(frozen=True)
class Spool:
    """Statistics that can be gone through again and again, in memory that does not grow with them."""

    _file: IO[bytes]
    _shape: tuple[int, ...]
    count: int

    def batches(self, size: int) -> Iterator[Array]:
        """(segments, gaussians, 1 + dim) arrays. They are mapped, so the threads that use them do the reading."""
        for block in slices(self.count, size):
            offset = 4 * block.start * int(np.prod(self._shape))
            shape = (block.stop - block.start, *self._shape)
            yield np.asarray(np.memmap(self._file, np.float32, "r", offset, shape))


@contextmanager
def spooled(statistics: Iterable[Matrix], folder: str | None = None) -> Iterator[Spool]:
    """Write float32 statistics of one shape to a file in `folder`, or else TMPDIR, which goes when the block ends."""
    with tempfile.TemporaryFile(dir=folder) as file:
        count = 0
        shape = tuple[int, ...]()
        for sums in statistics:
            try:
                file.write(sums.data)
                file.flush()
            except OSError as error:
                error.filename = f"a temporary file in {folder or tempfile.gettempdir()} (see --temp-dir)"
                raise
            count = count + 1
            shape = sums.shape
        yield Spool(file, shape, count)
