"""The bundled arm behind a real supervisor, driver and backstop, on hardware that knows only its protocol.

The hardware has no effort limit of its own, and its stops lie outside the deployment's range, so that only our
guards stand between a command and the harm.
"""

import dataclasses
import json
import math
from types import SimpleNamespace

import mujoco
import numpy as np
import yaml

from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.drivers.interface import Driver, driver
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.examples import ARM
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.safety.authority import Phase
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.physics import open_physics  # the name that the release has too
from sim2real_ros.sim.witness import Witness
from sim2real_ros.wire.commands import Tag
from sim2real_ros.wire.plain import decode_array
from sim2real_ros.wire.sensors import JointStateDecoder, JointStateEncoder

STEP = 0.004
JOINT_STATE = "sensor_msgs/msg/JointState"
KP_OF_ARM = np.array([200.0, 300, 200, 60, 40, 20])
KD_OF_ARM = np.array([18.0, 26, 15, 3, 2, 1])
RANGE = np.array([2.4, 1.5, 2.1, 1.7, 1.7, 2.4])  # either way; 0.4 rad or more inside the URDF's stops
# What each kind of hardware is told, and whether it carries the arm's weight by itself.
HARDWARE = {
    "pd": (None, False),
    "effort": ("effort", False),
    "position": ("position", False),
    "position servo": ("position", True),
    "velocity": ("velocity", False),
    "velocity servo": ("velocity", True),
}


@driver("stopping_rig")
class FiveRows(Driver):
    """For motors that run the PD law."""

    def __init__(self, port):
        super().__init__(port)
        self.send = port.bus.publisher("controller/commands", "rows")[0]
        decode = JointStateDecoder().decode
        port.bus.subscribe_sensor(
            "joint_states", JOINT_STATE, lambda data: port.report_joints(*decode(data)[1:4])
        )

    def write(self, command):
        self.send(command.copy())


def arm_settings(action="position", hardware="pd", payload=0.0, version=1):
    settings = yaml.safe_load(ARM.read_text())
    settings["version"] = version
    robot = settings["robot"]
    policy = settings["policy"]
    safety = settings["safety"]
    robot.update(description=str(ARM.with_name("arm.urdf")))
    robot["limits"] = {"lower": (-RANGE).tolist(), "upper": RANGE.tolist()}
    robot["motors"].update(current_from="effort", peak_current=None, rated_current=None)
    interface = HARDWARE[hardware][0]
    commands = {"topic": "controller/commands", "interface": interface, "joints": policy["joints"]}
    robot["driver"] = (
        {"type": "forward_controller", "commands": commands} if interface else {"type": "stopping_rig"}
    )
    robot["driver"].update(period=STEP, state_topic="joint_states")
    policy.update(model=str(ARM.with_name("policy.onnx")), action={"type": action})
    if action in ("velocity", "effort"):
        policy["kp"] = 0
    safety.update(safe_state={"kind": "hold", "kp": KP_OF_ARM.tolist()}, zones=[], oscillation=None)
    safety.update(temperature={"trip": 80, "source": "model"}, envelopes={"tethered": {"scale": 0.8}})
    safety["braking"] = {"deceleration": 10}
    settings["simulation"] = {"step": STEP, "armature": 0.05, "payloads": {"tool": payload}}
    return settings


