"""A quick test of how well a wiring and a clock fit the model's dynamics, by linear regression.

A position servo's error is its torque over its stiffness. So each joint's error is regressed on the torque that
the links need along the logged motion, beside terms for the joint's own unknown mechanics. No simulation is run.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import held_mean
from sim2real_ros.lab.identify.data_faults.misfit import Misfit, cost_of, robust_fit
from sim2real_ros.lab.identify.data_faults.tracking import LONGEST_DELAY, is_powered, ndimage
from sim2real_ros.lab.identify.data_faults.wiring import Wire, Wiring
from sim2real_ros.lab.identify.motion import derivatives, smoothed
from sim2real_ros.lab.identify.spans import Span
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco

STEP = 0.02  # s between nodes
_MOTION_CUTOFF = 12.0  # Hz
_SMOOTHING = 2.5  # nodes: the deviation of the Gaussian window on both sides of the equation
_THINNING = 3  # every so many smoothed nodes make a row
_EDGE = 0.4  # s at each end of a span that are not used
_FEWEST_ROWS = 60
_LEAST_TRAVEL = 5e-3  # rad RMS
_USUAL_LAG = 0.06  # s
_FOLLOWING = 0.6  # the correlation of speeds
_CREEP = 0.02  # of a joint's top speed: below this, its friction may be anything up to its limit
_LOAD_SHOWN = 0.7  # of the cost: the square error doubles without the links' torque
_DELAYS = np.arange(-0.1, LONGEST_DELAY + 0.21, STEP)
_PAYLOAD_PIECES = 4  # in each of which the last link may weigh differently


class Timing(NamedTuple):
    """A trial error of the log's clocks."""

    drift: float = 0.0  # s/s by which the delay grows
    stretch: float = 1.0  # seconds on the stamps in one true second
    jump: float = 0.0  # s by which the delay is longer after `jump_time`
    jump_time: float = 0.0


_SOUND = Timing()


