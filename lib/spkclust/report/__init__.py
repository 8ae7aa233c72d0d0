"""One HTML file about a clustering, and tables of its labels."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "page": "Report state_report",
        "clips": "Clip",
    },
)
