"""Who spoke when: pieces of one speaker, their clustering, and turns again from the labels."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "recordings": "diarize_files",
        "pieces": "Piece find_pieces",
        "turns": "rebuild_turns",
    },
)
