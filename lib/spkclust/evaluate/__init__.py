"""Scores, experiment protocols, plots and the report."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "purity": "Purity score_purity",
        "diarization": "DiarizationErrors score_diarization",
        "verification": "ErrorRates TrialScorer",
    },
)
