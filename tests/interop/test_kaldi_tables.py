import os

import numpy as np
import pytest

from helpers import keyed, sh, write_table
from spkclust.kaldi.tables import read_table

RNG = np.random.default_rng(0)
MATRICES = keyed(RNG.normal(size=(rows, 7)).astype(np.float32) for rows in (1, 3, 8, 9, 200))


def assert_equal_tables(first, second, tolerance=0.0):
    first, second = dict(first), dict(second)
    assert list(first) == list(second)
    assert first
    for key in first:
        assert first[key].size == second[key].size
        assert np.abs(first[key].ravel() - second[key].ravel()).max(initial=0) <= tolerance


@pytest.mark.parametrize("method", [1, 2, 3, 5])
def test_we_decode_kaldis_compression_as_it_does(kaldi, method):
    write_table("x.ark", MATRICES)
    sh(f"copy-feats --compress --compression-method={method} ark:x.ark ark,scp:c.ark,c.scp")
    assert_equal_tables(read_table("scp:c.scp"), read_table("ark:copy-feats ark:c.ark ark:- |"), 2e-6)


def test_an_empty_compressed_matrix_does_not_derail_the_rest(kaldi):
    write_table("x.ark", {"empty": np.zeros((0, 0), np.float32), **MATRICES})
    assert [len(x) for _, x in read_table("ark:copy-feats --compress ark:x.ark ark:- |")] == [0, 1, 3, 8, 9, 200]


@pytest.mark.parametrize("form", ["CM", "CM2", "CM3"])
def test_kaldi_decodes_our_compression_as_we_do(kaldi, form):
    write_table("x.ark", MATRICES)
    sh(f"copy-table --compress={form} ark:x.ark ark:c.ark")
    assert_equal_tables(read_table("ark:c.ark"), read_table("ark:copy-feats ark:c.ark ark:- |"), 2e-6)


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_pipes_work_in_both_directions(kaldi, form):
    write_table(f"{form}:| copy-feats ark:- {form}:x.ark", MATRICES)
    sh(f"copy-feats ark:x.ark {form}:- | copy-table ark:- {form}:- | copy-feats ark:- ark:y.ark")
    assert_equal_tables(read_table("ark:y.ark"), MATRICES, 1e-6)


def test_ranges_mean_the_same(kaldi):
    write_table("ark,scp:x.ark,x.scp", MATRICES)
    sh("tail -n 1 x.scp | sed 's/$/[5:20,2:4]/' >r.scp")
    assert_equal_tables(read_table("scp:r.scp"), read_table("ark:copy-feats scp:r.scp ark:- |"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["mat", "vec_flt"])
def test_kaldi_io_and_we_read_each_other(monkeypatch, dtype, kind):
    monkeypatch.setenv("PATH", os.environ["PATH"])  # importing it changes PATH
    import kaldi_io

    entries = {key: (x if kind == "mat" else x[0]).astype(dtype) for key, x in MATRICES.items()}
    for form in ("ark", "ark,t"):
        write_table(f"{form},scp:x.ark,x.scp", entries)
        assert_equal_tables(getattr(kaldi_io, f"read_{kind}_ark")("x.ark"), entries, 1e-6)
        assert_equal_tables(getattr(kaldi_io, f"read_{kind}_scp")("x.scp"), entries, 1e-6)
    with open("y.ark", "wb") as file:
        for key, array in entries.items():
            getattr(kaldi_io, f"write_{kind}")(file, array, key=key)
    assert_equal_tables(read_table("ark:y.ark"), entries)
