"""Connected components. scipy's would add its whole linear algebra to every start-up."""

import numpy as np

from spkclust.arrays import Labels


def components(count: int, left: Labels, right: Labels) -> Labels:
    """For each of `count` nodes, the lowest node that the edges (left, right) connect it to."""
    roots = np.arange(count)
    while (apart := left != right).any():
        left, right = left[apart], right[apart]
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while (roots != (higher := roots[roots])).any():
            roots = higher
        left, right = roots[left], roots[right]
    return roots
