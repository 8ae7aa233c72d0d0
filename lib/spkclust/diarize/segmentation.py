"""The pyannote segmentation network: which of up to three speakers talk in each frame of ten seconds."""

from pathlib import Path

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.samples import FULL_SCALE
from spkclust.embed.network.session import Network
from spkclust.errors import InputError, located

RATE = 16000
WINDOW_SAMPLES = 160_000
FRAME_SAMPLES = 270
FIRST_FRAME_CENTRE = 495
"""A frame sees 991 samples."""
# Its classes: nobody, each speaker alone, and each pair.
_SPEAKERS_OF_CLASS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


class SegmentationNetwork:
    """An ONNX file that maps (batch, 1, samples) to (batch, frames, 7) log posteriors."""

    def __init__(self, path: str | Path, *, device: str = "cpu") -> None:
        self._network = Network(path, device=device)
        refusal = f"{path} is not a pyannote segmentation model"
        self.path = Path(path)
        with located(refusal):
            shape = self._network.run(np.zeros((1, 1, RATE), np.float32))[0].shape
        if len(shape) != 3 or shape[2] != len(_SPEAKERS_OF_CLASS) or abs(shape[1] - RATE / FRAME_SAMPLES) > 5:
            raise InputError(f"{refusal}: a second gives {shape}, not (1, 56, 7)")

    def activity(self, samples: Vector) -> Matrix:
        """(frames, 3) chances that each of the window's speakers talks, from samples on the 16-bit scale."""
        window = np.pad(samples, (0, WINDOW_SAMPLES - len(samples))) / np.float32(FULL_SCALE)
        logits = self._network.run(window[None, None])[0][0]
        posteriors = np.exp(logits - logits.max(axis=1, keepdims=True))
        return posteriors / posteriors.sum(axis=1, keepdims=True) @ _SPEAKERS_OF_CLASS
