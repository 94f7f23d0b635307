"""The same samples in each gateway's shape."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson

from benchmarks.harness import pumps
from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.rig import Rig
from rulstream.bridge.inbox import Arrival
from rulstream.bridge.payloads import Decoder, PayloadReader
from rulstream.bridge.topics import TopicPattern
from rulstream.messages.options import MessageOptions
from rulstream.messages.sparkplug_schema import Payload
from rulstream.model.bundle import load_bundle
from rulstream.readings import timestamp

VALUES, ENGINES = 150_000, 10
DOUBLE = 10
GATEWAY_TABLE, POSTED, BRIDGED = (
    "Gateways' shapes",
    "posted, values/s",
    "bridge's reading, values/s",
)
OWN, SPARKPLUG = "rulstream's own", "Sparkplug B"

Named = dict[str, float]
SHAPES: dict[str, Callable[[str, int, Named], Any]] = {
    OWN: lambda pump, at, named: {"engine_id": pump, "time": timestamp(at), "sensors": named},
    "flat": lambda pump, at, named: {"asset": pump, "ts": at, **named},
    "Telegraf": lambda pump, at, named: {
        "name": "pumps",
        "tags": {"asset": pump},
        "fields": named,
        "timestamp": at,
    },
    "ThingsBoard": lambda pump, at, named: {pump: [{"ts": at * 1000, "values": named}]},
    "Kepware": lambda pump, at, named: {
        "values": [
            {"id": f"Line.{pump}.{name}", "v": value, "q": True, "t": at * 1000}
            for name, value in named.items()
        ]
    },
    "OPC UA": lambda pump, at, named: {
        "DataSetWriterName": pump,
        "Payload": {
            name: {"Value": value, "SourceTimestamp": timestamp(at)}
            for name, value in named.items()
        },
    },
}


def gateways(rig: Rig) -> None:
    """Gateways' JSON and Sparkplug B: posted and stored, and read by the bridge's code."""
    for sensors in pumps.WIDTHS:
        bundle, _ = pumps.train(rig, sensors, step="1h")
        values = pumps.values(sensors, max(ENGINES, rig.scaled(VALUES) // sensors), seed=1)
        with rig.service(bundle=bundle) as server:
            for number, shape in enumerate([*SHAPES, SPARKPLUG]):
                samples = [
                    (
                        f"P{number}-{n % ENGINES}",
                        pumps.FIRST_TIME + 600 * (n // ENGINES),
                        dict(zip(pumps.names(sensors), row, strict=True)),
                    )
                    for n, row in enumerate(values.tolist())
                ]
                cells = {}
                if shape in SHAPES:
                    sent = [("plant", orjson.dumps(SHAPES[shape](*one))) for one in samples]
                    body = b"[%b]" % b",".join(payload for _, payload in sent)
                    reply = server.http.post("/v1/readings", content=body)
                    if reply.json().get("accepted") != len(samples):
                        raise BenchmarkFailed(f"{shape}: {reply.text[:500]}")
                    cells[POSTED] = values.size / reply.elapsed.total_seconds()
                else:
                    sent = [_sparkplug(*one, n < ENGINES) for n, one in enumerate(samples)]
                cells[BRIDGED] = values.size / _seconds_to_read(bundle, sent, samples[-1][2])
                rig.figures.put(GATEWAY_TABLE, f"{shape}, {sensors} sensors", cells)


def _sparkplug(pump: str, at: int, named: Named, is_birth: bool) -> tuple[str, bytes]:
    message = Payload(timestamp=at * 1000)
    for alias, (name, value) in enumerate(named.items()):
        declared = {"name": name, "datatype": DOUBLE} if is_birth else {}
        message.metrics.add(alias=alias, timestamp=at * 1000, double_value=value, **declared)
    kind = "DBIRTH" if is_birth else "DDATA"
    return f"spBv1.0/plant/{kind}/edge/{pump}", message.SerializeToString()


def _seconds_to_read(bundle: Path, sent: list[tuple[str, bytes]], last: Named) -> float:
    patterns = [TopicPattern("#")]
    decoder = Decoder(patterns)
    reader = PayloadReader(patterns, load_bundle(bundle).manifest, MessageOptions())
    arrivals = [Arrival(topic, payload, False, time.time(), 1, 1) for topic, payload in sent]
    started = time.process_time()
    for arrival in arrivals:
        decoded = decoder.decode(arrival)
        rows = reader.read(arrival, *decoded).rows if decoded else []
    seconds = time.process_time() - started
    if [row["sensors"] for row in rows] != [last]:
        raise BenchmarkFailed(f"{arrivals[-1].topic} was read as {rows}")
    return seconds
