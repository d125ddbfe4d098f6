"""The definition of any installed message type, for a log to embed."""

from __future__ import annotations

import re

from sim2real_ros.nodes.process.graph import message_class
from sim2real_ros.wire.definitions import Fields, definition

_FROM_IDL = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}


def installed_definition(kind: str) -> str:
    """Return the `.msg` text of a type such as `sensor_msgs/msg/Imu`, with that of every type in it."""
    return definition(kind, _fields)


def _fields(name: str) -> Fields:
    fields = message_class(name.replace("/", "/msg/")).get_fields_and_field_types()
    if not fields:  # an empty message is one placeholder byte on the wire
        return [("uint8", "structure_needs_at_least_one_member")]
    return [(_msg_type(idl), field) for field, idl in fields.items()]


def _msg_type(idl: str) -> str:
    """Return a field's type as a `.msg` file spells it, from its IDL spelling."""
    if sequence := re.fullmatch(r"sequence<(.+?)(, \d+)?>", idl):
        return f"{_msg_type(sequence[1])}[]"
    element, bracket, size = idl.partition("[")
    element = re.sub(r"<\d+>", "", element)  # a string's bound does not change its bytes
    return _FROM_IDL.get(element, element) + bracket + size
