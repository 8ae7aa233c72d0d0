import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.targets import parse_everything, seeds


@pytest.mark.parametrize("seed", seeds())
def test_each_seed_is_a_file_that_some_parser_takes(seed):
    assert parse_everything(seed, "input")


@settings(max_examples=400)
@given(
    st.sampled_from(seeds()),
    st.lists(st.tuples(st.integers(0, 300), st.binary(max_size=4), st.integers(0, 4)), max_size=3),
)
def test_damage_gives_an_input_error_or_finite_values(seed, edits):
    for place, inserted, removed in edits:
        seed = seed[: place % len(seed)] + inserted + seed[place % len(seed) + removed :]
    for array in parse_everything(seed, "input"):
        assert np.isfinite(array).all()


@pytest.mark.parametrize(
    "seed",
    [seed for seed in seeds() if b"\0B" in seed[:8] and b"l 2" not in seed or seed.startswith((b"\x93NUMPY", b"PK"))],
)
def test_a_binary_file_that_is_cut_short_is_never_taken_for_whole(seed):
    for length in range(6, len(seed) - 1):
        assert not parse_everything(seed[:length], "input")
