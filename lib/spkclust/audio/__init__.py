"""Decoding, resampling, and folders and lists of recordings."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "samples": "Audio encode_wav resample",
        "decoding": "open_audio read_audio decode_audio",
        "folders": "read_data scan_folder",
        "sources": "map_segments map_streams map_folder",
        "preparing": "prepare_data",
    },
)
