"""The supervisor's process: the only publisher of motor commands."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from std_srvs.srv import Trigger

from sim2real_ros.control.lease import Lease
from sim2real_ros.control.status import JointFigures, SupervisorStatus
from sim2real_ros.control.step_schedule import StepSchedule
from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import HARDWARE
from sim2real_ros.deployment.policies import load_policies, policies_digest
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.signed_starts import SignedStarts
from sim2real_ros.inputs.text import one_line
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.estop_topics import EstopTopics
from sim2real_ros.nodes.process.member import STATUS_PERIOD, Member, Setting
from sim2real_ros.nodes.process.sensing import subscribe_sensors
from sim2real_ros.robot.state import JOINTS, ODOMETRY, SOURCE_OF
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.wire.commands import CommandDecoder, CommandEncoder

ALARM_PERIOD = 10.0  # s between repeats
_READY_AHEAD = 0.0025  # s before the state that the next request will be made from

# These bound the size of a status.
_MAX_HOLDERS = 10
_MAX_OBSTACLES = 20
_MAX_FAULTS = 20


class SupervisorNode(Member):
    """Connects a `SupervisorLoop` to the sensors, the policy, the e-stop and the motors' topic.

    It steps at once on a request, an e-stop, a new phase or a state that breaks a limit, and otherwise
    once per command period.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        limits = deployment.limits
        topics = deployment.settings.topics
        mark = setting.fingerprint.value
        policies = load_policies(deployment)
        self._policies_digest = policies_digest(policies)

        further = {
            name: (fingerprint(policy.deployment).value, policy.parent)
            for name, policy in policies.items()
            if name != MAIN
        }
        self._signed_starts = SignedStarts(
            deployment.settings.gates.approval.keys, mark, self.instance, further
        )
        self._schedule = StepSchedule(limits.command_period, limits.policy_period, host.lockstep)
        self._latches = 0  # how often it has gone from no latched stop to some
        self._reported_latched = False
        self._reported_step = (0, int(Activity.OFF), 0)  # the run, the activity and the next run
        self._latency = math.nan  # s from the stamp of an observation's joint state to its first command
        self._observation_age = math.nan  # s, at the last request
        self._alarmed_at = -math.inf
        self._get_ready_at = -math.inf  # s: shortly before the next request is expected
        self._is_ready = True  # the velocity has been estimated for it

        sources = set()
        for policy in policies.values():
            sources |= {SOURCE_OF[field] for field in policy.deployment.limits.needs_in(Mode.POWERED)}
        if further and limits.floating and limits.estimator is None:  # a switch goes by the base's speed
            sources.add(ODOMETRY)
        self._assembler = subscribe_sensors(host, deployment, sources, self._after_joints, self._judge_state)
        publish_command, self._command_publisher = host.publisher(topics.commands, names.COMMAND)
        encode_command = CommandEncoder(deployment.joints, mark).encode
        self._loop = SupervisorLoop(
            deployment,
            self._assembler.state,
            self.leases,
            self.new_journal(names.SUPERVISOR_RECORDS),
            lambda stamp, tag, command: publish_command(encode_command(stamp, tag, command)),
            host.stamp_now,
            policies,
            real_time=not host.lockstep,
        )

        presses_file = setting.storage.folder / "estop.json"
        self._estop_topics = EstopTopics(host, topics.estops, self._loop.estops, presses_file, self._on_press)
        self._decode_request = CommandDecoder(deployment.joints).decode
        host.subscribe(names.REQUEST, names.COMMAND, self._on_request)

        host.every(self._schedule.poll_period, self._tick)
        host.every(STATUS_PERIOD, self._count_competitors)
        host.every(STATUS_PERIOD, self._print_alarms)
        host.every(STATUS_PERIOD, self._estop_topics.survey)

        host.graph.serve(names.ESTOP, Trigger, self._serve_estop)
        host.graph.serve(names.RELEASE_ESTOP, Trigger, self._serve_release)
        host.graph.serve(names.SUPERVISOR_RESET, Trigger, self._serve_reset)

    @property
    def _supervisor(self) -> Supervisor:
        return self._loop.supervisor

    def trusts(self, lease: Lease) -> bool:
        """Return whether the lease has the signature that it needs, where operators' keys are in use."""
        return self._signed_starts.trusts(lease)

    def on_lease(self, changed: bool) -> None:
        """Step at once on a lease that asks for something new."""
        if changed:
            self._step_soon()

    def begin_shutdown(self) -> None:
        """Ramp any run to a stop, and arm no other."""
        self._loop.leaving = True

    def busy(self) -> bool:
        """Return whether a run, or the move that ends it, is still in progress."""
        return self._supervisor.arming.activity != Activity.OFF or super().busy()

    def status(self) -> SupervisorStatus:
        """Return the supervisor's state, its faults, and what keeps a run from starting."""
        supervisor = self._supervisor
        holders = self._estop_topics.describe_holders()[:_MAX_HOLDERS]
        obstacles = supervisor.obstacles() + holders + self._setup_obstacles()
        faults = [
            [finding.fault.label, finding.fault.response.label, str(finding)]
            for finding in supervisor.findings[:_MAX_FAULTS]
        ]
        return {
            **self.common_status(supervisor.signals.run),
            "policies": self._policies_digest,
            "next_run": supervisor.signals.next_run,
            "attempted": supervisor.arming.run,
            "activity": Activity(supervisor.arming.activity).name.lower(),
            "engaged": supervisor.engaged,
            "latched": list(supervisor.latched.values()),
            "latched_faults": list(supervisor.latched),
            "latches": self._latches,
            "estop_holders": holders,
            "obstacles": obstacles[:_MAX_OBSTACLES],
            "faults": faults,
            "latency": self._latency if math.isfinite(self._latency) else None,
            "observation_age": self._observation_age if math.isfinite(self._observation_age) else None,
            "joints": self._joint_figures(),
            "switch_obstacles": self._loop.guards.switch_obstacles[:_MAX_OBSTACLES],
        }

    def close(self) -> None:
        """Save the held e-stop presses for the next supervisor."""
        self._estop_topics.close()

    def _on_press(self) -> None:
        already_handled = self._supervisor.signals.estop  # by the last step
        if not already_handled:
            self._step_soon()

    def _after_joints(self) -> None:
        """Judge the state, and get ready for a request that is near.

        Until then, states may wait for the next callback. A driver that lets them raises an alarm for any breach.
        """
        self._judge_state()
        now = self.host.now()
        if now < self._get_ready_at or self.host.is_behind:
            return
        if not self._is_ready:
            self._is_ready = True
            self._loop.update_estimate(now)
        if now > self._get_ready_at + self._supervisor.limits.policy_period:  # no requests come any more
            self.host.doze(until=math.inf)

    def _judge_state(self) -> None:
        if self._loop.hear_state(self.host.arrival()):
            self._step_soon()

    def _on_request(self, data: bytes) -> None:
        stamp, tag, command = self._decode_request(data)
        if self._loop.hear_request(stamp, tag, command, self.host.now()):
            self._step_soon()
            state_time = self._assembler.state.received.item(JOINTS)
            self._get_ready_at = state_time + self._supervisor.limits.policy_period - _READY_AHEAD
            self._is_ready = False
            self.host.doze(until=self._get_ready_at)
            since_state = self.host.stamp_now() - stamp if stamp else math.nan
            self._latency = since_state + tag.latency
            self._observation_age = since_state + tag.age + tag.frame_age

    def _tick(self) -> None:
        self._estop_topics.take()
        self._step_if_due()

    def _step_soon(self) -> None:
        """Step now, or in lockstep once all of this turn's messages are in."""
        self._schedule.step_soon()
        if not self.host.lockstep:
            self._step_if_due()

    def _step_if_due(self) -> None:
        now = self.host.now()
        if self._schedule.claim_step(now - self._loop.stepped_at):
            self._loop.step(now)
            self._report_changes()

    def _report_changes(self) -> None:
        """Publish the status at once if a stop has latched or cleared, or the run has moved on."""
        latched = bool(self._supervisor.latched)
        arming = self._supervisor.arming
        step = (arming.run, arming.activity, self._supervisor.signals.next_run)
        if latched == self._reported_latched and step == self._reported_step:
            return
        if latched and not self._reported_latched:
            self._latches += 1
        self._reported_latched = latched
        self._reported_step = step
        self.publish_status()

    def _setup_obstacles(self) -> list[str]:
        """Return the obstacles to a run that only this process can see, and the safety layer cannot."""
        supervisor = self._supervisor
        signals = supervisor.signals
        obstacles = []
        if supervisor.state.received[JOINTS] == -math.inf:  # no whole joint state has arrived yet
            missing = self._assembler.unreported()
            if len(missing) < len(self.deployment.limits.joints):
                obstacles.append(f"The joint states lack {', '.join(missing)}.")
        if signals.mode != Mode.SHADOW and not self._command_publisher.get_subscription_count():
            obstacles.append(f"No driver listens on {self._command_publisher.topic_name}.")
        if signals.phase == Phase.PREPARE and signals.run <= supervisor.arming.run:
            obstacles.append(
                f"The supervisor has already seen run {supervisor.arming.run}. Restart it with the new ledger."
            )
        return obstacles

    def _joint_figures(self) -> JointFigures:
        supervisor = self._supervisor
        state = supervisor.state
        limits = supervisor.limits
        in_main_order = self._loop.guards.active.order.to_main
        margin = np.minimum(state.position - limits.lower, limits.upper - state.position)
        temperature = np.fmax(state.temperature, supervisor.heat.winding)
        return {
            "margin": _rounded(in_main_order(margin)),
            "current": _rounded(in_main_order(state.current)),
            "load": _rounded(in_main_order(supervisor.heat.load)),
            "temperature": _rounded(in_main_order(temperature)),
            "limits": _rounded(in_main_order(supervisor.shaper.flags)),
        }

    def _print_alarms(self) -> None:
        """Print on the terminal of `up` or `ros2 launch`, since nobody need be watching between runs."""
        alarms = [finding for finding in self._supervisor.findings if finding.fault is Fault.HOT_HOLD]
        if alarms and self.host.now() - self._alarmed_at >= ALARM_PERIOD:
            self._alarmed_at = self.host.now()
            for alarm in alarms:
                print(f"ALARM: {one_line(str(alarm))}", file=sys.stderr, flush=True)

    def _count_competitors(self) -> None:
        """Tell the supervisor how many other nodes publish on a topic that must have one owner.

        It goes by name, since DDS lists a killed process for a while. A second living process with the
        owner's name is found by the gate manager.
        """
        node = self.host.node
        topics = self.deployment.settings.topics
        owners = {topics.commands: "supervisor"}
        if self.deployment.backend != HARDWARE:
            # A real driver on this graph would obey a simulated clearance.
            owners[topics.joint_states] = "robot"
        competitors = 0
        for topic, owner in owners.items():
            for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(topic)):
                if publisher.node_name != owner or publisher.node_namespace != node.get_namespace():
                    competitors += 1
        self._supervisor.signals.competitors = competitors

    def _serve_estop(self, request: Any, response: Any) -> Any:
        """Press the e-stop, and step before answering, even in lockstep."""
        self._loop.estops.press(self.host.now())
        self._loop.step(self.host.now())
        self._report_changes()
        response.success = True
        response.message = "The e-stop is latched."
        return response

    def _serve_release(self, request: Any, response: Any) -> Any:
        """Release the presses of publishers that have left. The stop stays latched until a reset."""
        self._estop_topics.release_departed()
        holders = self._estop_topics.describe_holders()
        response.success = not holders
        response.message = "\n".join(holders) or "No publisher holds the e-stop."
        return response

    def _serve_reset(self, request: Any, response: Any) -> Any:
        """Clear the latched stops, or answer with the reasons why not, one to a line."""
        self._estop_topics.take()
        self._estop_topics.survey()
        reasons = self._loop.reset(self.host.now())
        if reasons:
            reasons = reasons + self._estop_topics.describe_holders()
        self._report_changes()
        response.success = not reasons
        response.message = "\n".join(reasons)
        return response


def _rounded(values: NDArray[Any]) -> list[float | None]:
    """Return `values` for JSON: to three decimals, and None where one is not finite."""
    return [round(value, 3) if math.isfinite(value) else None for value in values.tolist()]
