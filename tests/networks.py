"""Tiny ONNX networks with the inputs and outputs of the real ones, and a stand-in for the hub that serves them."""

import hashlib
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SPEAKER_METADATA = {
    "framework": "3d-speaker",
    "sample_rate": "16000",
    "output_dim": "32",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
    "language": "any",
}


def save_graph(path, nodes, inputs, outputs, constants=None, metadata=None):
    def values(shapes):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    arrays = [numpy_helper.from_array(np.asarray(x, np.float32), name) for name, x in (constants or {}).items()]
    graph = helper.make_graph(nodes, "tiny", values(inputs), values(outputs), arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, str(path))
    return Path(path)


def speaker_network(path, *, seed=0, names=("x", "embedding"), metadata=SPEAKER_METADATA, is_deaf=False):
    """A random layer, pooled over time. It tells voices apart a little, unless it is deaf to all but the top band."""
    rng = np.random.default_rng(seed)
    first = rng.normal(size=(80, 64))
    first[: 78 * is_deaf] = 0
    nodes = [
        helper.make_node("MatMul", [names[0], "first"], ["mixed"]),
        helper.make_node("Elu", ["mixed"], ["bent"]),
        helper.make_node("ReduceMean", ["bent"], ["pooled"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["pooled", "second"], [names[1]]),
    ]
    constants = {"first": (first - first.mean(axis=0)) / 9, "second": rng.normal(size=(64, 32))}
    return save_graph(path, nodes, {names[0]: ["N", "T", 80]}, {names[1]: ["N", 32]}, constants, metadata)


def miniature_campplus(path):
    """Two of CAM++'s dense layers between a first and a last, in the order of its export."""
    rng = np.random.default_rng(0)
    nodes = []
    constants = {}

    def node(kind, *inputs, **attributes):
        names = [x if isinstance(x, str) else f"weights{len(nodes)}.{n}" for n, x in enumerate(inputs)]
        constants.update({name: x for name, x in zip(names, inputs, strict=True) if not isinstance(x, str)})
        nodes.append(helper.make_node(kind, names, [f"out{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def normalised(value, size):
        return node("Relu", node("BatchNormalization", value, *rng.normal(size=(3, size)), rng.uniform(0.5, 2, size)))

    def mixed(value, size, new_size):
        return node("Conv", value, rng.normal(size=(new_size, size, 1)) / size**0.5, rng.normal(size=new_size))

    def context(value):
        means = node("AveragePool", value, kernel_shape=[100], strides=[100], ceil_mode=1, count_include_pad=1)
        spread = node("ConvTranspose", means, np.ones((8, 1, 100)), group=8, strides=[100])
        start = node("Constant", value_ints=[0, 0, 0])
        return node("Add", node("Slice", spread, start, node("Shape", value)), node("ReduceMean", value, axes=[2]))

    value = mixed(node("Transpose", "x", perm=[0, 2, 1]), 80, 8)
    for size, dilation in ((8, 1), (12, 2)):
        inner = node("Relu", mixed(normalised(value, size), size, 8))
        local = node("Conv", inner, rng.normal(size=(4, 8, 3)) / 5, dilations=[dilation], pads=[dilation] * 2)
        gates = node("Sigmoid", mixed(node("Relu", mixed(context(inner), 8, 4)), 4, 4))
        value = node("Concat", value, node("Mul", local, gates), axis=1)
    pooled = node("ReduceMean", mixed(normalised(value, 16), 16, 32), axes=[2], keepdims=0)
    output = normalised(pooled, 32)
    metadata = {**SPEAKER_METADATA, "url": "speech_campplus_sv"}
    return save_graph(path, nodes, {"x": ["N", "T", 80]}, {output: ["N", 32]}, constants, metadata)


def segmentation_network(path):
    """Speaker 1 talks wherever the audio is loud."""
    nodes = [
        helper.make_node("Abs", ["input_values"], ["size"]),
        helper.make_node("AveragePool", ["size"], ["level"], kernel_shape=[991], strides=[270]),
        helper.make_node("Transpose", ["level"], ["frames"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["frames", "slopes"], ["raised"]),
        helper.make_node("Add", ["raised", "offsets"], ["logits"]),
    ]
    constants = {"slopes": [[0, 1e4, 0, 0, 0, 0, 0]], "offsets": [0, -5, -20, -20, -20, -20, -20]}
    return save_graph(path, nodes, {"input_values": ["N", 1, "S"]}, {"logits": ["N", "T", 7]}, constants)


@contextmanager
def hub_serving(content, revision, fault=None):
    """Yields (its address, the requests so far). The fault is a status, `cut off`, `slow` or `untrusted`.

    Like the hub, it refuses a token that it does not know.
    """
    requests = []
    stopping = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            if fault == "slow":
                stopping.wait(5)
            status = 401 if "Authorization" in self.headers else 200 if "/resolve/" in self.path else 404
            self.send_response(fault if isinstance(fault, int) else status)
            self.send_header("X-Repo-Commit", revision)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content[: len(content) // 2] if fault == "cut off" else content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if fault == "untrusted":
            making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out hub.pem"
            subprocess.run(making.split(), check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain("hub.pem", "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http{'s' if fault == 'untrusted' else ''}://127.0.0.1:{server.server_port}", requests
        finally:
            stopping.set()
            server.shutdown()
