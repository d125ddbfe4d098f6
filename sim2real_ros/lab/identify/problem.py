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

WIDTH = len(law.FIELDS)  # entries of the vector for each joint
LEAST_FREE_DELAY = -0.1  # s: the bound on a delay where a response that leads its command is looked for
FEWEST_FITTED = 20  # samples, for a joint to be fitted at all


@dataclass(frozen=True, eq=False)
class Parameter:
    """One entry of the vector being fitted. The vector holds each joint's record, then the links' values."""

    index: int
    mechanism: Mechanism
    joint: int  # its own, or the one that moves its link
    scope: tuple[int, ...]  # the joints whose prediction it affects
    body: int | None = None


class Problem(abc.ABC):
    """Measurements, and a way to predict them from a vector of parameters that begins as `start`.

    Each joint is predicted on its own. Its samples are ordered with the fitted ones first.
    """

    joints: tuple[str, ...]
    start: Array
    parameters: list[Parameter]
    measured: list[Array]
    fitted: list[int]  # how many samples of each joint are fitted; the rest are held out
    # A log from a coarse simulator leads its commands by half a step, which nothing else should make up for.
    least_delay = -0.0012

    @abc.abstractmethod
    def predict(self, joint: int, vectors: Array) -> Array:
        """Return one joint's (vectors, samples) predictions for (vectors, parameters) values."""

    @abc.abstractmethod
    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the typical magnitudes at the parameter's joint or link."""

    def refine(self, vector: Array) -> None:  # noqa: B027
        """Use a good fit to improve whatever was derived from raw measurements."""

    def speed(self, joint: int) -> float:
        """Return the joint's RMS speed."""
        return next(
            self.sizes(p, self.start).speed for p in self.parameters if p.scope == (joint,) and p.body is None
        )

    def residual(self, joint: int, vector: Array) -> Array:
        """Return one joint's measured minus predicted samples."""
        return self.measured[joint] - self.predict(joint, vector[None])[0]

    def size(self, parameter: Parameter, vector: Array) -> float:
        """Return a large but plausible value of the parameter, which scales its steps and intervals."""
        return parameter.mechanism.size(self.sizes(parameter, vector))

    def bounds(self, parameter: Parameter) -> tuple[float, float]:
        """Return the lowest and the highest value that the parameter may take."""
        mechanism = parameter.mechanism
        start = self.start[parameter.index]
        if mechanism.name == "center_of_mass":
            reach = 3 * self.size(parameter, self.start)
            return start - reach, start + reach
        if mechanism.name == "delay":
            return self.least_delay, mechanism.high
        return mechanism.low, mechanism.high

    def other_forms(self, parameter: Parameter) -> list[Parameter]:
        """Return the parameters of the same mechanism and joint in another form. At most one form is fitted."""
        if parameter.mechanism.name not in ("backlash", "encoder_bias"):
            return []
        same = (p for p in self.parameters if p.joint == parameter.joint and p is not parameter)
        return [other for other in same if other.mechanism.name == parameter.mechanism.name]

    def restrict(self, names: Collection[str]) -> None:
        """Keep only the parameters whose mechanism or field is in `names`."""
        self.parameters = [
            p for p in self.parameters if p.mechanism.name in names or p.mechanism.field in names
        ]


def joint_parameters(count: int) -> list[Parameter]:
    """Return a parameter for every joint mechanism at each of `count` joints."""
    return [
        Parameter(joint * WIDTH + law.FIELDS.index(mechanism.field), mechanism, joint, (joint,))
        for joint in range(count)
        for mechanism in JOINT_MECHANISMS
    ]


def as_vector(records: Iterable[Any]) -> Array:
    """Return the joints' `law.PARAMETERS` records as one flat vector."""
    return np.array(list(records), law.PARAMETERS).view(np.float64)


def as_records(vectors: Array, joint: int) -> Any:
    """Return one joint's `law.PARAMETERS` record from each row of (vectors, parameters)."""
    return np.array(vectors[:, joint * WIDTH : (joint + 1) * WIDTH], order="C").view(law.PARAMETERS)[:, 0]


def fitted_first(held_out: Sequence[Any]) -> tuple[list[Any], int]:
    """Order the samples so that fitted ones come before held-out ones.

    `held_out` has a mask for each span. Return each span's places in that order, and the number of fitted
    samples.
    """
    joined = np.concatenate(held_out)
    places = np.empty(len(joined), np.int64)
    places[np.argsort(joined, kind="stable")] = np.arange(len(joined))
    return np.split(places, np.cumsum([len(part) for part in held_out])[:-1]), int((~joined).sum())


def scope_of(parameters: Iterable[Parameter]) -> list[int]:
    """Return the sorted joints that any of the parameters affects."""
    return sorted({joint for parameter in parameters for joint in parameter.scope})


def rms(values: Array) -> float:
    """Return the root mean square, or NaN if there are no values."""
    return float(np.sqrt(np.mean(np.square(values)))) if len(values) else float("nan")
