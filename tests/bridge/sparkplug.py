"""Sparkplug B payloads, written byte by byte, so that they share no schema with the bridge."""

import struct

from tests.messages.plant import NOON_SECONDS


def _varint(number):
    low, rest = number % 128, number // 128
    return bytes([low + 128]) + _varint(rest) if rest else bytes([low])


def _whole(field, number):
    return b"" if number is None else _varint(field << 3) + _varint(number)


def _sized(field, content):
    return b"" if content is None else _varint(field << 3 | 2) + _varint(len(content)) + content


def metric(name=None, datatype=None, *, alias=None, time=None, quality=None, **value):
    parts = [_sized(1, name and name.encode()), _whole(2, alias), _whole(3, time and time * 1000)]
    parts += [_whole(4, datatype), _whole(7, value.get("null"))]
    if quality is not None:
        parts.append(
            _sized(9, _sized(1, b"Quality") + _sized(2, _whole(1, 3) + _whole(3, quality)))
        )
    parts += [_whole(10, value.get("int")), _whole(11, value.get("long"))]
    if "float" in value:
        parts.append(_varint(12 << 3 | 5) + struct.pack("<f", value["float"]))
    if "double" in value:
        parts.append(_varint(13 << 3 | 1) + struct.pack("<d", value["double"]))
    if "text" in value:
        parts.append(_sized(15, value["text"].encode()))
    if "members" in value:
        parts.append(_sized(18, b"".join(_sized(2, one) for one in value["members"])))
    return b"".join(parts)


def payload(*metrics, seq=0):
    return (
        _whole(1, NOON_SECONDS * 1000)
        + b"".join(_sized(2, one) for one in metrics)
        + _whole(3, seq)
    )
