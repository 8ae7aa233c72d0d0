"""The local page for hearing and correcting a state."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "server": "open_server",
    },
)
