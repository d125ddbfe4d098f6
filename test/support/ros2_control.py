"""A controller manager that behaves as the source of ros2_control and ros2_controllers says, on Jazzy.

It shares no code with our driver. Its `hardware` is any object with:

- `joints`: their names.
- `read()`: position, velocity and effort, in that order of joints.
- `write(dt, interface, values)`: advance by one cycle. `interface` is that of the active controllers, or None.
  A value is NaN if no controller has the joint, or none has ever written to that interface.
- optionally `switch(interface)`, which is called after each switch, as perform_command_mode_switch is. It may
  return the values to which the hardware resets that interface.

`ros2_control_bench` puts it on a live graph.
"""

import dataclasses

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from sim2real_ros.sim.engines import open_physics
from support.vendor_messages import decode, encode, header

ARRAY = "std_msgs/msg/Float64MultiArray"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"


class Controller:
    """`update` returns what it writes to its interfaces in one cycle, or None to leave them as they are."""

    chained = False

    def __init__(self, name, joints, interface="position", active=False, **parameters):
        self.name = name
        self.joints = list(joints)
        self.interface = interface
        self.state = "active" if active else "inactive"
        self.parameters = {"joints": self.joints, **parameters}
        self.heard = 0  # messages or goals, whether or not it was active

    @property
    def interfaces(self):
        return [f"{joint}/{self.interface}" for joint in self.joints]

    def subscribe(self, bus):
        pass


class ForwardController(Controller):
    """It subscribes while inactive, drops that command at activation, and then repeats the last for ever."""

    type = "forward_command_controller/ForwardCommandController"

    def subscribe(self, bus):
        self.parameters["interface_name"] = self.interface
        bus.subscribe_sensor(f"{self.name}/commands", ARRAY, self._hear)

    def activate(self, measured, commanded):
        self._command = None

    def update(self, time, dt, measured):
        return self._command

    def _hear(self, data):
        self.heard += 1
        values = decode(ARRAY, data).data
        assert len(values) == len(self.joints)
        if np.isfinite(values).all():
            self._command = np.array(values)


class TrajectoryController(Controller):
    """On a position interface. It reaches a lone point with no stamp along a straight line.

    It follows a stamped trajectory that has begun by cubics through the points' positions and velocities.
    """

    type = "joint_trajectory_controller/JointTrajectoryController"

    def subscribe(self, bus):
        defaults = {
            "interpolation_method": "splines",
            "interpolate_from_desired_state": False,
            "cmd_timeout": 0.0,
        }
        self.parameters = {**defaults, **self.parameters}
        self._now = bus.stamp_now
        self.rejected = 0
        self.violations = 0
        bus.subscribe_sensor(f"{self.name}/joint_trajectory", TRAJECTORY, self._hear)

    def activate(self, measured, commanded):
        """Hold the last command, as set_last_command_interface_value_as_state_on_activation does by default."""
        self._last = commanded.copy() if np.isfinite(commanded).all() else measured.copy()
        self._last_time = None
        self._hold(self._last)

    def go_to(self, positions, seconds):
        self._new = np.array(positions, dtype=float), seconds
        self._curve = None
        self._holding = False

    def update(self, time, dt, measured):
        is_first = self._new is not None
        if is_first:
            self._goal, seconds = self._new
            self._new = None
            self._end = time + seconds
            self._start = time, measured.copy()
            if self.parameters["interpolate_from_desired_state"]:
                self._start = (time if self._last_time is None else self._last_time), self._last
        tolerances = np.array([self.parameters.get(f"constraints.{j}.trajectory", 0.0) for j in self.joints])
        too_far = (tolerances > 0) & (np.abs(self._sample(time) - measured) > tolerances)
        if not self._holding and (is_first or time < self._end) and too_far.any():
            self.violations += 1
            self._hold(measured)
            return None
        if not self._holding and 0 < self.parameters["cmd_timeout"] < time - self._end:
            self._hold(measured)
        self._last = self._sample(time + dt)
        self._last_time = time
        return self._last

    def _hold(self, positions):
        self.go_to(positions, 0.0)
        self._holding = True

    def _sample(self, time):
        if self._curve is not None:
            assert time >= self._curve.x[0], "a trajectory that has not begun is not simulated"
            return self._curve(min(time, self._curve.x[-1]))
        began, start = self._start
        if time >= self._end - 1e-12:
            return self._goal
        if self.parameters["interpolation_method"] == "none":
            return start
        return start + (self._goal - start) * (time - began) / (self._end - began)

    def _hear(self, data):
        self.heard += 1
        message = decode(TRAJECTORY, data)
        points = message.points
        last = points[-1]
        stamp = _seconds(message.header.stamp)
        times = np.array([_seconds(point.time_from_start) for point in points])
        is_complete = sorted(message.joint_names) == sorted(self.joints)
        is_complete &= all(len(point.positions) == len(self.joints) for point in points)
        ends_moving = (np.abs(last.velocities) > np.finfo(np.float32).eps).any()
        is_over = stamp > 0 and stamp + times[-1] < self._now()
        if not is_complete or ends_moving or is_over or len(last.effort) or (np.diff(times) <= 0).any():
            self.rejected += 1
        elif self.state == "active":
            order = [message.joint_names.index(joint) for joint in self.joints]
            assert stamp or len(points) == 1, "several points that begin now are not simulated"
            self.go_to(last.positions[order], stamp + times[-1] - self._now() if stamp else times[-1])
            if stamp:
                positions = [point.positions[order] for point in points]
                velocities = [point.velocities[order] for point in points]
                self._curve = CubicHermiteSpline(stamp + times, positions, velocities)


