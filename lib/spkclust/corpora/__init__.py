"""NIST's corpora as they are shipped, and stand-ins for them."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "challenge": "prepare_challenge",
        "sre08": "prepare_sre08",
        "simulation": "simulate_challenge",
    },
)