class Hardware:
    """It stays on its brakes until the first command, and then keeps the last one for ever."""

    def __init__(self, deployment, bus, kind, pose, noise):
        self.interface, self.carries_itself = HARDWARE[kind]
        self.physics = open_physics(dataclasses.replace(deployment, backend="mujoco"))
        self.physics.reset(pose)
        self.told = None
        self.effort = np.zeros(6)
        self.obeyed = np.zeros(6)  # the part of the effort that our command asked for
        self.winding = np.full(6, 25.0)
        self.obstacle = (
            None  # a joint, the position that it cannot pass, its stiffness, and which way it blocks
        )
        self.contact = 0.0  # N·m on the obstacle
        self.push = np.zeros(6)  # N·m from outside
        self.silent_until = 0.0  # it reports no state before
        self.active = True  # our controller has the motors
        self.report_scale = 1.0  # of the effort that it reports
        self.misreading = np.zeros(6)  # rad
        self._motors = deployment.settings.robot.motors
        self._bus = bus
        self._noise = noise
        self._random = np.random.default_rng(0)
        self._publish = bus.publisher("joint_states", JOINT_STATE)[0]
        self._encode = JointStateEncoder(deployment.joints, ("position", "velocity", "effort")).encode
        kind = "std_msgs/msg/Float64MultiArray" if self.interface else "rows"
        bus.subscribe_sensor("controller/commands", kind, self._hear)

    @property
    def weight(self):
        """What the motors must give to stand still."""
        data = self.physics.data
        return (data.qfrc_bias - data.qfrc_gravcomp)[self.physics.dofs]

    def _hear(self, data):
        if self.active:
            self.told = decode_array(data)[1].copy() if self.interface else data

    def move_by_another_controller(self, position, velocity):
        """As in ros2_control, ours forgets its command, and the hardware stays where the other one leaves it."""
        self.active = False
        self.told = None
        self.physics.reset(position)
        self.physics.velocity[:] = velocity
        self.effort = self.weight

    def advance(self):
        physics = self.physics
        if self.told is not None:
            self.obeyed = self._law(physics.position, physics.velocity)
            self.effort = self.obeyed + self.weight * self.carries_itself
            physics.step(self.effort + self.push + self._reaction())
        settling = 25 + 2.0 * 1.2 * (self.effort / [8, 8, 6, 3, 3, 3]) ** 2
        self.winding += (settling - self.winding) * STEP / self._motors.thermal_time_constant.value
        readings = np.array(
            [physics.position + self.misreading, physics.velocity, self.effort * self.report_scale]
        )
        readings += self._noise * self._random.normal(size=(3, 6)) * [[1e-5], [1e-3], [0.05]]
        readings[0] += 1e-9 * self._random.random()  # the last bit of a living encoder
        if self._bus.time >= self.silent_until:
            self._publish(self._encode(self._bus.time, readings))

    def _law(self, q, dq):
        told = self.told
        if self.interface == "position":
            return KP_OF_ARM * (told - q) - KD_OF_ARM * dq
        if self.interface == "velocity":
            return KD_OF_ARM * (told - dq)
        if self.interface == "effort":
            return told
        return told[KP] * (told[POSITION] - q) + told[KD] * (told[VELOCITY] - dq) + told[EFFORT]

    def _reaction(self):
        reaction = np.zeros(6)
        if self.obstacle is not None:
            joint, place, stiffness, side = self.obstacle
            place = place(self._bus.time) if callable(place) else place
            depth = side * (self.physics.position[joint] - place)
            damping = KD_OF_ARM[joint] / 4 * side * self.physics.velocity[joint]
            self.contact = max(stiffness * depth + damping, 0.0) if depth > 0 else 0.0
            reaction[joint] = -side * self.contact
        return reaction


