"""Drive ros2_control's forward, trajectory and gripper controllers."""

from __future__ import annotations

import math
import struct

import numpy as np

from sim2real_ros.deployment.driver_settings import Output
from sim2real_ros.drivers.gripper_goals import GripperGoals
from sim2real_ros.drivers.port import Port
from sim2real_ros.drivers.single_interface import Sender, SingleInterfaceDriver
from sim2real_ros.robot.command import EFFORT, POSITION, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.smoothing import SPLINE_REACH
from sim2real_ros.wire.cdr import Template, split_time
from sim2real_ros.wire.trajectory import TrajectoryEncoder

TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_DURATION = struct.Struct("<iI")
_GRIPPER_DEADBAND = 0.005  # of the joint's range
_WIDEST_GRIPPER = math.pi  # rad: stands for the range of a joint that has none


class ControllerDriver(SingleInterfaceDriver):
    """Sends each output what its kind of controller takes. Its attributes are by the output's topic."""

    def __init__(self, port: Port) -> None:
        self.withheld: set[str] = set()  # these get nothing, since their controller no longer has the joints
        self.grippers: dict[str, GripperGoals] = {}
        self.travel_times: dict[str, float] = {}  # s in which a trajectory controller is to reach each target
        self.targets: dict[str, Array] = {}  # the last that each trajectory controller was sent
        self._gripper_columns: dict[str, int] = {}
        self._raw_senders: dict[str, Sender] = {}
        self._pinned: dict[str, Array] = {}
        super().__init__(port)

    def poll(self) -> None:
        """Repeat each pinned pose, and send any gripper's goal that is due."""
        for topic, pose in self._pinned.items():
            self._raw_senders[topic](pose)
        for topic, gripper in self.grippers.items():
            position = self.port.readings[POSITION, self._gripper_columns[topic]]
            gripper.step(self.port.bus.now(), float(position))

    def withhold(self, topic: str) -> None:
        """Send nothing on an output until `resume`. A target would move the robot on its return."""
        self.withheld.add(topic)
        outputs = [output for output in self.port.settings.topic_outputs if output.interface == "position"]
        self.port.targets_withheld = all(output.topic in self.withheld for output in outputs)
        self.targets.pop(topic, None)
        if topic in self.grippers:
            self.grippers[topic].forget()

    def pin(self, output: Output) -> None:
        """Send the present pose on a withheld output in every period, until `unpin` or `resume`.

        It overwrites any old target that the hardware has kept. A gripper's controller does that itself.
        """
        if output.kind != "gripper":
            self._pinned[output.topic] = self.port.readings[POSITION].copy()

    def unpin(self) -> None:
        """Stop sending the pinned poses."""
        self._pinned.clear()

    def resume(self) -> None:
        """Send the commands on every output again."""
        self.withheld.clear()
        self.port.targets_withheld = False
        self.unpin()

    def _sender(self, output: Output) -> Sender:
        if output.kind == "trajectory" and self.port.deployment.limits.smoothing is not None:
            send = self._course_sender(output)
        elif output.kind == "trajectory":
            send = self._trajectory_sender(output)
        elif output.kind == "gripper":
            send = self._gripper_sender(output)
        else:
            send = super()._sender(output)

        self._raw_senders.setdefault(output.topic, send)

        def send_unless_withheld(values: Array) -> None:
            if output.topic not in self.withheld:
                send(values)

        return send_unless_withheld

    def _course_sender(self, output: Output) -> Sender:
        """Return a sender of the port's course, of which a command holds only the newest target."""
        columns = self._columns(output)
        encoder = TrajectoryEncoder([self.port.joints[column] for column in columns])
        publish, _ = self.port.bus.publisher(output.topic, TRAJECTORY)

        def send_pose(values: Array) -> None:
            pose = values[None, columns]
            publish(encoder.encode(0, 0, pose, np.zeros_like(pose)))  # a stamp of zero means now

        self._raw_senders[output.topic] = send_pose

        def send(values: Array) -> None:
            course = self.port.course
            assert course is not None
            positions = course.positions[:, columns]
            self.targets[output.topic] = positions[SPLINE_REACH]  # that of the present
            publish(encoder.encode(course.stamp, course.spacing, positions, course.velocities[:, columns]))

        return send

    def _trajectory_sender(self, output: Output) -> Sender:
        """Return a sender of trajectories of one point, for targets that are not smoothed.

        The stamp is zero, which means now by the controller's own clock. The point has no velocity: Jazzy
        rejects one at a trajectory's end, and Humble would keep it in force if the stream stopped.
        """
        columns = self._columns(output)
        template = Template()
        template.header("")
        template.strings([self.port.joints[column] for column in columns])
        template.count(1)  # points
        slot = template.doubles(len(columns))
        template.doubles(0)  # velocities
        template.doubles(0)  # accelerations
        template.doubles(0)  # effort
        duration_at = len(template.data)
        template.data += bytes(_DURATION.size)
        positions = template.view(slot)
        publish, _ = self.port.bus.publisher(output.topic, TRAJECTORY)

        def send(values: Array) -> None:
            positions[:] = values[columns]
            self.targets[output.topic] = positions
            travel_time = self.travel_times.get(output.topic, 0.0)
            _DURATION.pack_into(template.data, duration_at, *split_time(travel_time))
            publish(bytes(template.data))

        return send

    def _gripper_sender(self, output: Output) -> Sender:
        port = self.port
        (column,) = self._columns(output)
        joint = port.deployment.robot.joints[output.joints[0]]
        low = new_command(len(port.joints))
        high = new_command(len(port.joints))
        high[POSITION, column] = min(joint.upper - joint.lower, _WIDEST_GRIPPER)
        high[EFFORT] = port.deployment.limits.powered.effort
        span = abs(port.calibration.to_hardware(high) - port.calibration.to_hardware(low))[:, column]
        max_effort = output.max_effort or float(span[EFFORT])
        gripper = GripperGoals(max_effort, output.goal_period, _GRIPPER_DEADBAND * float(span[POSITION]))
        self.grippers[output.topic] = gripper
        self._gripper_columns[output.topic] = column
        return lambda values: gripper.aim(port.bus.now(), float(values[column]))
