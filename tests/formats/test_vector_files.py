from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from helpers import keyed, partition, refused, sh, voices, write_table
from spkclust.errors import InputError
from spkclust.kaldi.tables import load_vectors, open_table, read_labels

MATRICES = arrays(np.float32, st.tuples(st.integers(1, 6), st.integers(2, 5)), elements=st.floats(-1e6, 1e6, width=32))


@given(MATRICES, st.sampled_from(["x.npy", "x.npz", "x.csv", "x.TSV"]), st.sampled_from(["", "=é,", "-1"]))
def test_what_is_written_comes_back(matrix, name, prefix):
    with open_table(name) as table:
        for key, vector in keyed(matrix, prefix).items():
            table.write(key, vector)
    keys, vectors = load_vectors(name)
    assert np.array_equal(vectors, matrix)
    assert keys == (list(map(str, range(len(matrix)))) if name == "x.npy" else list(keyed(matrix, prefix)))


@pytest.mark.parametrize(
    "text, keys",
    [
        ("0.5,1.5\n2.5,-3\n", "01"),
        ("a,0.5,1.5\nb,2.5,-3\n", "ab"),
        ("\ufeffMy vectors\r\n\r\nID;x;y;\r\n7;0,5;1,5;\r\n;;\r\n9;2,5;-3;", "79"),
        (",0,1\n0,0.5,1.5\n1,2.5,-3\n", "01"),
        ("0,1\n0.5,1.5\n2.5,-3\n", "01"),
        ("7\t0.5\t1.5\n9\t2.5\t-3\n", "79"),
        ('"x","y"\n"0.5", "1.5"\n2.5, -3e0\n', "01"),
        ("0.5 1.5\n2.5 -3\n", "01"),
        ("v10,id,v2\n1.5,a,0.5\n-3,b,2.5\n", "ab"),
        ("x,y,key\n0.5,1.5,a\n2.5,-3,b\n", "ab"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(text, keys):
    Path("x.csv").write_bytes(text.encode())
    assert load_vectors("x.csv")[0] == list(keys)
    assert load_vectors("x.csv")[1].tolist() == [[0.5, 1.5], [2.5, -3]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,1,2\nb,1\n", "line 2: 2 cells"),
        ("a,1,2\nb,1,x\n", "line 2: 'x'"),
        ("a,1,2\na,3,4\n", "again"),
        ("a,1,2\nb,nan,1\n", "NaN"),
        ("", "no vectors"),
    ],
)
def test_a_bad_sheet_names_the_cause(text, message):
    Path("x.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_vectors("x.csv")


def test_numpy_files_in_their_usual_forms_and_no_pickle():
    np.savez("each.npz", a=[1.0, 2], b=[3.0, 4])
    np.savez("both.npz", ids=["a", "b"], embeddings=np.array([[1, 2], [3, 4]], np.float16))
    for name in ("each.npz", "both.npz"):
        assert load_vectors(name)[0] == ["a", "b"]
        assert load_vectors(name)[1].tolist() == [[1, 2], [3, 4]]

    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("trap.npy", np.array([Trap()]))
    np.save("flat.npy", np.ones(3))
    refused("cluster-speakers trap.npy out", "trap.npy", "pickles are never loaded")
    refused("cluster-speakers flat.npy out", "a vector a row", "(3,)")
    assert not Path("unpickled").exists()


def test_from_npy_to_labels_as_csv_and_back():
    vectors, speakers = voices([15] * 5)
    np.save("x.npy", 1e-6 * (vectors + 40))
    sh("cluster-speakers x.npy labels.csv; cluster-incremental state.db x.npy online.tsv")
    assert Path("labels.csv").read_text().startswith("key,speaker\n0,")
    assert partition(list(read_labels("labels.csv").values())) == partition(speakers)
    assert partition(list(read_labels("online.tsv").values())[30:]) == partition(speakers[30:])


def test_with_p_a_vector_with_nan_is_a_warning():
    write_table("x.ark", {"a": np.ones(3), "b": np.array([1, np.nan, 1]), "c": np.ones(3)})
    refused("cluster-speakers ark:x.ark -", "key b", "NaN")
    done = sh("cluster-speakers ark,p:x.ark -")
    assert done.stdout == "a 1\nc 1\n"
    assert "warning: ark,p:x.ark, key b" in done.stderr


UNIT = np.round(np.random.default_rng(0).normal(size=(40, 12)) / 12**0.5, 4)


def write_sheet(before=None, after=None, titles=None, last_row=None):
    """UNIT between further columns, which are given as {title: values}."""
    before, after = before or {}, after or {}
    rows = [[*before, *titles, *after]] if titles else []
    rows += zip(*before.values(), *UNIT.T, *after.values(), strict=True)
    rows += [last_row] if last_row else []
    Path("x.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


IDS, SECONDS = list(range(1001, 1041)), np.linspace(1.25, 9, 40).round(2)


@pytest.mark.filterwarnings("ignore:.*(not read|left out)")
@pytest.mark.parametrize("titles", [[f"v{x}" for x in range(12)], list(range(12)), list("abcdefghijkl")])
@pytest.mark.parametrize(
    "before, after",
    [
        ({"clip_id": IDS}, {}),
        ({"Clip ID": IDS, "duration": SECONDS}, {}),
        ({"speaker_id": [7] * 40, "id": IDS}, {"Duration (s)": SECONDS, "note": ["x"] * 40}),
    ],
)
def test_columns_that_the_header_shows_are_no_dimensions_are_not_read_as_such(titles, before, after):
    write_sheet(before, after, titles, ["Total", *[1] * (len(before) + len(after) + 11)])
    keys, vectors = load_vectors("x.csv")
    assert keys == list(map(str, IDS))
    assert np.allclose(vectors, UNIT)


@pytest.mark.parametrize(
    "form, column",
    [
        ({"before": {"key": IDS, "": SECONDS}}, "number 2"),
        ({"after": {"": [3, 4] * 20}}, "number 13"),
        ({"after": {"weight": SECONDS}, "titles": list("abcdefghijkl")}, "weight"),
        ({"after": {"f1": SECONDS, "f2": SECONDS}, "titles": [f"v{x}" for x in range(12)]}, "f1"),
    ],
)
def test_a_doubtful_column_is_named(form, column):
    write_sheet(**form)
    with pytest.raises(InputError, match=column):
        load_vectors("x.csv")


def test_only_a_last_row_is_a_total():
    Path("x.csv").write_text("sum,1.5,2\nb,3,4\nTotal,4.5,6\n")
    with pytest.warns(UserWarning, match="line 3: left out the row 'Total'"):
        assert load_vectors("x.csv")[0] == ["sum", "b"]


def test_cells_that_say_there_is_no_label_make_no_speaker():
    Path("x.csv").write_text("clip_id,speaker\na,Ann\nb,n/a\nc,#N/A\nd,N/A\n")
    with pytest.warns(UserWarning, match="3 rows have no label"):
        assert read_labels("x.csv") == {"a": "Ann"}


@pytest.mark.parametrize("cell", ["#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "Err:502", "NA"])
def test_an_error_cell_is_refused_with_its_line(cell):
    Path("x.csv").write_text(f"a,Ann\nb,{cell}\n")
    with pytest.raises(InputError, match="line 2"):
        read_labels("x.csv")
