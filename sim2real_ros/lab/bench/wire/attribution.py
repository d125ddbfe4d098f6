"""Tell which LowState each LowCmd was made from, by what is on the wire and in the run's log, and not by time.

A baseline writes the state's `tick` into its command. For the stack the log links the two: no two states have
the same positions, the policy's record holds those that a cycle read, and the supervisor's holds what it sent.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.layout import Messages, command_type, layout_of, state_type
from sim2real_ros.lab.bench.wire.player import Trace
from sim2real_ros.lab.bench.wire.variant import driver_of
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity

_COMMAND_FIELDS = ("q", "dq", "tau", "kp", "kd")  # in the order of a command's rows
Answers = dict[int, float]  # when the first command that was made from a state arrived, by the state's number


@dataclass(frozen=True)
class Motors:
    """The policy's joints in a Unitree robot's messages."""

    family: str
    slots: Sequence[int]

    @classmethod
    def of(cls, deployment: Deployment) -> Motors:
        """Return the motors of a deployment on the player."""
        return cls(driver_of(deployment).type, plan_motors(deployment).slots)

    def positions(self, states: Messages) -> Array:
        """Return the positions in LowState messages, with the shape (messages, joints)."""
        paths = [f"motor_state[{slot}].q" for slot in self.slots]
        return layout_of(state_type(self.family)).read(states, paths)

    def commands(self, trace: Trace, fields: Sequence[str] = _COMMAND_FIELDS) -> Array:
        """Return these fields of each command in `trace`, with the shape (commands, fields × joints)."""
        layout = layout_of(command_type(self.family))
        paths = [f"motor_cmd[{slot}].{field}" for field in fields for slot in self.slots]
        return layout.read(layout.stack(trace.commands), paths)


def marked_answers(trace: Trace, motors: Motors) -> Answers:
    """Return the answers of a baseline, whose first joint's feedforward effort is the state's `tick`."""
    numbers = motors.commands(trace, ["tau"])[:, 0].astype(int) - trace.first_tick
    answers: Answers = {}
    for number, received in zip(numbers.tolist(), trace.received, strict=True):
        if number >= 0:
            answers.setdefault(number, received)
    return answers


def logged_answers(trace: Trace, states: Messages, log: RunLog, motors: Motors) -> Answers:
    """Return the stack's answers to `states`, which `trace` began with.

    A cycle whose command is the same as an earlier cycle's cannot be told from a repeat, and is left out.
    """
    numbers = {key: number for number, key in enumerate(_keys(motors.positions(states)))}
    cycles = log.policy.column("cycle").tolist()
    read_in = dict(zip(cycles, _keys(log.policy["state.position"]), strict=True))

    steps = log.supervisor
    answers_policy = steps.column("activity") == Activity.ARMED
    answers_policy &= steps.column("signal.request_run") == steps.column("run")
    steps = steps.rows(answers_policy & (steps.column("sent") == 1))
    made_in: dict[bytes, float] = {}
    for key, cycle in zip(_applied(steps), steps.column("signal.cycle").tolist(), strict=True):
        made_in.setdefault(key, cycle)

    answers: Answers = {}
    for key, received in zip(_keys(motors.commands(trace)), trace.received, strict=True):
        if key in made_in and read_in.get(made_in[key]) in numbers:
            answers.setdefault(numbers[read_in[made_in[key]]], received)
    return answers


def first_safe_command(trace: Trace, log: RunLog, motors: Motors, only_damps: bool) -> float:
    """Return when the first safe command in `trace` arrived.

    A command that damps has no stiffness. One that holds is known only by the log, as one sent with a stop latched.
    """
    if only_damps:
        is_safe = [not kp.any() for kp in motors.commands(trace, ["kp"])]
    else:
        latched = log.supervisor.column("latched") != 0
        holds = set(_applied(log.supervisor.rows(latched))) - set(_applied(log.supervisor.rows(~latched)))
        is_safe = [key in holds for key in _keys(motors.commands(trace))]
    if not any(is_safe):
        raise Spoiled("A limit was broken, and no safe command came.")
    return trace.received[is_safe.index(True)]


def _applied(steps: Table) -> Iterable[bytes]:
    return _keys(np.hstack(list(steps.command("applied"))))


def _keys(rows: Array) -> list[bytes]:
    """Return each row as the wire carries it, in single precision, with no minus sign on a zero."""
    return [row.tobytes() for row in rows.astype(np.float32) + np.float32(0.0)]
