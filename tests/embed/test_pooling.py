"""Pooling with a partial last window. `.ci/wheel` runs these on the oldest onnxruntime too."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from networks import miniature_campplus, save_graph
from spkclust.embed.network.session import Network


def pooled(values, kernel, stride, pad):
    padded = np.pad(values, pad)
    starts = range(0, len(padded) - kernel + stride, stride)
    return [padded[start : start + kernel].mean() for start in starts if start < len(values) + pad]


@pytest.mark.parametrize("device", ["cpu", "cpu-float32"])
@pytest.mark.parametrize("kernel, stride, pad", [(100, 100, 0), (7, 3, 0), (7, 3, 2), (10, 4, 5)])
def test_the_last_window_is_divided_by_what_it_holds(device, kernel, stride, pad):
    settings = {"kernel_shape": [kernel], "strides": [stride], "pads": [pad, pad]}
    pool = helper.make_node("AveragePool", ["x"], ["y"], ceil_mode=1, count_include_pad=1, **settings)
    network = Network(save_graph("x.onnx", [pool], {"x": [1, 1, "T"]}, {"y": [1, 1, "S"]}), device=device)
    for length in (101, 150, 200, 257):
        values = np.random.default_rng(length).uniform(1, 2, length).astype(np.float32)
        assert network.run(values[None, None])[0].ravel() == pytest.approx(pooled(values, kernel, stride, pad), 1e-5)


class AveragePool(onnx.reference.op_run.OpRun):
    def _run(self, x, **_):
        return (np.apply_along_axis(pooled, 2, x, 100, 100, 0).astype(np.float32),)


class ConvTranspose(onnx.reference.op_run.OpRun):
    def _run(self, x, *_, **__):
        return (x.repeat(100, axis=2),)


@pytest.mark.parametrize("device, error", [("cpu", 0.003), ("cpu-float32", 1e-5)])
def test_campplus_gives_the_vectors_that_numpy_does(device, error):
    model = onnx.load(path := miniature_campplus("x.onnx"))
    model.opset_import[0].version = 15  # the reference's batch normalisation of earlier ones is that of training
    network = Network(path, device=device)
    for frames in (37, 100, 130, 257):
        batch = np.random.default_rng(frames).standard_normal((1, frames, 80), np.float32)
        (wanted,) = ReferenceEvaluator(model, new_ops=[AveragePool, ConvTranspose]).run(None, {"x": batch})
        assert np.linalg.norm(network.run(batch)[0] - wanted) < error * np.linalg.norm(wanted)