def _seconds(time):
    return time.sec + 1e-9 * time.nanosec


class GripperController(Controller):
    """It holds the measured position from activation, and then each goal's, even after a stall."""

    def __init__(self, name, joint, action="GripperCommand", active=False):
        super().__init__(name, [joint], active=active)
        self.action = action
        package = (
            "position_controllers" if action == "GripperCommand" else "parallel_gripper_action_controller"
        )
        self.type = f"{package}/GripperActionController"
        self.parameters = {"joint": joint}
        self.goals = []  # each a position and the most effort

    def activate(self, measured, commanded):
        self._command = measured.copy()

    def accept(self, position, max_effort):
        self.heard += 1
        self.goals.append((position, max_effort))
        self._command = np.array([position])
        return True

    def update(self, time, dt, measured):
        return self._command


class ControllerManager:
    """`advance` moves time on, and `broadcast` publishes the joint states."""

    def __init__(self, bus, hardware, controllers, update_rate=1000, state_topic="joint_states"):
        self.hardware = hardware
        self.controllers = {controller.name: controller for controller in controllers}
        self.dt = 1 / update_rate
        self.cycles = 0
        self.switches = []  # of those that were made: what was activated, and what deactivated
        self.refusal = ""  # set it to have the hardware refuse every switch
        self._bus = bus
        # An interface keeps its value when its controller is deactivated.
        self.commands = {
            name: np.full(len(hardware.joints), np.nan) for name in ("position", "velocity", "effort")
        }
        self._publish, _ = bus.publisher(state_topic, "sensor_msgs/msg/JointState")
        for controller in controllers:
            controller.subscribe(bus)
            controller.columns = [list(hardware.joints).index(joint) for joint in controller.joints]
        self._start(self._active())

    @property
    def time(self):
        return self.cycles * self.dt

    def active(self):
        return sorted(controller.name for controller in self._active())

    def switch(self, activate=(), deactivate=()):
        """A strict switch. Return why it is refused, or ''."""
        for names, state in ((activate, "inactive"), (deactivate, "active")):
            for name in names:
                if name not in self.controllers or self.controllers[name].state != state:
                    return f"Controller with name '{name}' is not {state}."
        staying = [controller for controller in self._active() if controller.name not in deactivate]
        starting = [self.controllers[name] for name in activate]
        claimed = [joint for controller in staying + starting for joint in controller.joints]
        if len(set(claimed)) < len(claimed):
            return "Resource conflict: a command interface is already claimed."
        if self.refusal:
            return self.refusal
        for name in deactivate:
            self.controllers[name].state = "inactive"
        self._start(starting)
        self.switches.append((list(activate), list(deactivate)))
        return ""

    def advance(self, seconds):
        for _ in range(round(seconds / self.dt)):
            position = np.asarray(self.hardware.read()[0])
            values = np.full(len(position), np.nan)
            for controller in self._active():
                commands = self.commands[controller.interface]
                written = controller.update(self.time, self.dt, position[controller.columns])
                if written is not None:
                    commands[controller.columns] = written
                values[controller.columns] = commands[controller.columns]
            self.hardware.write(self.dt, self._interface(), values)
            self.cycles += 1

    def broadcast(self, stamp):
        rows = dict(zip(("position", "velocity", "effort"), self.hardware.read(), strict=True))
        self._publish(
            encode("sensor_msgs/msg/JointState", header=header(stamp), name=self.hardware.joints, **rows)
        )

    def _active(self):
        return [controller for controller in self.controllers.values() if controller.state == "active"]

    def _interface(self):
        interfaces = {controller.interface for controller in self._active()}
        assert len(interfaces) <= 1, "the hardware has one mode at a time"
        return next(iter(interfaces), None)

    def _start(self, controllers):
        for controller in controllers:
            controller.state = "active"
        reset = getattr(self.hardware, "switch", lambda _: None)(self._interface())
        if reset is not None:
            self.commands[self._interface()][:] = reset
        position = np.asarray(self.hardware.read()[0])
        for controller in controllers:
            controller.activate(position[controller.columns], self.commands["position"][controller.columns])


class MujocoHardware:
    """Soft servos with the deployment's gains. A joint with no command is limp, so a dropped arm shows."""

    def __init__(self, deployment):
        self.joints = list(deployment.joints)
        self.physics = open_physics(dataclasses.replace(deployment, backend="mujoco"))
        self.physics.reset(deployment.setup.default_pose)
        self._kp = deployment.settings.policy.kp.resolve(self.joints)
        self._kd = deployment.settings.policy.kd.resolve(self.joints)
        self._limit = deployment.limits.powered.effort
        self._effort = np.zeros(len(self.joints))
        self._owed = 0.0  # s that the physics lags
        self.top_speed = 0.0  # since a test last set it to zero

    def read(self):
        return self.physics.position.copy(), self.physics.velocity.copy(), self._effort

    def write(self, dt, interface, values):
        physics = self.physics
        self._owed += dt
        while self._owed > physics.step_size - 1e-9:
            self._owed -= physics.step_size
            effort = values
            if interface == "position":
                effort = self._kp * (values - physics.position) - self._kd * physics.velocity
            elif interface == "velocity":
                effort = self._kd * (values - physics.velocity)
            self._effort = np.clip(np.nan_to_num(effort), -self._limit, self._limit)
            physics.step(self._effort)
        self.top_speed = max(self.top_speed, np.abs(physics.velocity).max())