class Regression:
    """The joints' equations of motion along some spans of a log, for any wiring."""

    def __init__(self, bench: Bench, spans: list[Span]) -> None:
        self.joints = bench.joints
        self._log = spans[0].part.log
        self._spans = spans
        self._model = bench.calibrated(bench.calibration)
        nodes: list[Array] = [
            STEP * np.arange(math.floor((span.end - span.start) / STEP) + 1.0) for span in spans
        ]
        self._counts = [len(each) for each in nodes]
        self.time = np.concatenate([span.start + each for span, each in zip(spans, nodes, strict=True)])
        self._motion = {joint: self._read(joint, nodes) for joint in self.joints}
        inner = np.concatenate([(each > _EDGE) & (each < each[-1] - _EDGE) for each in nodes])
        usable = inner & spans[0].part.is_fitted(self.time)
        self._rows = {joint: self._usable_rows(joint, usable) for joint in self.joints}
        self._commands: dict[tuple[str, float], Array] = {}
        self._loads: dict[tuple[object, ...], Array] = {}
        self._misfits: dict[tuple[Wiring, Timing], Misfit] = {}
        self.delays = dict.fromkeys(self.joints, 0.0)  # by the joint that a command is logged under

    def moves(self, joint: str) -> bool:
        """Return whether the log has enough motion under this joint's name for its equation to count."""
        return len(self._rows[joint]) >= _FEWEST_ROWS

    def is_driven(self, wiring: Wiring, joint: str) -> bool:
        """Return whether a joint's command moves, and not only its reading."""
        _, command = wiring.wires(joint)
        return bool(self._command(command.logged, 0.0)[:, 0].std() > _LEAST_TRAVEL * abs(command.scale))

    def follows(self, wiring: Wiring, joint: str) -> bool:
        """Return whether a joint is at rest, or its speed is somewhat like that of its command."""
        reading, command = wiring.wires(joint)
        if not (self.moves(reading.logged) and self.is_driven(wiring, joint)):
            return True
        speed = _smooth(self._motion[reading.logged][1]) / reading.scale
        asked = self._command(command.logged, _USUAL_LAG)[:, 1] / command.scale
        return bool(np.corrcoef(speed, asked)[0, 1] > _FOLLOWING)

    def shows_load(self, wiring: Wiring, joint: str) -> bool:
        """Return whether the links' torque accounts for much of a joint's error that nothing else does.

        It does not at a stiff, geared servo, whose error is friction and delay.
        """
        if not self.moves(wiring.wires(joint)[0].logged):
            return False
        wanted, common, rare = self._equation(wiring, joint, _SOUND)
        terms = np.hstack([common, rare])
        of_links = [0, *(common.shape[1] + np.arange(_PAYLOAD_PIECES))]
        values, errors = robust_fit(terms, wanted)
        _, without = robust_fit(np.delete(terms, of_links, axis=1), wanted)
        return bool(values[0] > 0 and cost_of(without) - cost_of(errors) > _LOAD_SHOWN)

    def reach(self, wiring: Wiring, joint: str) -> tuple[float, float]:
        """Return the lowest and the highest true position of a joint under this wiring."""
        reading, _ = wiring.wires(joint)
        position = self._true_motion(reading)[0]
        return float(position.min()), float(position.max())

    def find_delays(self, wiring: Wiring) -> None:
        """Set each command's delay to the one that fits best. `misfit` corrects it by some hundredths of a second."""
        self._misfits.clear()
        for joint in self.joints:
            reading, command = wiring.wires(joint)
            if self.moves(reading.logged):
                rows = self._rows[reading.logged]
                position, common, rare = self._terms(wiring, joint, 1.0)
                targets = [self._command(command.logged, delay)[:, 0] for delay in _DELAYS]
                errors = np.transpose(targets) / command.scale - position[:, None]
                integral = np.cumsum(errors[:, np.argmin(np.abs(_DELAYS))])
                feedforward = self._command(command.logged, 0.0)[:, 4:]
                terms = np.column_stack(
                    [common, rare[:, 0], integral, self.time - self.time[0], feedforward]
                )[rows]
                errors = errors[rows]
                left = errors - terms @ np.linalg.lstsq(terms, errors)[0]
                self.delays[command.logged] = float(_DELAYS[np.argmin(np.abs(left).sum(axis=0))])

    def misfit(self, wiring: Wiring, timing: Timing = _SOUND) -> Misfit:
        """Return what is left with this wiring and this error of the clocks."""
        if (wiring, timing) not in self._misfits:
            plain = []
            wide = []
            for joint in self.joints:
                reading, command = wiring.wires(joint)
                errors = [np.zeros(0), np.zeros(0)]
                if self.moves(reading.logged):
                    wanted, common, rare = self._equation(wiring, joint, timing)
                    values, errors[0] = robust_fit(common, wanted)
                    if values[0] < 0:  # no servo gives way against its load
                        _, errors[0] = robust_fit(common[:, 1:], wanted)
                    _, errors[1] = robust_fit(np.hstack([common, rare]), wanted)
                plain.append(abs(command.scale) * errors[0])
                wide.append(abs(command.scale) * errors[1])
            self._misfits[wiring, timing] = Misfit(plain, wide)
        return self._misfits[wiring, timing]

    def compliance(self, wiring: Wiring, joint: str, stretch: float = 1.0) -> float:
        """Return a moving joint's error for each unit of the torque that its links need, in rad/(N·m)."""
        wanted, common, _ = self._equation(wiring, joint, Timing(stretch=stretch))
        return float(robust_fit(common, wanted)[0][0])

    def _equation(self, wiring: Wiring, joint: str, timing: Timing) -> tuple[Array, Array, Array]:
        """Return the rows of a joint's error, of the common terms and of the rare terms."""
        reading, command = wiring.wires(joint)
        rows = self._rows[reading.logged]
        position, common, rare = self._terms(wiring, joint, timing.stretch)
        sent = self._command(command.logged, self.delays[command.logged])
        since = self.time - self.time.mean()
        later = timing.drift * since + timing.jump * ((self.time > timing.jump_time) - 0.5)
        target = np.interp(self.time - later, self.time, sent[:, 0])
        error = target / command.scale - position
        integral = np.cumsum(error - error[rows].mean())
        common = np.column_stack([common, sent[:, 1:]])
        return error[rows], common[rows], np.column_stack([rare, integral, since])[rows]

    def _terms(self, wiring: Wiring, joint: str, stretch: float) -> tuple[Array, Array, Array]:
        """Return a joint's smoothed position, and the common and rare terms. The links' torque comes first."""
        reading, _ = wiring.wires(joint)
        position, speed, acceleration = self._true_motion(reading)
        torque, weight = self._link_torques(wiring, stretch)[:, :, self.joints.index(joint)]
        direction = np.tanh(speed / (0.03 * speed.std()))
        progress = np.linspace(0, _PAYLOAD_PIECES, len(position), endpoint=False).astype(int)
        pieces = [torque * (progress == piece) for piece in range(1, _PAYLOAD_PIECES)]
        common = [torque, speed, acceleration, direction, np.ones(len(position))]
        rare = [weight, *pieces, position, np.sin(position), np.cos(position)]
        terms = _smooth(np.transpose([position, *common, *rare]))
        return terms[:, 0], terms[:, 1 : 1 + len(common)], terms[:, 1 + len(common) :]

    def _link_torques(self, wiring: Wiring, stretch: float) -> Array:
        """Return the (2, nodes, joints) torques that the links need: in all, and against gravity alone."""
        readings = tuple(wiring.wires(joint)[0] for joint in self.joints)
        if (readings, stretch) not in self._loads:
            motion = np.stack([self._true_motion(wire) for wire in readings], axis=2)
            motion *= np.array([1, stretch, stretch**2])[:, None, None]
            self._loads[readings, stretch] = inverse_dynamics(self._model, motion)
        return self._loads[readings, stretch]

    def _true_motion(self, reading: Wire) -> Array:
        return (self._motion[reading.logged] - np.array([[reading.offset], [0], [0]])) / reading.scale

    def _read(self, joint: str, nodes: list[Array]) -> Array:
        """Return a joint's (3, nodes) position, velocity and acceleration."""
        series = self._log.series(joint, "position")
        pieces = zip(self._spans, nodes, strict=True)
        return np.hstack(
            [derivatives(at, smoothed(series, span.start, at, _MOTION_CUTOFF)) for span, at in pieces]
        )

    def _command(self, joint: str, delay: float) -> Array:
        """Return the smoothed and delayed command, its first three differences, and any feedforward."""
        if (joint, delay) not in self._commands:
            sent = []
            for channel in ("command", "command_velocity", "command_effort"):
                if series := self._log.get(joint, channel):
                    pieces = zip(self._spans, self._counts, strict=True)
                    means = [
                        held_mean(series, span.start - delay - STEP / 2, count, STEP)
                        for span, count in pieces
                    ]
                    sent.append(_smooth(np.concatenate(means)))
            first = np.gradient(sent[0])
            second = np.gradient(first)
            self._commands[joint, delay] = np.transpose(
                [sent[0], first, second, np.gradient(second), *sent[1:]]
            )
        return self._commands[joint, delay]

    def _usable_rows(self, joint: str, usable: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the nodes that make rows: those at which the joint moves, powered and with its usual stiffness."""
        usable = usable & is_powered(self._log, joint, self.time)
        if (kp := self._log.get(joint, "kp")) and usable.any():
            stiffness = kp.held(self.time)
            usable &= np.abs(stiffness - np.median(stiffness[usable])) < 0.05 * stiffness
        usable = ndimage.minimum_filter1d(usable, round(4 * _SMOOTHING) + 1)
        position, speed, _ = self._motion[joint]
        speed = np.abs(_smooth(speed))
        usable &= (speed > _CREEP * np.quantile(speed, 0.99)) & (position.std() > _LEAST_TRAVEL)
        return _THINNING * np.flatnonzero(usable[::_THINNING])


def inverse_dynamics(model: Any, motion: Array) -> Array:
    """Return the (2, nodes, joints) torques that a (3, nodes, joints) motion needs: in all, and against gravity."""
    data = mujoco.MjData(model)
    torques = np.zeros((2, *motion.shape[1:]))
    for node in range(motion.shape[1]):
        data.qpos = motion[0, node]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        data.qvel = 0.0
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 0, torques[1, node])
        data.qvel = motion[1, node]
        data.qacc = motion[2, node]
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, torques[0, node])
    if model.body_gravcomp[1:].all():
        torques[0] -= torques[1]
    return torques


def _smooth(values: Array) -> Array:
    return ndimage.gaussian_filter1d(values, _SMOOTHING, axis=0, mode="nearest")
