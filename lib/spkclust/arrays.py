"""Names for the kinds of array that the library passes around."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from spkclust.errors import InputError

Array = NDArray[Any]
Matrix = Array
Vector = Array
Labels = Array


def check_vectors(vectors: Matrix) -> None:
    if vectors.ndim != 2 or not vectors.size:
        raise InputError(f"expected one vector a row, got an array of shape {vectors.shape}")
    if not np.isfinite(vectors).all():
        raise InputError("the vectors hold NaN or infinity")


def as_vectors(vectors: ArrayLike) -> Matrix:
    """Checked rows of floats, from an array or from lists."""
    try:
        matrix = np.asarray(vectors)
        matrix = matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)
    except (ValueError, TypeError):
        raise InputError("expected rows of numbers that are all of one length") from None
    check_vectors(matrix)
    return matrix


def stacked_rows(parts: Iterable[Matrix], width: int) -> Matrix:
    """The float32 rows of all the parts, which are never held twice."""
    data = bytearray()
    for part in parts:
        data += np.ascontiguousarray(part, np.float32).data
    return np.frombuffer(data, np.float32).reshape(-1, width)


def unit_rows(vectors: Matrix) -> Matrix:
    """Rows scaled to length 1; a zero row stays zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def sum_by_label(rows: Matrix, labels: Labels, count: int, weights: Vector | None = None) -> Matrix:
    """(count, dim) weighted sums of the rows that carry each label."""
    weights = np.ones(len(rows), rows.dtype) if weights is None else weights.astype(rows.dtype)
    members = scipy.sparse.csc_array((weights, labels, np.arange(len(rows) + 1)), shape=(count, len(rows)))
    return members @ rows


def compact_labels(labels: Labels) -> Labels:
    """The same partition, numbered 0, 1, 2, ..."""
    return np.unique(labels, return_inverse=True)[1].reshape(-1)


def content_order(vectors: Matrix) -> Labels:
    """An order that depends on the values alone, so that ties never fall by input position."""
    order = np.argsort(vectors[:, 0], kind="stable")
    tied = np.diff(vectors[order, 0]) == 0
    places = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
    order[places] = order[places][np.lexsort(vectors[order[places]].T[::-1])]
    return order


def number_by_size(labels: Labels, weights: Vector | None = None) -> Labels:
    """Renumber from 0, the largest cluster first; equal sizes go by first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort((first, -np.bincount(inverse, weights))))[inverse]


def restore_order(values: Array, order: Labels) -> Array:
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def percentiles(values: Vector, *points: float) -> Vector:
    """As numpy's, which spends ten times as long on a short segment's frames."""
    ordered = np.sort(values)
    last = len(values) - 1
    if last < 0:
        raise ValueError("no values")

    def at(place: float) -> float:
        low, high = ordered.item(int(place)), ordered.item(min(int(place) + 1, last))
        return float(low + (high - low) * (place % 1))

    return np.array([at(point * last / 100) for point in points])
