"""The simulated robot's process, behind the topics that a real driver would use."""

from __future__ import annotations

import re
from typing import Any

from std_srvs.srv import Trigger

from sim2real_ros.control.journal import Journal
from sim2real_ros.drivers.run_latch import RunLatch
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.lockstep_host import LockstepHost
from sim2real_ros.nodes.process.member import RECORD_DEPTH, Member, Setting
from sim2real_ros.nodes.simulation.conductor import Conductor
from sim2real_ros.nodes.simulation.disturbances import Disturbances
from sim2real_ros.nodes.simulation.sensor_topics import SensorTopics
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.witness import Sight, watched_frames
from sim2real_ros.wire.commands import CommandDecoder
from sim2real_ros.wire.plain import encode_clock, encode_json
from sim2real_ros.wire.wrench import WRENCH, WrenchEncoder


def contact_topic(link: str) -> str:
    return "contacts/" + re.sub(r"_+", "_", re.sub(r"[^A-Za-z0-9]|^(?=\d)", "_", link))


class RobotNode(Member):
    """Goes back to its start for each run, as if an operator had put it there."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        self.robot = SimulatedRobot(deployment)
        self._run = 0  # the run that it was put in place for
        # A new one at each reset: earlier commands were meant for where it used to be.
        self._runs = RunLatch()
        self._decode = CommandDecoder(deployment.joints, setting.mark.value).decode
        host.subscribe(deployment.settings.topics.commands, names.COMMAND, self._hear_command)
        self._sensors = SensorTopics(host, deployment)
        host.every(self.robot.period, self._advance)
        host.node.create_service(Trigger, names.STAND_UP, self._serve_stand_up)
        self._disturbances = Disturbances(self)
        send_event, _ = host.publisher(names.EVENTS, names.STRING, reliable(RECORD_DEPTH))
        self._journal = Journal(setting.role, lambda event: send_event(encode_json(event)))
        self._encode_wrench = WrenchEncoder("odom").encode
        self._contacts = {
            link: host.publisher(contact_topic(link), WRENCH)[0]
            for link in deployment.settings.simulation.contacts
        }
        self._clock = host.graph.advertise("clock", "rosgraph_msgs/msg/Clock", reliable())
        if isinstance(host, LockstepHost):
            self._offer_truth()
            self._conductor = Conductor(
                host, lambda: self.robot.time, self.robot.period, lambda: not self.busy()
            )

    def status(self) -> dict[str, Any]:
        robot = self.robot
        return {
            "run": self._run,
            "simulator_step": robot.physics.step_size,
            "deadman": robot.deadman.tripped,
            "simulator": robot.physics.release,
        }

    def problem(self) -> str:
        return self._runs.problem(self.leases.lease) or super().problem()

    def on_lease(self, changed: bool) -> None:
        lease = self.leases.lease
        if lease.phase == Phase.PREPARE and lease.run != self._run:
            self._run, self._runs = lease.run, RunLatch(lease.run)
            self._disturbances.end_pushes()
            self.robot.reset(tethered=lease.mode == Mode.TETHERED)
        elif changed and lease.phase == Phase.RUN:
            self._journal.begin(lease.run)
            self._disturbances.declare()
        elif changed and lease.phase == Phase.IDLE:
            self.restart_if_needed()

    def restart_if_needed(self) -> None:
        """Gazebo takes seconds to start anew, for which a run that is being prepared would not wait."""
        if getattr(self.robot.physics, "needs_restart", False):
            self._stand_up()

    def note(self, kind: str, text: str) -> None:
        self._journal.event(kind, self.host.now(), text=text)

    def close(self) -> None:
        self.robot.close()

    def _hear_command(self, data: bytes) -> None:
        _, tag, command = self._decode(data)
        if self._runs.admits(tag.run):
            self.robot.command(command)

    def _advance(self) -> None:
        self._disturbances.end_pushes(self.robot.time)
        was_tripped = self.robot.deadman.tripped
        self.robot.advance()
        if self.robot.deadman.tripped and not was_tripped:  # as with a real driver, that run is over
            self._runs.trip()
            self.report()
        stamp = self.robot.time if self.host.lockstep else self.host.stamp_now()
        self._clock.publish(encode_clock(stamp))
        for link, publish in self._contacts.items():
            publish(self._encode_wrench(stamp, self.robot.physics.contact(link)))
        self._sensors.publish(self.robot.read(), stamp)

    def _offer_truth(self) -> None:
        """For a drill's witness. It costs nothing while nobody listens."""
        robot = self.robot
        frames = watched_frames(self.deployment)
        send, publisher = self.host.publisher(names.TRUTH, names.STRING)

        def publish() -> None:
            if publisher.get_subscription_count():
                motors = robot.actuators
                sight = Sight.of(robot.physics, frames, self.host.now(), motors.effort, motors.temperature)
                send(encode_json(sight.as_json()))

        self.host.every(robot.period, publish)

    def _stand_up(self) -> None:
        self._runs = RunLatch(self.leases.lease.run + 1)
        self.robot.reset(tethered=False)

    def _serve_stand_up(self, request: Any, response: Any) -> Any:
        response.success = not self.busy()
        response.message = "The robot is back at its start." if response.success else "A run is in progress."
        if response.success:
            self._stand_up()
        return response
