"""From audio to feature frames."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "options": "FeatureOptions MfccOptions",
        "mfcc": "compute_fbank compute_mfcc",
        "pipeline": "compute_features",
        "vad": "NoSpeechError",
        "files": "read_front_end",
    },
)
