"""The settings of the clustering methods. Free of numpy, so that `--help` stays quick."""

from dataclasses import dataclass

from spkclust.errors import InputError
from spkclust.settings import Settings, setting

DISTANCES = ("lctd1", "lctd2", "transitive", "cosine", "euclidean")


@dataclass(frozen=True, kw_only=True)
class CountOptions(Settings):
    """What the user knows of the number of speakers."""

    num_clusters: int = setting(0, "The number of speakers; 0 if it is not known.", low=0)
    min_clusters: int = setting(0, "The least number of speakers; 0 for no bound.", low=0)
    max_clusters: int = setting(0, "The greatest number of speakers; 0 for no bound.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [x for x in (self.min_clusters, self.num_clusters, self.max_clusters) if x]
        if given != sorted(given):
            raise InputError("--min-clusters, --num-clusters and --max-clusters contradict each other")

    def bounds(self, num_vectors: int, *, refuse: bool = True) -> tuple[int, int]:
        """The least and the greatest number of clusters. More than there are vectors are refused, or lowered."""
        if (least := self.num_clusters or self.min_clusters or 1) > num_vectors and refuse:
            raise InputError(f"cannot make {least} clusters from {num_vectors} vectors")
        return min(least, num_vectors), self.num_clusters or self.max_clusters or num_vectors


@dataclass(frozen=True, kw_only=True)
class MeanShiftOptions(Settings):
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
    search: str = setting(
        "auto", "Neighbour search; auto is exact up to 20,000 vectors.", choices=("auto", "exact", "approximate")
    )

    @property
    def exact(self) -> bool | None:
        return None if self.search == "auto" else self.search == "exact"


@dataclass(frozen=True, kw_only=True)
class LctdOptions(Settings):
    """The settings of LCTD clustering."""

    distance: str = setting("lctd1", "The pairwise distance.", choices=DISTANCES)
    alpha: float = setting(0.5, "Weight of the transitive distance in lctd2.", low=0, high=1)
    svd: bool = setting(True, "Cluster the top singular vectors, rather than the rows of the distance matrix.")
    num_eigenvectors: int = setting(
        0, "Singular vectors kept; 0 for as many as clusters, but at most twice the dimension.", low=0
    )
    kmeans_only: bool = setting(False, "Run cosine k-means on the vectors themselves: the paper's baseline.")
    num_restarts: int = setting(0, "Runs of k-means, the best kept; 0 for 10, and fewer on large inputs.", low=0)
    whiten: bool = setting(False, "Centre and whiten with the vectors' own statistics first.")
    seed: int = setting(0, "Seed of the random choices.", low=0)
