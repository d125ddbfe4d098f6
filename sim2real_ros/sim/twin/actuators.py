"""The twin's actuators: from a PD command to the torque on each joint, for any physics engine."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

# Sticking is a stiff spring and damper, in units of inertia and the step: near critically damped, and
# stable under explicit integration with room for coupling between joints.
_STICK_STIFFNESS = 0.15
_STICK_DAMPING = 0.45
_PLAIN = JointTwin()


class TwinActuators:
    """Computes the joints' torques from a PD command. Call `step` once per physics step, and apply its result.

    Armature and viscous damping are the engine's to simulate. Dry friction is simulated here, so the engine's own
    must be zero wherever the twin gives `coulomb_friction`. A joint whose twin is None gets the plain PD law.

    Commands and `read` are in the driver's terms. The engine's state and all torques are the true ones, which
    differ from the driver's by a twin's `gear_ratio`.
    """

    def __init__(self, effort_limit: Array, weight: Callable[[Array], Array] | None = None) -> None:
        """`weight` gives the described model's gravity torque at a pose, which `gravity_compensation` needs."""
        count = len(effort_limit)
        self.weight = weight
        self._limit = effort_limit
        self._state = np.zeros(count, law.STATE)
        self._history = np.zeros((2, 5, count))
        self._stretch = np.zeros(count)
        self._applied = np.zeros(count)
        self._steps = 0
        self._reported = np.zeros(count)
        self.motor_torque = np.zeros(count)  # without friction: what current and heat follow
        self.tune([None] * count, np.ones(count), 1.0)

    def tune(self, twins: Sequence[JointTwin | None], inertia: Array, dt: float, seed: int = 0) -> None:
        """Set the joints' parameters and the step `dt`, in s. It may be called at any time.

        `inertia` is the least that each joint's torque has to accelerate, in kg·m².
        """
        given = [twin or _PLAIN for twin in twins]
        self._dt = dt
        pairs = zip(given, self._limit.tolist(), strict=True)
        rows = [law.parameter_values(twin, effort_limit=limit) for twin, limit in pairs]
        self._parameters = np.array(rows, law.PARAMETERS)
        self._inertia = np.array(inertia, float)
        self._has_twin = np.array([twin is not None for twin in twins])
        self.loop_bias = self._parameters["loop_bias"].copy()
        self.ratio = np.array([twin.gear_ratio for twin in given])
        self._is_geared = bool((self.ratio != 1).any())
        self._gearing = np.ones((5, len(given)))
        self._gearing[[POSITION, VELOCITY]] = 1 / self.ratio
        self._gearing[[KP, KD]] = self.ratio**2
        self._gearing[EFFORT] = self.ratio
        self.compensates_gravity = any(twin.gravity_compensation > 0 for twin in given)
        # Semi-implicit Euler applies a torque half a step early, which the twin makes up for.
        self._mean_delay = self._parameters["delay"] / self._dt + 0.5 * self._has_twin
        self._jitter = np.array([twin.jitter for twin in given]) / self._dt
        self._has_jitter = bool(self._jitter.any())
        self._delay = self._mean_delay.copy()
        self._damped_for = b""  # the kd for which `_implicit_damping` was computed
        self._random = np.random.default_rng(seed)
        had = len(self._history)
        slots = math.ceil(max(self._mean_delay + self._jitter)) + 2
        if slots > had:  # lengthen the ring of past commands, and repeat the oldest in the new slots
            ages = np.minimum((self._steps - 1 - np.arange(slots)) % slots, had - 1)
            self._history = self._history[(self._steps - 1 - ages) % had]

    def reset(self) -> None:
        """Bring the motors to rest, as warm as before. Until the first command arrives, its gains hold the joints."""
        self._steps = 0
        self._stretch[:] = 0.0
        self._state["integral"] = 0.0
        self.motor_torque[:] = 0.0

    def wind(self, integral: Array) -> None:
        """Set the torque that each integrator asks for, in N·m, as for a servo that was running already."""
        self._state["integral"] = integral

    def slopes(self) -> tuple[Array, Array]:
        """Return live views of how each motor's torque fell with position and with velocity at the last step."""
        return self._state["stiffness"], self._state["damping"]

    def geared(self, command: Array) -> Array:
        """Return a driver's command as it acts on the true joints."""
        return command * self._gearing if self._is_geared else command

    def new_command(self) -> None:
        """Draw the next delay. Joints share a bus, so one draw serves them all."""
        if self._has_jitter:
            self._delay[:] = np.maximum(self._mean_delay + self._jitter * self._random.uniform(-1, 1), 0)

    def implicit_damping(self, kd: Array) -> Array:
        """Return how much of the motors' damping the engine should integrate implicitly.

        Half of it is the trapezoidal rule, which adds no inertia. A light joint needs more, to stay stable.
        """
        if kd.tobytes() != self._damped_for:
            damping = self._parameters["gain"] * self._gearing[KD] * kd + self._parameters["back_emf"]
            least = np.maximum(damping / 2, damping - self._inertia / self._dt)
            self._implicit_damping = np.where(self._has_twin, least, damping)
            self._damped_for = kd.tobytes()
        return self._implicit_damping

    def feedback(self, position: Array, velocity: Array, effort: Array) -> Array:
        """Return the engine's state and the true effort as the motors' own loops see them, as (3, joints)."""
        seen = np.empty((3, len(position)))
        _feedback(self.loop_bias, self.ratio, position, velocity, effort, seen)
        return seen

    def step(self, command: Array, position: Array, velocity: Array) -> Array:
        """Return the joints' torques for one step under a (5, joints) command. The next call overwrites them."""
        if self.compensates_gravity:
            if self.weight is None:
                raise ValueError(
                    "A twin with gravity_compensation needs the `weight` of the described model."
                )
            self._state["weight"] = self.weight(position + self.loop_bias)
        command = self.geared(command)
        step = self.take_steps(1)
        twin_torques(*self.arrays(), step, command, position, velocity, self._applied, self.motor_torque)
        return self._applied

    def arrays(self) -> tuple[Any, ...]:
        """Return the first arguments of `twin_torques`. They hold until the next `tune`."""
        return (
            self._parameters,
            self._state,
            self._history,
            self._delay,
            self._stretch,
            self._inertia,
            self._dt,
        )

    def take_steps(self, count: int) -> int:
        """Return the number of the next step, for a caller that is about to make `count` steps."""
        first = self._steps
        self._steps = first + count
        return first

    def read(self, position: Array) -> Array:
        """Return the engine's positions as the encoders report them: through backlash, bias and ratio."""
        if not self._steps:
            self._state["link"] = position
        _read(self._parameters, self._state, position, self._reported)
        if self._is_geared:
            self._reported *= self.ratio
        return self._reported


