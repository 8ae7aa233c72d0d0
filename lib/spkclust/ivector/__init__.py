"""From feature frames to i-vectors."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "extractor": "Extractor extract_ivectors",
        "ubm": "DiagonalUbm FullUbm",
        "ubm_training": "train_ubm",
        "files": "read_extractor read_ubm write_extractor write_ubm",
    },
)
