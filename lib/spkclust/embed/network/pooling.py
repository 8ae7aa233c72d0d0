"""Average pooling that every onnxruntime computes alike.

With `ceil_mode` and `count_include_pad`, releases before 1.29 divide the last, partial window by the whole kernel.
Without `count_include_pad` they divide by what the window holds, which is right once any padding is part of the input.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {x.name: helper.get_attribute_value(x) for x in node.attribute if not x.ref_attr_name}


def _bodies(body: Any) -> Iterator[Any]:
    """A graph or function, and those within its nodes."""
    yield body
    for node in body.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _bodies(attribute.g)


def _mended(pool: onnx.NodeProto) -> list[onnx.NodeProto]:
    settings: dict[str, Any] = {**_settings(pool), "count_include_pad": 0}
    pads = settings.pop("pads", [])
    if not any(pads):
        return [helper.make_node("AveragePool", pool.input, pool.output, pool.name, **settings)]
    (output,) = pool.output
    axes = len(pads) // 2

    def constant(name: str, values: list[int]) -> onnx.NodeProto:
        value = numpy_helper.from_array(np.array(values, np.int64))
        return helper.make_node("Constant", [], [f"{output}.{name}"], value=value)

    # A window may not start in the padding, so the pool as it was still gives the shape.
    return [
        constant("pads", [0, 0, *pads[:axes], 0, 0, *pads[axes:]]),
        constant("starts", [0] * (2 + axes)),
        helper.make_node("Pad", [pool.input[0], f"{output}.pads"], [f"{output}.padded"]),
        helper.make_node("AveragePool", [f"{output}.padded"], [f"{output}.means"], **settings),
        helper.make_node("AveragePool", pool.input, [f"{output}.former"], **_settings(pool)),
        helper.make_node("Shape", [f"{output}.former"], [f"{output}.shape"]),
        helper.make_node("Slice", [f"{output}.{name}" for name in ("means", "starts", "shape")], [output]),
    ]


def _has_partial_window(node: onnx.NodeProto) -> bool:
    if node.op_type != "AveragePool":
        return False
    settings = _settings(node)
    is_padded_to_fit = settings.get("auto_pad", b"").startswith(b"SAME")
    return bool(settings.get("ceil_mode") and settings.get("count_include_pad") and not is_padded_to_fit)


def mend_pooling(model: onnx.ModelProto) -> None:
    bodies = [body for top in (model.graph, *model.functions) for body in _bodies(top)]
    for body in reversed(bodies):  # inner ones first, since new lists of nodes are copies
        if any(map(_has_partial_window, body.node)):
            nodes = [x for node in body.node for x in (_mended(node) if _has_partial_window(node) else [node])]
            body.ClearField("node")
            body.node.extend(nodes)
