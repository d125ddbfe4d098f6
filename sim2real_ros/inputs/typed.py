"""Plain data to frozen dataclasses, by their type annotations. An unknown key is an error."""

from __future__ import annotations

import dataclasses
import functools
import math
import sys
import types
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union

from sim2real_ros.inputs.errors import InputError, Where, suggest

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Range:
    """Bounds for an `Annotated` number."""

    low: float = -math.inf
    high: float = math.inf
    above: bool = False  # the low end itself is excluded

    def check(self, value: float, where: Where) -> None:
        """Raise if `value` is outside the bounds."""
        if value < self.low or (self.above and value == self.low):
            relation = "above" if self.above else "at least"
            raise where.error(f"must be {relation} {self.low:g}, not {value:g}")
        if value > self.high:
            raise where.error(f"must be at most {self.high:g}, not {value:g}")


def parse(kind: type[T], data: Any, where: Where) -> T:
    """Build `kind` from `data`. Relative paths start at the folder of `where.file`.

    A class may define `from_data(data, where)` to parse itself, `shorthand` (the name of a field) to
    accept that field's value alone, and `validate(where)` for rules that span fields.
    """
    return typing.cast(T, _value(kind, data, where))


def _value(kind: Any, data: Any, where: Where) -> Any:
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if kind is Any:
        return data
    if origin is Annotated:
        inner, bounds = arguments[:2]
        value = _value(inner, data, where)
        numbers = value.numbers() if hasattr(value, "numbers") else [value]
        for number in numbers:
            bounds.check(number, where)
        return value
    if origin in (Union, types.UnionType):
        return _union(arguments, data, where)
    if origin is Literal:
        if not any(data == option and type(data) is type(option) for option in arguments):
            raise where.error(f"{_shown(data)} is not allowed. {suggest(data, map(str, arguments))}")
        return data
    if origin is tuple:
        return _tuple(arguments, data, where)
    if origin is dict:
        key_kind, item_kind = arguments
        pairs = _expect(dict, "a map", data, where).items()
        return {
            _value(key_kind, key, where / key): _value(item_kind, item, where / key) for key, item in pairs
        }
    if hasattr(kind, "from_data"):
        return kind.from_data(data, where)
    if dataclasses.is_dataclass(kind):
        return _dataclass(kind, data, where)
    return _scalar(kind, data, where)


def _scalar(kind: Any, data: Any, where: Where) -> Any:
    if kind is Path:
        text = _expect(str, "a path", data, where)
        if text.startswith("~/"):
            return Path(where.file).parent / Path.home() / text.removeprefix("~/")
        return Path(where.file).parent / text
    if isinstance(data, int) and abs(data) > sys.float_info.max:  # JSON's integers have no bound
        raise where.error("is too large a number")
    if kind is float:
        number = float(_expect((int, float), "a number", data, where))
        if not math.isfinite(number):
            raise where.error(f"must be finite, not {number}")
        return number
    if kind is int and isinstance(data, float) and data.is_integer():
        return int(data)
    wanted = {int: "a whole number", bool: "true or false", str: "text (put it in quotes)"}[kind]
    return _expect(kind, wanted, data, where)


def _expect(kind: Any, wanted: str, data: Any, where: Where) -> Any:
    if not isinstance(data, kind) or (isinstance(data, bool) and kind is not bool):
        raise where.error(f"must be {wanted}, not {_shown(data)}")
    return data


def _union(options: tuple[Any, ...], data: Any, where: Where) -> Any:
    if data is None and type(None) in options:
        return None
    errors: list[InputError] = []
    same_shape: list[InputError] = []  # from the options that are lists if, and only if, the data is one
    for option in options:
        if option is type(None):
            continue
        try:
            return _value(option, data, where)
        except InputError as error:
            errors.append(error)
            takes_list = typing.get_origin(option) is tuple
            if takes_list == isinstance(data, list):
                same_shape.append(error)
    raise (same_shape or errors)[0]


def _tuple(arguments: tuple[Any, ...], data: Any, where: Where) -> tuple[Any, ...]:
    items = _expect(list, "a list", data, where)
    kinds = arguments[:1] * len(items) if arguments[-1] is Ellipsis else arguments
    if len(items) != len(kinds):
        raise where.error(f"must have {len(kinds)} values, not {len(items)}")
    return tuple(_value(kinds[index], item, where / index) for index, item in enumerate(items))


@functools.cache
def _hints(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind, include_extras=True)


def _dataclass(kind: Any, data: Any, where: Where) -> Any:
    if data is not None and not isinstance(data, dict) and hasattr(kind, "shorthand"):
        data = {kind.shorthand: data}
    data = _expect(dict, "a map", {} if data is None else data, where)
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for key in data:
        if key not in fields:
            raise (where / key).error(f"unknown key. {suggest(key, fields)}")
    for name, field in fields.items():
        required = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
        if required and name not in data:
            raise (where / name).error("is required")
    built = kind(**{key: _value(_hints(kind)[key], value, where / key) for key, value in data.items()})
    if hasattr(built, "validate"):
        built.validate(where)
    return built


def _shown(data: Any) -> str:
    if isinstance(data, dict):
        return "a map"
    if isinstance(data, list):
        return "a list"
    if data is None:
        return "empty"
    return repr(data)[:80]
