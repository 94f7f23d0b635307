"""A trained network as ONNX graphs, and the proof that they compute what it does."""

import logging
import warnings
from functools import partial

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from rulstream.arrays import Floats
from rulstream.errors import RulstreamError
from rulstream.model.bundle import FIRST_QUANTILE, FUSED_GRAPH, Bundle
from rulstream.model.device import cpu_session
from rulstream_training.calibration import LEVELS, Calibration, answer
from rulstream_training.compiled import evaluate
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.graph import OPSET, Graph, Shape, Value
from rulstream_training.networks.network import WearNetwork, scaled_nodes

BATCH_SIZES = (1, 3, 17)
PARITY_STEPS = 600
TOLERANCE = 0.01 / 130  # in caps


def export_graphs(network: WearNetwork, cap: int, calibration: Calibration) -> dict[str, bytes]:
    """Each graph of a bundle, by file name: the whole, and its two halves."""
    scaling, forecaster, size = network.scaling, network.forecaster, network.forecaster.state_size
    steps: Shape = [1 if forecaster.stepped else "time", "engines"]
    row = evaluate(partial(scaled_nodes, scaling), np.ones((1, 2 + scaling.columns), np.float32))
    # An example axis of length 1 is frozen.
    example = torch.as_tensor(row).repeat(1 if forecaster.stepped else 3, 2, 1)
    code = network.encoder(example)

    graph = Graph("encoder.")
    scaled = scaled_nodes(scaling, graph.input("readings", [*steps, 2 + scaling.columns]))
    [encoded] = graph.include(_export(network.encoder, example), scaled)
    encoder = graph.model({"code": (encoded, [*steps, code.shape[-1]])})

    graph = Graph("head.")
    given = graph.input("code", [*steps, code.shape[-1]]), graph.input("state", ["engines", size])
    forecast, state = graph.include(_export(forecaster, code, torch.zeros(2, size)), *given)
    outputs: dict[str, tuple[Value, Shape]] = {
        "prediction": (answer(forecast, calibration, cap), [*steps, FIRST_QUANTILE + len(LEVELS)]),
        "next_state": (state, ["engines", size]),
    }
    head = graph.model(outputs)
    whole = onnx.compose.merge_models(encoder, head, [("code", "code")])
    graphs = {FUSED_GRAPH: whole, "encoder.onnx": encoder, "head.onnx": head}
    return {name: one.SerializeToString() for name, one in graphs.items()}


def _export(module: nn.Module, *inputs: Tensor) -> onnx.ModelProto:
    axes = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(one.shape[:-1]) if size > 1}
        for one in inputs
    ]
    for talker in ("torch.onnx", "onnxscript"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of torch's own deprecations, which a user can't act on
        program = torch.onnx.export(
            module.eval(),
            inputs,
            dynamo=True,
            verbose=False,
            opset_version=OPSET,
            dynamic_shapes=axes,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # These hold stack traces, with the paths of the machine that exported.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    return model


def check_parity(
    network: WearNetwork, history: TrainingLives, bundle: Bundle, calibration: Calibration
) -> float:
    """The largest difference from torch in cycles, stepping and over whole lives; or an error."""
    worst, cap = 0.0, bundle.manifest.cap
    age = np.arange(len(history.cycles)) - history.starts.repeat(history.lengths)
    for size in BATCH_SIZES:
        # With a gap and a missing sensor, as real streams have.
        lives = history.keep((history.owners < size) & (age < PARITY_STEPS) & (age % 29 != 7))
        lives.values[::11, -1] = np.nan
        nodes = partial(answer, calibration=calibration, cap=cap)
        wanted = evaluate(nodes, network.score(lives).numpy())
        for at_once in {1, 1 if network.forecaster.stepped else PARITY_STEPS}:
            found = _run(bundle.graph, lives, network.forecaster.state_size, at_once)
            worst = float(np.max([worst, np.abs(found - wanted).max()]))
    if not worst <= max(0.01, TOLERANCE * cap):
        raise RulstreamError(f"the exported graph is off from torch by {worst:.3g} cycles")
    return worst


def _run(graph: bytes, lives: TrainingLives, state_size: int, at_once: int) -> Floats:
    """The prediction at every reading, from calls of `at_once` steps of all lives."""
    session, steps = cpu_session(graph), np.arange(lives.lengths.max())[:, None]
    readings = lives.readings()[lives.starts + np.minimum(steps, lives.lengths - 1)]
    state, parts = np.zeros((len(lives.lengths), state_size), np.float32), []
    for first in range(0, len(steps), at_once):
        feed = {"readings": readings[first : first + at_once], "state": state}
        prediction, state = session.run(["prediction", "next_state"], feed)
        parts.append(prediction)
    return np.asarray(np.concatenate(parts).swapaxes(0, 1)[(steps < lives.lengths).T])
