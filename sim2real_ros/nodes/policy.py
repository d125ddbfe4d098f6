"""The policy's process: states and goals in, requests out."""

from __future__ import annotations

import functools
import math

from sim2real_ros.control.policy_loop import PolicyLoop
from sim2real_ros.control.status import PolicyStatus
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.nodes.process.sensing import subscribe_sensors
from sim2real_ros.nodes.process.teleop import TeleopPort
from sim2real_ros.robot.state import JOINTS, SOURCE_OF
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.commands import CommandEncoder
from sim2real_ros.wire.plain import ARRAY_TYPES, GOAL_TYPES, decode_array, decode_goal

_SMOOTHING = 0.2  # the weight of the newest interval between joint states in their running mean
_STATE_SILENCE = 1.5  # policy periods without a joint state, after which no cycle waits for one


class PolicyNode(Member):
    """Connects a `PolicyLoop` to the sensors, the goal, the operator and the supervisor.

    A cycle starts with the joint state that arrives nearest its due time, so the state is fresh.
    If none arrives, a timer starts the cycle.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        settings = deployment.settings
        self._period = deployment.limits.policy_period
        self._state_time = -math.inf  # s: when the last whole joint state arrived
        self._state_interval = 0.0  # s between joint states, on average

        # In lockstep, messages come in the order of these subscriptions. Joint states start the cycle, so
        # they follow its other inputs.
        goal = settings.policy.goal
        if goal is not None:
            self._goal_type = goal.type
            host.subscribe_sensor(settings.topics.goal, GOAL_TYPES[goal.type], self._on_goal)
        for topic, array in settings.policy.arrays.items():
            on_array = functools.partial(self._on_array, topic, array.type)
            host.subscribe_sensor(topic, ARRAY_TYPES[array.type], on_array)
        sources = {SOURCE_OF[field] for field in deployment.builder.needs | deployment.limits.task_needs}
        self._state = subscribe_sensors(host, deployment, sources, self._after_joints).state

        publish_request = self.required_publisher(names.REQUEST, names.COMMAND)
        encode_request = CommandEncoder(deployment.joints).encode
        self._loop = PolicyLoop(
            deployment,
            self._state,
            self.leases,
            self.new_journal(names.POLICY_RECORDS),
            lambda stamp, tag, command: publish_request(encode_request(stamp, tag, command)),
            host.now,
            host.stamp_now,
        )
        if self._loop.teleop is not None:
            TeleopPort(host, deployment, self._loop.teleop)  # its subscriptions and services keep it alive
        host.every(self._period, self._poll_if_overdue)

    def status(self) -> PolicyStatus:
        """Return the run that the policy is ready for, and its warnings."""
        return {**self.common_status(self._loop.prepared), "warnings": self._loop.warnings()}

    def problem(self) -> str:
        """Return why the policy cannot join a run, such as a stale input array, or ''."""
        problem = super().problem()
        if not problem and self._loop.arrays is not None:
            problem = self._loop.arrays.obstacle(self.host.now())
        return problem

    def on_lease(self, changed: bool) -> None:
        """Prepare, begin or end a run at once. Its first cycle still waits for a joint state."""
        if changed:
            self._poll(early=None)

    def _on_goal(self, data: bytes) -> None:
        assert self._loop.goals is not None
        usable = self._loop.goals.hear(decode_goal(self._goal_type, data), self.host.now())
        if not usable:
            raise Malformed("the goal has the wrong size, is not finite, or has no unit quaternion")

    def _on_array(self, topic: str, kind: str, data: bytes) -> None:
        assert self._loop.arrays is not None
        _, values = decode_array(data, kind)
        self._loop.arrays.hear(topic, values, self.host.now())

    def _after_joints(self) -> None:
        """Run the cycle now if the next joint state would be farther from its due time than this one."""
        state_time = self._state.received.item(JOINTS)
        if state_time > self._state_time:  # of a state split across messages, only the last part
            interval = min(state_time - self._state_time, self._period)
            self._state_interval += _SMOOTHING * (interval - self._state_interval)
            self._state_time = state_time
            self._poll(early=self._state_interval / 2)

    def _poll_if_overdue(self) -> None:
        states_are_arriving = self.host.now() - self._state_time < _STATE_SILENCE * self._period
        if states_are_arriving:  # give the next one half a period to start the cycle
            self._poll(early=-self._period / 2)
        else:
            self._poll(early=0.0)

    def _poll(self, early: float | None) -> None:
        """Poll the loop, or with no `early` only follow the lease.

        After an error in a term, no cycle runs again, but the run's log is still ended.
        """
        try:
            if early is None or self.failure:
                self._loop.follow_lease(self.host.now())
            else:
                self._loop.poll(early)
        except Exception as error:
            self.fail(error)
