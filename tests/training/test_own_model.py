"""`train --from-onnx`, with real exports of scikit-learn, LightGBM and torch."""

import warnings

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulstream
from tests.commands import refusal
from tests.pumps import HEALTHY, days_left, pump_rows, save

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # the exporters' own deprecations
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

CAP, WINDOW, SENSORS = 25, 4, list(HEALTHY)
LEARNED, CALIBRATING, UNSEEN = (pump_rows(20, seed, 40) for seed in range(3))
TRUTH = days_left(LEARNED).clip(max=CAP)


def windows(rows, columns=SENSORS, length=WINDOW):
    """[readings, length, columns], with a life's first reading repeated before its start."""
    values = pd.DataFrame(rows)[columns].to_numpy(np.float32)
    seen = np.array([row["day"] - 1 for row in rows])
    back = np.minimum(np.arange(length)[::-1], seen[:, None])
    return values[np.arange(len(rows))[:, None] - back]


def flat(rows, **how):
    return windows(rows, **how).reshape(len(rows), -1)


def forest(path):
    model = RandomForestRegressor(10, max_depth=6, random_state=0).fit(flat(LEARNED), TRUTH)
    onnx.save(skl2onnx.to_onnx(model, flat(LEARNED)[:1]), path)
    return model.predict(flat(UNSEEN)), {}


def pipeline_of_a_frame(path):
    names = ["flow", "day", "vibration"]
    given, later = (pd.DataFrame(rows)[names].astype(float) for rows in (LEARNED, UNSEEN))
    model = make_pipeline(make_column_transformer((StandardScaler(), names)), Ridge())
    onnx.save(skl2onnx.to_onnx(model.fit(given, TRUTH), given[:1]), path)
    return model.predict(later), {"inputs": names}


def boosted(path):
    how = {"columns": ["pressure", "day", "vibration"], "length": 1}
    options = {"verbose": -1, "num_threads": 1, "num_leaves": 8}
    model = lightgbm.train(options, lightgbm.Dataset(flat(LEARNED, **how), TRUTH), 30)
    types = [("x", FloatTensorType([None, 3]))]
    onnx.save(onnxmltools.convert_lightgbm(model, initial_types=types), path)
    return model.predict(flat(UNSEEN, **how), num_threads=1), {"inputs": "pressure,day,vibration"}


def network(path, batch=1, **export):
    """A convolution over [batch, sensors, window], with the weights of a linear fit."""
    fit = Ridge().fit(flat(LEARNED), TRUTH)
    layer = torch.nn.Conv1d(len(SENSORS), 1, WINDOW)
    layer.weight.data = torch.tensor(fit.coef_.reshape(1, WINDOW, -1)).float().mT.contiguous()
    layer.bias.data.fill_(fit.intercept_)
    model = torch.nn.Sequential(layer, torch.nn.ReLU(), torch.nn.Flatten(0)).eval()
    example = (torch.ones(batch, len(SENSORS), WINDOW),)
    torch.onnx.export(model, example, path, verbose=False, **export)
    return model(torch.tensor(windows(UNSEEN)).mT).detach().numpy(), {}


def network_of_any_batch(path):
    return network(path, 2, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])


@pytest.mark.parametrize(
    "export", [forest, pipeline_of_a_frame, boosted, network, network_of_any_batch]
)
def test_an_export_gives_its_own_rul_in_a_calibrated_interval(tmp_path, export):
    wanted, options = export(tmp_path / "own.onnx")
    given = pd.DataFrame(CALIBRATING)
    rulstream.train(given, from_onnx=tmp_path / "own.onnx", cap=CAP, **options).save(tmp_path / "m")
    found = rulstream.load(tmp_path / "m").predict(pd.DataFrame(UNSEEN), all_cycles=True)
    # The watch keeps a rare reading from the graph.
    assert (abs(found["rul"] - wanted.clip(0, CAP)) < 0.02).mean() > 0.97
    left = days_left(UNSEEN)
    held = (found["lower"] - 0.5 <= left) & (left <= found["upper"] + 0.5)
    assert held[left < CAP].mean() > 0.85
    assert (found["upper"] - found["lower"]).mean() < 0.7 * CAP


def test_the_watch_and_limits_join_and_a_missing_input_lowers_the_interval(tmp_path):
    forest(tmp_path / "own.onnx")
    options = {"cap": CAP, "limit": "current>45", "all_failed": True}
    model = rulstream.train(pd.DataFrame(CALIBRATING), from_onnx=tmp_path / "own.onnx", **options)
    young = pd.DataFrame(pump_rows(1, 3, 200)[:40])

    def last(**changes):
        changed = young.copy()
        changed.loc[10:, list(changes)] = list(changes.values())
        return model.predict(changed).iloc[0]

    assert last(current=47)["status"] == "critical"
    assert last(pressure=12)["status"] == "abnormal"
    assert last(vibration=np.nan)["lower"] == 0 < model.predict(young)["lower"][0]
    assert model.predict(young.drop(range(10, 39)))["lower"][0] == 0


def graph_of(path, signature, body):
    header = '<ir_version: 8, opset_import: ["": 13]>'
    onnx.save(onnx.parser.parse_model(f"{header} own {signature} {{ {body} }}"), path)


MEAN = "y = ReduceMean<axes=[1]>(x)"


@pytest.mark.parametrize(
    ("signature", "body", "cause"),
    [
        ("(float[N,7] x) => (float[N,1] y)", MEAN, "no window of the 5 columns"),
        ("(float[8,5] x) => (float[8,1] y)", MEAN, "exactly 8 rows"),
        ("(float[N,T,5] x) => (float[N,1,5] y)", MEAN, "--input-window"),
        ("(float[N,5] x) => (float[N,5] y)", "y = Relu(x)", "gives 5 numbers"),
        ("(float[N,5] x, float[N,5] h) => (float[N,5] y)", "y = Add(x, h)", "with a state"),
        (
            "(float[N,5] x) => (float[N,1] y)",
            f"{MEAN.replace('y', 'm')} n = Neg(m) y = Log(n)",
            "no number",
        ),
        (
            "(float[N,5] x) => (float[N,1] y)",
            f"{MEAN.replace('y', 'm')} s = Softmax<axis=0>(m) y = Exp(s)",
            "mixes",
        ),
    ],
)
def test_a_graph_that_does_not_fit_is_refused_with_the_reason(tmp_path, signature, body, cause):
    graph_of(tmp_path / "own.onnx", signature, body)
    file = save(tmp_path / "pumps.csv", pump_rows(4, length=40))
    assert cause in refusal(
        "train", file, "--from-onnx", tmp_path / "own.onnx", "--out", tmp_path / "m"
    )


def test_a_file_that_is_no_graph_is_refused(tmp_path):
    file = save(tmp_path / "pumps.csv", pump_rows(4, length=40))
    assert "no usable ONNX graph" in refusal(
        "train", file, "--from-onnx", file, "--out", tmp_path / "m"
    )
