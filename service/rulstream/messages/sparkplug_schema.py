"""Sparkplug B's payload for protobuf, built at import, so that no generated file is needed.

The numbers are those of chapter 6 of Eclipse Sparkplug 3.0. Fields that no reading needs are left
out, and protobuf passes over them.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_MESSAGES = {
    "Payload": {1: "uint64 timestamp", 2: "repeated Metric metrics", 3: "uint64 seq"},
    "Metric": {
        1: "string name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        7: "bool is_null",
        9: "PropertySet properties",
        10: "uint32 int_value",
        11: "uint64 long_value",
        12: "float float_value",
        13: "double double_value",
        14: "bool boolean_value",
        15: "string string_value",
        18: "Template template_value",
    },
    "Template": {2: "repeated Metric metrics", 5: "bool is_definition"},
    "PropertySet": {1: "repeated string keys", 2: "repeated PropertyValue values"},
    "PropertyValue": {3: "uint32 int_value"},
}


def _payload_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for title, fields in _MESSAGES.items():
        message = file.message_type.add(name=title)
        if title == "Metric":
            message.oneof_decl.add(name="value")
        for number, declaration in fields.items():
            *repeated, kind, name = declaration.split()
            label = kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if title == "Metric" and name.endswith("_value"):
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()
