"""Limits with a site's history, from a table to its predictions."""

import numpy as np
import pandas as pd
import pytest

import rulstream
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Bundle
from rulstream.model.limit import parse_limit
from rulstream.model.runtime import Model
from rulstream.model.verdict import verdicts
from rulstream_training.limits.history import crossing_rows
from tests.pumps import HEALTHY, trained

DAYS = np.arange(1, 366)


def table(*lives):
    """Each life is its columns, by name."""
    frames = [pd.DataFrame(life) for life in lives]
    return pd.concat(
        [
            one.assign(pump=f"P{n:02}", day=np.arange(1, len(one) + 1))
            for n, one in enumerate(frames)
        ]
    )


def seasonal(rng):
    season = 6 * np.sin(2 * np.pi * (DAYS / 365 + rng.random()))
    return {"heat": 60 + season + rng.normal(0, 1.5, len(DAYS))}


@pytest.mark.parametrize(
    ("values", "row"),
    [
        ([1, 9, 9, 1, 1], -1),
        ([1, 9, 9, 9, 1], 1),
        ([9, np.nan, 9, 9, 1], 0),
        ([1, 9, 1, 9, np.nan], 3),
        ([5, 5, 5, 5, 5], -1),
        ([np.nan] * 5, -1),
    ],
)
def test_a_life_has_failed_where_it_stays_past_a_limit(values, row):
    both = np.array([[1, 1, *values]], np.float32).T
    rows = crossing_rows([parse_limit("v>5")], ["v"], both, np.array([2, 5]))
    assert rows.tolist() == [-1, row + 2 if row >= 0 else -1]


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("vibration>7", "no numeric column .*heat"),
        ("heat<90", "100% of the history is already past"),
    ],
)
def test_a_limit_that_cannot_be_meant_is_refused(limit, cause):
    with pytest.raises(InvalidInput, match=cause):
        rulstream.train(table(seasonal(np.random.default_rng(0))), limit=[limit])


def test_a_season_that_the_history_shows_is_healthy_and_wear_is_not():
    rng = np.random.default_rng(0)
    model = rulstream.train(table(*(seasonal(rng) for _ in range(8))), limit=["Heat>90"])
    found = model.predict(table(*(seasonal(rng) for _ in range(20))), all_cycles=True)
    assert (found.status == "healthy").mean() >= 0.98
    worn = {"heat": seasonal(rng)["heat"] + 30 * (DAYS / 365) ** 4}
    assert model.predict(table(worn)[:350]).status.item() in ("warning", "critical")


@pytest.mark.parametrize("setting", ["load", "mode"])
def test_load_and_mode_do_not_pass_for_wear(setting):
    rng = np.random.default_rng(0)

    def pump(loads):
        shown = loads if setting == "load" else np.where(loads > 0.5, "high", "low")
        loads = loads if setting == "load" else loads > 0.5
        return {setting: shown, "vibration": 2 + 3 * loads + rng.normal(0, 0.1, len(loads))}

    history = table(*(pump(rng.random(20).repeat(10)) for _ in range(6)))
    model = rulstream.train(history, limit=["vibration>7.1"], settings=[setting])
    rising = pump(np.linspace(0.05, 0.95, 60))
    assert set(model.predict(table(rising), all_cycles=True).status[10:]) == {"healthy"}
    # The same values at a steady load are not healthy.
    steady = rising | {setting: [rising[setting][0]] * 60}
    assert set(model.predict(table(steady), all_cycles=True).status[30:]) != {"healthy"}


def test_crossings_teach_when_a_quiet_machine_fails():
    rng = np.random.default_rng(0)

    def life(days):
        return {"v": 2 + 6 * np.exp((np.arange(days) - days + 3) / 5) + rng.normal(0, 0.1, days)}

    quiet = table(life(200))[:150]
    taught = rulstream.train(table(life(195), life(205)), limit=["v>7.1"], cap=300)
    untaught = rulstream.train(quiet, limit=["v>7.1"], cap=300)
    assert taught.manifest.limits[0].site.crossings == 2
    assert 25 < taught.predict(quiet).rul.item() < 100
    assert untaught.predict(quiet).rul.item() == 300


def test_past_a_limit_is_critical_whatever_the_wear_model_thinks(tmp_path_factory):
    folder = trained(tmp_path_factory)
    manifest = Model.load(folder).manifest.model_copy(
        update={"limits": [parse_limit("current>45")]}
    )
    model = Model(Bundle(manifest, (folder / "model.onnx").read_bytes()))
    values = np.random.default_rng(0).normal([*HEALTHY.values()], 0.1, (8, 5)).astype(np.float32)
    values[-1, -1], cycles = 46, DAYS[:8]
    outputs = model.score_lives(cycles, values, np.array([8]))
    *_, before, past = verdicts(model, cycles, values, outputs, 9, 4)
    assert before["status"] != "critical" and before["rul"] > 15
    assert (past["status"], past["rul"], past["reasons"][0]["kind"]) == ("critical", 0, "limit")
