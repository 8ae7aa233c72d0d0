"""Writes Resemblyzer's speaker encoder, from its makers' package, as an ONNX network that takes a waveform.

usage: resemblyzer_network.py OUT.onnx
needs: pip install torch onnx numpy librosa; pip install --no-deps resemblyzer
"""

import sys
from importlib.metadata import distribution

import librosa
import numpy as np
import torch

RATE = 16000
WINDOW = 400
SHIFT = 160
PART_FRAMES = 160  # it was trained on pieces of this length
LEVEL = 10 ** (-30 / 20)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(40, 256, 3, batch_first=True)
        self.linear = torch.nn.Linear(256, 256)
        waves = np.fft.rfft(np.diag(np.hanning(WINDOW + 1)[:-1]), axis=0)
        self.waves = torch.tensor(np.concatenate([waves.real, waves.imag])[:, None], dtype=torch.float32)
        self.filters = torch.tensor(np.tile(librosa.filters.mel(sr=RATE, n_fft=WINDOW, n_mels=40), 2))

    def forward(self, waveform):
        waveform = waveform * LEVEL / (waveform.square().mean().sqrt() + 1e-9)
        frames = (self.filters @ torch.conv1d(waveform[:, None], self.waves, stride=SHIFT)[0].square()).T
        parts = (frames.shape[0] + PART_FRAMES - 1) // PART_FRAMES
        parts = frames[: frames.shape[0] // parts * parts].reshape(parts, -1, 40)
        vectors = torch.relu(self.linear(self.lstm(parts)[0][:, -1]))
        return torch.nn.functional.normalize(vectors).mean(dim=0, keepdim=True)


if __name__ == "__main__":
    encoder = Encoder().eval()
    weights = distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")
    encoder.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True)["model_state"], strict=False)
    names = {"input_names": ["waveform"], "output_names": ["embedding"], "dynamic_axes": {"waveform": {1: "samples"}}}
    torch.onnx.export(encoder, torch.rand(1, 3 * RATE), sys.argv[1], opset_version=13, dynamo=False, **names)
