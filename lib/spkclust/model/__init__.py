"""A model as a whole: its embedder, backend and calibration, and where they come from."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "model": "Model",
        "folders": "copy_model load_model",
        "extraction": "cluster_embeddings cluster_files embed_files",
        "verification": "Verification verify_speaker",
    },
)
