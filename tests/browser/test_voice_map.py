import numpy as np
from scipy.spatial.distance import pdist
from sklearn.manifold import smacof

from spkclust.arrays import unit_rows
from spkclust.export.voice_map import _laid_out


def test_clusters_lie_where_scikit_learn_puts_them():
    centres = unit_rows(np.random.default_rng(0).standard_normal((30, 8)))
    centred = centres - centres.mean(axis=0)
    start = centred @ np.linalg.svd(centred)[2][:2].T
    wanted = smacof(np.maximum(1 - centres @ centres.T, 0), init=start, n_init=1, max_iter=60, eps=0.0)[0]
    assert np.allclose(pdist(_laid_out(centres)), pdist(wanted), atol=1e-3)
