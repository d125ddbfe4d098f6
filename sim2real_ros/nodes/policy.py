"""The policy's process: states and goals in, requests out."""

from __future__ import annotations

import functools
import math

from sim2real_ros.control.observation_clock import needs_clock
from sim2real_ros.control.policy_loops import PolicyLoops
from sim2real_ros.control.status import PolicyStatus
from sim2real_ros.deployment.policies import cameras_of, load_policies, policies_digest
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.cameras import CameraPort
from sim2real_ros.nodes.process.frame_outbox import FrameOutbox
from sim2real_ros.nodes.process.goals import GoalPort
from sim2real_ros.nodes.process.member import FRAME_DEPTH, Member, Setting
from sim2real_ros.nodes.process.sensing import subscribe_sensors
from sim2real_ros.nodes.process.side_thread import SideThread
from sim2real_ros.nodes.process.teleop import TeleopPort
from sim2real_ros.record.frame_messages import FRAME_TYPES
from sim2real_ros.robot.state import JOINTS, SOURCE_OF
from sim2real_ros.wire.commands import CommandEncoder
from sim2real_ros.wire.plain import ARRAY_TYPES, decode_array

_SMOOTHING = 0.2  # the weight of the newest interval between joint states in their running mean
_WARM_UP_AHEAD = 0.0015  # s before the joint state that will start a cycle
_STATE_SILENCE = 1.5  # policy periods without a joint state, after which no cycle waits for one


class PolicyNode(Member):
    """Connects each policy's loop to the sensors, the goal, the operator and the supervisor.

    A cycle starts with the joint state that arrives nearest its due time, so the state is fresh.
    If none arrives, a timer starts the cycle.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        policies = load_policies(deployment)
        deployments = [policy.deployment for policy in policies.values()]
        self._policies_digest = policies_digest(policies)
        self._period = min(each.limits.policy_period for each in deployments)
        self._state_time = -math.inf  # s: when the last whole joint state arrived
        self._state_interval = 0.0  # s between joint states, on average

        # In lockstep, messages come in the order of these subscriptions. Joint states start the cycle, so
        # they follow its other inputs.
        self._goals = None
        if deployment.settings.policy.goal is not None:
            self._goals = GoalPort(host, deployment, lambda: self._loops)
        for name, policy in policies.items():
            for topic, array in policy.deployment.settings.policy.arrays.items():
                on_array = functools.partial(self._on_array, name, topic, array.type)
                host.subscribe_sensor(topic, ARRAY_TYPES[array.type], on_array)
        cameras = cameras_of(policies)
        first_by_topic = {camera.topic: camera for camera in reversed(cameras)}
        self._cameras = [CameraPort(host, camera, lambda: self._loops) for camera in first_by_topic.values()]
        self._outbox = self._new_outbox({camera.type for camera in cameras})
        sources = set()
        for each in deployments:
            fields = each.limits.measured(each.builder.needs) | each.limits.task_needs
            sources |= {SOURCE_OF[field] for field in fields}
        self._state = subscribe_sensors(host, deployment, sources, self._after_joints).state

        publish_request = self.required_publisher(names.REQUEST, names.COMMAND)
        with_ages = any(needs_clock(each.settings.policy) for each in deployments)
        encode_request = CommandEncoder(deployment.joints, with_ages=with_ages).encode
        self._loops: PolicyLoops = PolicyLoops(
            policies,
            self._state,
            self.leases,
            self.new_journal(names.POLICY_RECORDS, self._outbox.put),
            lambda stamp, tag, command: publish_request(encode_request(stamp, tag, command)),
            host.now,
            host.stamp_now,
            real_time=not host.lockstep,
        )
        in_real_time = not host.lockstep and host.sim_clock is None
        self._gets_ready = in_real_time and not cameras  # frames are delivered between the cycles too
        self._warm_for = -math.inf  # s: the due time of the cycle for which it last warmed up
        teleop = self._loops.by_name[MAIN].teleop
        if teleop is not None:
            TeleopPort(host, deployment, teleop)  # its subscriptions and services keep it alive
        host.every(self._period, self._poll_if_overdue)

    def status(self) -> PolicyStatus:
        """Return the run that the policy is ready for, and its warnings."""
        loop = self._loops.leased
        return {
            **self.common_status(loop.prepared),
            "policies": self._policies_digest,
            "next_run": self._loops.next_run,
            "warnings": loop.warnings() + self._outbox.warnings(self.leases.lease.run),
            "goals_heard": self._goals.heard if self._goals else 0,
            "halts_for": loop.halts_for,
            "switch_obstacles": self._loops.switch_obstacles,
        }

    def problem(self) -> str:
        """Return why the policy cannot join a run, such as a stale input array, or ''."""
        return super().problem() or self._loops.leased.problem(self.host.now())

    def on_lease(self, changed: bool) -> None:
        """Prepare, begin or end a run at once. Its first cycle still waits for a joint state."""
        if changed:
            self._poll(early=None)

    def close(self) -> None:
        """End the threads that compute chunks, and those that decode and log frames."""
        self._loops.close()
        for camera in self._cameras:
            camera.close()
        self._outbox.close()

    def _new_outbox(self, camera_types: set[str]) -> FrameOutbox:
        publishers = {
            kind: self.required_publisher(names.POLICY_FRAMES[kind], FRAME_TYPES[kind], FRAME_DEPTH)
            for kind in sorted(camera_types)
        }
        thread = SideThread(self.host, "frames for the log")
        return FrameOutbox(thread, publishers, self.deployment.settings.runtime.preview_budget)

    def _on_array(self, policy: str, topic: str, kind: str, data: bytes) -> None:
        arrays = self._loops.by_name[policy].arrays
        assert arrays is not None
        _, values = decode_array(data, kind)
        arrays.hear(topic, values, self.host.now())

    def _after_joints(self) -> None:
        """Run the cycle now if the next joint state would be farther from its due time than this one."""
        state_time = self._state.received.item(JOINTS)
        if state_time > self._state_time:  # of a state split across messages, only the last part
            interval = min(state_time - self._state_time, self._period)
            self._state_interval += _SMOOTHING * (interval - self._state_interval)
            self._state_time = state_time
            if not self.host.is_behind:
                waited = self.host.now() - state_time
                self._poll(early=self._state_interval / 2 - waited)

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
            for camera in self._cameras:
                camera.deliver()
            if early is None or self.failure:
                self._loops.follow_lease(self.host.now())
            else:
                self._loops.poll(early)
            if self._gets_ready and not self.failure:
                self._get_ready()
        except Exception as error:
            self.fail(error)

    def _get_ready(self) -> None:
        """Let the states wait until shortly before the next cycle, and then warm the policy up."""
        due_at = min(loop.due_at for loop in self._loops.by_name.values())
        interval = self._state_interval
        if not (math.isfinite(due_at) and 0 < interval < self._period / 2):
            self.host.doze(until=-math.inf)
            return
        cycle_state_at = self._state_time + interval * round((due_at - self._state_time) / interval)
        wake_at = min(cycle_state_at - _WARM_UP_AHEAD, due_at - interval / 2)
        now = self.host.now()
        if wake_at <= now < cycle_state_at and self._warm_for != due_at:
            self._warm_for = due_at
            self._loops.leased.warm_up()
        self.host.doze(until=wake_at)
