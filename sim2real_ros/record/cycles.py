"""What one policy cycle and one supervisor step put on record. Each holds every input, so it can replay."""

from __future__ import annotations

import dataclasses
import operator

from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.robot.command import ROWS
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Signals
from sim2real_ros.safety.faults import FAULT_BITS, Fault
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.wire.plain import ArrayEncoder

POLICY, SUPERVISOR, GATES = "policy", "supervisor", "gates"  # the sources of records and events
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


def _state(state: RobotState) -> dict[str, int]:
    return {f"state.{name}": size for name, size in state.layout.sizes.items()}


def _command(name: str, joints: int) -> dict[str, int]:
    return {f"{name}.{row}": joints for row in ROWS}


class PolicyRecord(_Record):
    def __init__(self, runner: PolicyRunner, more: dict[str, Array] | None = None) -> None:
        self._runner = runner
        inputs = runner.inputs
        arrays = {f"array.{topic}": values for topic, values in inputs.arrays.items()} | (more or {})
        arrays |= {f"part.{name}": values for name, values in runner.parts.items()}
        super().__init__(
            [
                dict.fromkeys(_POLICY_SCALARS, 1),
                {"goal": inputs.goal.size},
                _state(inputs.state),
                {"observation": runner.observation.size},
                {"action": runner.action.size},
                _command("requested", inputs.state.position.size),
                *({name: values.size} for name, values in arrays.items()),
            ]
        )
        self._arrays = tuple(arrays.values())

    def encode(
        self, run: int, now: float, stamp_now: float, duration: float, sent: bool, goal: Array | None
    ) -> bytes:
        r = self._runner
        scalars = run, r.cycle, now, stamp_now, duration, r.inferred, sent, goal is not None, r.outside
        goal = r.inputs.goal * 0 if goal is None else goal
        return self._encode(
            scalars, goal, r.inputs.state.values, r.observation, r.action, r.request.ravel(), *self._arrays
        )


class SupervisorRecord(_Record):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        joints = len(supervisor.limits.joints)
        super().__init__(
            [
                dict.fromkeys([*_SUPERVISOR_SCALARS, *(f"signal.{name}" for name in SIGNALS)], 1),
                _state(supervisor.state),
                _command("requested", joints),
                _command("applied", joints),
                *({name: joints} for name in ("limits", "load", "winding", "effort_scale")),
            ]
        )

    def encode(self, run: int, step: int, now: float, stamp_now: float, sent: bool) -> bytes:
        s = self._supervisor
        faults = sum({FAULT_BITS[finding.fault] for finding in s.findings})
        latched = sum(_BITS_BY_LABEL[label] for label in s.latched)
        scalars = run, step, now, stamp_now, s.arming.activity, s.arming.mode, sent, faults, latched
        return self._encode(
            scalars + _read_signals(s.signals),
            s.state.values,
            s.request.ravel(),
            s.applied.ravel(),
            s.shaper.flags.astype(float),
            s.heat.load,
            s.heat.winding,
            s.heat.effort_scale,
        )
