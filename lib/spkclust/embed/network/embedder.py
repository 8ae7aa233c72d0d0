"""Speaker networks that take filter banks, such as those of 3D-Speaker and WeSpeaker."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.samples import FULL_SCALE, on_pcm_scale, resample
from spkclust.embed.embedding import Embedding, mean_embedding
from spkclust.embed.network.options import FbankOptions
from spkclust.embed.network.session import Network
from spkclust.errors import InputError, located
from spkclust.features.mfcc import compute_fbank
from spkclust.features.vad import VAD_FRAMES, NoSpeechError, SpeechDetector

_MOST_FRAMES = 3000  # at once: memory grows with them, and a vector gains nothing past half a minute
_LEAST_FRAMES = 20  # fewer are repeated, since the networks halve them and then take a deviation
# A pause helps a network more than a splice, so a segment is cut down only if less than this share of it is speech.
_LEAST_SPEECH_SHARE = 0.5


FAMILIES: dict[str, dict[str, Any]] = {
    "3d-speaker": {"window_type": "povey", "normalize_samples": True},
    "wespeaker": {"window_type": "hamming", "normalize_samples": False},
}
"""The options that a network's shape does not show, and that must be right for its vectors to be any good."""
# For exports with no metadata: the two projects' own, and onnx-community's.
_FAMILY_OF_INPUT = {"feature": "3d-speaker", "feats": "wespeaker", "input_features": "wespeaker"}


def _known_options(network: Network) -> dict[str, Any]:
    metadata = network.metadata
    family = metadata.get("framework", _FAMILY_OF_INPUT.get(network.inputs[0].name, ""))
    options = dict(FAMILIES.get(family.lower(), {}))
    if "normalize_samples" in metadata:
        options["normalize_samples"] = metadata["normalize_samples"] != "0"
    bins = network.inputs[0].shape[2]
    rate = metadata.get("sample_rate", "")
    options["num_mel_bins"] = bins if isinstance(bins, int) else 80
    options["sample_frequency"] = float(rate) if rate.isdecimal() else 16000.0
    return options


class NetworkEmbedder:
    """An ONNX file that maps (batch, frames, filters) to (batch, dim).

    Args:
        overrides: fields of `FbankOptions` that differ from those of the network's family.
    """

    def __init__(self, path: str | Path, *, device: str = "cpu", **overrides: Any) -> None:
        self.network = Network(path, device=device)
        self.overrides = overrides
        inputs = self.network.inputs
        refusal = f"{path} is not a speaker network of filter banks, such as campplus"
        shape = inputs[0].shape if len(inputs) == 1 else []
        if len(shape) != 3 or isinstance(shape[1], int) or inputs[0].type != "tensor(float)":
            raise InputError(f"{refusal}: it takes {[x.shape for x in inputs]}, not (batch, frames, 80)")
        options = _known_options(self.network) | overrides
        with located(refusal):
            self.front_end = FbankOptions(**options)
            trial = np.random.default_rng(0).standard_normal((1, 50, self.front_end.num_mel_bins), np.float32)
            outputs = self.network.run(trial)
        if not (vectors := [place for place, x in enumerate(outputs) if x.ndim == 2 and len(x) == 1 and x.size > 1]):
            raise InputError(f"{refusal}: it gives {[x.shape for x in outputs]}, not (batch, dim)")
        if not options.keys() >= FAMILIES["wespeaker"].keys():
            raise InputError(
                f"{path} is no export that we know, so its front end must be given. Put it in a folder with a file "
                "fbank.conf that sets --window-type and --normalize-samples: povey and true for 3D-Speaker's "
                "networks, hamming and false for WeSpeaker's"
            )
        self._output = vectors[0]
        self.dim = outputs[vectors[0]].size
        self.rate, self.channel = self.front_end.sample_frequency, self.front_end.channel
        self._vad_frames = replace(VAD_FRAMES, sample_frequency=self.rate)

    @cached_property
    def file_digest(self) -> str:
        """The SHA-256 of the ONNX file."""
        return hashlib.sha256(self.network.path.read_bytes()).hexdigest()

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.file_digest + self.front_end.changed_options()).encode()).hexdigest()

    def filter_banks(self, samples: Vector) -> Matrix:
        """From samples on the 16-bit scale at `rate`, before the mean is subtracted."""
        return compute_fbank(
            samples / np.float32(FULL_SCALE if self.front_end.normalize_samples else 1), self.front_end
        )

    def _vector(self, frames: Matrix) -> Vector:
        frames = frames - frames.mean(axis=0) if self.front_end.subtract_mean else frames
        vector = self.network.run(np.tile(frames, (-(-_LEAST_FRAMES // len(frames)), 1))[None])[self._output][0]
        if not np.isfinite(vector).all():
            raise NoSpeechError("the network gives no finite vector for it")
        return vector.astype(np.float32)

    def embedding(self, samples: Vector, rate: float) -> Embedding:
        samples = resample(on_pcm_scale(samples), rate, self.rate)
        fingerprint = None
        frames = self.filter_banks(samples)
        seconds = len(samples) / self.rate
        if not len(frames):
            raise NoSpeechError("shorter than one frame" if len(samples) else "no samples")
        if self.front_end.detect_speech:
            detector = SpeechDetector.of(samples, self._vad_frames)
            speech = detector.speech()
            fingerprint = detector.fingerprint()
            seconds *= speech.mean()
            if speech.mean() < _LEAST_SPEECH_SHARE:
                frames = frames[speech[np.arange(len(frames)) * len(speech) // len(frames)]]
        parts = np.array_split(frames, -(-len(frames) // _MOST_FRAMES))
        return Embedding(
            mean_embedding([Embedding(self._vector(x), len(x)) for x in parts]).vector, float(seconds), fingerprint
        )
