"""The loops and branches of a kernel. Python's `break` and `continue` have no meaning in them."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from spkclust._kernels.memory import Run
from spkclust._kernels.values import LANES, Value, Variable, builder, in_lanes

Term = Callable[[Run], Value]


def when(condition: Value) -> AbstractContextManager[object]:
    return builder.get().if_then(condition.code)


def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    """`for _ in as_long_as(...)` is the kernel's `while`."""
    code = builder.get()
    test, body, end = (code.append_basic_block() for _ in range(3))
    code.branch(test)
    code.position_at_end(test)
    code.cbranch(condition().code, body, end)
    code.position_at_end(body)
    yield
    code.branch(test)
    code.position_at_end(end)


def span(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """The kernel's `range`, upwards only."""
    index = Variable(start)
    for _ in as_long_as(lambda: index < stop):
        yield Value(index.code)
        index.add(step)


def sweep(count: Value) -> Iterator[Run]:
    """Runs that cover range(count) once: whole vectors, and shorter ones for what is left."""
    done: Value | int = 0
    for width in (LANES, 4, 1):
        stop = count & -width
        for start in span(done, stop, width):
            yield Run(start, width)
        done = stop


def _reduced(count: Value, term: Term, combine: Callable[[Value, Value], Value], neutral: float) -> Value:
    lanes, whole = Variable(in_lanes(neutral)), count & -LANES
    for start in span(0, whole, LANES):
        lanes.set(combine(term(Run(start)), lanes))
    result = Variable(lanes.over_lanes(combine))
    for start in span(whole, count):
        result.set(combine(term(Run(start, 1)).over_lanes(combine), result))
    return result


def summed(count: Value, term: Term) -> Value:
    """The sum of a term over range(count)."""
    return _reduced(count, term, Value.__add__, 0)


def largest(count: Value, term: Term) -> Value:
    """The largest value of a term over range(count), passing over NaN."""
    return _reduced(count, term, Value.at_least, -math.inf)
