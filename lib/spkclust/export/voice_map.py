"""A map of voices in two dimensions."""

import numpy as np

from spkclust.arrays import Labels, Matrix, sum_by_label, unit_rows
from spkclust.scoring.neighbours import exact_search

_LANDMARKS = 400
_LAYOUT_STEPS = 60
_PULL = 12  # a point 0.1 nearer in cosine to one cluster than to another is drawn three times as much by it


def _laid_out(centres: Matrix) -> Matrix:
    if len(np.unique(centres, axis=0)) < 5 or centres.shape[1] < 2:
        angles = 2 * np.pi * np.arange(len(centres)) / len(centres)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    centred = centres - centres.mean(axis=0)
    places = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    wanted = np.maximum(1 - centres @ centres.T, 0)
    # SMACOF. scikit-learn has it, but takes a second to load, and each correction draws the map again.
    for _ in range(_LAYOUT_STEPS):
        ratios = wanted / np.maximum(np.hypot(*(x[:, None] - x for x in places.T)), 1e-5)
        np.fill_diagonal(ratios, 0)
        places = (ratios.sum(axis=1, keepdims=True) * places - ratios @ places) / len(places)
    return places


def voice_map(points: Matrix, clusters: Labels, *, seed: int = 0) -> Matrix:
    """(points, 2). The largest clusters are placed by their distances, and each point among its nearest of them."""
    sizes = np.bincount(clusters)
    rng = np.random.default_rng(seed)
    largest = np.argsort(-sizes, kind="stable")[: min(_LANDMARKS, np.count_nonzero(sizes))]
    centres = unit_rows(sum_by_label(points, clusters, len(sizes))[largest])
    placed = _laid_out(centres)
    scores, nearest = exact_search(points, centres, 3)
    weights = np.exp(_PULL * (scores - scores[:, :1]))[:, :, None]
    # What is left of a point after its cluster spreads it around that place.
    offsets = (points - scores[:, :1] * centres[nearest[:, 0]]) @ rng.standard_normal((points.shape[1], 2))
    return (weights * placed[nearest]).sum(axis=1) / weights.sum(axis=1) + offsets * 0.12 * (np.ptp(placed) + 1) / len(
        placed
    ) ** 0.5


def unit_square(places: Matrix) -> list[list[float]]:
    """The places between 0 and 1, rounded for a page."""
    return ((places - places.min(axis=0) + 1e-9) / (np.ptp(places, axis=0) + 2e-9)).astype(float).round(4).tolist()
