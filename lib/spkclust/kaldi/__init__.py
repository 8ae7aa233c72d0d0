"""Kaldi's specifiers, tables, model files and data folders: bytes to arrays and back."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "tables": "read_table read_matrices read_vectors load_vectors read_labels open_table",
        "data": "DataFolder Segment read_segments read_wav_scp",
        ".formats.rttm": "Turn read_rttm read_uem rttm_bytes",
    },
)
