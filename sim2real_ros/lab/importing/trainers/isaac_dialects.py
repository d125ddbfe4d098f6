"""How the `env.yaml` files of Isaac Lab 1 and 2, Isaac Lab 3 and mjlab differ."""

from __future__ import annotations

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing

_ROBOT_KEYS = ("scene.robot", "scene.entities.robot", "robot", "robot_cfg")
_VERSION_3_LIMITS = {
    f"{owner}_{name}_limit" for owner in ("joint", "actuator") for name in ("effort", "velocity")
}
_UNTURNED = {"wxyz": [1, 0, 0, 0], "xyzw": [0, 0, 0, 1]}
# The modules whose functions we have read, by how their names begin.
_STOCK_MODULES = (
    *(
        "isaaclab.envs.mdp",
        "omni.isaac.lab.envs.mdp",
        "omni.isaac.orbit.envs.mdp",
        "isaaclab_experimental.envs.mdp",
        "isaaclab.controllers",
        "omni.isaac.lab.controllers",
    ),
    *("mjlab.envs.mdp", "mjlab.tasks.tracking.mdp", "unitree_rl_lab.tasks", "whole_body_tracking.tasks"),
    "instinctlab.envs.mdp.observations.exteroception",
)


def is_mjlab(env: Section) -> bool:
    """Return whether mjlab wrote this `env.yaml`."""
    return "sim.mujoco" in env and "sim.dt" not in env


def robot_section(env: Section) -> Section:
    """Return the robot's settings. They are empty if the file has none."""
    key = next((key for key in _ROBOT_KEYS if key in env), None)
    return Section({}, env.where / _ROBOT_KEYS[0]) if key is None else env / key


def actuator_groups(robot: Section) -> list[Section]:
    """Return the robot's groups of actuators."""
    if "articulation.actuators" in robot:
        return robot.items("articulation.actuators")
    return [group for _, group in (robot / "actuators").maps()] if "actuators" in robot else []


def version_3_sign(env: Section, robot: Section) -> str:
    """Return a key that only Isaac Lab 3 writes, or '' if the file has none."""
    if "physics" in (env / "sim").data:
        return "sim.physics"
    keys = {key for group in actuator_groups(robot) for key in group.data}
    return min(keys & _VERSION_3_LIMITS, default="")


def state_quaternion_order(hearing: Hearing, env: Section, robot: Section) -> None:
    """State the order of training's quaternions. Isaac Lab 3 has x, y, z, w, and the others w, x, y, z."""
    evidence = hearing.evidence
    rotation = robot.peek("init_state.rot")
    newer = version_3_sign(env, robot)
    if is_mjlab(env):
        evidence.state("quaternion_order", "wxyz", env.origin(remark=" is of mjlab"))
    elif newer and ("sim.physx" in env or rotation == _UNTURNED["wxyz"]):
        older = "sim.physx" if "sim.physx" in env else "an init_state.rot of 1, 0, 0, 0"
        _ask_order(
            hearing, f"{env.where.file} has {newer}, as Isaac Lab 3 does, and {older}, as Isaac Lab 2 does."
        )
    elif newer:
        evidence.state(
            "quaternion_order", "xyzw", env.origin(remark=f" has {newer}, so it is of Isaac Lab 3")
        )
    elif "sim.physx" in env or rotation == _UNTURNED["wxyz"]:
        evidence.state("quaternion_order", "wxyz", env.origin(remark=" is of Isaac Lab 1 or 2"))
    elif rotation == _UNTURNED["xyzw"]:
        found = "0, 0, 0, 1, which is no turn in Isaac Lab 3 and a half turn in Isaac Lab 2"
        _ask_order(hearing, f"{robot.cite('init_state.rot')} is {found}.")
    else:
        assume_older_order(hearing, env)


def assume_older_order(hearing: Hearing, file: Section) -> None:
    """Assume the quaternion order of Isaac Lab 2, for a file that does not show its version."""
    note = (
        f"{file.cite()} does not show which Isaac Lab wrote it. Assumed: quaternions in the order w, x, y, z, as "
        "before Isaac Lab 3. Otherwise pass --quaternion-order xyzw."
    )
    hearing.evidence.assume("quaternion_order", "wxyz", file.origin(remark=", assumed"), note)


def _ask_order(hearing: Hearing, why: str) -> None:
    request = (
        f"{why} The policy is shown a quaternion. Pass --quaternion-order xyzw for version 3, or else wxyz."
    )
    hearing.evidence.lack("quaternion_order", InputError(request))


def note_own_code(hearing: Hearing, entry: Section, key: str) -> None:
    """Note a function or class that has a name that we know, in a module that we do not."""
    name = entry.get(key, str)
    if not name.startswith(_STOCK_MODULES):
        hearing.draft.warnings.append(
            f"{entry.cite(key)} is {name}, which is training's own code. Assumed: it does what its name says."
        )
