"""Who spoke each of many speech segments, and when in long recordings, with Kaldi's files at every stage."""

from spkclust.exports import lazy_exports

__version__ = "0.4.0"
__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "audio.decoding": "read_audio",
        "cluster.estimators": "LctdClustering PldaMeanShift SpeakerClustering",
        "cluster.lctd.clustering": "cluster_lctd",
        "cluster.lctd.options": "LctdOptions",
        "cluster.meanshift.offline": "cluster_meanshift",
        "cluster.meanshift.options": "MeanShiftOptions",
        "cluster.constraints": "Constraints",
        "cluster.repeats": "SegmentTimes",
        "cluster.speakers": "cluster_speakers",
        "errors": "InputError",
        "evaluate.diarization": "score_diarization",
        "evaluate.purity": "score_purity",
        "ingest.pipelines": "diarize_audio diarize_files label_transcript",
        "kaldi.tables": "load_vectors",
        "model.extraction": "cluster_audio cluster_files",
        "model.folders": "load_model",
        "model.model": "Model",
        "model.verification": "verify_speaker",
    },
)
