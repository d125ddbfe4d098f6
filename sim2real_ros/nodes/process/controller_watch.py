"""The driver's dealings with ros2_control around each run: check, activate, watch, and give back."""

from __future__ import annotations

import numpy as np

from sim2real_ros.control.lease import LeaseWatch
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.handover import Handover
from sim2real_ros.drivers.ros2_control import ControllerDriver
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.controllers import POLL_PERIOD, Controllers
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.member import STATUS_DEPTH, Setting
from sim2real_ros.robot.command import POSITION
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.safety.faults import Fault
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json


class ControllerWatch:
    """Says why the controllers bar a run or end it, and withholds commands from one that has lost the joints."""

    def __init__(
        self, setting: Setting, leases: LeaseWatch, bridge: Bridge, driver: ControllerDriver
    ) -> None:
        host = setting.host
        self._now = host.now
        self._fingerprint = setting.fingerprint.value
        self._leases = leases
        self._bridge = bridge
        self._driver = driver
        self._settings = driver.port.settings
        self._controllers = Controllers(host, setting.deployment, drives=True)
        self._checks = self._controllers.checks
        self._handover = Handover(self._checks, driver, self._controllers.switch)
        self._armed_run = 0  # the last run in which the supervisor was seen to drive the motors
        self._commanded_run = 0  # of its last command
        self._withheld_in = 0  # the last run that had begun when a controller was seen inactive
        self._targets_were_lost = False  # a controller was inactive while the last run had the motors
        self._estop_is_latched = False
        self._manager_answered = False  # in this run
        self._failure = ""  # what ended this run, even if it has passed since

        for topic, action in self._controllers.grippers.items():
            driver.grippers[topic].send = action.send
        host.subscribe(names.STATUS, names.STRING, self._on_status, reliable(STATUS_DEPTH))
        host.every(POLL_PERIOD, self._poll)

    @property
    def busy(self) -> bool:
        """Return whether the robot is still to be given back."""
        can_give_back = self._handover.owes and self._controllers.can_switch
        return can_give_back or self._controllers.switching

    def prepare(self) -> None:
        """Forget what was learned before this run."""
        self._controllers.forget()
        if self._targets_were_lost:
            self._bridge.forget_targets()
        self._targets_were_lost = False
        self._manager_answered = False
        self._failure = ""

    def note_command(self, run: int) -> None:
        """Note that the bridge has been given a command of `run`."""
        self._commanded_run = run
        self._resume_if_armed()

    def problem(self) -> str:
        """Return why the controllers would not follow a run with motors, or ''."""
        return self._failure or self._present_problem()

    def warnings(self) -> list[str]:
        """Return what could not be checked, and why the robot has not been given back."""
        return self._checks.doubts() + ([self._handover.kept] if self._handover.kept else [])

    def _present_problem(self) -> str:
        controllers = self._controllers
        if mismatches := self._checks.mismatches():
            return str(mismatches[0])
        if self._manager_answered and controllers.facts.unasked:
            return controllers.facts.unasked
        if problem := controllers.switch_error or controllers.awaited():
            return problem
        for output in self._checks.inactive():
            mismatch = self._checks.inactivity(output)
            if self._leases.lease.phase == Phase.RUN:
                return f"The controller {controllers.facts.ours[output.topic].name} was deactivated during the run."
            return self._handover.obstacle or str(mismatch)
        failures = [action.failure for action in controllers.grippers.values() if action.failure]
        return failures[0] if failures else self._broken_tolerance()

    def _broken_tolerance(self) -> str:
        """Return which joint lags so far that its trajectory controller holds the arm, or ''. It tells no one."""
        port = self._driver.port
        if self._leases.lease.phase != Phase.RUN or self._commanded_run != self._leases.lease.run:
            return ""
        for output in self._settings.outputs:
            if output.topic not in self._driver.targets:
                continue
            joints = self._checks.joints(output)
            measured = port.readings[POSITION, [port.joints.index(joint) for joint in joints]]
            lags = np.abs(self._driver.targets[output.topic] - measured)
            for joint, lag, tolerance in zip(joints, lags, self._checks.tolerances(output), strict=True):
                if 0 < tolerance < lag:
                    return (
                        f"{joint} is {lag:.3g} from its target, and the controller behind {output.topic} stops "
                        f"following at {tolerance:g} (its constraints.{joint}.trajectory)."
                    )
        return ""

    def _poll(self) -> None:
        controllers = self._controllers
        lease = self._leases.lease
        controllers.poll()
        self._manager_answered |= controllers.facts.listed is not None
        for output in self._checks.inactive():
            self._withhold(output.topic)
        for output in self._settings.outputs:
            if output.kind == "trajectory":
                self._driver.travel_times[output.topic] = self._checks.travel_time(output)
        if lease.phase == Phase.RUN and lease.mode != Mode.SHADOW and not self._failure:
            self._failure = self._present_problem()
        if self._settings.activate:
            self._hand_over()
        self._let_go_if_withheld()

    def _hand_over(self) -> None:
        lease = self._leases.lease
        self._handover.observe()
        if self._leases.phase(self._now()) not in (Phase.PREPARE, Phase.RUN):
            self._driver.unpin()
        if not self._controllers.can_switch:
            return
        if self._run_is_over():
            self._handover.give_back(self._estop_is_latched)
        elif self._leases.phase(self._now()) == Phase.PREPARE and not self._controllers.awaited():
            self._handover.take(lease.run)

    def _run_is_over(self) -> bool:
        """Return whether no run has the motors or is about to, and no stop can still be ramping."""
        lease = self._leases.lease
        safety = self._driver.port.deployment.settings.safety
        if self._leases.issuer_is_gone(self._now(), safety.ramp_time):
            return True
        if lease.posture != Posture.NONE:
            return False
        return lease.mode == Mode.SHADOW or lease.phase in (Phase.CLOSE, Phase.IDLE)

    def _withhold(self, topic: str) -> None:
        lease = self._leases.lease
        self._targets_were_lost |= lease.mode != Mode.SHADOW and lease.phase in (Phase.RUN, Phase.STOP)
        self._driver.withhold(topic)
        self._withheld_in = max(self._armed_run, self._commanded_run)

    def _resume_if_armed(self) -> None:
        """Send on every output again once a later run has armed. Before that, its commands are the old hold."""
        if self._commanded_run == self._armed_run > self._withheld_in:
            self._driver.resume()

    def _let_go_if_withheld(self) -> None:
        """Have the bridge drop an ended run's hold, unless an output that still has its joints needs it."""
        withheld = self._driver.withheld
        in_use = [output for output in self._settings.outputs if output.topic not in withheld]
        is_needed = any(output.interface != "position" for output in in_use)
        if withheld and not is_needed and self._bridge.engaged and self._bridge.runs.run_ended:
            self._bridge.runs.trip()
            self._bridge.release()

    @decoder
    def _on_status(self, data: bytes) -> None:
        if b'"latched_faults"' not in data:  # only the supervisor's is worth decoding
            return
        status = decode_json(data)
        if status["fingerprint"] != self._fingerprint:
            return
        self._estop_is_latched = Fault.ESTOP.label in status["latched_faults"]
        if status["activity"] != "off":
            self._armed_run = int(status["attempted"])
            self._resume_if_armed()
