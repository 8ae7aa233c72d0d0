import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from helpers import write_table
from spkclust.errors import InputError
from spkclust.kaldi.specifiers import parse_specifier
from spkclust.kaldi.tables import load_vectors, open_table, read_labels, read_matrices, read_table

MATRIX = np.arange(24, dtype=np.float32).reshape(6, 4)
KEYS = st.text(st.characters(categories=("L", "N", "P")), min_size=1, max_size=8)
ARRAYS = st.sampled_from([32, 64]).flatmap(
    lambda width: arrays(f"f{width // 8}", array_shapes(max_dims=2), elements=st.floats(width=width, allow_nan=False))
)


@given(st.dictionaries(KEYS, ARRAYS, max_size=4), st.sampled_from(["", ",t"]))
def test_tables_round_trip_exactly(entries, text):
    write_table(f"ark,scp{text}:x.ark,x.scp", entries)
    for source in ("ark:x.ark", "scp,s,cs,o:x.scp"):
        back = dict(read_table(source))
        assert list(back) == list(entries)
        for key, array in entries.items():
            assert np.array_equal(back[key].astype(array.dtype), array)
            assert text or back[key].dtype == array.dtype


@pytest.mark.parametrize("form, steps", [("CM", 60), ("CM2", 60_000), ("CM3", 250)])
@pytest.mark.parametrize("rows", [1, 8, 9, 100])
def test_compression_loses_only_its_step(form, steps, rows):
    matrix = np.random.default_rng(0).normal(size=(rows, 5)).astype(np.float32)
    matrix[:, 2] = 0.5
    with open_table("ark:x.ark") as table:
        table.write("a", matrix, compress=form)
    assert np.abs(dict(read_table("ark:x.ark"))["a"] - matrix).max() < np.ptp(matrix) / steps


@pytest.mark.parametrize(
    "bounds, expected",
    [("1:3", MATRIX[1:4]), ("0:0,1:2", MATRIX[:1, 1:3]), (":,3:3", MATRIX[:, 3:]), ("4:7", MATRIX[4:])],
)
def test_ranges_include_their_end(bounds, expected):
    write_table("x.ark", {"a": MATRIX})
    Path("x.scp").write_text(f"b x.ark:2[{bounds}]\n")
    assert np.array_equal(dict(read_table("scp:x.scp"))["b"], expected)


@pytest.mark.parametrize("bounds", ["3:1", "0:9", "0:1,0:4", "6:6", "0:1,0:1,0:1"])
def test_a_range_outside_the_matrix_is_refused(bounds):
    write_table("x.ark", {"a": MATRIX})
    Path("x.scp").write_text(f"b x.ark:2[{bounds}]\n")
    with pytest.raises(InputError, match="key b.*range"):
        list(read_table("scp:x.scp"))


def test_text_binary_and_empty_entries_mix_through_pipes():
    write_table("ark,t:| cat >a.ark", {"a": MATRIX, "e": np.zeros((0, 0))})
    write_table("b.ark", {"b": MATRIX, "f": np.zeros((0, 4))})
    back = dict(read_matrices("ark:cat a.ark b.ark |"))
    assert {key: len(value) for key, value in back.items()} == {"a": 6, "e": 0, "b": 6, "f": 0}


def test_every_truncation_is_noticed():
    for form in ("ark", "ark,t"):
        write_table(f"{form}:x.ark", {"a": MATRIX})
        whole = Path("x.ark").read_bytes().rstrip(b"\n")
        for length in range(1, len(whole)):
            Path("cut.ark").write_bytes(whole[:length])
            with pytest.raises(InputError, match="cut.ark, key a"):
                list(read_table("ark:cut.ark"))


def test_permissive_reading_warns_and_goes_on():
    write_table("ark,scp:x.ark,x.scp", {"a": MATRIX, "b": MATRIX})
    Path("y.scp").write_text("gone nowhere.ark:2\n" + Path("x.scp").read_text())
    with pytest.warns(UserWarning, match="key gone"):
        assert list(dict(read_table("scp,p:y.scp"))) == ["a", "b"]
    with pytest.warns(UserWarning, match="key b"):
        assert list(dict(read_table("ark,p:head -c 150 x.ark |"))) == ["a"]


@pytest.mark.parametrize(
    "second, cause",
    [
        (np.ones(4), "dimension 4"),
        (MATRIX, "found a matrix"),
        (np.array([1, np.nan, 1]), "NaN"),
        (np.array([1, 1e300, 1]), "infinity"),
        (np.zeros(0), "empty"),
    ],
)
def test_unusable_vectors_are_named(second, cause):
    write_table("x.ark", {"a": np.ones(3), "b": second})
    with pytest.raises(InputError, match=f"x.ark, key b: .*{cause}"):
        load_vectors("ark:x.ark")


def test_a_repeated_key_names_both_entries():
    write_table("x.ark", {"a": np.ones(3), "b": np.ones(3)})
    with pytest.raises(InputError, match="a is entry 1 and again entry 3"):
        load_vectors("ark:cat x.ark x.ark |")


@pytest.mark.parametrize("rows, cause", [(30_000, "truncated"), (2_000_000_000, "limit"), (-1, "negative")])
def test_a_lying_header_is_refused(rows, cause):
    Path("x.ark").write_bytes(b"a \0BFM " + struct.pack("<bibi", 4, rows, 4, 30_000))
    with pytest.raises(InputError, match=cause):
        list(read_table("ark:x.ark"))


def test_a_failed_block_leaves_the_old_file():
    Path("x.ark").write_text("old")
    with pytest.raises(InputError, match="white space"):
        write_table("ark,scp:x.ark,x.scp", {"a": MATRIX, "b c": MATRIX})
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"x.ark": "old"}


def test_a_lone_scp_says_where_to_write():
    Path("x.scp").write_text("a a.mat\n")
    write_table("scp:x.scp", {"a": MATRIX})
    assert np.array_equal(dict(read_table("scp:x.scp"))["a"], MATRIX)


def test_labels_read_alike_in_every_form():
    for target in ("ark:binary", "ark,t:text"):
        with open_table(target) as table:
            table.write_integer("a", 32)
            table.write_integer("b", 10)
    assert read_labels("ark:binary") == read_labels("ark:text") == read_labels("text") == {"a": "32", "b": "10"}


@pytest.mark.parametrize("text", ["x.ark", "ark,x:a", "scp,ark:a,b", "ark,scp:a", "ark,scp:-,b"])
def test_bad_specifiers_are_refused(text):
    with pytest.raises(InputError):
        parse_specifier(text, writing=True)


@given(st.lists(st.lists(st.sampled_from("abcé"), max_size=3), max_size=5), st.sampled_from([" ", "\t", "  "]))
def test_a_label_list_is_read_by_its_lines_or_refused(lines, gap):
    Path("labels").write_text("".join(gap.join(words) + "\n" for words in lines))
    lines = list(filter(None, lines))
    if all(len(words) == 2 for words in lines) and len(dict(lines)) == len(lines):
        assert read_labels("labels") == dict(lines)
    else:
        with pytest.raises(InputError, match="line"):
            read_labels("labels")
