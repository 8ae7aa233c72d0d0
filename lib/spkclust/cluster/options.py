"""The settings of the default clustering. Free of numpy, so that `--help` stays quick."""

from dataclasses import dataclass

from spkclust.errors import InputError
from spkclust.settings import Settings, setting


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
class SearchOptions(Settings):
    """How neighbours are found."""

    search: str = setting(
        "auto", "Neighbour search; auto is exact up to 20,000 vectors.", choices=("auto", "exact", "approximate")
    )

    @property
    def exact(self) -> bool | None:
        return None if self.search == "auto" else self.search == "exact"
