"""Inner loops that numpy cannot do in one pass, written in Python and compiled for this processor by LLVM.

A function under `@kernel` runs once, on stand-ins for its arguments, and what it does to them becomes machine code.
So `for` over `span` and `with when` are loops and branches of the kernel, while Python's own are unrolled.
A kernel compiles in some hundredths of a second, where numba takes a second to load one from its cache. It may use
only its own module and this package, since the cache watches no other file.
"""

from spkclust._kernels.compiler import kernel, scratch_vectors
from spkclust._kernels.flow import Term, as_long_as, largest, span, summed, sweep, when
from spkclust._kernels.memory import Floats, Ints, Run, Vectors
from spkclust._kernels.values import LANES, Float, Int, Value, Variable, in_lanes, transposed

__all__ = [
    "LANES",
    "Float",
    "Floats",
    "Int",
    "Ints",
    "Run",
    "Term",
    "Value",
    "Variable",
    "Vectors",
    "as_long_as",
    "in_lanes",
    "kernel",
    "largest",
    "scratch_vectors",
    "span",
    "summed",
    "sweep",
    "transposed",
    "when",
]
