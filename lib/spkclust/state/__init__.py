"""The lasting state: stored segments, on-line labelling, corrections and the inbox."""
