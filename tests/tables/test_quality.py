"""A value that its source calls bad is missing."""

import numpy as np
import pytest

from rulstream.quality import is_good, sentinels
from rulstream.tables.questions import Question
from tests.tables.fleet import LEFT, SENSORS, VALUES, answered, dated, scored, trained_on
from tests.tables.models import manifest_of

FLOW = SENSORS.index("flow")


@pytest.mark.parametrize(
    ("name", "good", "bad", "unclear"),
    [
        (
            "quality",
            [192, "216", "0xC0", 192.0, "1.92E+02", np.nan, None, ""],
            [24, 68, "0x18"],
            [0, 1, 100, "raw"],
        ),
        ("quality", [0x00960000], [2**31, 0x40A40000, -2147155968, "0x80050000"], [-1]),
        ("StatusCode", [0, "0x0"], [2**31], []),
        ("q", [True, "GOOD", "Good_LocalOverride", "OK"], [False, "BadTimeout", "Not Good"], [0]),
        ("Questionable", [False, "no", 0], [True, "TRUE", 1], [2]),
        ("isValid", [1, "yes"], [0, "false"], []),
    ],
)
def test_each_standard_s_codes(name, good, bad, unclear):
    for codes, expected in [(good, True), (bad, False), (unclear, None)]:
        assert [is_good(name, code) for code in codes] == [expected] * len(codes)


def test_a_user_s_good_codes_settle_the_rest():
    assert [is_good("q", code, ["0"]) for code in (0, "0.0", 1)] == [True, True, False]


def test_a_sentinel_counts_only_outside_its_sensor_s_range():
    values = np.array([[-9999, 999], [999, 1e35], [-5000, np.nan]])
    assert sentinels(values, [0, 0], [100, 2000]).tolist() == [[1, 0], [1, 1], [0, 0]]


def tall(name, good, bad, is_bad):
    return [
        {"time": row["date"], "tag": f"{row['pump']}.{one}", "value": row[one]}
        | {name: bad if is_bad[n, place] else good}
        for n, row in enumerate(dated())
        for place, one in enumerate(SENSORS)
    ]


def assert_missing(tmp_path, daily, rows, is_bad, **options):
    expected = np.where(is_bad, np.nan, VALUES)
    lives = trained_on(tmp_path, rows, **options)
    assert sorted(lives.columns) == sorted(SENSORS)
    np.testing.assert_equal(lives.values[:, [*map(lives.find, SENSORS)]], expected)
    np.testing.assert_equal(scored(tmp_path, daily, rows, **options).readings.values, expected)
    return lives


@pytest.fixture
def mostly_bad():
    is_bad = np.random.default_rng(0).random(VALUES.shape) < 0.8
    is_bad[:, 0] = is_bad[np.array(LEFT) == 0] = False
    return is_bad


@pytest.mark.parametrize(
    "column",
    [
        ("Quality", "Good", "Bad_CommFailure"),
        ("OPCQuality", 192, 0),
        ("StatusCode", 0, 2**31),
        ("Güte", 192, 24),
        ("result", "StatusGood (0x0)", "StatusUncertainLastUsableValue"),
        ("IsGood", "True", "False"),
    ],
    ids=str,
)
def test_a_quality_beside_tags_counts_however_rare_good_is(tmp_path, daily, mostly_bad, column):
    assert_missing(tmp_path, daily, tall(*column, mostly_bad), mostly_bad)


def test_codes_that_are_not_understood_are_asked_about_once(tmp_path, daily, mostly_bad):
    rows = tall("status", 0, 1, mostly_bad)
    with pytest.raises(Question, match="--good '0'"):
        trained_on(tmp_path, rows)
    model = manifest_of(assert_missing(tmp_path, daily, rows, mostly_bad, good="0"))
    np.testing.assert_equal(
        np.isnan(scored(tmp_path, model, rows).readings.values).sum(), mostly_bad.sum()
    )


@pytest.mark.parametrize("name", ["flow_quality", "flow.Q", "Flow Status", "flow (quality)"])
def test_a_sensor_may_have_a_quality_of_its_own(tmp_path, daily, name):
    is_bad = np.zeros(VALUES.shape, bool)
    is_bad[5:9, FLOW] = True
    rows = [row | {name: 0 if is_bad[n, FLOW] else 192} for n, row in enumerate(dated())]
    assert_missing(tmp_path, daily, rows, is_bad)


def test_a_whole_row_s_status_may_be_the_machine_s(tmp_path):
    rows = [row | {"status": "Bad" if n == 5 else "Good"} for n, row in enumerate(dated())]
    lives = trained_on(tmp_path, rows, **answered(lambda: trained_on(tmp_path, rows)))
    assert lives.columns == SENSORS and not np.isin(VALUES[5, FLOW], lives.values)


def test_a_sensor_called_q_stays_one(tmp_path):
    assert "Q" in trained_on(tmp_path, [row | {"Q": row["flow"]} for row in dated()]).columns
