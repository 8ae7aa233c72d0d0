"""The one home of speakers: the store, labels on arrival, re-clustering and questions."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "store": "Store",
        "incremental": "IncrementalClusterer",
        "records": "Arrival",
        "questions": "Questions",
    },
)
