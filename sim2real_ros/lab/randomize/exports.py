"""A randomization as Python for Isaac Lab, mjlab or MuJoCo Playground. Names appear only as literals."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from sim2real_ros.lab.randomize.exported_ranges import Export, ExportedRanges, added, hull, rounded
from sim2real_ros.lab.randomize.parameters import (
    CAMERA_SHIFT,
    CAMERA_TURN,
    PUSH_PERIOD,
)
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.randomize.twin_values import TwinValues


class _Terms:
    """The event terms of Isaac Lab and mjlab, which select by regular expressions."""

    def __init__(self, line: str) -> None:
        self._line = line
        self.lines: list[str] = []

    def add(
        self,
        function: str,
        kind: str,
        owner: str | None,
        mode: str = "startup",
        entity: str = "robot",
        **params: Any,
    ) -> None:
        """Add one term, unless any of its `params` is None. `kind` is what `owner` names, such as a joint."""
        if any(value is None for value in params.values()):
            return
        short_function = function.rpartition(".")[2]
        name = re.sub(r"\W", "_", f"{short_function}_{owner or 'all'}", flags=re.ASCII)
        pattern = re.escape(owner) if owner else ".*"
        chosen = f", {kind}_names={[pattern]!r}" if kind else ""
        entries = [f'"asset_cfg": SceneEntityCfg("{entity}"{chosen})']
        entries += [f'"{key}": {value!r}' for key, value in params.items()]
        arguments = ", ".join(entries)
        timing = f", interval_range_s=({PUSH_PERIOD}, {PUSH_PERIOD})" if mode == "interval" else ""
        term = f'EventTermCfg(func={function}, mode="{mode}"{timing}, params={{{arguments}}})'
        self.lines.append(self._line.format(name=f"{name}_{len(self.lines)}", term=term))

    def add_episodic(self, ranges: ExportedRanges) -> None:
        for joint in ranges.twin.deployment.joints:
            pose = ranges.take("initial_pose", joint)
            self.add(
                "mdp.reset_joints_by_offset",
                "joint",
                joint,
                "reset",
                position_range=pose,
                velocity_range=(0.0, 0.0),
            )
        self.add("mdp.push_by_setting_velocity", "", None, "interval", velocity_range=ranges.push())


def isaac_lab(ranges: ExportedRanges) -> Export:
    """Return the ranges as an Isaac Lab `EventCfg`.

    Joint friction is left out: its meaning there depends on the version of Isaac Sim.
    """
    terms = _Terms("    {name} = {term}")
    friction = ranges.take("friction")
    restitution = ranges.take("restitution") if friction else None  # the term is written only with a friction
    terms.add(
        "mdp.randomize_rigid_body_material", "body", None,
        static_friction_range=friction, dynamic_friction_range=friction,
        restitution_range=restitution or (0.0, 0.0),
        num_buckets=64, make_consistent=True,
    )  # fmt: skip
    for link in ranges.twin.links:
        terms.add(
            "mdp.randomize_rigid_body_mass",
            "body",
            link,
            mass_distribution_params=ranges.mass(link),
            operation="abs",
        )
        terms.add(
            "mdp.randomize_rigid_body_com",
            "body",
            link,
            com_range=dict(zip("xyz", ranges.shift(link), strict=True)),
        )
    for joint in ranges.twin.deployment.joints:
        gain = ranges.take("gain", joint)
        armature = ranges.take("armature", joint)
        terms.add(
            "mdp.randomize_actuator_gains", "joint", joint,
            stiffness_distribution_params=gain, damping_distribution_params=gain, operation="scale",
        )  # fmt: skip
        terms.add(
            "mdp.randomize_joint_parameters",
            "joint",
            joint,
            armature_distribution_params=armature,
            operation="abs",
        )
    terms.add_episodic(ranges)
    lines = [
        "import isaaclab.envs.mdp as mdp",
        "from isaaclab.managers import EventTermCfg, SceneEntityCfg",
        "from isaaclab.utils import configclass",
        *_delay_lines(ranges, "DelayedPDActuatorCfg's min_delay and max_delay"),
        "\n\n@configclass\nclass EventCfg:",
        *(terms.lines or ["    pass"]),
    ]
    return ranges.export("Isaac Lab", lines)


def mjlab(ranges: ExportedRanges) -> Export:
    """Return the ranges as mjlab's `events`."""
    terms = _Terms('    "{name}": {term},')
    joints = ranges.twin.deployment.joints
    terms.add(
        "dr.geom_friction", "geom", None, ranges=ranges.take("friction"), operation="abs", shared_random=True
    )
    for link in ranges.twin.links:
        described = ranges.twin.described[f"mass.{link}"]
        # Mass and inertia scale by exp(2 alpha). Its stretch is about the link's origin, and would carry the
        # centre of mass out of its range, so that is left out.
        masses = ranges.mass(link) or (described, described)
        shape = {"alpha_range": tuple(rounded(math.log(mass / described) / 2) for mass in masses)}
        shape |= {f"t{axis}_range": shift for axis, shift in enumerate(ranges.shift(link), 1)}
        terms.add("dr.pseudo_inertia", "body", link, "startup", "robot", **shape)
    functions = {
        "coulomb_friction": "joint_friction",
        "viscous_damping": "joint_damping",
        "armature": "joint_armature",
    }
    for joint in joints:
        for name, function in functions.items():
            terms.add(f"dr.{function}", "joint", joint, ranges=ranges.take(name, joint), operation="abs")
        terms.add("dr.encoder_bias", "joint", joint, bias_range=ranges.take("encoder_bias", joint))
    # Its actuators come in groups, so these two cover every joint's range at once.
    gain = hull([ranges.take("gain", joint) for joint in joints])
    effort = hull(
        [ranges.take("effort_limit", j, over=ranges.twin.described[f"effort_limit.{j}"]) for j in joints]
    )
    terms.add("dr.pd_gains", "", None, kp_range=gain, kd_range=gain, operation="scale")
    terms.add("dr.effort_limits", "", None, effort_limit_range=effort, operation="scale")
    terms.add_episodic(ranges)
    _add_mjlab_vision(terms, ranges)
    lines = [
        "from mjlab.envs import mdp",
        "from mjlab.envs.mdp import dr",
        "from mjlab.managers.event_manager import EventTermCfg",
        "from mjlab.managers.scene_entity_config import SceneEntityCfg",
        *_delay_lines(ranges, "an actuator's delay_min_lag and delay_max_lag"),
        *_camera_delay_lines(ranges),
        "\n# Gains and effort limits have one range for all joints, which spans those of each.",
        "events = {",
        *terms.lines,
        "}",
    ]
    return ranges.export("mjlab", lines)


