"""Sparkplug B. A birth gives each metric's name, alias and type; data may then give only the alias.

Topics are `spBv1.0/GROUP/KIND/NODE`, with `/DEVICE` for a device behind that node.
"""

import collections
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from rulstream.errors import InvalidInput
from rulstream.messages.message import Metric
from rulstream.messages.sparkplug_schema import Payload
from rulstream.messages.tags import is_numbered
from rulstream.quality import are_good

NAMESPACE = "spBv1.0"
BOOLEAN = 11
# Int8 to Int64 travel in unsigned fields, as two's complement.
SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
GOOD = 192
MOST_BIRTHS = 100_000
LONGEST_NAME = 1000


class Address(NamedTuple):
    group: str
    kind: str
    node: str
    device: str

    @property
    def command_topic(self) -> str:
        return f"{NAMESPACE}/{self.group}/NCMD/{self.node}"


def address_of(topic: str) -> Address | None:
    """None for a topic that is not Sparkplug B's. A host's STATE has no kind."""
    if not topic.startswith(f"{NAMESPACE}/"):
        return None
    levels = topic.split("/")[1:]
    return Address(*[*levels, ""][:4]) if len(levels) in (3, 4) else Address("", "", "", "")


class BirthMissed(InvalidInput):
    """The node should be asked for its births again."""


@dataclass
class Birth:
    names: dict[int, str] = field(default_factory=dict)
    """By alias."""
    types: dict[str, int] = field(default_factory=dict)
    short_names: dict[str, str] = field(default_factory=dict)


class Births:
    def __init__(self) -> None:
        self._nodes: dict[tuple[str, str], dict[str, Birth]] = {}
        self._numbers: dict[tuple[str, str], int] = {}
        self._doubted: set[tuple[str, str]] = set()
        self._may_have_gaps = False

    def expect_gaps(self, expected: bool) -> None:
        """While the broker may drop messages, a gap in a node's numbers may have held a birth.

        At other times a gap means nothing, as a topic need not cover all of a node's devices.
        """
        self._may_have_gaps = expected
        if expected:
            self._doubted.update(self._nodes)

    def forget(self) -> None:
        """For when a birth may have been missed: it may have given the aliases other meanings."""
        self._nodes.clear()
        self._numbers.clear()
        self._doubted.clear()

    def metrics(self, address: Address, payload: bytes) -> list[Metric]:
        """Those of a birth or of data. Deaths and commands have none."""
        node = address.group, address.node
        if len(self._numbers) > MOST_BIRTHS:
            self.forget()
        if address.kind in ("NBIRTH", "NDEATH"):
            self._nodes.pop(node, None)
        if address.kind not in ("NBIRTH", "DBIRTH", "NDATA", "DDATA", "DDEATH"):
            return []
        if is_birth := address.kind.endswith("BIRTH"):
            self._nodes.get(node, {}).pop(address.device, None)
        try:
            message = Payload.FromString(payload)
        except DecodeError as error:
            raise InvalidInput(f"it is not Sparkplug B: {error}") from None
        if node in self._doubted and message.seq != (self._numbers[node] + 1) % 256:
            self._nodes.pop(node, None)
        if is_birth:
            birth = _birth(message.metrics)
            self._nodes.setdefault(node, {})[address.device] = birth
        if node in self._nodes:
            self._numbers[node] = message.seq
            if self._may_have_gaps:
                self._doubted.add(node)
            else:
                self._doubted.discard(node)
        if address.kind == "DDEATH":
            return []
        birth = self._nodes.get(node, {}).get(address.device) or Birth()
        return [
            Metric(name, birth.short_names.get(name), _value(one, name, birth), time, _is_good(one))
            for name, one, time in _leaves(message.metrics, birth, "", message.timestamp or None)
        ]


def rebirth_request(now: float) -> bytes:
    message = Payload(timestamp=round(now * 1000))
    message.metrics.add(
        name="Node Control/Rebirth",
        timestamp=message.timestamp,
        datatype=BOOLEAN,
        boolean_value=True,
    )
    request: bytes = message.SerializeToString()
    return request


def _birth(metrics: Iterable[Any]) -> Birth:
    birth = Birth()
    birth.types = {name: one.datatype for name, one, _ in _leaves(metrics, birth, "", None, True)}
    # `Inputs/flow` is the device's flow if it has no other, and `Inputs` is no engine's name.
    parted = {name: name.rpartition("/") for name in birth.types}
    counts = collections.Counter(last for _, _, last in parted.values())
    birth.short_names = {
        name: last
        for name, (folder, _, last) in parted.items()
        if folder and counts[last] == 1 and not is_numbered(folder)
    }
    return birth


def _leaves(
    metrics: Iterable[Any], birth: Birth, folder: str, time: int | None, learning: bool = False
) -> Iterator[tuple[str, Any, int | None]]:
    """Each metric's name and time. A template's members are named as if it were their folder."""
    for metric in metrics:
        if metric.name and isinstance(metric.name, str):
            name = (folder + metric.name)[:LONGEST_NAME]
            if learning and metric.HasField("alias"):
                birth.names[metric.alias] = name
        elif metric.HasField("alias") and metric.alias in birth.names:
            name = birth.names[metric.alias]
        else:
            raise BirthMissed(f"no birth has named the alias {metric.alias}")
        if not metric.HasField("template_value"):
            yield name, metric, metric.timestamp or time
        elif not metric.template_value.is_definition:
            members = metric.template_value.metrics
            yield from _leaves(members, birth, f"{name}/", metric.timestamp or time, learning)


def _value(metric: Any, name: str, birth: Birth) -> object:
    kind = metric.WhichOneof("value")
    if metric.is_null or kind is None:
        return None
    value = getattr(metric, kind)
    if kind in ("int_value", "long_value"):
        if not (datatype := metric.datatype or birth.types.get(name)):
            raise BirthMissed(f"no birth has said whether {name[:40]!r} has a sign")
        if bits := SIGNED_BITS.get(datatype):
            return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    if isinstance(value, bytes):  # how protobuf gives a text that is not UTF-8
        return value.decode(errors="replace")
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _is_good(metric: Any) -> bool:
    if not metric.HasField("properties"):
        return True
    for name, code in zip(metric.properties.keys, metric.properties.values, strict=False):
        if name == "Quality":
            # The codes are OPC DA's, which a 192 among them tells.
            return bool(are_good(name, [code.int_value, GOOD])[0])
    return True
