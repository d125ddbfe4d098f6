"""A randomization as Python for Isaac Lab, mjlab or MuJoCo Playground. Names appear only as literals."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sim2real_ros.lab.randomize.parameters import CENTRE, JOINT_TWIN, PUSH_PERIOD, PUSH_TIME, parameter_name
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.robot.calibration import mechanisms_in

Pair = tuple[float, float]


@dataclass(frozen=True)
class Export:
    """The Python source for one trainer, and what it could not express."""

    text: str
    left_out: list[str]  # the parameters that this trainer has no term for


class _Ranges:
    """The ranges to export. It remembers which were taken, so that the rest can be reported."""

    def __init__(self, randomization: Randomization, twin: TwinValues) -> None:
        self._left = dict(randomization.ranges)
        self.twin = twin

    def take(self, name: str, owner: str = "", less: float = 0.0, over: float = 1.0) -> Pair | None:
        """Return a range's ends as `(end − less) / over`, and count it as exported. None if it is absent."""
        key = f"{name}.{owner}" if owner else name
        found = self._left.pop(key, None)
        if found is None:
            return None
        return _rounded((found.low - less) / over), _rounded((found.high - less) / over)

    def shift(self, link: str) -> list[Pair]:
        """Take the ranges of a link's centre of mass, as shifts in m from where the description has it."""
        shifts = [self.take(name, link, less=self.twin.described[f"{name}.{link}"]) for name in CENTRE]
        return [shift or (0.0, 0.0) for shift in shifts]

    def mass(self, link: str) -> Pair | None:
        """Take the range of a link's mass with any payload on it, which these trainers can only add to its mass."""
        own = self.take("mass", link)
        load = self.take("payload", link)
        if load is None:
            return own
        nominal = self.twin.values[f"mass.{link}"]
        return _sum(own or (nominal, nominal), load)

    def push(self) -> dict[str, Pair] | None:
        """Take the range of the push, as the change of the base's velocity that it makes, in m/s."""
        robot = self.twin.deployment.robot
        if not robot.floating:
            return None
        speed = self.take("push", robot.base, over=self.twin.mass / PUSH_TIME)
        if speed is None:
            return None
        _, fastest = speed
        return dict.fromkeys("xy", (-fastest, fastest))

    def export(self, trainer: str, lines: list[str]) -> Export:
        left = list(dict.fromkeys(map(parameter_name, self._left)))
        left += mechanisms_in(self.twin.calibration, but=JOINT_TWIN)  # these have no range
        head = [
            f"# Randomization for {trainer}, written by `sim2real randomize`.",
            "# Each value is drawn alone and uniformly within its bounds, once for each environment or episode.",
        ]
        if left:
            head.append(f"# Not in this file: {', '.join(left)}.")
        return Export("\n".join([*head, *lines]) + "\n", left)


def _rounded(value: float) -> float:
    """Round to six figures, with no negative zero."""
    return float(f"{value:.6g}") + 0.0


def _sum(first: Pair, second: Pair) -> Pair:
    return _rounded(first[0] + second[0]), _rounded(first[1] + second[1])


class _Terms:
    """The event terms of Isaac Lab and mjlab, which select by regular expressions."""

    def __init__(self, line: str) -> None:
        self._line = line
        self.lines: list[str] = []

    def add(self, function: str, kind: str, owner: str | None, mode: str = "startup", **params: Any) -> None:
        """Add one term, unless any of its `params` is None. `kind` is what `owner` names, such as a joint."""
        if any(value is None for value in params.values()):
            return
        short_function = function.rpartition(".")[2]
        name = re.sub(r"\W", "_", f"{short_function}_{owner or 'all'}", flags=re.ASCII)
        pattern = re.escape(owner) if owner else ".*"
        chosen = f", {kind}_names={[pattern]!r}" if kind else ""
        entries = [f'"asset_cfg": SceneEntityCfg("robot"{chosen})']
        entries += [f'"{key}": {value!r}' for key, value in params.items()]
        arguments = ", ".join(entries)
        timing = f", interval_range_s=({PUSH_PERIOD}, {PUSH_PERIOD})" if mode == "interval" else ""
        term = f'EventTermCfg(func={function}, mode="{mode}"{timing}, params={{{arguments}}})'
        self.lines.append(self._line.format(name=f"{name}_{len(self.lines)}", term=term))

    def add_episodic(self, ranges: _Ranges) -> None:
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


def isaac_lab(ranges: _Ranges) -> Export:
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


def mjlab(ranges: _Ranges) -> Export:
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
        shape = {"alpha_range": tuple(_rounded(math.log(mass / described) / 2) for mass in masses)}
        shape |= {f"t{axis}_range": shift for axis, shift in enumerate(ranges.shift(link), 1)}
        terms.add("dr.pseudo_inertia", "body", link, "startup", **shape)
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
    gain = _hull([ranges.take("gain", joint) for joint in joints])
    effort = _hull(
        [ranges.take("effort_limit", j, over=ranges.twin.described[f"effort_limit.{j}"]) for j in joints]
    )
    terms.add("dr.pd_gains", "", None, kp_range=gain, kd_range=gain, operation="scale")
    terms.add("dr.effort_limits", "", None, effort_limit_range=effort, operation="scale")
    terms.add_episodic(ranges)
    lines = [
        "from mjlab.envs import mdp",
        "from mjlab.envs.mdp import dr",
        "from mjlab.managers.event_manager import EventTermCfg",
        "from mjlab.managers.scene_entity_config import SceneEntityCfg",
        *_delay_lines(ranges, "an actuator's delay_min_lag and delay_max_lag"),
        "\n# Gains and effort limits have one range for all joints, which spans those of each.",
        "events = {",
        *terms.lines,
        "}",
    ]
    return ranges.export("mjlab", lines)


def _hull(pairs: list[Pair | None]) -> Pair | None:
    """Return the smallest range that holds all of `pairs`, or None if there are none."""
    given = [pair for pair in pairs if pair]
    if not given:
        return None
    return min(low for low, _ in given), max(high for _, high in given)


def _delay_lines(ranges: _Ranges, use: str) -> list[str]:
    """Return the source that defines `DELAY`. These trainers delay the command, by the whole loop's latency."""
    observation_delay = ranges.take("observation_delay") or (0.0, 0.0)
    command_delay = _hull([ranges.take("delay", joint) for joint in ranges.twin.deployment.joints])
    delay = _sum(observation_delay, command_delay or (0.0, 0.0))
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
        return changed

    changed = draw(rng)
    in_axes = jax.tree_util.tree_map(lambda _: None, model).tree_replace(dict.fromkeys(changed, 0))
    return model.tree_replace(changed), in_axes'''


def playground(ranges: _Ranges) -> Export:
    """Return the ranges as a `domain_randomize` function for MuJoCo Playground.

    Damping is added, since these models keep the policy's kd in it.
    """
    twin = ranges.twin
    lines = [
        "import itertools\n",
        "import jax",
        "import mujoco",
        "import numpy as np",
        "from mujoco import mjx\n",
    ]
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
    return ranges.export("MuJoCo Playground", [*lines, "}", _PLAYGROUND])


TRAINERS: dict[str, Callable[[_Ranges], Export]] = {
    "isaaclab": isaac_lab,
    "mjlab": mjlab,
    "playground": playground,
}


def export(randomization: Randomization, twin: TwinValues, trainer: str) -> Export:
    """Return the ranges as Python source for `trainer`, which is a key of `TRAINERS`."""
    return TRAINERS[trainer](_Ranges(randomization, twin))
