"""The simulated robot's process, behind the topics that a real driver would use."""

from __future__ import annotations

from typing import Any

from std_srvs.srv import Trigger

from sim2real_ros.nodes import names
from sim2real_ros.nodes.conductor import Conductor
from sim2real_ros.nodes.graph import reliable
from sim2real_ros.nodes.lockstep_host import LockstepHost
from sim2real_ros.nodes.member import Member, Setting
from sim2real_ros.nodes.sensor_topics import SensorTopics
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.wire.commands import CommandDecoder
from sim2real_ros.wire.plain import encode_clock


class RobotNode(Member):
    """Goes back to its start for each run, as if an operator had put it there."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        host, deployment = self.host, self.deployment
        self._robot = SimulatedRobot(deployment)
        self._run = 0  # the run that it was put in place for
        self._first_obeyed = 0  # commands of earlier runs were meant for where it used to be
        self._decode = CommandDecoder(deployment.joints).decode
        host.subscribe(deployment.settings.topics.commands, names.COMMAND, self._hear_command)
        self._sensors = SensorTopics(host, deployment)
        host.every(self._robot.period, self._advance)
        host.node.create_service(Trigger, names.STAND_UP, self._serve_stand_up)
        if isinstance(host, LockstepHost):
            self._clock = host.graph.advertise("clock", "rosgraph_msgs/msg/Clock", reliable())
            self._conductor = Conductor(
                host, lambda: self._robot.time, self._robot.period, lambda: not self.busy()
            )

    def status(self) -> dict[str, Any]:
        robot = self._robot
        return {"run": self._run, "simulator_step": robot.physics.step_size, "deadman": robot.deadman.tripped}

    def on_lease(self, changed: bool) -> None:
        lease = self.leases.lease
        if lease.phase == Phase.PREPARE and lease.run != self._run:
            self._run = self._first_obeyed = lease.run
            self._robot.reset(tethered=lease.mode == Mode.TETHERED)

    def close(self) -> None:
        self._robot.close()

    def _hear_command(self, data: bytes) -> None:
        _, tag, command = self._decode(data)
        if tag.run >= self._first_obeyed:
            self._robot.command(command)

    def _advance(self) -> None:
        self._robot.advance()
        if self.host.lockstep:
            self._clock.publish(encode_clock(self._robot.time))
        self._sensors.publish(
            self._robot.read(), self._robot.time if self.host.lockstep else self.host.stamp_now()
        )

    def _serve_stand_up(self, request: Any, response: Any) -> Any:
        response.success = not self.busy()
        response.message = "The robot is back at its start." if response.success else "A run is in progress."
        if response.success:
            self._first_obeyed = self.leases.lease.run + 1
            self._robot.reset(tethered=False)
        return response
