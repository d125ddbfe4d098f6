"""What one policy cycle and one supervisor step put on record. Each holds every input, so it can replay."""

from __future__ import annotations

import dataclasses
import math
import operator

from sim2real_ros.camera.frame import Frame
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.robot.command import ROWS
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Signals
from sim2real_ros.safety.faults import FAULT_BITS, Fault
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.wire.plain import ArrayEncoder

# The sources of records and events.
POLICY = "policy"
SUPERVISOR = "supervisor"
GATES = "gates"

SIGNALS = tuple(field.name for field in dataclasses.fields(Signals))
_read_signals = operator.attrgetter(*SIGNALS)
_BITS_BY_LABEL = {fault.label: FAULT_BITS[fault] for fault in Fault}

# `time` is on the steady clock, and `stamp_time` is the same moment on the clock that stamps messages.
_POLICY_SCALARS = (
    "run",
    "cycle",
    "time",
    "stamp_time",
    "duration",
    "inferred",
    "sent",
    "has_goal",
    "outside",
)
_SUPERVISOR_SCALARS = ("run", "step", "time", "stamp_time", "activity", "mode", "sent", "faults", "latched")


class _Record:
    """Groups of fields, each written with one copy."""

    def __init__(self, groups: list[dict[str, int]]) -> None:
        self.layout = Layout({name: size for group in groups for name, size in group.items()})
        self._encoder = ArrayEncoder(self.layout)
        spans = Layout({str(index): sum(group.values()) for index, group in enumerate(groups)})
        self._groups = list(spans.split(self._encoder.values).values())

    def _encode(self, *groups: Array | tuple[float, ...]) -> bytes:
        for target, values in zip(self._groups, groups, strict=True):
            target[:] = values
        return self._encoder.encode()


def _state_sizes(state: RobotState) -> dict[str, int]:
    return {f"state.{name}": size for name, size in state.layout.sizes.items()}


def _command_sizes(name: str, joints: int) -> dict[str, int]:
    return {f"{name}.{row}": joints for row in ROWS}


def frame_fields(camera: str) -> list[str]:
    """Return the fields of a cycle that give the number, stamp and arrival of a camera's newest frame."""
    return [f"camera.{camera}.{field}" for field in ("number", "stamp", "received")]


def _frame_values(frame: Frame | None) -> tuple[float, ...]:
    return (math.nan,) * 3 if frame is None else (frame.number, frame.stamp, frame.received)


class PolicyRecord(_Record):
    """Encodes one policy cycle: its inputs, its observation, its action and the command that it asked for."""

    def __init__(self, runner: PolicyRunner, more: dict[str, Array] | None = None) -> None:
        """`more` holds further arrays to record, by name. They are read in place at each cycle."""
        self._runner = runner
        inputs = runner.inputs
        arrays = {f"array.{topic}": values for topic, values in inputs.arrays.items()}
        arrays |= more or {}
        arrays |= {f"part.{name}": values for name, values in runner.parts.items()}
        super().__init__(
            [
                dict.fromkeys(_POLICY_SCALARS, 1),
                {"goal": inputs.goal.size},
                _state_sizes(inputs.state),
                {"observation": runner.observation.size},
                {"action": runner.action.size},
                _command_sizes("requested", inputs.state.position.size),
                *({name: values.size} for name, values in arrays.items()),
                *(dict.fromkeys(frame_fields(name), 1) for name in inputs.cameras),
            ]
        )
        self._arrays = tuple(arrays.values())

    def encode(
        self, run: int, now: float, stamp_now: float, duration: float, sent: bool, goal: Array | None
    ) -> bytes:
        """Return the runner's last cycle as a message. `duration` is how long the cycle took, in s."""
        runner = self._runner
        has_goal = goal is not None
        if goal is None:
            goal = runner.inputs.goal * 0
        scalars = run, runner.cycle, now, stamp_now, duration, runner.inferred, sent, has_goal, runner.outside
        return self._encode(
            scalars,
            goal,
            runner.measured.values,
            runner.observation,
            runner.action,
            runner.request.ravel(),
            *self._arrays,
            *[_frame_values(feed.newest) for feed in runner.inputs.cameras.values()],
        )


class SupervisorRecord(_Record):
    """Encodes one step of the supervisor: its inputs, and the command before and after saturation."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        joints = len(supervisor.limits.joints)
        super().__init__(
            [
                dict.fromkeys([*_SUPERVISOR_SCALARS, *(f"signal.{name}" for name in SIGNALS)], 1),
                _state_sizes(supervisor.state),
                _command_sizes("requested", joints),
                _command_sizes("applied", joints),
                *({name: joints} for name in ("limits", "load", "winding", "effort_scale")),
            ]
        )

    def encode(self, run: int, step: int, now: float, stamp_now: float, sent: bool) -> bytes:
        """Return the supervisor's last step as a message. `sent` says whether its command was published."""
        supervisor = self._supervisor
        arming = supervisor.arming
        heat = supervisor.heat
        faults = sum({FAULT_BITS[finding.fault] for finding in supervisor.findings})
        latched = sum(_BITS_BY_LABEL[label] for label in supervisor.latched)
        scalars = run, step, now, stamp_now, arming.activity, arming.mode, sent, faults, latched
        return self._encode(
            scalars + _read_signals(supervisor.signals),
            supervisor.state.values,
            supervisor.request.ravel(),
            supervisor.applied.ravel(),
            supervisor.shaper.flags.astype(float),
            heat.load,
            heat.winding,
            heat.effort_scale,
        )