def _add_mjlab_vision(terms: _Terms, ranges: ExportedRanges) -> None:
    """Add the poses of the robot's cameras, and the light, which mjlab gives to its terrain."""
    for camera in ranges.cameras():
        if not camera.is_on_robot:  # no one can tell which entity has it
            continue
        shift = ranges.in_body(CAMERA_SHIFT, camera)
        turn = ranges.in_body(CAMERA_TURN, camera)
        if shift is not None:
            terms.add("dr.cam_pos", "camera", camera.in_model, ranges=dict(enumerate(shift)), operation="add")
        if turn is not None:
            roll, pitch, yaw = turn
            terms.add(
                "dr.cam_quat", "camera", camera.in_model, roll_range=roll, pitch_range=pitch, yaw_range=yaw
            )
    # Each of red, green and blue is scaled alone, which tints the light as well.
    terms.add("dr.light_diffuse", "light", None, entity="terrain", ranges=ranges.light(), operation="scale")
    turn_of_light = ranges.either_way("light_direction")
    terms.add("dr.light_dir", "light", None, entity="terrain", ranges=turn_of_light, operation="add")


def _camera_delay_lines(ranges: ExportedRanges) -> list[str]:
    """Return the source that defines `CAMERA_DELAY`, if a camera's latency has a range."""
    delays = {plan.name: ranges.take("camera_latency", plan.name) for plan in ranges.twin.cameras}
    given = {name: delay for name, delay in delays.items() if delay}
    use = "divide by the policy's period for an observation term's delay_min_lag and delay_max_lag"
    return [f"CAMERA_DELAY = {given!r}  # s; {use}"] if given else []


def _delay_lines(ranges: ExportedRanges, use: str) -> list[str]:
    """Return the source that defines `DELAY`. These trainers delay the command, by the whole loop's latency."""
    observation_delay = ranges.take("observation_delay") or (0.0, 0.0)
    command_delay = hull([ranges.take("delay", joint) for joint in ranges.twin.deployment.joints])
    delay = added(observation_delay, command_delay or (0.0, 0.0))
    return [f"\nDELAY = {delay!r}  # s; divide by the physics step for {use}"]


