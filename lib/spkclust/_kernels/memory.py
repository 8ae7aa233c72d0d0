"""The arrays of a kernel. They are flat, and nothing checks an index: the caller answers for their sizes."""

from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from llvmlite import ir

from spkclust._kernels.values import FLOAT, INT, LANES, Value, builder, code_of, converted

_Self = TypeVar("_Self", bound="Memory")


@dataclass(frozen=True)
class Run:
    """An index that takes neighbouring numbers as one vector."""

    start: Value | int
    width: int = LANES


class Memory:
    """A C-contiguous array."""

    dtype: ClassVar[np.dtype[Any]]
    item: ClassVar[Any]

    def __init__(self, pointer: Any) -> None:
        self._pointer = pointer

    def after(self: _Self, count: Value | int) -> _Self:
        """The same array without its first `count` items."""
        return type(self)(builder.get().gep(self._pointer, [code_of(count)], source_etype=self.item))

    def _place(self, index: Run | Value | int) -> tuple[Any, Any]:
        if isinstance(index, Run):
            return self.after(index.start)._pointer, ir.VectorType(self.item, index.width)
        return self.after(index)._pointer, self.item

    def __getitem__(self, index: Run | Value | int) -> Value:
        pointer, kind = self._place(index)
        return Value(builder.get().load(pointer, align=1, typ=kind))

    def __setitem__(self, index: Run | Value | int, number: Value | float) -> None:
        pointer, kind = self._place(index)
        builder.get().store(converted(code_of(number), kind), pointer, align=1)


class Ints(Memory):
    dtype, item = np.dtype(np.int64), INT


class Floats(Memory):
    dtype, item = np.dtype(np.float32), FLOAT


class Vectors(Memory):
    """Floats, taken LANES at a time."""

    dtype, item = np.dtype(np.float32), ir.VectorType(FLOAT, LANES)
