"""The policy's process: states and goals in, requests out."""

from __future__ import annotations

import functools
import math
from typing import Any

from sim2real_ros.control.policy_loop import PolicyLoop
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.nodes.process.sensing import subscribe_sensors
from sim2real_ros.nodes.process.teleop import TeleopPort
from sim2real_ros.robot.state import JOINTS, SOURCE_OF
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.commands import CommandEncoder
from sim2real_ros.wire.plain import ARRAY_TYPES, GOAL_TYPES, decode_array, decode_goal


class PolicyNode(Member):
    """A cycle starts with the joint state that arrives nearest its due time, so the state is fresh."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        self._period = deployment.limits.policy_period
        self._state_time = -math.inf
        self._state_interval = 0.0
        goal = deployment.settings.policy.goal
        if goal is not None:
            self._goal_type = goal.type
            host.subscribe_sensor(deployment.settings.topics.goal, GOAL_TYPES[goal.type], self._hear_goal)
        for topic, array in deployment.settings.policy.arrays.items():
            host.subscribe_sensor(
                topic, ARRAY_TYPES[array.type], functools.partial(self._hear_array, topic, array.type)
            )
        sources = {SOURCE_OF[field] for field in deployment.builder.needs | deployment.limits.task_needs}
        self._state = subscribe_sensors(host, deployment, sources, self._after_joints).state
        publish = self.link(names.REQUEST, names.COMMAND)
        encode = CommandEncoder(deployment.joints).encode
        self._loop = PolicyLoop(
            deployment,
            self._state,
            self.leases,
            self.journal(names.POLICY_RECORDS),
            lambda stamp, tag, command: publish(encode(stamp, tag, command)),
            host.now,
            host.stamp_now,
        )
        if self._loop.teleop is not None:
            TeleopPort(host, deployment, self._loop.teleop)
        host.every(self._period, self._poll_if_overdue)

    def status(self) -> dict[str, Any]:
        return {"run": self._loop.prepared, "warnings": self._loop.warnings()}

    def problem(self) -> str:
        arrays = self._loop.arrays
        return super().problem() or (arrays.obstacle(self.host.now()) if arrays else "")

    def on_lease(self, changed: bool) -> None:
        if changed:
            self._poll(-math.inf)

    def _hear_goal(self, data: bytes) -> None:
        assert self._loop.goals is not None
        if not self._loop.goals.hear(decode_goal(self._goal_type, data), self.host.now()):
            raise Malformed("the goal has the wrong size, is not finite, or has no unit quaternion")

    def _hear_array(self, topic: str, kind: str, data: bytes) -> None:
        assert self._loop.arrays is not None
        self._loop.arrays.hear(topic, decode_array(data, kind)[1], self.host.now())

    def _after_joints(self) -> None:
        time = self._state.received.item(JOINTS)
        if time > self._state_time:  # of a state split across messages, the last part
            interval = min(time - self._state_time, self._period)
            self._state_interval += 0.2 * (interval - self._state_interval)
            self._state_time = time
            self._poll(self._state_interval / 2)

    def _poll_if_overdue(self) -> None:
        self._poll(-self._period / 2 if self.host.now() - self._state_time < 1.5 * self._period else 0.0)

    def _poll(self, early: float) -> None:
        """After an error in a term, no cycle is ever due again, but the run's log is still ended."""
        try:
            self._loop.poll(-math.inf if self.failure else early)
        except Exception as error:
            self.fail(error)
