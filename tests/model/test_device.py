import ctypes
import hashlib
import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from rulstream import Client
from rulstream.errors import CannotStart
from rulstream.model.bundle import Bundle, load_bundle, shipped_folder
from rulstream.model.device import CUDA_PROVIDER, OUTPUTS, open_graph
from rulstream.model.runtime import Model
from tests.fleet.fleets import bundle_with
from tests.lives import life
from tests.model.cuda_stand_ins import check_placement, run_on_stand_ins
from tests.needs import ROOT
from tests.pumps import trained
from tests.servers import rulstream, running_service

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
RELEASED = ROOT / "tests" / "formats" / "1" / "pumps"


@pytest.fixture(scope="module")
def on_cuda():
    try:
        return Model.load(device="cuda")
    except CannotStart as missing:
        pytest.skip(f"needs a CUDA device: {missing}")


@pytest.fixture
def gpu(monkeypatch):
    """A stand-in for the driver and CUDA's provider. It computes on the CPU, and can be spoilt."""
    gpu = SimpleNamespace(version=13_000, lacks=(), cpu_only=(), spoil=lambda *outputs: outputs)

    def load(name):
        if name.startswith(gpu.lacks):
            raise OSError(f"{name}: cannot open shared object file")
        return SimpleNamespace(
            cuDriverGetVersion=lambda place: setattr(place.contents, "value", gpu.version)
        )

    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **others):
            super().__init__(graph, options, ["CPUExecutionProvider"])

        def get_providers(self):
            return ["CPUExecutionProvider"] + [CUDA_PROVIDER] * ("libcublas" not in gpu.lacks)

        def get_provider_graph_assignment_info(self):
            return [
                part
                if part.get_nodes()[0].op_type in gpu.cpu_only
                else SimpleNamespace(ep_name=CUDA_PROVIDER)
                for part in super().get_provider_graph_assignment_info()
            ]

        def io_binding(self):
            given = {}
            return SimpleNamespace(
                bind_cpu_input=given.__setitem__,
                bind_output=lambda name, device: None,
                copy_outputs_to_cpu=lambda: gpu.spoil(*self.run(OUTPUTS, given)),
            )

        def run_with_iobinding(self, binding):
            pass

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA_PROVIDER])
    return gpu


def refusal(bundle):
    assert Model(bundle, "auto").device == "cpu"
    with pytest.raises(CannotStart) as refused:
        Model(bundle, "cuda")
    assert "\n" not in str(refused.value)
    return str(refused.value)


def test_cuda_is_refused_by_name_where_there_is_none(tmp_path):
    run = rulstream("serve", "--device", "cuda", "--port", 0, "--data-dir", tmp_path, env=NO_GPU)
    assert run.returncode == 1
    assert run.stderr.startswith("Error: can't run on CUDA: ") and run.stderr.count("\n") == 1


def test_auto_says_in_one_calm_line_that_it_took_the_cpu(tmp_path):
    with running_service(tmp_path, env=NO_GPU) as server, Client(server.url) as client:
        assert client.model()["device"] == "cpu"
        choice, _ = map(json.loads, server.log().splitlines())
    assert choice["level"] == "info" and choice["message"].startswith("Running on the CPU: ")


@pytest.mark.parametrize("folder", [None, RELEASED], ids=["shipped", "released"])
def test_a_device_that_answers_as_the_cpu_does_is_taken(gpu, folder):
    gpu.spoil = lambda prediction, state: (prediction + 0.002, state)
    assert Model.load(folder, "auto").device == "cuda"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"version": 12_080}, "driver 580 or newer, and this one supports CUDA 12.8"),
        ({"lacks": ("libcudnn",)}, "cuDNN 9 was not found"),
        ({"lacks": ("libcublas",)}, "CUDA 13 did not load"),
        ({"cpu_only": {"GRU"}}, "GRU would run on the CPU"),
    ],
)
def test_what_cuda_lacks_is_named_in_one_line_and_nothing_is_printed(gpu, capfd, fault, cause):
    vars(gpu).update(fault)
    assert cause in refusal(load_bundle())
    assert capfd.readouterr() == ("", "")


