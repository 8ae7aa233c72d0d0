"""sherpa-onnx as a peer, on two cores: `embed NETWORK DATA HALF`, or `diarize NETWORK SEGMENTATION THRESHOLD FOLDER`."""

import sys
from pathlib import Path

import sherpa_onnx
import soundfile


def embed(network, data, half):
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(network, 1))
    paths = dict(map(str.split, Path(data, "wav.scp").read_text().splitlines()))
    for _, recording, start, end in map(str.split, Path(data, "segments").read_text().splitlines()[int(half) :: 2]):
        span = {"start": int(16000 * float(start)), "stop": int(16000 * float(end))}
        stream = extractor.create_stream()
        stream.accept_waveform(16000, soundfile.read(paths[recording], dtype="float32", **span)[0])
        stream.input_finished()
        extractor.compute(stream)


def diarize(network, segmentation, threshold, folder):
    pyannote = sherpa_onnx.OfflineSpeakerSegmentationPyannoteModelConfig(segmentation)
    diarizer = sherpa_onnx.OfflineSpeakerDiarization(
        sherpa_onnx.OfflineSpeakerDiarizationConfig(
            segmentation=sherpa_onnx.OfflineSpeakerSegmentationModelConfig(pyannote, num_threads=2),
            embedding=sherpa_onnx.SpeakerEmbeddingExtractorConfig(network, 2),
            clustering=sherpa_onnx.FastClusteringConfig(num_clusters=-1, threshold=float(threshold)),
        )
    )
    for path in sorted(Path(folder).iterdir()):
        for x in diarizer.process(soundfile.read(path, dtype="float32")[0]).sort_by_start_time():
            print(f"SPEAKER {path.stem} 1 {x.start:.3f} {x.end - x.start:.3f} <NA> <NA> {x.speaker} <NA> <NA>")


if __name__ == "__main__":
    {"embed": embed, "diarize": diarize}[sys.argv[1]](*sys.argv[2:])
