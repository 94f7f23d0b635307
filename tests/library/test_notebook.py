"""`rulstream.train` and `rulstream.load`, with each kind of table."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulstream
from rulstream.tables.keywords import in_keywords
from tests.commands import succeeds
from tests.needs import ROOT
from tests.pumps import dated, pump_rows, save, sound_rows, trained

KINDS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.Table.from_pylist}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return trained(tmp_path_factory)


@pytest.fixture(scope="module")
def pumps(folder):
    return rulstream.load(folder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_its_own_kind_with_the_command_s_numbers(tmp_path, folder, pumps, kind):
    rows = pump_rows(3, 1, 40)
    given = KINDS[kind](rows)
    found = pumps.predict(given, all_cycles=True)
    assert type(found) is type(given)
    said = succeeds("predict", save(tmp_path / "now.csv", rows), "--model", folder, "--all-cycles")
    wanted = pd.read_csv(io.StringIO(said.stdout), dtype={"engine_id": str}, keep_default_na=False)
    assert pa.table(found).to_pylist() == wanted.to_dict("records")
    assert pumps.predict(tmp_path / "now.csv")["status"].to_pylist() == ["critical"] * 3


def test_training_on_a_frame_gives_the_command_s_bundle(tmp_path, pumps):
    model = rulstream.train(pd.DataFrame(pump_rows(12, length=40)), cap=25, name="pumps")
    assert model.manifest.id == pumps.manifest.id and "held-out engines" in repr(model)
    model.save(tmp_path / "pumps")
    assert rulstream.load(tmp_path / "pumps").manifest == model.manifest
    with pytest.raises(rulstream.RulstreamError, match="add overwrite=True"):
        model.save(tmp_path / "pumps")


def test_a_released_bundle_is_saved_as_it_was(tmp_path):
    released = ROOT / "tests" / "formats" / "1" / "pumps"
    rulstream.load(released).save(tmp_path)
    for file in released.iterdir():
        assert (tmp_path / file.name).read_bytes() == file.read_bytes()


def test_an_index_of_times_and_a_frame_of_events_are_read():
    frame = pd.DataFrame(dated(sound_rows(3)))
    frame = frame.set_index(pd.to_datetime(frame.pop("date")).rename(None))
    model = rulstream.train(frame, healthy=True, step="1d")
    log = pl.DataFrame({"pump": ["001"], "date": ["2025-02-01 12:00"], "type": ["planned"]})
    before, after = model.predict(frame), model.predict(frame, events=log)
    assert (before["cycle"] - after["cycle"]).tolist() == [32, 0, 0]
    assert before["rul"].isna().all() and before["time"].max() == frame.index.max().tz_localize(
        "UTC"
    )


def test_cells_of_mixed_types_cost_only_their_rows(pumps, caplog):
    frame = pd.DataFrame(pump_rows(2, 1, 40)).astype({"flow": object, "day": object})
    frame.loc[3, "day"], frame.loc[5, "flow"] = "3O0", "Bad Input"
    assert len(pumps.predict(frame, all_cycles=True)) == len(frame) - 1
    assert "3O0" in caplog.text


def test_errors_name_the_keyword(pumps):
    frame = pd.DataFrame(sound_rows())
    for options, cause in [
        ({}, "healthy=True, or all_failed=True"),
        ({"cap": 1}, "`cap`: "),
        ({"step": "often"}, "`step`: "),
        ({"like": pumps, "settings": ["flow"]}, "leave out `settings`"),
    ]:
        with pytest.raises(rulstream.RulstreamError, match=cause) as caught:
            rulstream.train(frame, **options)
        assert "--" not in str(caught.value)
    with pytest.raises(TypeError, match="did you mean limit"):
        rulstream.train(frame, limits=["flow<250"])
    with pytest.raises(rulstream.RulstreamError, match="a path or a DataFrame, not ndarray"):
        pumps.predict(np.zeros((3, 5)))


def test_an_answer_s_values_are_kept():
    said = r"Answer with --event 'PM01=failed' --event 'it'\''s=ignore', or --date-format '%d/%m'"
    wanted = """Answer with event=['PM01=failed', "it's=ignore"], or date_format='%d/%m'"""
    assert in_keywords(said) == wanted


def test_an_evaluation_has_the_command_s_figures_and_shows_its_plots(tmp_path, folder, pumps):
    rows = pump_rows(4, 1, 40)
    found = pumps.evaluate(pl.DataFrame(rows))
    file = save(tmp_path / "later.csv", rows)
    said = succeeds("evaluate", file, "--model", folder, "--report", tmp_path / "r.html").stdout
    assert re.search(rf"RMSE, clipped to 25 +{found.figures['rmse']:.2f}\n", said)
    assert found._repr_html_().count('src="data:image') == 4


def test_learned_lives_are_left_out_whatever_they_are_called(pumps):
    learned = pd.DataFrame(pump_rows(12, length=40))
    learned["pump"] = "renamed " + learned["pump"]
    # Some have lost their start, and some their end.
    learned = learned[learned["day"].between(3, 45)].sample(frac=1, random_state=0)
    fresh = pd.DataFrame(pump_rows(3, 1, 40))
    found = pumps.evaluate(pd.concat([learned, fresh]))
    assert found.figures["count"] == len(fresh)
    assert found.figures["rmse"] == pumps.evaluate(fresh).figures["rmse"]
    assert "whole lives: 12 of 15" in " ".join(found.notes)

    other = rulstream.load(ROOT / "tests" / "formats" / "1" / "pumps")
    nothing = pumps.evaluate(learned, against=other)
    assert "rmse" not in nothing.figures and "is better" not in repr(nothing)


def test_a_life_that_ran_on_counts_from_where_training_left_it():
    frame = pd.DataFrame(sound_rows(3))
    model = rulstream.train(frame[frame["day"] <= 50], healthy=True)
    assert model.evaluate(frame).figures["normal_readings"] == (frame["day"] > 50).sum()
