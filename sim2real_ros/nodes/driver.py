"""The driver's process: the one link between the supervisor and real motors."""

from __future__ import annotations

from sim2real_ros.control.status import DriverStatus
from sim2real_ros.deployment.driver_settings import UNITREE
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.guarded import GuardedDriver
from sim2real_ros.drivers.limit_lookout import LimitLookout
from sim2real_ros.drivers.ros2_control import ControllerDriver
from sim2real_ros.drivers.traffic import WatchedBus
from sim2real_ros.drivers.unitree_service import cannot_tell, has_the_robot, how_to_release
from sim2real_ros.nodes.backstop import BEAT, beat_period
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.controller_watch import ControllerWatch
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.member import Member, Setting
from sim2real_ros.nodes.process.robot_link import RobotLink
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.wire.commands import CommandDecoder
from sim2real_ros.wire.plain import decode_json, encode_json

_LONGEST_HANDOVER = 0.25  # s by which the backstop must have let go of the motors, however long its timeout


class DriverNode(Member):
    """Passes the supervisor's commands to the hardware through a `Bridge`, which has the deadman.

    It obeys only commands that carry its own fingerprint, so a simulated stack cannot move the robot.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        settings = deployment.settings.robot.driver
        if settings is None:
            raise (deployment.where / "robot.driver").error("is required")

        self._link = RobotLink(host, deployment, fail=self.fail)
        self._link.keep_asking_the_service()
        self._bus = WatchedBus(self._link.bus, settings)
        self._bridge = Bridge(deployment, self._bus)
        driver = self._bridge.driver
        self._bridge.driver = GuardedDriver(driver, self.fail)
        self._controllers: ControllerWatch | None = None
        if isinstance(driver, ControllerDriver):
            self._controllers = ControllerWatch(setting, self.leases, self._bridge, driver)
        self._has_servos = bool(deployment.limits.servos.any())
        handover_time = min(deployment.limits.deadman_timeout, _LONGEST_HANDOVER)
        self._handover_beats = round(handover_time / beat_period(deployment))
        self._engaged_beats = 0  # heartbeats in a row that were sent while it commanded the motors
        self._tripped = False  # the deadman, at the last tick
        self._had_problem = False  # the hardware, at the last tick

        self._decode_command = CommandDecoder(deployment.joints, setting.fingerprint.value).decode
        host.subscribe(deployment.settings.topics.commands, names.COMMAND, self._on_command, reliable(1))
        host.every(settings.period, self._tick)
        if settings.type in UNITREE:
            self._lookout = LimitLookout(self._bridge.port, load_policies(deployment))
            host.hurry_when(deployment.settings.topics.joint_states, self._state_is_urgent)
        if settings.needs_backstop:
            self._publish_beat, _ = host.publisher(BEAT, names.STRING)
            host.subscribe_sensor(BEAT, names.STRING, self._on_beat)
            host.every(beat_period(deployment), self._send_beat)

    def status(self) -> DriverStatus:
        """Return whether the driver commands the motors, and whether its deadman has tripped."""
        return {
            **self.common_status(self.leases.lease.run),
            "engaged": self._bridge.engaged,
            "deadman": self._bridge.deadman.tripped,
            "warnings": self.warnings(),
        }

    def problem(self) -> str:
        """Return why this driver cannot join the run, or ''.

        Controller checks are skipped in shadow, in which another controller may well have the robot.
        """
        lease = self.leases.lease
        problem = self._bridge.port.problem or self._bridge.runs.problem(lease)
        needs_motors = lease.mode != Mode.SHADOW and lease.phase in (Phase.PREPARE, Phase.RUN)
        if not problem and needs_motors:
            problem = self._controller_problem()
        return problem or super().problem()

    def on_lease(self, changed: bool) -> None:
        """Tell the bridge which runs have ended, and ask the controllers anew before each run."""
        lease = self.leases.lease
        self._bridge.runs.hear(lease)
        if changed and lease.phase == Phase.PREPARE and self._controllers is not None:
            self._controllers.prepare()

    def busy(self) -> bool:
        """Return whether a run still needs this process, or the robot is still to be given back."""
        return super().busy() or (self._controllers is not None and self._controllers.busy)

    def close(self) -> None:
        """Put the motors in the safe state, and close the connection to the hardware."""
        self._bridge.close()

    def _controller_problem(self) -> str:
        """Return why our commands would not be the ones that the motors follow, or ''."""
        kind = self._bridge.port.settings.type
        service_mode = self._link.service_mode
        if service_mode:
            return f"{has_the_robot(service_mode)} {how_to_release(kind)}"
        if self._bus.contested:
            problem = f"Another controller sends commands on {' or '.join(self._bus.topics)}. Stop it first."
            if kind in UNITREE and service_mode is None:
                problem += f" It may be Unitree's motion service. {how_to_release(kind)}"
            return problem
        for topic in self._bus.topics:
            listeners = [name.rpartition("/")[2] for name in self._link.subscriber_names(topic)]
            if all(name in ("driver", "logger") or name.startswith("doctor_") for name in listeners):
                return f"No controller listens on {topic}."
        return "" if self._controllers is None else self._controllers.problem()

    def warnings(self) -> list[str]:
        """Return what an operator should know of the hardware, though it does not bar this run."""
        port = self._bridge.port
        found = [port.warning] if port.warning else []
        if self._controllers is not None:
            found += self._controllers.warnings()
        if port.settings.type in UNITREE:
            service_mode = self._link.service_mode
            if service_mode is None:
                found.append(cannot_tell(asked=port.settings.interface is not None))
            elif service_mode:
                found.append(f"{has_the_robot(service_mode)} Only a shadow run can start.")
        return found

    def _on_command(self, data: bytes) -> None:
        _, tag, command = self._decode_command(data)
        self._bridge.command(tag.run, command)
        if self._controllers is not None:
            self._controllers.note_command(tag.run)

    def _state_is_urgent(self) -> bool:
        """Return whether the newest state breaks a limit, while the supervisor may have a run to stop."""
        lease = self.leases.lease
        may_stop = lease.phase != Phase.IDLE or lease.posture != Posture.NONE
        return may_stop and self._lookout.sees_breach(lease.policy, lease.mode)

    def _tick(self) -> None:
        bridge = self._bridge
        if bridge.deadman.tripped and self._bus.taken_over:  # do not fight a controller that has taken over
            bridge.release()
        if self._has_servos and bridge.engaged and self._gate_manager_is_gone():
            bridge.runs.trip()  # no lease will end this run, and the servos must not get its hold for ever
        bridge.tick()

        was_tripped = self._tripped
        self._tripped = bridge.deadman.tripped
        had_problem = self._had_problem
        self._had_problem = bool(bridge.port.problem)
        if (self._tripped and not was_tripped) or (self._had_problem and not had_problem):
            self.publish_status()

    def _gate_manager_is_gone(self) -> bool:
        return self.leases.issuer_is_gone(self.host.now(), self.deployment.settings.safety.ramp_time)

    def _send_beat(self) -> None:
        engaged = self._bridge.engaged
        if engaged:
            self._engaged_beats += 1
        else:
            self._engaged_beats = 0
        beat = {
            "node": "driver",
            "fingerprint": self.setting.fingerprint.value,
            "engaged": engaged,
            "load": self._bridge.deadman.load().tolist(),
        }
        self._publish_beat(encode_json(beat))

    def _on_beat(self, data: bytes) -> None:
        """Act on a heartbeat of the backstop, which sends them only while it commands the motors."""
        if b'"backstop"' not in data:  # our own come back too, and are not worth decoding
            return
        if decode_json(data).get("fingerprint") != self.setting.fingerprint.value:
            return
        self._bus.forget()  # those commands were the backstop's, and no other controller's
        # It lets go at our first heartbeat. If it has the motors long after, it took us for dead: end the run.
        taken_for_dead = self._engaged_beats > self._handover_beats
        if taken_for_dead and not self._bridge.deadman.tripped and super().busy():
            self._bridge.make_safe()
