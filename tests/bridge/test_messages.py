"""What a topic and a payload mean, and options that can't work."""

import pytest

from rulstream.bridge.inbox import Arrival
from rulstream.bridge.payloads import Decoder, PayloadReader
from rulstream.bridge.topics import TopicPattern
from rulstream.errors import CannotStart
from rulstream.messages.options import MessageOptions
from tests.bridge.sparkplug import metric, payload
from tests.commands import refusal
from tests.messages.plant import NOON, NOON_SECONDS, pumps, values_of


@pytest.mark.parametrize(
    ("text", "subscribed", "topic", "names"),
    [
        ("plant/{engine}", "plant/+", "plant/P 5", {"engine": "P 5"}),
        ("plant/{engine}", "plant/+", "plant/P5/flow", None),
        ("+/{engine}.{sensor}", "+/+", "a/P.5.flow", {"engine": "P.5", "sensor": "flow"}),
        ("(a).*/pump-{engine}/#", "(a).*/+/#", "(a).*/pump-5", {"engine": "5"}),
        ("a/pump-{engine}/#", "a/+/#", "a/fan-5/x/y", None),
        ("$share/g/plant/#", "plant/#", "plant/x/y", {}),
        ("spBv1.0/g/DDATA/+/{engine}", "spBv1.0/g/+/+/+", "spBv1.0/g/DBIRTH/n/P", {"engine": "P"}),
    ],
)
def test_topics(text, subscribed, topic, names):
    assert (TopicPattern(text).filter, TopicPattern(text).names(topic)) == (subscribed, names)


@pytest.fixture
def read(manifest):
    patterns = [TopicPattern(one) for one in ("spBv1.0/#", "{engine}/{sensor}", "{engine}")]
    decoder, reader = Decoder(patterns), PayloadReader(patterns, pumps(manifest), MessageOptions())

    def read(topic, payload, retained=False, connection=1):
        payload = payload if isinstance(payload, bytes) else payload.encode()
        arrival = Arrival(topic, payload, retained, NOON_SECONDS, connection, 1)
        found = decoder.decode(arrival)
        return found and reader.read(arrival, *found)

    read.births = decoder.births
    return read


@pytest.mark.parametrize(
    "payload",
    [
        "1.5",
        " 1.5\n",
        '"1.5"',
        "\ufeff+1.5",
        '{"value": 1.5}',
        '{"value": 1.5, "unit": "bar", "quality": "Good"}',
        f'{{"value": "1.5", "time": "{NOON}"}}',
        f'{{"value": 1.5, "timestamp": {NOON_SECONDS}, "id": "7f3a"}}',
        f'{{"v": 1.5, "q": true, "t": {NOON_SECONDS}000}}',
        f'[{{"value": 1.5, "ts": {NOON_SECONDS}000}}]',
        '{"flow": 1.5}',
    ],
)
def test_the_forms_of_a_single_value(read, payload):
    assert values_of(read("P/flow", payload)) == {("P", NOON): {"flow": 1.5}}


def test_a_setting_is_told_from_a_sensor(read):
    assert read("P/Mode", "eco").rows[0]["settings"] == {"mode": "eco"}


def test_a_retained_value_is_taken_only_with_its_time(read):
    for topic, sent in [("P/flow", "1.5"), ("P", '{"sensors": {"flow": 1}}')]:
        message = read(topic, sent, retained=True)
        assert not message.rows and not message.causes
    assert read("P/flow", '{"value": 1, "ts": 1e9}', retained=True).rows[0]["time"][:4] == "2001"


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ("1,5", "'1,5' is not a finite number"),
        ('{"value": 1, "t": 5}', "not a time of our day"),
        ('{"value": 1, "ts": 1e20}', "since 1970"),
        ('{"value": 1, "when": "2026-05-01T00:00:00Z"}', "unless it is 'when'. Give --time"),
        (f'{{"value": 1, "stamp": {NOON_SECONDS - 999}000}}', "unless it is 'stamp'"),
        ('{"value": 1', "not JSON"),
        ("[1, 2]", "a list is not"),
    ],
)
def test_a_doubtful_value_is_refused(read, payload, cause):
    message = read("P/flow", payload)
    assert cause in message.cause and not message.rows