@law.compiled
def twin_torques(
    parameters: Any,
    states: Any,
    history: Array,
    delay: Array,
    stretch: Array,
    inertia: Array,
    dt: float,
    steps: int,
    command: Array,
    position: Array,
    velocity: Array,
    applied: Array,
    motor: Array,
) -> None:
    """Compute one step's torques: on the joints into `applied`, and of the motors alone into `motor`.

    `history` is a ring of past commands, and `delay` is in steps. `stretch` is the state of sticking friction.
    """
    slots = len(history)
    for j in range(len(parameters)):
        p = parameters[j]
        s = states[j]
        q = position[j]
        v = velocity[j]
        if steps == 0:
            wound = s.integral
            law.begin(s, q, q + p.loop_bias, 0.0)
            s.integral = wound
            for slot in range(slots):
                history[slot, POSITION, j] = s.target
                history[slot, VELOCITY, j] = 0.0
                history[slot, EFFORT, j] = 0.0
                history[slot, KP, j] = command[KP, j]
                history[slot, KD, j] = command[KD, j]
        for row in range(5):
            history[steps % slots, row, j] = command[row, j]
        # The delayed command is interpolated between the two slots that its delay lies between.
        back = int(delay[j])
        part = delay[j] - back
        new = (steps - back) % slots
        old = (steps - back - 1) % slots
        target = 0.0
        push = 0.0
        kp = 0.0
        kd = 0.0
        for slot, weight in ((new, 1 - part), (old, part)):
            target += weight * history[slot, POSITION, j]
            push += weight * (history[slot, KD, j] * history[slot, VELOCITY, j] + history[slot, EFFORT, j])
            kp += weight * history[slot, KP, j]
            kd += weight * history[slot, KD, j]
        law.tune(p, s, dt)
        law.reading(p, s, q)
        law.shape(p, s, target, push, dt)
        motor[j] = law.motor_torque(p, s, q, v, kp, kd, dt)
        most = law.dry_friction(p, s.torque, v)
        stopping = inertia[j] * v / dt
        stretch[j] = law.clamp(stretch[j] + _STICK_STIFFNESS * stopping, most)
        applied[j] = motor[j] - law.clamp(stretch[j] + _STICK_DAMPING * stopping, most)
        applied[j] += law.stop_torque(p, q, v, inertia[j] / (dt * max(dt, 0.002)))
        applied[j] += law.passive_torque(p, q)


@law.compiled
def _feedback(
    bias: Array, ratio: Array, position: Array, velocity: Array, effort: Array, seen: Array
) -> None:
    for j in range(len(ratio)):
        seen[POSITION, j] = (position[j] + bias[j]) * ratio[j]
        seen[VELOCITY, j] = velocity[j] * ratio[j]
        seen[EFFORT, j] = effort[j] / ratio[j]


@law.compiled
def _read(parameters: Any, states: Any, position: Array, reported: Array) -> None:
    for j in range(len(parameters)):
        reported[j] = law.reading(parameters[j], states[j], position[j])
