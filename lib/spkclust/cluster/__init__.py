"""From vectors to speaker labels."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "speakers": "Clustering cluster_speakers",
        "repeats": "Places",
        "meanshift": "cluster_meanshift",
        "lctd": "cluster_lctd",
        "options": "LctdOptions MeanShiftOptions",
        "estimators": "LctdClustering PldaMeanShift SpeakerClustering",
        "given": "assess_labels",
    },
)
