"""What the rows on the spatial arm share: a random arm with its sensor, a case, and how a named cause is judged."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.twin import spatial_arm
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint

CLEAR = 3.0  # a fault must change some joint's readings by this many times the noise, in RMS
_FASTEST = 15.0  # rad/s; an arm that moves faster than this has gone unstable
_DRAWS = 6  # of a fault on one arm, before another arm is drawn


@dataclass(frozen=True)
class Fault:
    """One injected fault, and the causes that may truthfully be named for it."""

    name: str
    joints: tuple[str, ...]  # empty if the fault belongs to the whole arm
    sizes: dict
    truly_there: tuple[str, ...]  # mechanisms, each at any of `joints`

    def is_at(self, cause):
        """Return whether the cause names the fault's joint, if it has one."""
        return not self.joints or cause.joint in self.joints or cause.mechanism == "payload_change"

    def allows(self, cause):
        """Return whether the cause is truly there, because of this fault."""
        if cause.mechanism == "swap" and {cause.joint, cause.other_joint} != set(self.joints):
            return False
        if self.name == "link_length" and self.name in cause.rivals:
            return True  # it says that it may be this, and a length moves the links on both sides of it
        return cause.mechanism in self.truly_there and self.is_at(cause)

    def is_named_by(self, cause):
        """Return whether the cause is this very fault."""
        return cause.mechanism == self.name and self.allows(cause)


@dataclass(frozen=True)
class Case:
    """One synthetic log, the model without its faults, and the faults."""

    seed: int
    log: Recording
    robot: Robot
    drive: Drive
    faults: tuple[Fault, ...]
    effect: float  # the RMS change of the readings that the slightest fault makes, in multiples of the noise

    def attribution(self):
        """Return what `gap` makes of the log."""
        return measure_gap(self.log, self.robot, self.drive).attribution

    def false_causes(self, attribution):
        """Return the causes that are not truly there."""
        return [
            cause for cause in attribution.causes if not any(fault.allows(cause) for fault in self.faults)
        ]

    def as_miss(self, attribution):
        """Return what a row keeps of a case that went wrong."""
        return {
            "seed": self.seed,
            "injected": [{"name": each.name, "joints": each.joints, **each.sizes} for each in self.faults],
            "effect": self.effect,
            "diagnosis": attribution.diagnosis,
            "causes": [(each.mechanism, each.joint, each.share) for each in attribution.causes],
            "candidates": [
                (each.mechanism, each.joint, each.share, *each.doubts) for each in attribution.candidates
            ],
        }


class Setup:
    """A random fault-free arm, its motion and its sensor."""

    def __init__(self, random):
        self.random = random
        self.arm = spatial_arm.draw_arm(random)
        self.commands = spatial_arm.draw_commands(random)
        self.sample_period = random.choice([0.004, 0.005, 0.01])
        self.noise = random.uniform(2e-4, 1e-3)
        self.memory = random.choice([0.0, 0.8])
        self.bits = random.choice([12, 14])
        self.readings, self.torques, self.tool = spatial_arm.run(self.arm, self.commands, self.sample_period)

    def read(self, arm, *extra):
        """Return the noise-free readings of `arm` on this motion. `extra` is passed to `spatial_arm.run`."""
        return spatial_arm.run(arm, self.commands, self.sample_period, *extra)[0]

    def effect(self, readings, without):
        """Return how far two runs differ at the worst joint, in multiples of the noise. An unstable run gives 0."""
        lag = round(0.04 / self.sample_period)
        if not np.abs(readings[lag:] - readings[:-lag]).max() < _FASTEST * 0.04:
            return 0.0
        settled = round(1 / self.sample_period)
        change = np.sqrt(np.mean((readings - without)[settled:] ** 2, axis=0)).max()
        return float(change / math.hypot(self.noise, math.tau / 2**self.bits / math.sqrt(12)))

    def case(self, seed, readings, faults, effect, folder):
        """Return the case whose log has these readings. The fault-free model is written to `folder`."""
        sensor = (self.sample_period, self.noise, self.memory, self.bits)
        log = spatial_arm.record(readings, self.commands, self.random, *sensor)
        path = Path(folder) / f"spatial_arm{seed}.xml"
        path.write_text(spatial_arm.mjcf(self.arm))
        drive = Drive(PerJoint(self.arm["kp"][0]), PerJoint(self.arm["kd"][0]))
        return Case(seed, log, load_robot(path), drive, tuple(faults), effect)


def draw_clear_case(seed, inject, folder):
    """Call `inject(setup)` until its faults are clearly above the noise, and return that case.

    `inject` draws the faults, and returns the readings, the faults and their effect.
    """
    random = np.random.default_rng(seed)
    for _ in range(50):
        setup = Setup(random)
        for _ in range(_DRAWS):
            readings, faults, effect = inject(setup)
            if effect >= CLEAR:
                return setup.case(seed, readings, faults, effect, folder)
    raise RuntimeError(f"seed {seed}: the faults never rose clearly above the noise")
