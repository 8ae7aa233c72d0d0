import numpy as np
import pytest

from spkclust.arrays import sum_by_label


@pytest.mark.parametrize("count", [0, 50, 9000], ids=["none", "few", "many"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_are_summed_by_label(count, dtype):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, 70)).astype(dtype)
    labels = rng.integers(5, size=count)
    weights = rng.random(count)
    sums = sum_by_label(rows, labels.astype(np.int8), 6, weights)
    assert sums.dtype == dtype
    assert np.allclose(sums, (weights * (labels == np.arange(6)[:, None])) @ rows, atol=1e-3)
