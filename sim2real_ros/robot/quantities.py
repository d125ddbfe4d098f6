"""The kinds of number that settings are made of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range, parse

Array = NDArray[np.float64]
Vector = tuple[float, float, float]

GRAVITY = 9.81  # m/s²


def frozen(values: ArrayLike) -> Array:
    """Return a read-only float64 copy."""
    array = np.array(values, dtype=np.float64)
    array.flags.writeable = False
    return array


@dataclass(frozen=True)
class PerJoint:
    """One number for all joints, a list in the policy's joint order, or a map by name.

    A map's keys may be patterns such as `*_calf_joint`. An exact name beats a pattern, and a later
    pattern beats an earlier one.
    """

    value: float | tuple[float, ...] | dict[str, float]
    where: Where = field(default=Where(), compare=False)

    @classmethod
    def from_data(cls, data: Any, where: Where) -> PerJoint:
        """Parse a number, a list of numbers, or a map of them by joint."""
        if isinstance(data, dict):
            return cls(parse(dict[str, float], data, where), where)
        if isinstance(data, list):
            return cls(parse(tuple[float, ...], data, where), where)
        return cls(parse(float, data, where), where)

    def numbers(self) -> list[float]:
        """Return every number that was given, for a check of their range."""
        if isinstance(self.value, dict):
            return list(self.value.values())
        return list(self.value) if isinstance(self.value, tuple) else [self.value]

    def resolve(self, joints: Sequence[str], default: ArrayLike | None = None) -> Array:
        """Return one value for each joint. One that a map leaves out takes `default`, or is an error without it."""
        if isinstance(self.value, tuple) and len(self.value) != len(joints):
            raise self.where.error(f"has {len(self.value)} values for {len(joints)} joints")
        if not isinstance(self.value, dict):
            return frozen(np.broadcast_to(self.value, len(joints)))
        values = np.full(len(joints), math.nan if default is None else default, dtype=np.float64)
        patterns_first = sorted(self.value.items(), key=lambda item: item[0] in joints)
        for key, number in patterns_first:
            exact = key in joints
            chosen = [name == key if exact else fnmatchcase(name, key) for name in joints]
            if not any(chosen):
                raise (self.where / key).error(f"matches no joint. {suggest(key, joints)}")
            values[chosen] = number
        if default is None and np.isnan(values).any():
            missing = [name for name, value in zip(joints, values, strict=True) if math.isnan(value)]
            raise self.where.error(f"gives no value for {', '.join(missing)}")
        return frozen(values)

    def by_name(self, joints: Sequence[str]) -> dict[str, float]:
        """Return the values that were given, in the order of `joints`. A joint without one is left out."""
        values = self.resolve(joints, math.inf).tolist()
        return {name: value for name, value in zip(joints, values, strict=True) if value < math.inf}


def per_joint(setting: PerJoint | None, joints: Sequence[str], default: ArrayLike) -> Array:
    """Resolve an optional setting, with `default` for each joint that it gives no value."""
    if setting is None:
        return frozen(np.broadcast_to(default, len(joints)))
    return setting.resolve(joints, default)


Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]
Share = Annotated[float, Range(0, 1, above=True)]
Count = Annotated[int, Range(1, 10_000)]
Period = Annotated[float, Range(1e-4, 10)]  # s
PositivePerJoint = Annotated[PerJoint, Range(0, above=True)]
NonNegativePerJoint = Annotated[PerJoint, Range(0)]
FractionPerJoint = Annotated[PerJoint, Range(0, 1)]
