"""The supervisor's process: the only publisher of motor commands."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from std_srvs.srv import Trigger

from sim2real_ros.control.lease import Lease
from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.loading import HARDWARE
from sim2real_ros.gates.signed_starts import SignedStarts
from sim2real_ros.inputs.text import one_line
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.estop_topics import EstopTopics
from sim2real_ros.nodes.process.member import STATUS_PERIOD, Member, Setting
from sim2real_ros.nodes.process.sensing import subscribe_sensors
from sim2real_ros.robot.state import JOINTS, SOURCE_OF
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.faults import Fault
from sim2real_ros.wire.commands import CommandDecoder, CommandEncoder

ALARM_PERIOD = 10.0  # s between repeats


class SupervisorNode(Member):
    """Steps at once on a request, an e-stop or a new phase, and otherwise once per command period."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        topics = self.deployment.settings.topics
        self._starts = SignedStarts(
            deployment.settings.gates.approval.keys, setting.mark.value, self.instance
        )
        self._assembler = subscribe_sensors(
            host, deployment, {SOURCE_OF[field] for field in deployment.limits.needs_in(Mode.POWERED)}
        )
        publish, self._motors = host.publisher(topics.commands, names.COMMAND)
        encode = CommandEncoder(deployment.joints, setting.mark.value).encode
        self._loop = SupervisorLoop(
            deployment,
            self._assembler.state,
            self.leases,
            self.journal(names.SUPERVISOR_RECORDS),
            lambda stamp, tag, command: publish(encode(stamp, tag, command)),
            host.stamp_now,
        )
        self._supervisor = self._loop.supervisor
        self._due = False
        self._latches = 0
        self._was_latched = False
        self._activity = int(Activity.OFF)
        self._latency = math.nan
        self._estop_topics = EstopTopics(
            host, topics.estops, self._loop.estops, setting.storage.folder / "estop.json", self._on_press
        )
        self._decode = CommandDecoder(deployment.joints).decode
        host.subscribe(names.REQUEST, names.COMMAND, self._hear_request)
        period = deployment.limits.command_period
        host.every(0 if host.lockstep else period / 2, self._tick)
        # While requests set the beat, the timer must not slip a step in just ahead of each one.
        self._longest_wait = (
            period - 1e-9
            if host.lockstep
            else period * (1.25 if period == deployment.limits.policy_period else 0.75)
        )
        host.every(STATUS_PERIOD, self._count_competitors)
        self._alarmed_at = -math.inf
        host.every(STATUS_PERIOD, self._sound_alarms)
        host.every(STATUS_PERIOD, self._estop_topics.survey)
        host.node.create_service(Trigger, names.ESTOP, self._serve_estop)
        host.node.create_service(Trigger, names.RELEASE_ESTOP, self._serve_release)
        host.node.create_service(Trigger, names.SUPERVISOR_RESET, self._serve_reset)

    def trusts(self, lease: Lease) -> bool:
        return self._starts.trusts(lease)

    def on_lease(self, changed: bool) -> None:
        if changed:
            self._step_soon()

    def begin_shutdown(self) -> None:
        self._loop.leaving = True

    def busy(self) -> bool:
        return self._supervisor.arming.activity != Activity.OFF or super().busy()

    def status(self) -> dict[str, Any]:
        supervisor = self._supervisor
        state = self._supervisor.state
        limits = self.deployment.limits
        holders = self._estop_topics.describe_holders()[:10]
        obstacles = supervisor.obstacles() + holders
        if state.received[JOINTS] == -math.inf and len(missing := self._assembler.unreported()) < len(
            limits.joints
        ):
            obstacles.append(f"The joint states lack {', '.join(missing)}.")
        if supervisor.signals.mode != Mode.SHADOW and not self._motors.get_subscription_count():
            obstacles.append(f"No driver listens on {self._motors.topic_name}.")
        if supervisor.signals.phase == Phase.PREPARE and supervisor.signals.run <= supervisor.arming.run:
            obstacles.append(
                f"The supervisor has already seen run {supervisor.arming.run}. Restart it with the new ledger."
            )
        joints = {
            "margin": np.minimum(state.position - limits.lower, limits.upper - state.position),
            "current": state.current,
            "load": supervisor.heat.load,
            "temperature": np.fmax(state.temperature, supervisor.heat.winding),
            "limits": supervisor.shaper.flags,
        }
        return {
            "run": supervisor.signals.run,
            "attempted": supervisor.arming.run,
            "activity": Activity(supervisor.arming.activity).name.lower(),
            "engaged": supervisor.engaged,
            "latched": list(supervisor.latched.values()),
            "latched_faults": list(supervisor.latched),
            "latches": self._latches,
            "estop_holders": holders,
            "obstacles": obstacles[:20],
            "faults": [
                [found.fault.label, found.fault.response.label, str(found)]
                for found in supervisor.findings[:20]
            ],
            "latency": self._latency if math.isfinite(self._latency) else None,
            "joints": {
                name: [round(x, 3) if math.isfinite(x) else None for x in v.tolist()]
                for name, v in joints.items()
            },
        }

    def close(self) -> None:
        self._estop_topics.close()

    def _on_press(self) -> None:
        if not self._supervisor.signals.estop:
            self._step_soon()

    def _tick(self) -> None:
        self._estop_topics.take()
        self._step_if_due()

    def _hear_request(self, data: bytes) -> None:
        stamp, tag, command = self._decode(data)
        if self._loop.hear_request(stamp, tag, command, self.host.now()):
            self._step_soon()
            self._latency = self.host.stamp_now() - stamp if stamp else math.nan

    def _step_soon(self) -> None:
        """Now, or in lockstep once all of this turn's messages are in."""
        self._due = True
        if not self.host.lockstep:
            self._step_if_due()

    def _step_if_due(self) -> None:
        now = self.host.now()
        if self._due or not 0 <= now - self._loop.stepped_at < self._longest_wait:
            self._due = False
            self._loop.step(now)
            self._report_changes()

    def _report_changes(self) -> None:
        latched = bool(self._supervisor.latched)
        activity = self._supervisor.arming.activity
        if (latched, activity) != (self._was_latched, self._activity):
            self._latches += latched and not self._was_latched
            self._was_latched = latched
            self._activity = activity
            self.report()

    def _sound_alarms(self) -> None:
        """On the terminal of `up` or `ros2 launch`, since nobody need be watching between runs."""
        alarms = [found for found in self._supervisor.findings if found.fault is Fault.HOT_HOLD]
        if alarms and self.host.now() - self._alarmed_at >= ALARM_PERIOD:
            self._alarmed_at = self.host.now()
            for alarm in alarms:
                print(f"ALARM: {one_line(str(alarm))}", file=sys.stderr, flush=True)

    def _count_competitors(self) -> None:
        """By name, since DDS lists a killed process for a while. The gate manager sees living twins of ours."""
        node = self.host.node
        topics = self.deployment.settings.topics
        owners = {topics.commands: "supervisor"}
        if (
            self.deployment.backend != HARDWARE
        ):  # a real driver on this graph would obey a simulated clearance
            owners[topics.joint_states] = "robot"
        self._supervisor.signals.competitors = sum(
            (info.node_name, info.node_namespace) != (owner, node.get_namespace())
            for topic, owner in owners.items()
            for info in node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
        )

    def _serve_estop(self, request: Any, response: Any) -> Any:
        self._loop.estops.press(self.host.now())
        self._loop.step(self.host.now())
        self._report_changes()
        response.success = True
        response.message = "The e-stop is latched."
        return response

    def _serve_release(self, request: Any, response: Any) -> Any:
        self._estop_topics.release_departed()
        holders = self._estop_topics.describe_holders()
        response.success = not holders
        response.message = "\n".join(holders) or "No publisher holds the e-stop."
        return response

    def _serve_reset(self, request: Any, response: Any) -> Any:
        self._estop_topics.take()
        self._estop_topics.survey()
        reasons = self._loop.reset(self.host.now())
        if reasons:
            reasons = reasons + self._estop_topics.describe_holders()
        self._report_changes()
        response.success, response.message = not reasons, "\n".join(reasons)
        return response
