"""What all of Kaldi's model files share: tokens followed by arrays, checked as they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from spkclust.arrays import Array
from spkclust.errors import InputError, located
from spkclust.formats.streams import open_input
from spkclust.kaldi.objects import BINARY_MARK, ObjectReader, encode_array

_Model = TypeVar("_Model")


def read_model_file(name: str | Path, parse: Callable[[ObjectReader], _Model]) -> _Model:
    with open_input(name) as stream, located(str(name)), np.errstate(all="ignore"):
        return parse(ObjectReader(stream))


def checked(array: Array, what: str, *shape: int | None) -> Array:
    """`None` in the shape stands for any size but zero."""
    if (
        array.ndim != len(shape)
        or not array.size
        or any(x not in (None, y) for x, y in zip(shape, array.shape, strict=True))
    ):
        raise InputError(f"{what} has the wrong shape {array.shape}")
    if not float(np.abs(array).max()) < 1e30:
        raise InputError(f"{what} holds NaN or infinity")
    return array


def read_field(reader: ObjectReader, token: str, *shape: int | None) -> Array:
    reader.expect(token)
    return checked(reader.array(), token, *shape).astype(np.float64)


def encode_model(*parts: str | bytes | Array) -> bytes:
    """Strings are tokens."""
    return BINARY_MARK + b"".join(
        f"{part} ".encode() if isinstance(part, str) else part if isinstance(part, bytes) else encode_array(part)
        for part in parts
    )
