"""The numbers of a kernel: an int64, a float32, or several floats side by side in the lanes of a vector."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

from llvmlite import ir

LANES = 16
"""LLVM splits a vector where the processor's are narrower."""
INT, FLOAT = ir.IntType(64), ir.FloatType()
_ROOT_OF_A_HALF = 0x3F3504F3  # as a float32
builder: ContextVar[Any] = ContextVar("builder")
"""Takes the instructions of the kernel that is being compiled."""


def code_of(number: "Value | float") -> Any:
    if isinstance(number, Value):
        return number.code
    return ir.Constant(INT if isinstance(number, int) else FLOAT, number)


@cache
def _mask(*places: int) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)


def _shuffled(first: Any, second: Any, places: list[int]) -> Any:
    return builder.get().shuffle_vector(first, second, _mask(*places))


def converted(code: Any, kind: Any) -> Any:
    """An int becomes a float, and a float fills every lane, as far as `kind` asks."""
    if code.type == INT and kind != INT:
        code = builder.get().sitofp(code, FLOAT)
    if code.type == FLOAT and isinstance(kind, ir.VectorType):
        vector = builder.get().insert_element(ir.Constant(kind, None), code, code_of(0))
        code = _shuffled(vector, vector, [0] * kind.count)
    return code


def _alike(*numbers: "Value | float") -> list[Any]:
    codes = [code_of(number) for number in numbers]
    widest = max((code.type for code in codes), key=lambda kind: (isinstance(kind, ir.VectorType), kind == FLOAT))
    return [converted(code, widest) for code in codes]


def _arithmetic(of_ints: str, of_floats: str = "") -> Callable[["Value", "Value | float"], "Value"]:
    def operator(left: "Value", right: "Value | float") -> "Value":
        first, second = _alike(left, right)
        if first.type == INT:
            return Value(getattr(builder.get(), of_ints)(first, second))
        return Value(getattr(builder.get(), of_floats)(first, second, flags=["contract"]))

    return operator


def _comparison(sign: str) -> Callable[["Value", "Value | float"], "Value"]:
    def operator(left: "Value", right: "Value | float") -> "Value":
        first, second = _alike(left, right)
        return Value(
            (builder.get().icmp_signed if first.type == INT else builder.get().fcmp_ordered)(sign, first, second)
        )

    return operator


def _intrinsic(name: str, kind: Any, *codes: Any) -> "Value":
    signature = ir.FunctionType(kind, [code.type for code in codes])
    given = codes[0].type
    suffix = f"v{given.count}f32" if isinstance(given, ir.VectorType) else given.intrinsic_name
    return Value(
        builder.get().call(builder.get().module.declare_intrinsic(f"llvm.{name}.{suffix}", (), signature), codes)
    )


class Value:
    """A number that is known only when the kernel runs. Comparisons with NaN are false."""

    def __init__(self, code: Any) -> None:
        self._code = code

    @property
    def code(self) -> Any:
        return self._code

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __truediv__ = _arithmetic("sub", "fsub"), _arithmetic("", "fdiv")
    __and__, __or__, __lshift__, __rshift__ = map(_arithmetic, ("and_", "or_", "shl", "ashr"))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))

    def __bool__(self) -> bool:
        raise TypeError("Python cannot branch on a kernel's value; use when or choose")

    def choose(self, if_true: "Value | float", if_false: "Value | float") -> "Value":
        return Value(builder.get().select(self.code, *_alike(if_true, if_false)))

    def at_most(self, limit: "Value | float") -> "Value":
        return (self < limit).choose(self, limit)

    def at_least(self, limit: "Value | float") -> "Value":
        return (self > limit).choose(self, limit)

    def __abs__(self) -> "Value":
        return _intrinsic("fabs", self.code.type, self.code)

    def exp(self) -> "Value":
        return _intrinsic("exp", self.code.type, self.code)

    def log(self) -> "Value":
        """Of a vector of positive numbers. LLVM's own would call the C library for each lane."""
        code, floats = builder.get(), self.code.type
        ints = ir.VectorType(ir.IntType(32), floats.count)
        bits, fraction_bits = code.bitcast(self.code, ints), ints([23] * floats.count)
        exponent = code.ashr(code.sub(bits, ints([_ROOT_OF_A_HALF] * floats.count)), fraction_bits)
        near_one = Value(code.bitcast(code.sub(bits, code.shl(exponent, fraction_bits)), floats))
        ratio = (near_one - 1) / (near_one + 1)  # the log is twice its inverse hyperbolic tangent
        square = ratio * ratio
        series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
        return ratio * series + math.log(2) * Value(code.sitofp(exponent, floats))

    def inverse_root(self) -> "Value":
        return Value(code_of(1.0)) / _intrinsic("sqrt", FLOAT, self.code)

    def over_lanes(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """One number from all the lanes, combined in pairs."""
        vector = self.code
        while half := vector.type.count // 2:
            halves = (Value(_shuffled(vector, vector, [*range(start, start + half)])) for start in (0, half))
            vector = combine(*halves).code
        return Value(builder.get().extract_element(vector, code_of(0)))

    def bits(self) -> "Value":
        """Of a comparison of vectors: an int with bit n set where it holds in lane n."""
        return Value(builder.get().zext(builder.get().bitcast(self.code, ir.IntType(LANES)), INT))

    def has_bits(self) -> "Value":
        return Value(builder.get().icmp_signed("!=", self.code, code_of(0)))

    def lowest_bit(self) -> "Value":
        """The position of an int's first set bit."""
        return _intrinsic("cttz", INT, self.code, ir.IntType(1)(0))


class Int(Value):
    """An argument that is an int or a bool."""


class Float(Value):
    """An argument that is a float."""


class Variable(Value):
    """A value that lasts from one turn of a loop to the next, or out of a branch."""

    def __init__(self, initial: Value | float) -> None:
        code = code_of(initial)
        with builder.get().goto_entry_block():
            self._place = builder.get().alloca(code.type)
        self.set(Value(code))

    @property
    def code(self) -> Any:
        return builder.get().load(self._place)

    def set(self, number: Value | float) -> None:
        builder.get().store(code_of(number), self._place)

    def add(self, number: Value | float) -> None:
        self.set(self + number)


def in_lanes(number: Value | float) -> Value:
    """A vector with the number in every lane."""
    return Value(converted(code_of(number), ir.VectorType(FLOAT, LANES)))


def transposed(rows: list[Value]) -> list[Value]:
    """The columns of a square of LANES vectors, by swapping ever smaller blocks across the diagonal."""
    codes, step = [row.code for row in rows], LANES
    while step := step // 2:
        low = [lane - step + LANES if lane & step else lane for lane in range(LANES)]
        high = [place + step for place in low]
        for row in (row for row in range(LANES) if not row & step):
            pair = codes[row], codes[row + step]
            codes[row], codes[row + step] = _shuffled(*pair, low), _shuffled(*pair, high)
    return [Value(code) for code in codes]
