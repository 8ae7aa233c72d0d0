"""Statistics that jobs hand to each other: archives of named arrays that add up."""

from collections.abc import Sequence

import numpy as np

from spkclust.arrays import Array
from spkclust.errors import InputError
from spkclust.kaldi.tables import open_table, read_table


def write_accumulators(name: str, arrays: dict[str, Array]) -> None:
    """Arrays of more than two axes are stored as matrices, one row for each index of the first."""
    with open_table(f"ark:{name}") as table:
        for key, array in arrays.items():
            table.write(key, array.reshape(len(array), -1) if array.ndim > 2 else array)


def read_accumulators(*names: str, **shapes: tuple[int, ...]) -> dict[str, Array]:
    """The sums over these files of the arrays named in `shapes`, which the model that they are for decides."""
    arrays = sum_accumulators(names)
    for key, shape in shapes.items():
        if key not in arrays:
            raise InputError(f"{names[0]} holds other statistics: it has no entry '{key}'")
        try:
            arrays[key] = arrays[key].reshape(shape)
        except ValueError:
            raise InputError(f"{names[0]}, key {key}: collected with a model of another size") from None
    return arrays


def sum_accumulators(names: Sequence[str]) -> dict[str, Array]:
    totals = {key: np.require(array, requirements="W") for key, array in read_table(f"ark:{names[0]}")}
    for name in names[1:]:
        arrays = dict(read_table(f"ark:{name}"))
        if {key: x.shape for key, x in arrays.items()} != {key: x.shape for key, x in totals.items()}:
            raise InputError(f"{name} and {names[0]} hold statistics of different kinds or sizes")
        while arrays:
            key, array = arrays.popitem()
            totals[key] += array
    return totals


def read_moments(name: str, gaussians: int, dim: int) -> Array:
    moments = read_accumulators(name, moments=(gaussians, 1 + dim, 1 + dim))["moments"]
    if not moments[:, 0, 0].any():
        raise InputError(f"{name}: no frames")
    return moments
