"""The settings of the paper's mean shift. Free of numpy, so that `--help` stays quick."""

from dataclasses import dataclass

from spkclust.cluster.options import SearchOptions
from spkclust.settings import setting


@dataclass(frozen=True, kw_only=True)
class MeanShiftOptions(SearchOptions):
    """The settings of the paper's mean shift."""

    k: int = setting(10, "Neighbours in each mean.", low=1)
    threshold: float = setting(0.4, "Modes closer than this share a cluster.", low=0)
    score: str = setting(
        "auto",
        "How neighbours are ranked; auto is plda with a backend, else cosine.",
        choices=("auto", "plda", "cosine", "euclidean"),
    )
    bandwidth: float = setting(
        0.0,
        "If not 0, take all neighbours within this distance (1 - cosine; minus the PLDA score) instead of k.",
        low=0,
    )
    merge_space: str = setting(
        "auto",
        "Where the threshold applies: to projected unit-length modes or raw ones; auto is raw for euclidean only.",
        choices=("auto", "projected", "raw"),
    )
    max_iters: int = setting(50, "Most shifts of one point.", low=1)
    normalize_length: bool = setting(False, "Normalise the length once more inside PLDA, as Kaldi's scorers do.")
    simple_length_normalization: bool = setting(False, "With --normalize-length, scale to sqrt(dim).")
