import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.targets import parse_everything, seeds


@pytest.mark.parametrize("seed", seeds())
def test_each_seed_is_a_file_that_some_parser_takes(seed):
    assert parse_everything(seed, "input") >= 1


@settings(max_examples=400)
@given(
    st.sampled_from(seeds()),
    st.lists(st.tuples(st.integers(0, 300), st.binary(max_size=4), st.integers(0, 4)), max_size=3),
)
def test_damage_raises_nothing_but_input_errors(seed, edits):
    for place, inserted, removed in edits:
        seed = seed[: place % len(seed)] + inserted + seed[place % len(seed) + removed :]
    assert parse_everything(seed, "input") < 6
