"""Try an excitation in simulation, behind the supervisor, before any robot does."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.excite.motion import Motion
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.physics import MujocoPhysics
from sim2real_ros.sim.rollout import rollout

_RESOLUTION = 0.01  # rad between the poses that are tested for contact


@dataclass(frozen=True)
class ExcitationPreview:
    """What happened when an excitation was run in simulation."""

    seconds: float
    problems: list[str]  # any one of them means that the motion should not be run
    warnings: list[str]
    saturation: float
    peak_velocity: float
    peak_effort: float


def rehearse(deployment: Deployment, motion: Motion, log: Path | None) -> ExcitationPreview:
    """Check the motion for collisions, and run it in simulation. If `log` is given, the run is logged there.

    The run is in the tethered envelope, which is the narrower.
    """
    poses = deployment.setup.default_pose + motion.offsets
    physics = MujocoPhysics(deployment, keep_contacts=True)
    problems = _collisions(physics, deployment, poses)
    solid = (physics.model.geom_contype | physics.model.geom_conaffinity) != 0
    nothing_collides = solid.sum() < 2 and not physics.model.npair
    checked = (
        "no contact" if nothing_collides else "only the contacts that the model's collision shapes allow"
    )
    warnings = [f"The rehearsal checked {checked}. See for yourself that the robot has room."]
    seconds = deployment.settings.gates.run_seconds or motion.duration
    result = rollout(deployment, seconds, None, Mode.TETHERED, log)
    problems += result.faults
    if not result.faithful:
        problems += result.findings
    assert result.verdict is not None
    problems += [
        f"The tethered gate would fail it on {failure}."
        for failure in result.verdict.failures
        if failure.startswith("saturation")
    ]
    return ExcitationPreview(
        result.seconds,
        problems,
        warnings + result.warnings,
        result.saturation,
        result.peak_velocity,
        result.peak_effort,
    )


def _collisions(physics: MujocoPhysics, deployment: Deployment, poses: Array) -> list[str]:
    """Return a sentence for each pair of bodies that touch in some pose, but not in the first."""
    model = physics.model
    data = physics.data
    addresses = [model.joint(name).qposadr[0] for name in deployment.joints]
    travelled = np.append(0.0, np.cumsum(np.abs(np.diff(poses, axis=0)).max(axis=1)))
    touching: list[set[tuple[int, ...]]] = []
    _, tested = np.unique(travelled // _RESOLUTION, return_index=True)
    for index in tested:
        data.qpos[addresses] = poses[index]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        bodies = model.geom_bodyid[data.contact.geom[data.contact.dist < 0]]
        touching.append({tuple(sorted(pair)) for pair in bodies.tolist()})
    new = sorted(set().union(*touching) - touching[0])
    return [f"{model.body(a).name} would touch {model.body(b).name}." for a, b in new]
