"""Walking logs of the Go1 and the G1 with injected faults, made by the product's own stack in a simulator."""

import contextlib
import dataclasses
import hashlib
import sys
from dataclasses import dataclass, field

import numpy as np

from benchmarks.twin.results import ROOT
from sim2real_ros.cli import main as sim2real
from sim2real_ros.deployment.loading import load_deployment, resolve
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.logs import read_recording
from sim2real_ros.robot.calibration import VERSION, Calibration, JointTwin
from sim2real_ros.robot.quantities import NonNegativePerJoint
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot

CACHE = ROOT / "build/walking"
SECONDS = 10.0
GOAL_SECONDS = 2.5  # for which each random goal holds
_LEG_JOINTS = 12
_LEG_PARTS = ("hip", "thigh", "calf", "knee", "ankle")


@dataclass(frozen=True)
class Walker:
    """A robot's files, and the armature and friction that its URDF lacks."""

    description: str
    carriers: tuple[str, ...]  # the links that may get a payload
    payloads: tuple[float, float]  # kg, least and most
    fastest: tuple[float, float, float]  # goal
    armature: dict[str, float]
    friction: dict[str, float]


WALKERS = {
    "go1": Walker(
        "example_robot_data/go1.urdf",
        ("trunk",),
        (1.0, 3.0),
        (0.8, 0.4, 0.8),
        {"*": 0.005},
        {"*": 0.3, "*_calf_joint": 1.0},
    ),
    "g1": Walker(
        "unitree_rl_gym/g1_29dof_rev_1_0.urdf",
        ("torso_link", "pelvis"),
        (3.0, 6.0),
        (0.8, 0.25, 0.2),
        {
            "*": 0.0036,
            **dict.fromkeys(("*_hip_pitch_joint", "*_hip_yaw_joint", "waist_yaw_joint"), 0.0102),
            **dict.fromkeys(("*_hip_roll_joint", "*_knee_joint"), 0.0251),
            **dict.fromkeys(("*_ankle_*", "waist_roll_joint", "waist_pitch_joint"), 0.0072),
        },
        {"*": 0.1},
    ),
}


@dataclass(frozen=True)
class Walk:
    """One run: the robot, and how it differs from its description."""

    robot: str
    seed: int
    payloads: dict[str, float] = field(default_factory=dict)  # kg, by link
    gain: float = 1.0  # of every joint
    delay: float = 0.0  # s
    weak: dict[int, float] = field(
        default_factory=dict
    )  # a further factor on the gain, by index among the legs' joints
    engine: str = "gazebo"
    seconds: float = SECONDS
    floor_friction: float | None = None
    damping: float = 0.0  # N·m·s/rad, of every joint

    @property
    def clean(self):
        """Return whether nothing is injected."""
        return not self.payloads and self.gain == 1 and not self.delay and not self.weak

    def gains(self, joints):
        """Return each joint's true gain, by name."""
        in_legs = [name for name in joints if any(part in name for part in _LEG_PARTS)]
        weak = {in_legs[index]: factor for index, factor in self.weak.items()}
        return {name: self.gain * weak.get(name, 1.0) for name in joints}


