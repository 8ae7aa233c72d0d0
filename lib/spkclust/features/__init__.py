"""From audio to feature frames."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "options": "AugmentOptions FeatureOptions MfccOptions",
        "mfcc": "compute_fbank compute_mfcc",
        "pipeline": "NoSpeechError compute_features",
        "embedding": "Embedder Embedding",
        "files": "read_front_end write_front_end",
    },
)
