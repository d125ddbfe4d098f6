"""The simulated robot's process, behind the topics that a real driver would use."""

from __future__ import annotations

import os
import re
from typing import Any

from std_srvs.srv import Trigger

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease
from sim2real_ros.control.status import RobotStatus
from sim2real_ros.drivers.run_latch import RunLatch
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.lockstep_host import LockstepHost
from sim2real_ros.nodes.process.member import RECORD_DEPTH, Member, Setting
from sim2real_ros.nodes.simulation.camera_topics import CameraTopics
from sim2real_ros.nodes.simulation.conductor import Conductor
from sim2real_ros.nodes.simulation.disturbances import Disturbances
from sim2real_ros.nodes.simulation.sensor_topics import SensorTopics
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.sim.physics import GUI_VARIABLE
from sim2real_ros.sim.rig import RigStage
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.witness import Sight, watched_frames
from sim2real_ros.wire.commands import CommandDecoder
from sim2real_ros.wire.plain import encode_clock, encode_json
from sim2real_ros.wire.wrench import WRENCH, WrenchEncoder


def contact_topic(link: str) -> str:
    """Return the topic of a link's contact wrench.

    A ROS name has only letters, digits and single underscores, and does not start with a digit.
    """
    name = re.sub(r"[^A-Za-z0-9]", "_", link)
    if name[:1].isdigit():
        name = "_" + name
    return "contacts/" + re.sub(r"_+", "_", name)


def _rig_stage(lease: Lease) -> RigStage | None:
    """Return what an operator would do with the ropes under this lease, or None to leave them as they are."""
    if lease.phase == Phase.RUN and lease.posture == Posture.NONE:
        return "supported" if lease.supported else "policy"
    if lease.phase not in (Phase.IDLE, Phase.CLOSE) and lease.posture != Posture.LYING:
        return None
    return "standing" if lease.posture == Posture.STANDING else "resting"


