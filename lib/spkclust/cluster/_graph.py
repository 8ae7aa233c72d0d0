"""Connected components of a list of edges."""

import numpy as np
import scipy

from spkclust.arrays import Labels


def components(count: int, left: Labels, right: Labels) -> Labels:
    """For each of `count` nodes, the number of its component, from 0 in the order of their lowest nodes."""
    edges = scipy.sparse.coo_matrix((np.ones(len(left), bool), (left, right)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1].astype(np.intp)
