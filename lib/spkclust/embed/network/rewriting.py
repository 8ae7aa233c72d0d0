"""CAM++ as a quicker graph that gives nearly the same vectors.

The exported graph works out each dense layer's context gate for every frame, though it changes only every 100, and
keeps time on the last axis, so that each layer's weights are packed again for every clip. Here the gates are found
once a span, and the layers are matrix products over (frames, channels), the large ones in 8 bits.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from spkclust.arrays import Array
from spkclust.embed.network.quantizing import QuantizedLayer, quantized_layer

_SPAN = 100  # frames that share a context
_ONNXRUNTIME_DOMAIN = "com.microsoft"
_OPSETS = {"": 13, _ONNXRUNTIME_DOMAIN: 1}


class _Graph:
    """A graph that is being built. Its methods take and give the names of values; arrays become constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def _name(self, value: str | Array) -> str:
        if isinstance(value, str):
            return value
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        self.nodes.append(
            helper.make_node(kind, list(map(self._name, inputs)), [f"value{len(self.nodes)}"], **attributes)
        )
        return self.nodes[-1].output[0]

    def linear(self, rows: str, weights: Array, bias: Array) -> str:
        """For weights of (inputs, outputs)."""
        return self("Gemm", rows, weights, bias)


class _Export:
    """The exported graph's weights."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.nodes = list(model.graph.node)
        self._values = {x.name: x for x in model.graph.initializer}
        for node in self.nodes:
            if node.op_type == "Constant":
                self._values[node.output[0]] = node.attribute[0].t
            elif node.op_type == "Identity" and node.input[0] in self._values:
                self._values[node.output[0]] = self._values[node.input[0]]

    def weights(self, node: onnx.NodeProto) -> list[Array]:
        return [numpy_helper.to_array(self._values[name]).astype(float) for name in node.input[1:]]

    def pointwise(self, node: onnx.NodeProto) -> tuple[Array, Array]:
        """(weights of (inputs, outputs), biases) of a convolution of width 1."""
        weights, *bias = self.weights(node)
        return weights[:, :, 0].T, bias[0] if bias else np.zeros(len(weights))

    def quantized(self, normalisation: onnx.NodeProto, convolution: onnx.NodeProto) -> QuantizedLayer:
        epsilon = _attribute(normalisation, "epsilon", 1e-5)
        return quantized_layer(self.weights(normalisation), epsilon, *self.pointwise(convolution))


def _attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(x) for x in node.attribute if x.name == name), default)


def _normalised_linear(graph: _Graph, rows: str, layer: QuantizedLayer) -> str:
    """The step follows each clip's own largest value, since short or narrowband clips overrun any fixed range."""
    rows = graph("Add", graph("Mul", rows, layer.factors), layer.offsets)
    largest = graph("Max", graph("ReduceMax", rows, keepdims=0), np.array(np.finfo(np.float32).eps))
    step = graph("Div", largest, np.array(255.0))
    zero = np.array(0, np.uint8)
    rounded = graph("QuantizeLinear", rows, step, zero)  # it is the ReLU too, since it stops at 0
    inputs = (rounded, layer.weights, step, layer.steps, zero, np.array(0, np.int8), layer.bias)
    return graph("MatMulIntegerToFloat", *inputs, domain=_ONNXRUNTIME_DOMAIN)


