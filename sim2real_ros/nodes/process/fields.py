"""Named fields in a `SetParametersAtomically` request, the standard service that can carry them."""

from __future__ import annotations

from typing import Any, TypeVar

from rcl_interfaces.msg import Parameter, ParameterType, ParameterValue
from rcl_interfaces.srv import SetParametersAtomically

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.text import sendable
from sim2real_ros.inputs.typed import parse

T = TypeVar("T")
# For each Python type: its code in a `ParameterValue`, and the attribute that holds it there.
_SLOTS = {
    bool: (ParameterType.PARAMETER_BOOL, "bool_value"),
    int: (ParameterType.PARAMETER_INTEGER, "integer_value"),
    float: (ParameterType.PARAMETER_DOUBLE, "double_value"),
    str: (ParameterType.PARAMETER_STRING, "string_value"),
}


def to_request(fields: dict[str, Any]) -> Any:
    """Return a request that carries `fields`. Those that are None are left out."""
    request = SetParametersAtomically.Request()
    for name, value in fields.items():
        if isinstance(value, str):
            value = sendable(value)
        if value is not None:
            code, slot = _SLOTS[type(value)]
            wrapped = ParameterValue(type=code, **{slot: value})
            request.parameters.append(Parameter(name=name, value=wrapped))
    return request


def from_request(kind: type[T], request: Any) -> T:
    """Parse a request's fields into the dataclass `kind`. Raise `InputError` if they do not fit it."""
    where = Where("the request")
    fields = {}
    for parameter in request.parameters:
        if parameter.name in fields:
            raise (where / parameter.name).error("is given twice")
        fields[parameter.name] = _unwrap(parameter.value, where / parameter.name)
    given = {name: value for name, value in fields.items() if value is not None}
    return parse(kind, given, where)


def _unwrap(value: Any, where: Where) -> Any:
    """Return what a `ParameterValue` holds, or None.

    People who type a request leave out `type`. Then the one slot that is not zero or empty counts.
    """
    if value.type:
        slots = [slot for code, slot in _SLOTS.values() if code == value.type]
    else:
        slots = [slot for _, slot in _SLOTS.values() if getattr(value, slot)]
    if len(slots) > 1:
        raise where.error("has more than one value")
    return getattr(value, slots[0]) if slots else None
