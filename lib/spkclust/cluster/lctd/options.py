"""The settings of LCTD clustering. Free of numpy, so that `--help` stays quick."""

from dataclasses import dataclass

from spkclust.settings import Settings, setting

DISTANCES = ("lctd1", "lctd2", "transitive", "cosine", "euclidean")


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
