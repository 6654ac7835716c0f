"""Runs an exported network with ONNX Runtime, on the CPU or on CUDA.

A model file states its task, its format version and its constants in the ONNX metadata.
"""

import ctypes
import logging
import os
import sys
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_stream.runtimes import REINSTALL, runtime_clash

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import, so no call could do this in time
try:
    import onnxruntime
    from onnxruntime import SessionOptions  # an uninstall can leave the folder, with no code
except ImportError as error:
    raise InputError(f"ONNX Runtime does not load ({error}).\n{REINSTALL}") from error

log = logging.getLogger(__name__)

Provider = Literal["auto", "cpu", "cuda"]
Tensors = Mapping[str, NDArray[Any]]
Constants = TypeVar("Constants")

FORMAT_VERSION = 1
WEIGHTS = Path(__file__).parent / "weights"
MAX_FILE_BYTES = 1 << 30

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_DTYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64}
_MAX_INPUT_VALUES = 1 << 26
_QUIET = 4  # failures are raised, so the log would only repeat them


def metadata(task: str, constants: object) -> dict[str, str]:
    """What an exporter must write for `Network` to accept the file."""
    return {
        "task": task,
        "format_version": str(FORMAT_VERSION),
        "constants": msgspec.json.encode(constants).decode(),
    }


class Network:
    """A loaded and warmed model. It keeps no state between runs, so radars can share it."""

    def __init__(self, path: Path, task: str, provider: Provider = "auto") -> None:
        _warn_of_clash()
        self.path = path
        model = _read(path)
        self._session = self._open(model, CPU)
        self._metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._check(task)
        self.output_names: list[str] = [output.name for output in self._session.get_outputs()]
        cpu_s = self._time_s(self._session)
        if provider != "cpu":
            self._try_cuda(model, cpu_s, required=provider == "cuda")
        self.provider: str = self._session.get_providers()[0]

    def constants(self, kind: type[Constants]) -> Constants:
        try:
            return msgspec.json.decode(self._metadata.get("constants", ""), type=kind)
        except msgspec.DecodeError as error:
            raise InputError(f"the model {self.path} has bad metadata: {error}") from error

    def zeros(self) -> dict[str, NDArray[Any]]:
        """Every input, with one row along any axis of free length."""
        shapes = {
            tensor.name: ([n if isinstance(n, int) else 1 for n in tensor.shape], tensor.type)
            for tensor in self._session.get_inputs()
        }
        for name, (shape, kind) in shapes.items():
            if kind not in _DTYPES or np.prod(shape, dtype=float) > _MAX_INPUT_VALUES:
                raise InputError(f"the model {self.path} has an input that cannot be fed: {name}")
        return {name: np.zeros(shape, _DTYPES[kind]) for name, (shape, kind) in shapes.items()}

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        outputs = self._session.run(self.output_names, inputs)
        return dict(zip(self.output_names, outputs, strict=True))

    def _open(self, model: bytes, provider: str) -> Any:
        options = SessionOptions()
        # These networks are small: more threads would spin between frames and gain nothing.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _QUIET
        try:
            return onnxruntime.InferenceSession(model, options, [provider], enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors have no common base class
            reason = str(error).splitlines()[0]
            raise InputError(
                f"cannot load the model {self.path} on {provider}: {reason}"
            ) from error

    def _check(self, task: str) -> None:
        found, version = self._metadata.get("task"), self._metadata.get("format_version")
        if found is None:
            raise InputError(f"{self.path} was not exported by radar-models: it names no task")
        if found != task:
            raise InputError(f"{self.path} is a model for {found}, not for {task}")
        if version != str(FORMAT_VERSION):
            raise InputError(
                f"{self.path} has model format {version}, and this release reads "
                f"{FORMAT_VERSION}: upgrade radar-stream, or export the model again"
            )

    def _try_cuda(self, model: bytes, cpu_s: float, *, required: bool) -> None:
        try:
            session = self._open_cuda(model)
            if self._time_s(session) < cpu_s or required:
                self._session = session
        except InputError:
            if required:
                raise

    def _open_cuda(self, model: bytes) -> Any:
        if CUDA not in onnxruntime.get_available_providers():
            raise InputError(
                "CUDA was asked for, but this build of ONNX Runtime has none: "
                "use --provider cpu, or put a build with CUDA in its place"
            )
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError as error:
            raise InputError(
                "CUDA was asked for, but no NVIDIA driver is installed: "
                "install one, or use --provider cpu"
            ) from error
        onnxruntime.set_default_logger_severity(_QUIET)
        onnxruntime.preload_dlls()
        session = self._open(model, CUDA)
        # Without its libraries, ONNX Runtime hands back a CPU session rather than an error.
        if CUDA not in session.get_providers():
            raise InputError(
                "CUDA was asked for, but did not start: check the GPU with nvidia-smi, "
                "and install NVIDIA's libraries with pip install '.[cuda]'"
            )
        return session

    def _time_s(self, session: Any) -> float:
        """The quickest of a few runs, which also warm the session."""
        inputs, times_s = self.zeros(), []
        for _ in range(3):
            start_s = time.perf_counter()
            try:
                session.run(None, inputs)
            except Exception as error:
                reason = str(error).splitlines()[0]
                raise InputError(f"the model {self.path} does not run: {reason}") from error
            times_s.append(time.perf_counter() - start_s)
        return min(times_s)


@cache
def _warn_of_clash() -> None:
    if clash := runtime_clash():
        log.warning("%s", clash)


def _read(path: Path) -> bytes:
    """Loading from bytes keeps a model from naming other files to be read."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the model {path} is over {MAX_FILE_BYTES >> 30} GB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
