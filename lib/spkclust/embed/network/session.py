"""Running an ONNX file. Each call uses one thread, and our own threads share out the calls."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Array
from spkclust.embed.network.options import DEVICES
from spkclust.errors import InputError
from spkclust.formats.streams import open_input, write_files
from spkclust.resources import cache_folder
from spkclust.settings import check_choice

_REWRITING = 3  # rises with each change to `rewriting` or `quantizing`
_LARGEST_ERROR = 0.1  # as a share of the spread of the vectors; it leaves a cosine of 0.995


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


def _session(path: Path, device: str, graph: bytes | None = None) -> Any:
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
    mended = graph or mended_graph(path)
    try:
        session = onnxruntime.InferenceSession(mended, options, providers=[DEVICES[device]])
    except Exception as error:  # onnxruntime's errors share no other base
        raise _not_whole(path, error) from None
    if session.get_providers()[0] != DEVICES[device]:
        raise InputError(f"--device={device} did not start: check its driver and libraries, or use --device=cpu")
    return session


@lru_cache(4)
def _digest(path: Path, stamp: tuple[int, ...]) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@lru_cache(2)
def _shared_session(path: Path, digest: str, device: str) -> Any:
    """A recipe's stages run in one process, and each opens the same two networks."""
    return _session(path, device)


def _agree(first: Any, second: Any, batches: list[Array]) -> bool:
    name = first.get_inputs()[0].name
    wanted, found = (np.array([x.run(None, {name: batch})[0] for batch in batches]) for x in (first, second))
    return bool(np.linalg.norm(found - wanted) <= _LARGEST_ERROR * np.linalg.norm(wanted - wanted.mean(axis=0)))


class Network:
    """An ONNX model with one input."""

    def __init__(self, path: str | Path, *, device: str = "cpu") -> None:
        self.path = Path(path)
        with open_input(self.path) as file:
            status = os.fstat(file.fileno())
        self.digest = _digest(self.path.absolute(), (status.st_ino, status.st_size, status.st_ctime_ns))
        self._kept = cache_folder() / f"{self.digest}-{_REWRITING}.onnx"
        """The rewritten graph, or an empty file for a network that has none."""
        self._session: Any = None
        if device == "cpu" and os.path.exists(self._kept):
            with suppress(InputError):
                self._session = _shared_session(self._kept, self.digest, device)
        self._is_rewritten = self._session is not None
        self._session = self._session or _shared_session(self.path, self.digest, device)
        self.inputs: list[Any] = self._session.get_inputs()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def quicken(self, trial_batches: Callable[[], list[Array]]) -> None:
        """CAM++ goes on as a rewritten graph, if that gives nearly the same vectors for these inputs."""
        if self._is_rewritten or (os.path.exists(self._kept) and not self._kept.stat().st_size):
            return
        import onnx

        from spkclust.embed.network.rewriting import rewritten

        kept = b""
        with suppress(Exception):  # any other network runs as it is
            content = rewritten(onnx.load(self.path)).SerializeToString()
            if _agree(self._session, quick := _session(self.path, "cpu", content), trial_batches()):
                self._session, kept = quick, content
        with suppress(InputError, OSError):
            write_files({self._kept: kept})

    def run(self, batch: Array) -> list[Array]:
        """All the outputs for one input."""
        try:
            return self._session.run(None, {self.inputs[0].name: batch})
        except Exception as error:
            raise InputError(f"{self.path} fails on an input of shape {batch.shape} ({_cause(error)})") from None
