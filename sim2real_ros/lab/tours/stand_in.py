"""A stand-in for hardware: the bundled arm, perturbed in ways that only its own simulator is told."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.train.derived import as_text, source_data
from sim2real_ros.robot.calibration import VERSION, BodyTwin, Calibration, JointTwin, save_calibration

TRUTH = "truth.yaml"


def perturbed_arm(seed: int) -> Calibration:
    """Return the hidden parameters of one robot.

    It has late commands, weak motors, friction, coarse and noisy encoders, and a gripper that the model lacks.
    """
    random = np.random.default_rng(seed)
    arm = load_deployment(ARM).robot
    delay = random.uniform(0.006, 0.014)  # s
    joints = {
        name: JointTwin(
            delay=delay,
            gain=random.uniform(0.75, 0.95),
            coulomb_friction=random.uniform(0.015, 0.035) * joint.effort,
            viscous_damping=random.uniform(2, 4) * joint.damping,
            quantization=math.tau / 2**16,  # a 16-bit encoder
            position_noise=5e-5,
            velocity_noise=2e-3,
        )
        for name, joint in arm.joints.items()
    }
    return Calibration(VERSION, joints, {"wrist_3_link": BodyTwin(mass=random.uniform(0.8, 1.2))})


class StandIn:
    """A simulated arm with hidden parameters.

    They are on disk only while it runs, so no tool that works on its logs can read them.
    """

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder = folder
        self._truth = perturbed_arm(seed)

    @contextlib.contextmanager
    def running(self, deployment: Path, name: str) -> Iterator[Path]:
        """Write `name`.yaml, a copy of the deployment that runs on this robot, and yield its path."""
        data = source_data(load_deployment(deployment))
        file = self._folder / f"{name}.yaml"
        data["simulation"] = {**(data.get("simulation") or {}), "calibration": TRUTH}
        write_whole(file, as_text(data, "On the stand-in for hardware."))
        try:
            self.reveal()
            yield file
        finally:
            (self._folder / TRUTH).unlink(missing_ok=True)

    def reveal(self) -> Path:
        """Write the hidden parameters as a calibration file, and return its path."""
        save_calibration(self._truth, self._folder / TRUTH)
        return self._folder / TRUTH