class RobotNode(Member):
    """Steps a simulated robot under the supervisor's commands, and publishes its sensors.

    The robot goes back to its start for each run, as if an operator had put it there. It does not if it stands
    under the supervisor, or if `simulation.stays` says so.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host = self.host
        deployment = self.deployment
        self.robot = SimulatedRobot(deployment)
        simulation = deployment.settings.simulation
        self._stays = simulation.start != "standing" if simulation.stays is None else simulation.stays
        if simulation.start != self.robot.start:
            self.robot.start = simulation.start
            self.robot.reset(tethered=False)
        self._run = 0  # the run that it was put in place for
        self._at_start = True  # it has had no command since it was put there
        self._stood = False  # at the last lease between runs
        # A new one at each reset: earlier commands were meant for where it used to be.
        self._run_latch = RunLatch()

        self._decode_command = CommandDecoder(deployment.joints, setting.fingerprint.value).decode
        host.subscribe(deployment.settings.topics.commands, names.COMMAND, self._on_command)
        self._sensors = SensorTopics(host, deployment)
        self._cameras = CameraTopics(host, self.robot.cameras)
        host.every(self.robot.period, self._advance)
        host.node.create_service(Trigger, names.STAND_UP, self._serve_stand_up)

        publish_event, _ = host.publisher(names.EVENTS, names.STRING, reliable(RECORD_DEPTH))
        self._journal = Journal(setting.role, lambda event: publish_event(encode_json(event)))
        self._disturbances = Disturbances(
            host, deployment, self.robot, self._journal, self.busy, self.restart_if_needed
        )

        self._encode_wrench = WrenchEncoder("odom").encode
        self._publish_contact = {}  # by link
        for link in deployment.settings.simulation.contacts:
            self._publish_contact[link], _ = host.publisher(contact_topic(link), WRENCH)
        self._clock = host.graph.advertise("clock", names.CLOCK, reliable())

        self._window = None
        if deployment.backend == "mujoco" and os.environ.get(GUI_VARIABLE) == "1":  # Gazebo opens its own
            from sim2real_ros.nodes.simulation.window_feed import WindowFeed

            self._window = WindowFeed(host.graph, deployment, self.robot)

        if isinstance(host, LockstepHost):
            self._offer_ground_truth()
            self._conductor = Conductor(
                host, clock=lambda: self.robot.time, period=self.robot.period, idle=lambda: not self.busy()
            )

    def status(self) -> RobotStatus:
        """Return the run that the robot is in place for, its simulator, and whether its deadman has tripped."""
        robot = self.robot
        return {
            **self.common_status(self._run),
            "simulator_step": robot.physics.step_size,
            "deadman": robot.deadman.tripped,
            "simulator": robot.physics.release,
            "placed": robot.start == "standing" and self._goes_to_start(),
            "rig_moving": bool(robot.rig_moving),
            "unsupported": robot.unsupported,
        }

    def problem(self) -> str:
        """Return why the robot would not obey this run's commands, or ''."""
        lease = self.leases.lease
        if lease.phase == Phase.PREPARE and not self.robot.cameras.show_the_present:
            return "Its cameras have sent no frame since it was put at its start."
        return self._run_latch.problem(lease) or super().problem()

    def on_lease(self, changed: bool) -> None:
        """Place the robot for a new run, work its ropes, and begin the journal when the run begins."""
        lease = self.leases.lease
        if lease.phase in (Phase.PREPARE, Phase.RUN) and lease.run != self._run:
            self._run = lease.run
            self._place(lease)
        if lease.phase == Phase.RUN and lease.run != self._journal.run:
            self._journal.begin(lease.run)
            self._disturbances.log_active()
        if lease.phase in (Phase.CLOSE, Phase.IDLE):
            self._stood = lease.posture == Posture.STANDING
        if changed and lease.phase == Phase.IDLE and not self._stays:
            self.restart_if_needed()
        stage = _rig_stage(lease)
        if changed and stage is not None:
            self.robot.rig_for(stage)

    def _goes_to_start(self) -> bool:
        return self._at_start or not (self._stays or self._stood)

    def _place(self, lease: Lease) -> None:
        """Put the robot at its start, or leave it where it is. A run that takes over is never prepared."""
        tethered = lease.mode == Mode.TETHERED
        self.robot.expect(lease.mode)
        if lease.phase == Phase.PREPARE and self._goes_to_start():
            self._run_latch = RunLatch(lease.run)
            self._disturbances.end_pushes()
            self.robot.reset(tethered)
            self._at_start = True
        else:
            self.robot.carry_on(tethered)

    def restart_if_needed(self) -> None:
        """Restart the simulator now if its next reset would have to.

        Gazebo takes seconds to start anew, for which a run that is being prepared would not wait.
        """
        if getattr(self.robot.physics, "needs_restart", False) and not self.busy():
            self._stand_up()

    def close(self) -> None:
        """Close the simulator and its window."""
        if self._window is not None:
            self._window.close()
        self._cameras.close()
        self.robot.close()

    def _on_command(self, data: bytes) -> None:
        _, tag, command = self._decode_command(data)
        if self._run_latch.admits(tag.run):
            self.robot.command(command)
            self._at_start = False

    def _advance(self) -> None:
        """Advance the physics by one state period, and publish the clock, the contacts and the sensors."""
        robot = self.robot
        self._disturbances.end_pushes(robot.time)
        was_tripped = robot.deadman.tripped
        robot.advance()
        if robot.deadman.tripped and not was_tripped:  # as with a real driver, that run is over
            self._run_latch.trip()
            self.publish_status()

        stamp = robot.time if self.host.lockstep else self.host.stamp_now()
        self._clock.publish(encode_clock(stamp))
        for link, publish in self._publish_contact.items():
            publish(self._encode_wrench(stamp, robot.physics.contact(link)))
        self._cameras.publish(robot.time, stamp)
        self._sensors.publish(robot.read(), stamp)

    def _offer_ground_truth(self) -> None:
        """Publish the robot's true state, by which a drill judges a stop. It costs nothing while nobody listens."""
        robot = self.robot
        frames = watched_frames(self.deployment)
        publish, publisher = self.host.publisher(names.TRUTH, names.STRING)

        def publish_if_read() -> None:
            if publisher.get_subscription_count():
                motors = robot.actuators
                sight = Sight.of(robot.physics, frames, self.host.now(), motors.effort, motors.temperature)
                publish(encode_json(sight.as_json()))

        self.host.every(robot.period, publish_if_read)

    def _stand_up(self) -> None:
        """Put the robot back at its start, where it obeys no command until the next run."""
        self._run_latch = RunLatch(self.leases.lease.run + 1)
        self.robot.reset(tethered=False)
        self._at_start = True

    def _serve_stand_up(self, request: Any, response: Any) -> Any:
        if self.busy():
            response.success = False
            response.message = "A run is in progress, or the robot stands under its supervisor."
        else:
            self._stand_up()
            response.success = True
            response.message = "The robot is back at its start."
        return response
