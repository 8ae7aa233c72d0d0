"""What is known of a set's segments besides how they sound, and how that bears on their clusters."""

import numpy as np

from spkclust.arrays import Array, Labels, Vector
from spkclust.scoring.classifier import Inputs


class Evidence:
    """This one knows nothing. Each kind overrides what it bears on."""

    def partners(self, labels: Labels) -> Labels:
        """(clusters,) for each, one more that it is worth judging with, or -1."""
        return np.full(labels.max() + 1, -1)

    def weigh(self, labels: Labels, pairs: Labels, inputs: Inputs, margins: Vector) -> Vector:
        """The margins of these pairs of clusters, with this evidence added."""
        return margins

    def lets_move(self, labels: Labels, rows: Labels, rivals: Labels) -> Array:
        """Which of these segments may leave for the clusters that they sound more like."""
        return np.ones(len(rows), bool)