_PLAYGROUND = '''

def domain_randomize(model: mjx.Model, rng: jax.Array):
    """Pass it as `randomization_fn`. `rng` holds one key for each environment."""

    def find(kind, name):
        index = mjx.name2id(model, kind, name)
        if index < 0:
            raise ValueError(f"The model has nothing named {name}")
        return index

    bodies = {name: find(mujoco.mjtObj.mjOBJ_BODY, name) for name in BODIES}
    joints = {name: find(mujoco.mjtObj.mjOBJ_JOINT, name) for name in JOINTS}

    @jax.vmap
    def draw(key):
        changed, count = {}, itertools.count()

        def uniform(low, high):
            return jax.random.uniform(jax.random.fold_in(key, next(count)), minval=low, maxval=high)

        def at(field):
            return changed.get(field, getattr(model, field)).at

        if FRICTION:
            friction = uniform(*FRICTION)
            changed["geom_friction"] = at("geom_friction")[:, 0].set(friction)
            changed["pair_friction"] = at("pair_friction")[:, :2].set(friction)
        for name, (mass, shift) in BODIES.items():
            body = bodies[name]
            ratio = uniform(*mass) / model.body_mass[body] if mass else 1.0
            changed["body_mass"] = at("body_mass")[body].multiply(ratio)
            changed["body_inertia"] = at("body_inertia")[body].multiply(ratio)
            for axis in range(3):
                changed["body_ipos"] = at("body_ipos")[body, axis].add(uniform(*shift[axis]))
        for name, own in JOINTS.items():
            dof = model.jnt_dofadr[joints[name]]
            for field in ("dof_frictionloss", "dof_armature", "dof_damping"):
                if field in own:
                    change = at(field)[dof].add if field == "dof_damping" else at(field)[dof].set
                    changed[field] = change(uniform(*own[field]))
            for motor in np.flatnonzero(model.actuator_trnid[:, 0] == joints[name]) if "gain" in own else ():
                gain = uniform(*own["gain"])
                changed["actuator_gainprm"] = at("actuator_gainprm")[motor, 0].multiply(gain)
                changed["actuator_biasprm"] = at("actuator_biasprm")[motor, 1:3].multiply(gain)
#VISION
        return changed

    changed = draw(rng)
    in_axes = jax.tree_util.tree_map(lambda _: None, model).tree_replace(dict.fromkeys(changed, 0))
    return model.tree_replace(changed), in_axes'''


_PLAYGROUND_VISION = """\
        for name, (shift, turn) in CAMERAS.items():
            camera = find(mujoco.mjtObj.mjOBJ_CAMERA, name)
            changed["cam_pos"] = at("cam_pos")[camera].add(jax.numpy.array([uniform(*each) for each in shift]))
            error = jax.numpy.array([1.0, *(uniform(*each) / 2 for each in turn)])  # a small turn's quaternion
            turned = math.quat_mul(error / jax.numpy.linalg.norm(error), model.cam_quat[camera])
            changed["cam_quat"] = at("cam_quat")[camera].set(turned)
        for light in range(model.nlight if LIGHT_TURN else 0):
            direction = model.light_dir[light] + jax.numpy.array([uniform(*LIGHT_TURN) for _ in range(3)])
            changed["light_dir"] = at("light_dir")[light].set(direction / jax.numpy.linalg.norm(direction))
"""


def _playground_vision(ranges: ExportedRanges) -> list[str]:
    """Return the source of the constants that `_PLAYGROUND_VISION` reads, or none if nothing has a range."""
    still = [(0.0, 0.0)] * 3
    cameras = {}
    for camera in ranges.cameras():
        shift = ranges.in_body(CAMERA_SHIFT, camera)
        turn = ranges.in_body(CAMERA_TURN, camera)
        if shift or turn:
            cameras[camera.in_model] = shift or still, turn or still
    light_turn = ranges.either_way("light_direction")
    if not cameras and light_turn is None:
        return []
    return [
        f"CAMERAS = {cameras!r}  # shift and turn, on the axes of each one's body",
        f"LIGHT_TURN = {light_turn!r}",
    ]


def playground(ranges: ExportedRanges) -> Export:
    """Return the ranges as a `domain_randomize` function for MuJoCo Playground.

    Damping is added, since these models keep the policy's kd in it.
    """
    twin = ranges.twin
    lines = [
        "import itertools\n",
        "import jax",
        "import mujoco",
        "import numpy as np",
        "from mujoco import mjx",
    ]
    vision = _playground_vision(ranges)
    lines += ["from mujoco.mjx._src import math\n", *vision] if vision else [""]
    lines += [f"FRICTION = {ranges.take('friction')!r}", "BODIES = {  # mass, and the shift of its centre"]
    lines += [f"    {link!r}: {(ranges.mass(link), ranges.shift(link))!r}," for link in twin.links]
    lines += ["}", "JOINTS = {"]
    for joint in twin.deployment.joints:
        own = {
            "dof_frictionloss": ranges.take("coulomb_friction", joint),
            "dof_armature": ranges.take("armature", joint),
            "dof_damping": ranges.take(
                "viscous_damping", joint, less=twin.described[f"viscous_damping.{joint}"]
            ),
            "gain": ranges.take("gain", joint),
        }
        given = {field: pair for field, pair in own.items() if pair}
        lines.append(f"    {joint!r}: {given!r},")
    function = _PLAYGROUND.replace("#VISION\n", _PLAYGROUND_VISION if vision else "")
    return ranges.export("MuJoCo Playground", [*lines, "}", function])


TRAINERS: dict[str, Callable[[ExportedRanges], Export]] = {
    "isaaclab": isaac_lab,
    "mjlab": mjlab,
    "playground": playground,
}


def export(randomization: Randomization, twin: TwinValues, trainer: str) -> Export:
    """Return the ranges as Python source for `trainer`, which is a key of `TRAINERS`."""
    return TRAINERS[trainer](ExportedRanges(randomization, twin))