SPOILT = {
    "computes nothing": lambda prediction, state: (0 * prediction, 0 * state),
    "gives NaN": lambda prediction, state: (np.nan * prediction, state),
    "loses the state": lambda prediction, state: (prediction, 0 * state),
    "rounds as TF32 does": lambda *outputs: [
        (one.view(np.int32) & -(1 << 13)).view(np.float32) for one in outputs
    ],
    "mixes up engines": lambda prediction, state: (prediction[:, ::-1], state),
    "fails in large batches": lambda prediction, state: (prediction + (len(state) > 500), state),
}


@pytest.mark.parametrize("fault", SPOILT)
def test_a_device_whose_answers_differ_is_refused(gpu, fault):
    gpu.spoil = SPOILT[fault]
    assert "differ from the CPU's" in refusal(load_bundle(RELEASED))


def test_a_graph_that_cuda_can_t_run_stays_on_the_cpu(gpu):
    gpu.cpu_only = {"Relu"}
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20]>
        tiny (float[N, 1] readings) => (float[N, 1] out) { out = Relu(readings) }
    """)
    with pytest.raises(CannotStart, match="no operator would run"):
        open_graph(Bundle(load_bundle().manifest, graph.SerializeToString()), "cuda")


def test_the_real_provider_takes_every_heavy_node_and_copies_only_the_outputs(tmp_path_factory):
    """The other recipes' bundles are checked where they are trained."""
    check_placement(tmp_path_factory, shipped_folder(), RELEASED, trained(tmp_path_factory))


def test_the_stand_ins_show_a_node_that_is_left_to_the_cpu(tmp_path_factory, tmp_path):
    graph = onnx.load(RELEASED / "model.onnx")
    next(node for node in graph.graph.node if node.op_type == "Sigmoid").op_type = "Hardmax"
    content = graph.SerializeToString()
    checksums = {"model.onnx": hashlib.sha256(content).hexdigest()}
    bundle = bundle_with(tmp_path / "bundle", RELEASED, checksums=checksums)
    (bundle / "model.onnx").write_bytes(content)
    (report,) = run_on_stand_ins(tmp_path_factory, bundle)
    assert report["on_cpu"] == ["Hardmax"] and report["runs"][0]["copies_to_host"] == 3


def test_what_the_real_provider_refuses_starts_with_its_cause(tmp_path_factory):
    (report,) = run_on_stand_ins(tmp_path_factory, shipped_folder(), STAND_IN_HAS_NO_DEVICE="1")
    assert report["refusal"].startswith("can't run on CUDA: no CUDA-capable device is detected")


@pytest.mark.parametrize("kind", ["watch", "limits"])
def test_a_bundle_with_no_wear_model_has_no_work_for_a_gpu(tmp_path_factory, kind):
    assert Model.load(trained(tmp_path_factory, kind), "cuda").device == "cpu"


@pytest.mark.gpu
@pytest.mark.parametrize("engines", [1, 7, 300])
def test_cuda_agrees_with_the_cpu(on_cuda, model, engines):
    lengths = 100 + np.arange(engines) % 90
    values = np.vstack([life(model.manifest, n, int(size)) for n, size in enumerate(lengths)])
    cycles = np.concatenate([np.arange(1, size + 1) for size in lengths])
    values[::13, -1] = np.nan
    found, wanted = (one.score_lives(cycles, values, lengths) for one in (on_cuda, model))
    np.testing.assert_allclose(found, wanted, atol=0.01)


@pytest.mark.gpu
def test_the_service_takes_cuda_where_it_works(on_cuda, tmp_path):
    with running_service(tmp_path) as server, Client(server.url) as client:
        assert client.model()["device"] == "cuda"
