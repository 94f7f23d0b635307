"""The JSON of gateways, in the shapes that their makers document."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulstream.errors import InvalidInput
from rulstream.messages.fields import Fields
from rulstream.messages.options import MessageOptions
from rulstream.messages.reader import Reader
from tests.messages.plant import NOON, pumps, values_of
from tests.messages.plant import NOON_SECONDS as S

MS = S * 1000
BOTH = {"flow": 240, "temp": 63.5}
WHOLE = {("P-06", NOON): BOTH}


@pytest.fixture(scope="module")
def read(manifest):
    fields = Fields(pumps(manifest))
    return lambda sent, engine=None, **options: Reader(fields, MessageOptions(**options)).read(
        sent, engine
    )


def kepware(*values):
    listed = [{"id": tag, "v": value, "q": good, "t": MS} for tag, value, good in values]
    return {"timestamp": MS + 900, "values": listed}


def telegraf(**fields):
    tags = {"host": "gw-1", "pump": "P-06", "id": "ns=3;s=Flow"}
    return {"fields": fields, "name": "opcua", "tags": tags, "timestamp": S}


def ua(payload, **header):
    message = {"DataSetWriterId": 101, "Timestamp": NOON, "Payload": payload, **header}
    return {"MessageId": "9f", "MessageType": "ua-data", "PublisherId": "gw", "Messages": [message]}


NAMING_THE_ENGINE = {
    "flat": {"pump": "P-06", "timestamp": MS, "flow": 240, "Temp (C)": 63.5, "rssi": -71},
    "text": {"deviceId": "P-06", "ts": str(S), "flow": "240", "temp": " 6.35e1"},
    "machine before device": {"device": "gw-1", "machine": "P-06", "time": S * 10**9, **BOTH},
    "inner device": {"device": "gw-1", "t": S * 10**6, "data": [{"device": "P-06", **BOTH}]},
    "array": [{"asset": "P-06", "time": NOON, name: one} for name, one in BOTH.items()],
    "long": [{"asset": "P-06", "ts": S, "tag": name, "value": one} for name, one in BOTH.items()],
    "nested": {"time_utc": NOON[:-1], "P-06": BOTH},
    "own": {"engine_id": "P-06", "time": MS, "sensors": BOTH | {"rssi": -71}},
    "Telegraf": telegraf(**BOTH, Quality="OK (0x0)"),
    "Telegraf's batch": {"metrics": [telegraf(flow=240), telegraf(idle=1), telegraf(temp=63.5)]},
    "ThingsBoard's gateway": {"P-06": [{"ts": MS, "values": BOTH}]},
    "Kepware": kepware(("Line1.P-06.flow", 240, True), ("Line1.P-06.temp", 63.5, True)),
    "OPC UA": ua(BOTH, DataSetWriterName="P-06", Status=0),
    "OPC UA with tags": ua({f"P-06.{name}": {"Value": one} for name, one in BOTH.items()}),
}
LEAVING_IT_TO_THE_TOPIC = {
    "flat": {"time": "2026-06-01 14:00:00+02:00", "status": "running", "id": 5, **BOTH},
    "ThingsBoard": {"ts": MS, "values": BOTH},
    "ThingsBoard's array": [{"ts": MS, "values": BOTH}],
    "Telegraf's one value": [
        {"name": name, "fields": {"value": one}, "timestamp": S} for name, one in BOTH.items()
    ],
    "OPC UA 1.04": ua({name: {"Type": 11, "Body": one} for name, one in BOTH.items()}),
    "OPC UA's data values": {
        "flow": {"Value": {"Type": 8, "Body": "240"}, "SourceTimestamp": NOON, "Status": 0},
        "temp": {"UaType": 11, "Value": 63.5, "SourceTimestamp": NOON, "ServerTimestamp": S + 9},
    },
}


@pytest.mark.parametrize("sent", NAMING_THE_ENGINE.values(), ids=NAMING_THE_ENGINE)
@pytest.mark.parametrize("engine", [None, "P-06"])
def test_shapes_that_name_their_engine(read, sent, engine):
    assert values_of(read(sent, engine)) == WHOLE


@pytest.mark.parametrize("sent", LEAVING_IT_TO_THE_TOPIC.values(), ids=LEAVING_IT_TO_THE_TOPIC)
def test_shapes_that_leave_the_engine_to_the_topic(read, sent):
    assert values_of(read(sent, "P-06")) == WHOLE
    assert "nothing names the engine" in read(sent).cause


@pytest.mark.parametrize(
    "sent",
    [
        kepware(("flow", 0, False), ("temp", 63.5, True)),
        [telegraf(flow=0, Quality="StatusBadNoData (0x809B0000)"), telegraf(temp=63.5)],
        ua({"flow": {"Value": 1, "Status": 0x80000000}, "temp": {"Value": 63.5, "Status": {}}}),
        ua({"flow": {"StatusCode": {"Code": 0x40000000, "Symbol": "Uncertain"}}, "temp": 63.5}),
        {"ts": S, "flow": {"value": 1, "quality": 24}, "temp": {"value": 63.5, "quality": 192}},
        {"ts": S, "flow": 1, "flow_quality": "Bad", "temp": 63.5, "temp_quality": "Good"},
        [{"ts": S, "flow": 1, "status": "Bad"}, {"ts": S, "temp": 63.5, "status": 5}],
        {"ts": S, "flow": "NaN", "temp": 63.5},
    ],
)
def test_a_value_that_its_source_calls_bad_is_missing(read, sent):
    assert values_of(read(sent, "P-06")) == {("P-06", NOON): {"flow": None, "temp": 63.5}}


@pytest.mark.parametrize(
    ("sent", "asked", "options"),
    [
        ({"pump": "P-06", "ts": S, "quality": 0, **BOTH}, "--good", {"good": ("0",)}),
        ({"serial": "P-06", "ts": S, **BOTH}, "--id", {"id": "serial"}),
        (
            {"pump": "P-06", "ts": "2026-06-01T14:00:00", **BOTH},
            "--timezone",
            {"timezone": "Europe/Berlin"},
        ),
        (
            kepware(("L.P-06.flow.PV", 240, True), ("L.P-06.temp.PV", 63.5, True)),
            "--tag-pattern 'L.P-06.{sensor}.PV'",
            {"tags": ("*.{engine}.{sensor}.PV",)},
        ),
        (
            {"ts": S, "P-06_flow": 240, "P-06_temp": 63.5},
            "--tag-pattern 'P-06_{sensor}'",
            {"tags": ("{engine}_{sensor}",)},
        ),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, sent, asked, options):
    assert asked in read(sent).cause and not read(sent).rows
    assert values_of(read(sent, **options)) == WHOLE


def test_only_the_model_s_own_name_gives_a_value(read):
    sent = {"ts": S, "motor": {"temp": 80}, "limits": {"flow": 300}, "P-07.flow": 1, "temp": 63}
    message = read(sent, "P-06")
    assert values_of(message) == {("P-06", NOON): {"motor_temp": 80, "temp": 63}}
    assert list(message.unknown) == ["limits.flow", "P-07.flow"]
    by_pattern = read({"ts": S, "P6_motor_temp": 80}, tags=("{engine}_{sensor}",))
    assert values_of(by_pattern) == {("P6", NOON): {"motor_temp": 80}}


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (kepware(("A.P1.flow", 1, True), ("B.P1.flow", 2, True)), "both 'A.P1.flow' and 'B.P1"),
        ({"pump": "P1", "ts": S, "flow": 1, "temp": "hot"}, "temp: 'hot' is not a finite number"),
        ({"pump": "P1", "ts": S, "flow": 1, "temp": True}, "temp: True is not"),
        ([{"pump": "P1", "ts": S, "flow": one} for one in (1, 2)], "flow is given twice"),
        ([{"pump": "P1", "ts": one, "flow": 1} for one in (S, 86_400)], "not a time of our day"),
    ],
)
def test_a_value_that_cannot_be_read_costs_only_itself(read, sent, cause):
    message = read(sent)
    assert cause in message.cause and [row["sensors"] for row in message.rows] == [{"flow": 1}]


@pytest.mark.parametrize(
    "groups",
    [
        {"settings": ["eco"], "sensors": {"flow": 1, "temp": 2, "motor_temp": 3, "rssi": 4}},
        {"settings": {"mode": "eco", "rssi": 4}, "sensors": [1, 2, 3]},
        {"settings": ["eco"], "sensors": [1, 2, 3], "rssi": 4},
    ],
)
def test_values_in_the_model_s_order_are_kept_beside_an_unknown_tag(read, groups):
    message = read({"time": NOON, **groups}, "P")
    assert values_of(message)["P", NOON] == {"mode": "eco", "flow": 1, "temp": 2, "motor_temp": 3}
    assert list(message.unknown) == ["rssi"]
    assert "has 2 values" in read({"ts": S, "sensors": [1, 2]}, "P").cause


def test_a_local_time_that_comes_twice_is_refused(read):
    sent = {"ts": "2026-10-25T02:30:00", "flow": 1}
    assert "clocks of Europe/Berlin change" in read(sent, "P", timezone="Europe/Berlin").cause


def test_columns_may_have_the_names_of_a_value_s_parts(manifest):
    reader = Reader(Fields(pumps(manifest, ["Q", "T", "V"])), MessageOptions())
    flat = {"ts": S, "q": 1, "t": 2, "v": 3}
    assert values_of(reader.read(flat, "P")) == {("P", NOON): {"Q": 1, "T": 2, "V": 3}}
    assert values_of(reader.read(kepware(("T", 5, True)), "P")) == {("P", NOON): {"T": 5}}


NAMES = "flow mode pump ts value q status id values fields tags sensors settings time cycle P1 Code"
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([S, "", "flow", "1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=5)
    ),
    max_leaves=12,
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(sent=ANY_JSON, engine=st.sampled_from([None, "P1"]))
def test_any_json_is_read_or_refused(read, sent, engine):
    assert all(isinstance(row, dict) for row in read(sent, engine).rows)


@pytest.mark.parametrize("options", [{"timezone": "../x"}, {"tags": ("{engine}",)}])
def test_options_that_cannot_work_are_named(read, options):
    with pytest.raises(InvalidInput, match="--t"):
        read({}, **options)
