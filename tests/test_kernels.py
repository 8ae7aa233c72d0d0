"""The compiler of kernels."""

import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import sh
from spkclust._kernels import (
    LANES,
    Float,
    Floats,
    Int,
    Run,
    kernel,
    largest,
    scratch_vectors,
    summed,
    sweep,
    transposed,
)


@kernel
def add_scaled(target: Floats, source: Floats, count: Int, scale: Float):
    for run in sweep(count):
        target[run] += scale * source[run]


def test_a_sweep_meets_every_item_once_and_no_other():
    source = np.arange(80, dtype=np.float32)
    for count in range(70):
        target = np.ones(80, np.float32)
        add_scaled(target[3:], source, count, 0.5)
        assert target.tolist() == [1] * 3 + (1 + source[:count] / 2).tolist() + [1] * (77 - count)


def test_sums_and_maxima_take_in_every_item_and_no_other():
    @kernel
    def reduce(source: Floats, count: Int, results: Floats):
        results[0], results[1] = summed(count, source.__getitem__), largest(count, source.__getitem__)

    source, results = np.arange(-80, 0, dtype=np.float32), np.empty(2, np.float32)
    for count in range(70):
        reduce(source, count, results)
        assert results.tolist() == [source[:count].sum(), source[:count].max(initial=-np.inf)]


def test_logs_are_numpys_over_the_whole_range():
    @kernel
    def take_logs(values: Floats, count: Int):
        for run in sweep(count):
            values[run] = values[run].log()

    values = np.concatenate([np.geomspace(1e-37, 1e38, 4000), np.linspace(0.5, 2, 999), [1] * 8]).astype(np.float32)
    take_logs(logs := values.copy(), len(values))
    np.testing.assert_allclose(logs, np.log(values, dtype=np.float64), rtol=4e-7)


def test_a_read_only_or_empty_array_is_taken():
    add_scaled(target := np.zeros(4, np.float32), np.frombuffer(np.ones(4, np.float32).tobytes(), np.float32), 4, 2)
    add_scaled(target, np.zeros(0, np.float32), 0, 2)
    assert target.tolist() == [2] * 4


def test_a_square_is_transposed():
    @kernel
    def transpose(square: Floats):
        runs = [Run(LANES * row) for row in range(LANES)]
        for run, column in zip(runs, transposed([square[run] for run in runs]), strict=True):
            square[run] = column

    original = np.arange(LANES**2, dtype=np.float32).reshape(LANES, -1)
    transpose(square := original.copy())
    assert (square == original.T).all()


@pytest.mark.parametrize("source", [np.zeros(4), np.zeros(8, np.float32)[::2], np.zeros(4, ">f4")])
def test_an_array_of_another_layout_is_refused(source):
    with pytest.raises(TypeError, match="contiguous array of float32"):
        add_scaled(np.zeros(4, np.float32), source, 4, 1)


def test_a_python_branch_on_a_value_is_refused():
    @kernel
    def branching(target: Floats):
        if target[0] > 0:
            target[0] = 0

    with pytest.raises(TypeError, match="use when"):
        branching(np.zeros(1, np.float32))


def test_scratch_is_aligned():
    rooms = [scratch_vectors(count) for count in range(1, 20)]
    assert [(len(x), x.ctypes.data % 64) for x in rooms] == [(count * LANES, 0) for count in range(1, 20)]


PROGRAM = """
import numpy as np
from spkclust._kernels import Floats, kernel

@kernel
def store(target: Floats):
    print("compiling", end=" ")
    target[0] = NUMBER

store(target := np.zeros(1, np.float32))
print(int(target[0]))
"""


def run_storing(number):
    Path("program.py").write_text(PROGRAM.replace("NUMBER", str(number)))
    return sh(f"{sys.executable} program.py").stdout.strip()


def test_the_cache_serves_only_whole_code_of_the_same_source():
    assert [run_storing(number) for number in (1, 1, 2, 2)] == ["compiling 1", "1", "compiling 2", "2"]
    (cached,) = Path("__pycache__").glob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:-50])
    assert [run_storing(2), run_storing(2)] == ["compiling 2", "2"]


def test_a_kernel_runs_where_no_cache_can_be_written():
    Path("__pycache__").touch()
    assert [run_storing(1), run_storing(1)] == ["compiling 1", "compiling 1"]
