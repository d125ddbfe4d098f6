"""Named fields in a `SetParametersAtomically` request, the standard service that can carry them."""

from __future__ import annotations

from typing import Any, TypeVar

from rcl_interfaces.msg import Parameter, ParameterType, ParameterValue
from rcl_interfaces.srv import SetParametersAtomically

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.text import sendable
from sim2real_ros.inputs.typed import parse

T = TypeVar("T")
_SLOTS = {
    bool: (ParameterType.PARAMETER_BOOL, "bool_value"),
    int: (ParameterType.PARAMETER_INTEGER, "integer_value"),
    float: (ParameterType.PARAMETER_DOUBLE, "double_value"),
    str: (ParameterType.PARAMETER_STRING, "string_value"),
}


def to_request(fields: dict[str, Any]) -> Any:
    """Fields that are None are left out."""
    request = SetParametersAtomically.Request()
    for name, value in fields.items():
        if isinstance(value, str):
            value = sendable(value)
        if value is not None:
            kind, slot = _SLOTS[type(value)]
            request.parameters.append(Parameter(name=name, value=ParameterValue(type=kind, **{slot: value})))
    return request


def from_request(kind: type[T], request: Any) -> T:
    """People who type a request leave out `type`, so a value that is set speaks for itself."""
    where = Where("the request")
    fields = {}
    for parameter in request.parameters:
        if parameter.name in fields:
            raise (where / parameter.name).error("is given twice")
        value = parameter.value
        slots = [
            slot
            for code, slot in _SLOTS.values()
            if value.type == code or (not value.type and getattr(value, slot))
        ]
        if len(slots) > 1:
            raise (where / parameter.name).error("has more than one value")
        fields[parameter.name] = getattr(value, slots[0]) if slots else None
    return parse(kind, {name: value for name, value in fields.items() if value is not None}, where)
