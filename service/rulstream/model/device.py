"""ONNX Runtime sessions on the CPU and on CUDA, and the choice between them."""

import ctypes
import io
import logging
import os
import re
import sys
from contextlib import redirect_stdout

import numpy as np

from rulstream.arrays import Floats
from rulstream.errors import CannotStart
from rulstream.model.bundle import Bundle
from rulstream.model.warm_up import warm_up

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
import onnxruntime

logger = logging.getLogger(__name__)

CUDA_PROVIDER = "CUDAExecutionProvider"
OUTPUTS = ["prediction", "next_state"]
HEAVY_OPERATORS = {"GRU", "LSTM", "RNN", "Conv", "Gemm", "MatMul", "FusedGemm", "FusedMatMul"}
DRIVER, CUDNN = (
    ("nvcuda.dll", "cudnn64_9.dll")
    if sys.platform == "win32"
    else ("libcuda.so.1", "libcudnn.so.9")
)
CUDA_13 = 13_000  # as the driver numbers it
FATAL_ONLY = 4
_PLACE_IN_SOURCE = re.compile(r".*\.(cc|h):\d+ .*?\)( const)?( \[with .*?\])? ")
_FAILURE = re.compile(r"(?P<code>\w+ failure -?\d+): (?P<cause>.+?) ; ")
# Planned memory makes a small call quicker, but a plan is kept for every shape that was ever seen.
FEW_ENGINES = 64


class CpuGraph:
    device = "cpu"

    def __init__(
        self,
        session: onnxruntime.InferenceSession,
        for_few: onnxruntime.InferenceSession | None = None,
    ) -> None:
        self._session, self._for_few = session, for_few or session
        self.takes_sequences = session.get_inputs()[0].shape[0] != 1

    def run(self, readings: Floats, state: Floats) -> tuple[Floats, Floats]:
        few = len(readings) == 1 and len(state) <= FEW_ENGINES
        session = self._for_few if few else self._session
        prediction, state = session.run(OUTPUTS, {"readings": readings, "state": state})
        return prediction, state


class CudaGraph(CpuGraph):
    device = "cuda"

    def run(self, readings: Floats, state: Floats) -> tuple[Floats, Floats]:
        binding = self._session.io_binding()
        binding.bind_cpu_input("readings", np.ascontiguousarray(readings))
        binding.bind_cpu_input("state", np.ascontiguousarray(state))
        for name in OUTPUTS:
            binding.bind_output(name, "cuda")
        self._session.run_with_iobinding(binding)
        prediction, state = binding.copy_outputs_to_cpu()
        return prediction, state


def open_graph(bundle: Bundle, device: str) -> CpuGraph:
    """`device` is cpu, cuda (or refuse), or auto (CUDA where it works)."""
    if device != "cpu":
        try:
            return _open_on_cuda(bundle)
        except CannotStart as missing:
            if device == "cuda":
                raise CannotStart(f"can't run on CUDA: {missing}") from missing
            logger.info("Running on the CPU: %s.", missing)
    return open_on_cpu(bundle.graph)


def open_on_cpu(graph: bytes) -> CpuGraph:
    return CpuGraph(cpu_session(graph), cpu_session(graph, plan_memory=True))


def _options(plan_memory: bool = False) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # workers scale better than threads on graphs this small
    options.enable_mem_pattern = plan_memory
    return options


def cpu_session(graph: bytes, plan_memory: bool = False) -> onnxruntime.InferenceSession:
    options = _options(plan_memory)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def cuda_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = _options()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    providers = [(CUDA_PROVIDER, {"use_tf32": "0"})]  # TF32 costs parity with the CPU
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)


def _open_on_cuda(bundle: Bundle) -> CudaGraph:
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise CannotStart("this build of ONNX Runtime has no CUDA provider")
    _check_driver()
    _load_libraries()
    try:
        session = cuda_session(bundle.graph)
        _check_placement(session)
        graph = CudaGraph(session)
        warm_up(graph, open_on_cpu(bundle.graph), bundle.manifest)
    except CannotStart:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise CannotStart(_cause(error)) from error
    return graph


def _cause(error: Exception) -> str:
    """ONNX Runtime puts hundreds of characters of C++ before what CUDA said."""
    if found := _FAILURE.search(str(error)):
        return f"{found['cause']} ({found['code']})"
    return _PLACE_IN_SOURCE.sub("", str(error).partition("\n")[0], count=1)


def _check_driver() -> None:
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError as error:
        raise CannotStart("no NVIDIA driver was found") from error
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.pointer(version))
    if version.value < CUDA_13:
        major, minor = divmod(version.value // 10, 100)
        raise CannotStart(
            f"CUDA 13 needs NVIDIA driver 580 or newer, and this one supports CUDA {major}.{minor}"
        )


def _load_libraries() -> None:
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    with redirect_stdout(io.StringIO()):  # it prints a line for each library that it lacks
        onnxruntime.preload_dlls()
    # ONNX Runtime itself would miss cuDNN only once an operator needs it.
    try:
        ctypes.CDLL(CUDNN)
    except OSError as error:
        raise CannotStart("cuDNN 9 was not found; install rulstream's `gpu` extra") from error


def _check_placement(session: onnxruntime.InferenceSession) -> None:
    """Shape arithmetic always stays on the CPU, but the heavy operators must not."""
    if CUDA_PROVIDER not in session.get_providers():
        raise CannotStart("CUDA 13 did not load; install rulstream's `gpu` extra")
    parts = session.get_provider_graph_assignment_info()
    off_cuda = [part for part in parts if part.ep_name != CUDA_PROVIDER]
    stranded = HEAVY_OPERATORS & {node.op_type for part in off_cuda for node in part.get_nodes()}
    if stranded:
        raise CannotStart(f"{', '.join(sorted(stranded))} would run on the CPU")
    if len(off_cuda) == len(parts):
        raise CannotStart("no operator would run on the GPU")
