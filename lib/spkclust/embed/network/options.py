"""The settings of a speaker network's front end. Free of numpy, so that `--help` stays quick."""

from dataclasses import dataclass

from spkclust.features.options import MfccOptions
from spkclust.settings import setting

DEVICES = {
    "cpu": "CPUExecutionProvider",
    "cpu-float32": "CPUExecutionProvider",  # runs CAM++ as its file is, with no layer in 8 bits
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "directml": "DmlExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}
"""Each choice of `--device`, and its provider in onnxruntime."""


@dataclass(frozen=True, kw_only=True)
class FbankOptions(MfccOptions):
    """Kaldi's filter banks, and how a network wants them. The options of cepstra have no effect."""

    num_mel_bins: int = setting(80, "Number of mel filters.", low=13, high=1024)
    subtract_mean: bool = setting(True, "Subtract each segment's mean.")
    normalize_samples: bool = setting(True, "Scale the samples to [-1, 1]; else they stay on the 16-bit scale.")
    detect_speech: bool = setting(
        True, "Skip segments with no speech, and cut down those that are mostly something else."
    )
