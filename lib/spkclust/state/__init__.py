"""The lasting state: stored segments, on-line labelling, corrections and the inbox."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "store": "Store",
        "incremental": "IncrementalClusterer",
        "records": "Arrival Assignment StoredSegment StoredSpeaker",
        "inbox": "Inbox",
        "questions": "Questions",
        "transfer": "change_model state_from_result",
    },
)
