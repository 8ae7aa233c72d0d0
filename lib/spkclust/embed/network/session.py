"""Running an ONNX file. Each call uses one thread, and our own threads share out the calls."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Array
from spkclust.embed.network.options import DEVICES
from spkclust.errors import InputError
from spkclust.formats.streams import open_input, write_files
from spkclust.settings import check_choice

_REWRITING = 2  # rises with each change to `rewriting` or `quantizing`
_TRIAL_FRAMES = (37, 431)
_LARGEST_ERROR = 0.1  # as a share of the vector's length; it leaves a cosine of 0.995


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:200]


def _not_whole(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is not a whole ONNX model; get the file again ({_cause(error)})")


def mended_graph(path: Path) -> Path | bytes:
    """What to give onnxruntime in place of the file, so that every release of it gives the same vectors."""
    if b"count_include_pad" not in path.read_bytes():  # spares most networks the time that onnx takes to load
        return path
    import onnx

    from spkclust.embed.network.pooling import mend_pooling

    try:
        model = onnx.load(path)
    except Exception as error:  # protobuf's errors and onnx's share no other base
        raise _not_whole(path, error) from None
    mend_pooling(model)
    return model.SerializeToString()


def _session(path: Path, device: str, graph: Path | bytes | None = None) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it starts on import, and leaves a device id in the user's cache
    import onnxruntime

    check_choice("device", device, DEVICES)
    if DEVICES[device] not in (installed := onnxruntime.get_available_providers()):
        usable = ", ".join(name for name, provider in DEVICES.items() if provider in installed)
        raise InputError(
            f"--device={device} needs a build of onnxruntime with {DEVICES[device]}, such as onnxruntime-gpu for "
            f"cuda; this one has: {usable}"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it would plan and keep memory for every length of input
    onnxruntime.disable_telemetry_events()
    graph = graph or mended_graph(path)
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=[DEVICES[device]])
    except Exception as error:  # onnxruntime's errors share no other base
        raise _not_whole(path, error) from None
    if session.get_providers()[0] != DEVICES[device]:
        raise InputError(f"--device={device} did not start: check its driver and libraries, or use --device=cpu")
    return session


def _agree(first: Any, second: Any) -> bool:
    (given,) = first.get_inputs()
    for frames in _TRIAL_FRAMES:
        trial = {given.name: np.random.default_rng(0).standard_normal((1, frames, given.shape[2]), np.float32)}
        wanted, found = (session.run(None, trial)[0] for session in (first, second))
        if not np.linalg.norm(found - wanted) <= _LARGEST_ERROR * np.linalg.norm(wanted):
            return False
    return True


def _quickest_session(path: Path, digest: str) -> Any:
    """For CAM++, that of a rewritten graph, which is checked against the file's own and then kept in the cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "spkclust")
    kept = cache / f"{digest}-{_REWRITING}.onnx"
    if os.path.exists(kept):
        with suppress(InputError):
            return _session(path, "cpu", kept)
    session = _session(path, "cpu")
    if "campplus" in session.get_modelmeta().custom_metadata_map.get("url", ""):
        import onnx

        from spkclust.embed.network.rewriting import rewritten

        with suppress(Exception):  # another export of it runs as it is
            content = rewritten(onnx.load(path)).SerializeToString()
            if _agree(session, quick := _session(path, "cpu", content)):
                session = quick
                write_files({kept: content})
    return session


class Network:
    """An ONNX model with one input."""

    def __init__(self, path: str | Path, *, device: str = "cpu") -> None:
        self.path = Path(path)
        with open_input(self.path) as file:
            self.digest = hashlib.sha256(file.read()).hexdigest()
        self._session = _quickest_session(self.path, self.digest) if device == "cpu" else _session(self.path, device)
        self.inputs: list[Any] = self._session.get_inputs()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, batch: Array) -> list[Array]:
        """All the outputs for one input."""
        try:
            return self._session.run(None, {self.inputs[0].name: batch})
        except Exception as error:
            raise InputError(f"{self.path} fails on an input of shape {batch.shape} ({_cause(error)})") from None