def test_sparkplug_data_is_read_by_its_birth(read):
    assert not read("spBv1.0/g/NBIRTH/edge", payload(metric("bdSeq", 8, long=0))).causes
    birth = payload(
        metric("Inputs/flow", 10, alias=1, double=240.5),
        metric("temp", 2, alias=2, int=2**32 - 5),
        metric("mode", 12, alias=3, text="eco"),
        metric("rssi", 3, alias=4, int=7),
    )
    assert values_of(read("spBv1.0/g/DBIRTH/edge/P-06", birth)) == {
        ("P-06", NOON): {"flow": 240.5, "temp": -5, "mode": "eco"}
    }
    data = payload(
        metric(alias=1, double=9, quality=192),
        metric(alias=2, int=2**16 - 6),
        metric(alias=1, double=1, quality=0, time=NOON_SECONDS + 1),
        metric(alias=2, int=1, quality=500, time=NOON_SECONDS + 1),
        metric(alias=3, null=True, time=NOON_SECONDS + 1),
    )
    assert values_of(read("spBv1.0/g/DDATA/edge/P-06", data)) == {
        ("P-06", NOON): {"flow": 9, "temp": -6},
        ("P-06", "2026-06-01T12:00:01Z"): {"flow": None, "temp": None, "mode": None},
    }
    only_others = read("spBv1.0/g/DDATA/edge/P-06", payload(metric(alias=4, int=8)))
    assert not only_others.rows and not only_others.causes
    assert read("spBv1.0/STATE/host", "ONLINE") is read("spBv1.0/g/NCMD/edge", data) is None
    assert "not Sparkplug B" in read("spBv1.0/g/NDATA/edge", "{}").cause


@pytest.mark.parametrize("since", ["NBIRTH", "NDEATH", "a new connection", "another device"])
def test_an_alias_that_may_have_changed_is_not_trusted(read, since):
    read("spBv1.0/g/DBIRTH/edge/P-06", payload(metric("flow", 10, alias=1, double=1)))
    if since.startswith("N"):
        read(f"spBv1.0/g/{since}/edge", payload())
    topic = f"spBv1.0/g/DDATA/edge/P-0{6 + ('device' in since)}"
    message = read(topic, payload(metric(alias=1, double=2)), connection=1 + ("new" in since))
    assert "no birth has named the alias 1" in message.cause and not message.rows


def test_a_gap_after_a_backlog_may_have_held_a_birth(read):
    def cause(seq):
        return read("spBv1.0/g/DDATA/edge/P", payload(metric(alias=1, double=2), seq=seq)).cause

    read("spBv1.0/g/DBIRTH/edge/P", payload(metric("flow", 10, alias=1, double=1)))
    assert not cause(255)
    read.births.expect_gaps(True)
    assert not cause(0)
    read.births.expect_gaps(False)
    assert "no birth" in cause(9)


def test_a_sparkplug_node_may_hold_several_engines(read):
    members = [metric("flow", 9, float=1.5), metric("Setpoints/flow", 9, float=2.5)]
    birth = payload(metric("P-06", 19, members=members), metric("Line/P-07/flow", 4, long=3))
    assert values_of(read("spBv1.0/g/NBIRTH/edge", birth)) == {
        ("P-06", NOON): {"flow": 1.5},
        ("P-07", NOON): {"flow": 3},
    }


def test_single_values_need_a_timed_model(manifest):
    with pytest.raises(CannotStart, match="needs a timed model"):
        PayloadReader([TopicPattern("{engine}/{sensor}")], manifest, MessageOptions())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("http://u:secret@127.0.0.1 --topic a", "must be mqtt://HOST:PORT"),
        ("mqtt://u:secret@127.0.0.1:99999 --topic a", "must be mqtt://HOST:PORT"),
        ("mqtt://127.0.0.1:1 --topic a/{id}", "may name only"),
        ("mqtt://127.0.0.1:1 --topic a/{engine", "may name only"),
        ("mqtt://127.0.0.1:1 --topic a/{sensor}", "needs {engine}"),
        ("mqtt://127.0.0.1:1 --topic #/{engine}", "only as the last"),
        ("mqtt://127.0.0.1:1 --topic a --password secret", "needs --user"),
        ("mqtt://127.0.0.1:1 --topic a --ca FILE", "are for TLS"),
        ("mqtts://127.0.0.1:1 --topic a --ca FILE", "must be PEM"),
    ],
)
def test_options_that_cannot_work_are_named(arguments, cause):
    words = [__file__ if word == "FILE" else word for word in arguments.split()]
    said = refusal("bridge", *words, "--url", "127.0.0.1:1")
    assert cause in said and "secret" not in said
