"""Pretrained networks, run from ONNX files."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "embedder": "NetworkEmbedder",
        "options": "FbankOptions",
        "segmentation": "SegmentationNetwork",
    },
)
