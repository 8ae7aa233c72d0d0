"""Projection and PLDA: the space in which i-vectors are compared."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "model": "Backend Calibration",
        "plda": "Plda train_plda",
        "training": "train_backend",
        "files": "read_backend write_backend",
    },
)
