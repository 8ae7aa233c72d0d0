"""Speaker networks that take filter banks, as those of 3D-Speaker and WeSpeaker do, or else a waveform."""

import copy
import hashlib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Array, Matrix, Vector
from spkclust.audio.samples import FULL_SCALE, on_pcm_scale, resample
from spkclust.embed.embedding import Embedding, mean_embedding
from spkclust.embed.network.options import FbankOptions
from spkclust.embed.network.session import Network
from spkclust.embed.pack import read_pack
from spkclust.errors import InputError, located
from spkclust.features.mfcc import compute_fbank
from spkclust.features.vad import VAD_FRAMES, NoSpeechError, SpeechDetector

_MOST_SECONDS = 30  # at once: memory grows with them, and a vector gains nothing past that
_LEAST_FRAMES = 20  # fewer are repeated, since the networks halve them and then take a deviation
_LEAST_WAVEFORM_SECONDS = 0.5
_TRIAL_CLIPS = 40
# A pause helps a network more than a splice, so a segment is cut down only if less than this share of it is speech.
_LEAST_SPEECH_SHARE = 0.5


FAMILIES: dict[str, dict[str, Any]] = {
    "3d-speaker": {"window_type": "povey", "normalize_samples": True},
    "wespeaker": {"window_type": "hamming", "normalize_samples": False},
}
"""The options that a network's shape does not show, and that must be right for its vectors to be any good."""
# For exports with no metadata: the two projects' own, and onnx-community's.
_FAMILY_OF_INPUT = {"feature": "3d-speaker", "feats": "wespeaker", "input_features": "wespeaker"}


def _takes_waveform(shape: list[Any]) -> bool:
    return len(shape) > 1 and shape[1:-1] in ([], [1]) and not isinstance(shape[-1], int)


def _known_options(network: Network) -> dict[str, Any]:
    metadata = network.metadata
    (given,) = network.inputs
    rate = metadata.get("sample_rate", "")
    options: dict[str, Any] = {"sample_frequency": float(rate) if rate.isdecimal() else 16000.0}
    if _takes_waveform(given.shape):
        options |= FAMILIES["3d-speaker"]  # samples in [-1, 1]; its window is its own affair
    else:
        options |= FAMILIES.get(metadata.get("framework", _FAMILY_OF_INPUT.get(given.name, "")).lower(), {})
        options["num_mel_bins"] = given.shape[2] if isinstance(given.shape[2], int) else 80
    if "normalize_samples" in metadata:
        options["normalize_samples"] = metadata["normalize_samples"] != "0"
    return options


class NetworkEmbedder:
    """An ONNX file that maps (batch, frames, filters), (batch, samples) or (batch, 1, samples) to a vector.

    Args:
        overrides: fields of `FbankOptions` that differ from those of the network's family.
    """

    def __init__(self, path: str | Path, *, device: str = "cpu", **overrides: Any) -> None:
        self.network = Network(path, device=device)
        self.overrides = overrides
        inputs = self.network.inputs
        refusal = f"{path} is not a speaker network, such as campplus"
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type == "tensor(float)" else []
        self.takes_waveform = _takes_waveform(shape)
        if not self.takes_waveform and (len(shape) != 3 or isinstance(shape[1], int)):
            raise InputError(
                f"{refusal}: it takes {[x.shape for x in inputs]}, not (batch, frames, 80), (batch, samples) or "
                "(batch, 1, samples) of any length"
            )
        options = _known_options(self.network) | overrides
        with located(refusal):
            self.front_end = FbankOptions(**options)
            noise = np.random.default_rng(0).standard_normal(int(self.front_end.sample_frequency), np.float32)
            outputs = self.network.run(self._batch(self._steps(1000 * noise)))
        vectors = [place for place, x in enumerate(outputs) if x.ndim in (2, 3) and x.size == x.shape[-1] > 1]
        if not vectors:
            raise InputError(f"{refusal}: it gives {[x.shape for x in outputs]}, not (batch, dim) or (batch, 1, dim)")
        if not options.keys() >= FAMILIES["wespeaker"].keys():
            raise InputError(
                f"{path} is no export that we know, so its front end must be given. Put it in a folder with a file "
                "fbank.conf that sets --window-type and --normalize-samples: povey and true for 3D-Speaker's "
                "networks, hamming and false for WeSpeaker's"
            )
        self._output = vectors[0]
        self.dim = outputs[vectors[0]].size
        self.rate = self.front_end.sample_frequency
        self.channel = self.front_end.channel
        self._vad_frames = replace(VAD_FRAMES, sample_frequency=self.rate)
        if device == "cpu" and not self.takes_waveform:
            self.network.quicken(self._trial_batches)

    def _trial_batches(self) -> list[Array]:
        """Of the pack's first corpus, in all its conditions."""
        pack = read_pack()
        rows = np.flatnonzero(pack.corpora == pack.corpora[0])
        rows = rows[:: len(rows) // _TRIAL_CLIPS]
        return [batch for _, batch in pack.map(lambda x: self._batch(self._steps(x)), rows, self.rate)]

    def with_front_end(self, front_end: FbankOptions) -> "NetworkEmbedder":
        """The same network, at the same rate."""
        other = copy.copy(self)
        other.front_end = front_end
        return other

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.network.digest + self.front_end.changed_options()).encode()).hexdigest()

    def _scaled(self, samples: Vector) -> Vector:
        return samples / np.float32(FULL_SCALE if self.front_end.normalize_samples else 1)

    def filter_banks(self, samples: Vector) -> Matrix:
        """From samples on the 16-bit scale at `rate`, before the mean is subtracted."""
        return compute_fbank(self._scaled(samples), self.front_end)

    def _steps(self, samples: Vector) -> Array:
        """Frames or samples, whichever the network takes."""
        return self._scaled(samples) if self.takes_waveform else self.filter_banks(samples)

    def _batch(self, steps: Array) -> Array:
        if self.takes_waveform:
            steps = np.resize(steps, max(len(steps), int(_LEAST_WAVEFORM_SECONDS * self.front_end.sample_frequency)))
            return np.array(steps, ndmin=len(self.network.inputs[0].shape))
        frames = steps - steps.mean(axis=0) if self.front_end.subtract_mean else steps
        return np.tile(frames, (math.ceil(_LEAST_FRAMES / len(frames)), 1))[None]

    def _vector(self, steps: Array) -> Vector:
        vector = self.network.run(self._batch(steps))[self._output].ravel()
        if not np.isfinite(vector).all():
            raise NoSpeechError("the network gives no finite vector for it")
        return vector.astype(np.float32)

    def embedding(self, samples: Vector, rate: float) -> Embedding:
        samples = resample(on_pcm_scale(samples), rate, self.rate)
        steps = self._steps(samples)
        seconds = len(samples) / self.rate
        fingerprint = None
        if not len(steps):
            raise NoSpeechError("shorter than one frame" if len(samples) else "no samples")
        if self.front_end.detect_speech:
            detector = SpeechDetector.of(samples, self._vad_frames)
            speech = detector.speech()
            fingerprint = detector.fingerprint()
            seconds *= speech.mean()
            if speech.mean() < _LEAST_SPEECH_SHARE:
                steps = steps[speech[np.arange(len(steps)) * len(speech) // len(steps)]]
        steps_a_second = self.rate if self.takes_waveform else 1000 / self.front_end.frame_shift
        parts = np.array_split(steps, math.ceil(len(steps) / (_MOST_SECONDS * steps_a_second)))
        vector = mean_embedding([Embedding(self._vector(x), len(x)) for x in parts]).vector
        return Embedding(vector, float(seconds), fingerprint)
