"""Running an ONNX file. Each call uses one thread, and our own threads share out the calls."""

import os
from pathlib import Path
from typing import Any

from spkclust.arrays import Array
from spkclust.embed.network.options import DEVICES
from spkclust.errors import InputError
from spkclust.settings import check_choice


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:200]


class Network:
    """An ONNX model with one input."""

    def __init__(self, path: str | Path, *, device: str = "cpu") -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it starts on import, and leaves a device id in the user's cache
        import onnxruntime

        check_choice("device", device, DEVICES)
        if DEVICES[device] not in (installed := onnxruntime.get_available_providers()):
            usable = ", ".join(name for name, provider in DEVICES.items() if provider in installed)
            raise InputError(
                f"--device={device} needs a build of onnxruntime with {DEVICES[device]}, such as onnxruntime-gpu for "
                f"cuda; this one has: {usable}"
            )
        self.path = Path(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_mem_pattern = False  # it would plan and keep memory for every length of input
        onnxruntime.disable_telemetry_events()
        try:
            self._session = onnxruntime.InferenceSession(self.path, options, providers=[DEVICES[device]])
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(f"{path} is not a whole ONNX model; get the file again ({_cause(error)})") from None
        if self._session.get_providers()[0] != DEVICES[device]:
            raise InputError(f"--device={device} did not start: check its driver and libraries, or use --device=cpu")
        self.inputs: list[Any] = self._session.get_inputs()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, batch: Array) -> list[Array]:
        """All the outputs for one input."""
        try:
            return self._session.run(None, {self.inputs[0].name: batch})
        except Exception as error:
            raise InputError(f"{self.path} fails on an input of shape {batch.shape} ({_cause(error)})") from None
