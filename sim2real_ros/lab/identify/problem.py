"""What a fit works on: parameters, measurements, and a way to predict one from the other."""

from __future__ import annotations

import abc
import copy
import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sim2real_ros.lab.identify.mechanisms import JOINT_MECHANISMS, PAYLOAD_TIMES, Mechanism, Sizes
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

WIDTH = len(law.FIELDS)  # entries of the vector for each joint
LEAST_FREE_DELAY = -0.1  # s: the bound on a delay where a response that leads its command is looked for
FEWEST_FITTED = 20  # samples, for a joint to be fitted at all
_TIMING_ERROR = 3e-4  # s: what is left between two sound simulators after a fit, as a shift in time
_STRONGEST_MOTOR = 3.0  # times its described effort limit
_FORMS = ({"backlash"}, {"encoder_bias"}, {"static_friction", "stribeck"})
_Problem = TypeVar("_Problem", bound="Problem")


@dataclass(frozen=True, eq=False)
class Parameter:
    """One entry of the vector being fitted. The vector holds each joint's record, then the links' values."""

    index: int
    mechanism: Mechanism
    joint: int  # its own, or the one that moves its link
    scope: tuple[int, ...]  # the joints whose prediction it affects
    body: int | None = None  # 0 is the base
    details: tuple[Parameter, ...] = ()  # fitted whenever this one is, and never listed as active

    @property
    def penalty(self) -> float:
        """Return the fall in cost that it must bring. A link's plain value must bring it at each joint."""
        return self.mechanism.penalty * (1 if self.details else len(self.scope))

    @property
    def indices(self) -> list[int]:
        """Return its place in the vector, and then those of its details."""
        return [self.index, *(detail.index for detail in self.details)]


class Problem(abc.ABC):
    """Measurements, and a way to predict them from a vector of parameters that begins as `start`.

    Each joint is predicted on its own. Its samples are ordered with the fitted ones first.
    """

    joints: tuple[str, ...]
    start: Array
    parameters: list[Parameter]
    measured: list[Array]
    times: list[Array]  # of each sample, in s into the log; further logs follow on
    unit = "rad"  # of the samples
    smoothing = 0.0  # s: samples nearer than this share their noise, because they were smoothed
    fitted: list[int]  # how many samples of each joint are fitted; the rest are held out
    # A log from a coarse simulator leads its commands by half a step, which nothing else should make up for.
    least_delay = -0.0012

    @functools.cached_property
    def barred(self) -> dict[Parameter, str]:
        """Return the parameters that no search may add, each with the reason."""
        return {}

    @abc.abstractmethod
    def predict(self, joint: int, vectors: Array) -> Array:
        """Return one joint's (vectors, samples) predictions for (vectors, parameters) values."""

    @abc.abstractmethod
    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the typical magnitudes at the parameter's joint or link."""

    def refine(self, vector: Array) -> None:  # noqa: B027
        """Use a good fit to improve whatever was derived from raw measurements."""

    def states(self, joint: int, vector: Array) -> tuple[Array, Array, Array]:
        """Return a joint's position, velocity and load at each sample. With no model, the load is empty."""
        order = np.argsort(self.times[joint])
        position = self.predict(joint, vector[None])[0]
        velocity = np.empty(len(order))
        velocity[order] = np.gradient(position[order], self.times[joint][order])
        return position, velocity, np.zeros(0)

    def resolution(self, joint: int, vector: Array) -> float:
        """Return the RMS error that the prediction's own step and smoothing can leave."""
        return _TIMING_ERROR * self.speed(joint)

    def on_all_samples(self: _Problem) -> _Problem:
        """Return the same problem with no sample held out."""
        whole = copy.copy(self)
        whole.fitted = [len(samples) for samples in self.measured]
        return whole

    def holds_out(self, joint: int) -> bool:
        """Return whether any of a joint's samples are held out."""
        return self.fitted[joint] < len(self.measured[joint])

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
        if mechanism.name in ("center_of_mass", "payload_x", "payload_y", "payload_z"):
            reach = 3 * self.size(parameter, self.start)
            return start - reach, start + reach
        if mechanism.name == "effort_limit":
            return mechanism.low, _STRONGEST_MOTOR * start
        if mechanism.name == "stribeck_speed":  # friction that never fades is Coulomb's
            return mechanism.low, max(0.55 * self.sizes(parameter, self.start).peak_speed, 2 * mechanism.low)
        if mechanism.name in PAYLOAD_TIMES:
            return -1.0, float(self.times[parameter.joint].max()) + 1.0
        if mechanism.name == "delay":
            return self.least_delay, mechanism.high
        return mechanism.low, mechanism.high

    def other_forms(self, parameter: Parameter) -> list[Parameter]:
        """Return the parameters of the same mechanism and joint in another form. At most one form is fitted."""
        names = next((names for names in _FORMS if parameter.mechanism.name in names), None)
        if names is None:
            return []
        same = (p for p in self.parameters if p.joint == parameter.joint and p is not parameter)
        return [other for other in same if other.mechanism.name in names]

    def allow(self, mechanism: Mechanism, joint: int) -> None:
        """Let the search use a further mechanism at one joint."""
        index = joint * WIDTH + law.FIELDS.index(mechanism.field)
        self.parameters = [*self.parameters, Parameter(index, mechanism, joint, (joint,))]

    def restrict(self, names: Collection[str]) -> None:
        """Keep only the parameters whose mechanism, or whose form of it, is in `names`."""
        self.parameters = [
            p
            for p in self.parameters
            if p.mechanism.name in names or (p.mechanism.field in names and not p.details)
        ]


def joint_parameters(count: int) -> list[Parameter]:
    """Return a parameter for every joint mechanism at each of `count` joints."""

    def parameter(mechanism: Mechanism, joint: int) -> Parameter:
        details = tuple(parameter(detail, joint) for detail in mechanism.details)
        index = joint * WIDTH + law.FIELDS.index(mechanism.field)
        return Parameter(index, mechanism, joint, (joint,), details=details)

    return [parameter(mechanism, joint) for joint in range(count) for mechanism in JOINT_MECHANISMS]


def body_parameter(index: int, mechanism: Mechanism, scope: tuple[int, ...], body: int) -> Parameter:
    """Return a body's parameter at `index`, with its details at the places that follow."""
    details = tuple(
        body_parameter(index + k, each, scope, body) for k, each in enumerate(mechanism.details, 1)
    )
    return Parameter(index, mechanism, scope[-1], scope, body, details)


def with_details(parameters: Iterable[Parameter]) -> list[Parameter]:
    """Return each parameter, followed by its details."""
    return [each for parameter in parameters for each in (parameter, *parameter.details)]


def switched_off(problem: Problem, vector: Array, parameter: Parameter) -> Array:
    """Return a copy of `vector` with this parameter and its details at their starting values."""
    changed = vector.copy()
    changed[parameter.indices] = problem.start[parameter.indices]
    return changed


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
