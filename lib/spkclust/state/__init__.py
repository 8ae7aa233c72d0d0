"""The lasting state: stored segments, on-line labelling, corrections and the inbox."""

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