class _Timing:
    """The values that depend only on the number of frames, which all layers share."""

    def __init__(self, graph: _Graph, rows: str) -> None:
        zero, one = np.array(0), np.array(1)
        count = graph("Gather", graph("Shape", rows), zero)
        self._frames = graph("Range", zero, count, one)
        self.span_of_frame = graph("Div", self._frames, np.array(_SPAN))
        spans = graph("Range", zero, graph("Div", graph("Add", count, np.array(_SPAN - 1)), np.array(_SPAN)), one)
        is_member = graph("Equal", graph("Unsqueeze", spans, np.array([1])), self.span_of_frame)
        members = graph("Cast", is_member, to=onnx.TensorProto.FLOAT)
        span_means = graph("Div", members, graph("ReduceSum", members, np.array([1])))
        whole_mean = graph("Reciprocal", graph("Cast", count, to=onnx.TensorProto.FLOAT))
        self.context = graph("Add", span_means, whole_mean)
        """(spans, frames) weights that give each span's mean plus the whole clip's."""
        self._graph = graph
        self._taps: dict[int, str] = {}

    def taps(self, dilation: int) -> str:
        """(frames, 3) rows that a convolution of width 3 reads, once the frames are padded by the dilation."""
        if dilation not in self._taps:
            column = self._graph("Unsqueeze", self._frames, np.array([1]))
            self._taps[dilation] = self._graph("Add", column, dilation * np.arange(3))
        return self._taps[dilation]


def _gated_convolution(graph: _Graph, rows: str, timing: _Timing, export: _Export, layers: list[onnx.NodeProto]) -> str:
    local, squeeze, excite = layers
    (weights,) = export.weights(local)
    (dilation,) = _attribute(local, "dilations", [1])
    padded = graph("Pad", rows, np.array([dilation, 0, dilation, 0]))
    windows = graph("Flatten", graph("Gather", padded, timing.taps(dilation)))
    filtered = graph("MatMul", windows, weights.transpose(2, 1, 0).reshape(-1, len(weights)))
    squeezed = graph("Relu", graph.linear(graph("MatMul", timing.context, rows), *export.pointwise(squeeze)))
    gates = graph("Sigmoid", graph.linear(squeezed, *export.pointwise(excite)))
    return graph("Mul", filtered, graph("Gather", gates, timing.span_of_frame))


def _layers(nodes: list[onnx.NodeProto]) -> Iterator[list[onnx.NodeProto]]:
    """Each batch normalisation with the convolutions that follow it."""
    starts = [place for place, node in enumerate(nodes) if node.op_type == "BatchNormalization"]
    for start, stop in zip(starts, [*starts[1:], len(nodes)], strict=True):
        yield [nodes[start], *(node for node in nodes[start:stop] if node.op_type == "Conv")]


def _needed(nodes: list[onnx.NodeProto], output: str) -> tuple[list[onnx.NodeProto], set[str]]:
    """(the nodes that the output depends on, their inputs). Of two that make one value, the later is kept."""
    wanted = {output}
    made: set[str] = set()
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output) - made:
            made.update(node.output)
            wanted.update(node.input)
            kept.append(node)
    return kept[::-1], wanted


def rewritten(model: onnx.ModelProto) -> onnx.ModelProto:
    """For one clip at a time. Another kind of network raises LookupError or ValueError, or gives other vectors."""
    export = _Export(model)
    graph = _Graph()
    *blocks, last, _ = _layers(export.nodes)
    rows = graph("Transpose", graph("Squeeze", blocks[0][0].input[0], np.array([0])))
    timing = _Timing(graph, rows)
    for normalisation, first, *rest in blocks:
        output = _normalised_linear(graph, rows, export.quantized(normalisation, first))
        if rest:
            output = graph(
                "Concat", rows, _gated_convolution(graph, graph("Relu", output), timing, export, rest), axis=1
            )
        rows = output
    # The pooling at the end stays as it is, and takes the last layer's output under its old name.
    output = _normalised_linear(graph, rows, export.quantized(last[0], last[1]))
    graph("Unsqueeze", graph("Transpose", output), np.array([0]))
    graph.nodes[-1].output[0] = last[1].output[0]
    place = export.nodes.index(last[1])
    nodes = [*export.nodes[:place], *graph.nodes, *export.nodes[place + 1 :]]
    nodes, used = _needed(nodes, model.graph.output[0].name)
    constants = [x for x in (*model.graph.initializer, *graph.constants) if x.name in used]
    made = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output[:1], constants)
    opsets = [helper.make_opsetid(*x) for x in _OPSETS.items()]
    result = helper.make_model(made, ir_version=model.ir_version, opset_imports=opsets)
    result.metadata_props.extend(model.metadata_props)
    return result