def drawn(seed):
    """Return the walk of this seed. The robots alternate, and every third pair is clean.

    The others have a payload, a gain and a delay at once. Half of those also have one weak motor in a leg,
    a slippery floor or damping in the joints.
    """
    robot = ("go1", "g1")[seed % 2]
    kind = seed // 2 % 3
    if kind == 0:
        return Walk(robot, seed)
    random = np.random.default_rng(seed)
    walker = WALKERS[robot]
    payloads = {str(random.choice(walker.carriers)): round(random.uniform(*walker.payloads), 2)}
    gain = round(1 + random.choice([-1, 1]) * random.uniform(0.1, 0.2), 3)
    delay = round(random.uniform(0.003, 0.015), 4)
    walk = Walk(robot, seed, payloads, float(gain), delay)
    if kind == 1:
        return walk
    further = (
        {"weak": {int(random.integers(_LEG_JOINTS)): 0.75}},
        {"floor_friction": round(random.uniform(0.3, 0.4), 2)},
        {"damping": round(random.uniform(0.15, 0.3), 2)},
    )
    return dataclasses.replace(walk, **further[seed // 6 % 3])


def deployment(data, robot, engine="mujoco", cache=CACHE):
    """Return a third party's policy on the robot's URDF, which both engines read, with no odometry."""
    walker = WALKERS[robot]
    description = data / "robots" / walker.description
    if robot == "go1":
        loaded = load_deployment(
            ROOT / "config/go1.yaml", data / "policies/playground/go1_policy.onnx", description
        )
    else:
        file = cache / "g1/deployment.yaml"
        if not file.exists():
            words = ["import", data / "policies/unitree_rl_lab_g1", "--robot", description, "-o", file.parent]
            with contextlib.redirect_stdout(sys.stderr):
                sim2real([str(word) for word in words])
        loaded = load_deployment(file)
    loaded = loaded.without_odometry()
    return _with(
        loaded, engine, armature=_per_joint(walker.armature), joint_friction=_per_joint(walker.friction)
    )


def record(data, walk, cache=CACHE):
    """Return the path of the walk's log. It is simulated only if the cache lacks it."""
    name = f"{walk.robot}-{walk.seed}-{hashlib.sha256(repr(walk).encode()).hexdigest()[:8]}.mcap"
    path = cache / name
    if path.exists():
        return path
    cache.mkdir(parents=True, exist_ok=True)
    described = deployment(data, walk.robot, walk.engine, cache)
    joints = {}
    if walk.gain != 1 or walk.delay or walk.weak or walk.damping:
        gains = walk.gains(described.joints)
        # Gazebo's own joint damping also takes a share of a loaded joint's torque, so the motors give it.
        twin = JointTwin(delay=walk.delay, back_emf=walk.damping)
        joints = {name: dataclasses.replace(twin, gain=gain) for name, gain in gains.items()}
    actual = _with(
        described,
        walk.engine,
        payloads=walk.payloads,
        calibration=Calibration(VERSION, joints),
        floor_friction=walk.floor_friction,
    )
    if walk.robot == "g1":  # Gazebo is slow to find it, and fails to on a slippery floor
        actual = _with(
            actual, walk.engine, start_height=_standing_height(deployment(data, "g1", cache=cache))
        )
    unfinished = path.with_suffix(".part")
    unfinished.unlink(missing_ok=True)
    _run(actual, walk, unfinished)
    return unfinished.rename(path)


def onboard(path):
    """Return a log with only its commands, encoders, IMU and goals: no odometry, efforts or header."""
    log = read_recording(path)
    barred = ("odometry/", "observation/")
    columns = {
        name: series
        for name, series in log.columns.items()
        if not name.startswith(barred) and not name.endswith((".effort", ".current"))
    }
    return dataclasses.replace(log, columns=columns, metadata={})


def _standing_height(described):
    with contextlib.closing(SimulatedRobot(described)) as robot:
        return float(robot.physics.frame(described.robot.base).position[2])


def _per_joint(values):
    return parse(NonNegativePerJoint, values, Where("the benchmark"))


def _with(described, engine, **changes):
    simulation = dataclasses.replace(described.settings.simulation, **changes)
    settings = dataclasses.replace(described.settings, simulation=simulation)
    return resolve(settings, described.path, described.text, engine)


def _run(actual, walk, path):
    random = np.random.default_rng([walk.seed, 1])
    fastest = np.array(WALKERS[walk.robot].fastest)
    loop = Lockstep(actual, SimulatedRobot(actual, seed=walk.seed), logged=True)
    with contextlib.closing(loop.robot):
        loop.goal = np.zeros(3)
        loop.start(Mode.POWERED, path)
        end = loop.now() + walk.seconds
        while loop.armed and loop.now() < end - 1e-6:
            loop.goal = fastest * random.uniform([0.3, -1, -1], 1)
            loop.wait(min(GOAL_SECONDS, end - loop.now()))
        if loop.stops:
            print(f"{walk} stopped: {loop.stops[0]}", file=sys.stderr)
        loop.finish()