class Rig(Lockstep):
    """Processes named in `dead` do nothing. The policy is a script that takes the arm along `path`."""

    def __init__(self, settings, hardware, pose, noise=0.0):
        deployment = load_deployment("rig.yaml", backend="hardware", text=json.dumps(settings))
        self.bus = MemoryBus()
        self.period = deployment.limits.command_period
        # It has none. The release, on which these cases also run, lacks their class.
        self.cameras = SimpleNamespace(by_name={}, warm_up=0.0, read=lambda now, stamp: [])
        self.dead = set()
        self.hardware = Hardware(deployment, self.bus, hardware, pose, noise)
        self.physics, self.bridge = self.hardware.physics, Bridge(deployment, self.bus)
        self.witness = Witness(deployment)
        super().__init__(deployment, robot=self)
        self.path = lambda time: pose
        self.spoil = None
        self._cycle = 0
        self._backstop = None
        self._backstop_due = math.inf
        self._unlearnt = np.zeros(6)  # N·m
        decode = JointStateDecoder().decode
        self.bus.subscribe_sensor(
            "joint_states", JOINT_STATE, lambda data: self.assembler.joints(*decode(data), self.time)
        )
        self.advance()

    time = property(lambda self: self.bus.time)

    @property
    def follows_the_policy(self):
        if "driver" in self.dead:
            return self.time < self._backstop_due < math.inf
        return self.armed and not self.bridge.deadman.tripped

    def expect(self, mode):
        """Hardware's sensors are the same in every mode."""

    def reset(self, tethered):
        """Nobody puts hardware back."""

    def sense(self):
        if "battery" not in self.dead:
            self.assembler.voltage(24.0, self.time, self.time)

    def renew(self):
        if "gates" not in self.dead:
            super().renew()
            self.bridge.runs.hear(Lease(self.run, self.mode, self.phase))

    def operate(self):
        if "operator" not in self.dead:
            super().operate()

    def decide(self):
        if "policy" in self.dead or ("requests" in self.dead and self.phase == Phase.RUN):
            return
        self._cycle += 1
        request = self._script() if self.phase == Phase.RUN else self.policy.runner.actions.rest
        if self.spoil is not None:
            request[POSITION] = self.spoil
        self.request(0.0, Tag(self.run, self._cycle) if self.phase == Phase.RUN else Tag(), request)

    def _script(self):
        """Each type of action carries the weight in its own way, and pushes on if it is blocked."""
        wanted = self.path(self.time)
        speed = (self.path(self.time + self.period) - wanted) / self.period
        error = wanted - self.state.position
        request = self.policy.runner.actions.rest.copy()
        kind = self.deployment.settings.policy.action.type
        if kind == "position":
            request[POSITION] = wanted
        elif kind == "position_increment":
            request[POSITION] = self.state.position + np.clip(1.5 * error + 0.09 * speed, -0.35, 0.35)
        elif kind == "velocity":
            request[VELOCITY] = speed + 8 * error
        else:
            # It knows the arm's own weight, and learns of a new payload only as the arm gives way.
            self._unlearnt *= math.exp(-self.period / 0.3)
            request[EFFORT] = self.hardware.weight - self._unlearnt + KD_OF_ARM * (speed + 8 * error)
        return request

    def supervise(self):
        if "supervisor" not in self.dead:
            super().supervise()

    def command(self, command):
        if "driver" not in self.dead:
            self.bridge.command(self.run, command)

    def hand_over(self, mass):
        before = self.hardware.weight
        self.physics.set_payload("tool", mass)
        mujoco.mj_forward(self.physics.model, self.physics.data)
        self._unlearnt = self.hardware.weight - before

    def kill_the_driver(self):
        """The backstop has listened all along, and takes over after the deadman's timeout."""
        self.dead.add("driver")
        self._load = self.bridge.deadman.load() if hasattr(self.bridge, "take_over") else None
        self.bridge.release()
        if self.hardware.interface != "position":  # as with the built-in drivers
            self._backstop = Bridge(self.deployment, self.bus, publishes=False)
            self._backstop_due = self.time + self.deployment.limits.deadman_timeout

    def pause(self, seconds):
        """The computer stands still, and then the driver's timer runs before the states that have queued."""
        self.hardware.silent_until = self.time + seconds + STEP / 2
        for _ in range(round(seconds / STEP)):
            self._step_hardware()
        self.bridge.tick()
        self.advance()

    def advance(self):
        for _ in range(round(self.period / STEP)):
            self._step_hardware()
            if self.time >= self._backstop_due:
                self._backstop_due = math.inf
                # Release 5c1e1dc, on which this rig also runs, knew no load.
                self._backstop.make_safe() if self._load is None else self._backstop.take_over(self._load)
            (self._backstop or self.bridge).tick()

    def _step_hardware(self):
        self.bus.time += STEP
        self.hardware.advance()
        if round(self.time / STEP) % 5 == 0:
            self.witness.record(self.physics, self.time, self.hardware.obeyed, self.hardware.winding)

    def until(self, condition, seconds):
        """Whether `condition` came true in time."""
        end = self.time + seconds
        while not condition() and self.time < end:
            self.tick()
        return bool(condition())
