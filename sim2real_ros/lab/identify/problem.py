"""What a fit works on: parameters, measurements, and a way to predict one from the other."""

from __future__ import annotations

import abc
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.mechanisms import JOINT_MECHANISMS, Mechanism, Sizes
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

WIDTH = len(law.FIELDS)
FEWEST_FITTED = 20  # samples, for a joint to be fitted at all


@dataclass(frozen=True, eq=False)
class Parameter:
    """One entry of the vector being fitted. The vector holds each joint's record, then the links' values."""

    index: int
    mechanism: Mechanism
    joint: int  # its own, or the one that moves its link
    scope: tuple[int, ...]  # the joints that feel it
    body: int | None = None


class Problem(abc.ABC):
    """Each joint is predicted on its own. Its samples are ordered with the fitted ones first."""

    joints: tuple[str, ...]
    start: Array
    parameters: list[Parameter]
    measured: list[Array]
    fitted: list[int]  # how many samples of each joint are fitted; the rest are held out
    # A log from a coarse simulator leads its commands by half a step, which nothing else should make up for.
    least_delay = -0.0012

    @abc.abstractmethod
    def predict(self, joint: int, vectors: Array) -> Array:
        """(vectors, samples)."""

    @abc.abstractmethod
    def sizes(self, parameter: Parameter, vector: Array) -> Sizes: ...

    def refine(self, vector: Array) -> None:  # noqa: B027
        """Use a good fit to improve whatever was derived from raw measurements."""

    def speed(self, joint: int) -> float:
        """The joint's rms speed."""
        return next(
            self.sizes(p, self.start).speed for p in self.parameters if p.scope == (joint,) and p.body is None
        )

    def residual(self, joint: int, vector: Array) -> Array:
        return self.measured[joint] - self.predict(joint, vector[None])[0]

    def size(self, parameter: Parameter, vector: Array) -> float:
        return parameter.mechanism.size(self.sizes(parameter, vector))

    def bounds(self, parameter: Parameter) -> tuple[float, float]:
        mechanism = parameter.mechanism
        start = self.start[parameter.index]
        if mechanism.name == "center_of_mass":
            reach = 3 * self.size(parameter, self.start)
            return start - reach, start + reach
        return self.least_delay if mechanism.name == "delay" else mechanism.low, mechanism.high

    def other_forms(self, parameter: Parameter) -> list[Parameter]:
        """The same mechanism in its other form. At most one form is fitted."""
        if parameter.mechanism.name not in ("backlash", "encoder_bias"):
            return []
        same = (p for p in self.parameters if p.joint == parameter.joint and p is not parameter)
        return [other for other in same if other.mechanism.name == parameter.mechanism.name]

    def restrict(self, names: Collection[str]) -> None:
        self.parameters = [
            p for p in self.parameters if p.mechanism.name in names or p.mechanism.field in names
        ]


def joint_parameters(count: int) -> list[Parameter]:
    return [
        Parameter(joint * WIDTH + law.FIELDS.index(mechanism.field), mechanism, joint, (joint,))
        for joint in range(count)
        for mechanism in JOINT_MECHANISMS
    ]


def as_vector(records: Iterable[Any]) -> Array:
    return np.array(list(records), law.PARAMETERS).view(np.float64)


def as_records(vectors: Array, joint: int) -> Any:
    """One joint's record from each of (vectors, parameters)."""
    return np.array(vectors[:, joint * WIDTH : (joint + 1) * WIDTH], order="C").view(law.PARAMETERS)[:, 0]


def fitted_first(held_out: Sequence[Any]) -> tuple[list[Any], int]:
    """For each span's samples, their places in an order that puts fitted samples before held-out ones."""
    joined = np.concatenate(held_out)
    places = np.empty(len(joined), np.int64)
    places[np.argsort(joined, kind="stable")] = np.arange(len(joined))
    return np.split(places, np.cumsum([len(part) for part in held_out])[:-1]), int((~joined).sum())


def scope_of(parameters: Iterable[Parameter]) -> list[int]:
    return sorted({joint for parameter in parameters for joint in parameter.scope})


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values)))) if len(values) else float("nan")
