"""The probability that two groups of segments are the same speaker."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(__name__, {"same_speaker": "SameSpeakerModel"})
