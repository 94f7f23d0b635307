"""ONNX Runtime's real CUDA provider, on libraries that stand in for NVIDIA's.

This checks where each node runs, the copies between the device and the host, and IO binding.
It checks no arithmetic: the stand-ins compute nothing.
"""

import ctypes
import fcntl
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from rulstream.errors import CannotStart
from rulstream.model import device
from rulstream.model.bundle import load_bundle

SOURCE = Path(__file__).with_suffix(".c")
PROVIDER = Path(device.onnxruntime.__file__).parent / "capi" / "libonnxruntime_providers_cuda.so"
RUNTIME = "libcudart.so.13"
SIZES = [(1, 1), (1, 7), (1, 300), (5, 3)]  # steps and engines


def _build(folder):
    from tests.needs import program

    def output(*command):
        return subprocess.check_output(command, text=True, cwd=folder)

    wanted = set(re.findall(r"\b_*cu\w+", output(program("nm"), "-D", "-u", PROVIDER)))
    # cuDNN's functions are looked up by name once it is loaded.
    wanted |= set(output("grep", "-aoP", r"\bcudnn[A-Z]\w+(?=\x00)", PROVIDER).split())
    written = set(re.findall(r"(\w+)\(", SOURCE.read_text()))
    idle = "".join(f"int {name}(void) {{ return 0; }}\n" for name in sorted(wanted - written))
    (folder / "all.c").write_text(SOURCE.read_text() + idle)
    output(program("cc"), "-fPIC", "-c", "all.c")
    needed = re.findall(r"\[(libcu\S+)\]", output("readelf", "-d", PROVIDER))
    for name in [*needed, device.CUDNN]:
        output("cc", "-shared", "all.o", "-o", name, f"-Wl,-soname,{name},--default-symver")
    (folder / "libcudnn.so").symlink_to(device.CUDNN)


def run_on_stand_ins(tmp_path_factory, *bundles, **variables):
    """What `_report` says of each bundle, in a process that has the stand-ins."""
    import pytest

    if not PROVIDER.exists():
        pytest.skip("this platform's ONNX Runtime has no CUDA provider")
    folder = tmp_path_factory.getbasetemp() / "cuda"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "libcudnn.so").exists():
            _build(folder)
    # Preloaded, they win over the real libraries that torch brings.
    preloaded = sorted(map(str, folder.glob("libcu*.so.*")), key=lambda one: RUNTIME not in one)
    variables |= {"LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": " ".join(preloaded)}
    command = [sys.executable, "-P", __file__, *bundles]
    said = subprocess.check_output(command, env=os.environ | variables, text=True)
    return list(map(json.loads, said.splitlines()))


def check_placement(tmp_path_factory, *bundles):
    for report in run_on_stand_ins(tmp_path_factory, *bundles):
        # It got as far as the comparison with the CPU, which a device that computes nothing fails.
        assert "its answers differ from the CPU's" in report["refusal"]
        assert device.HEAVY_OPERATORS & set(report["on_cuda"])
        assert not device.HEAVY_OPERATORS & set(report["on_cpu"])
        assert len(report["runs"]) >= 3
        for run in report["runs"]:
            assert run["shapes"] == run["shapes_on_cpu"]
            assert run["copies_to_host"] == len(device.OUTPUTS)


def _report(folder):
    bundle = load_bundle(folder)
    try:
        device.open_graph(bundle, "cuda")
        return {"refusal": ""}
    except CannotStart as refused:
        report = {"refusal": str(refused), "on_cuda": [], "on_cpu": [], "runs": []}
    if "differ" not in report["refusal"]:
        return report
    session = device.cuda_session(bundle.graph)
    for part in session.get_provider_graph_assignment_info():
        where = "on_cuda" if part.ep_name == device.CUDA_PROVIDER else "on_cpu"
        report[where] += [node.op_type for node in part.get_nodes()]
    graph, cpu = device.CudaGraph(session), device.open_on_cpu(bundle.graph)
    copies = ctypes.c_int.in_dll(ctypes.CDLL(RUNTIME), "copies_to_host")
    for steps, engines in SIZES:
        if steps == 1 or graph.takes_sequences:
            readings = np.ones((steps, engines, 2 + len(bundle.manifest.column_names)), np.float32)
            state = np.zeros((engines, bundle.manifest.state_size), np.float32)
            copies.value = 0
            found, wanted = (
                [out.shape for out in one.run(readings, state)] for one in (graph, cpu)
            )
            run = {"shapes": found, "shapes_on_cpu": wanted, "copies_to_host": copies.value}
            report["runs"].append(run)
    return report


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(json.dumps(_report(Path(argument))), flush=True)
